"""Accelerate, under a bare `torchrun train.py`, or `python train.py` with one process a pod."""

import hashlib

import torch
from accelerate import Accelerator

# Without GPUs, Accelerate joins its peers only when told that the CPU is meant.
accelerator = Accelerator(cpu=not torch.cuda.is_available())
rank = accelerator.process_index

torch.manual_seed(0)
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
data = torch.utils.data.DataLoader(torch.randn(1024, 8), batch_size=16)
model, optimizer, data = accelerator.prepare(model, optimizer, data)
for x in data:
    optimizer.zero_grad()
    accelerator.backward(torch.nn.functional.mse_loss(model(x), x.sum(dim=1, keepdim=True)))
    optimizer.step()

total = accelerator.reduce(torch.tensor(rank + 1, device=accelerator.device), "sum")
digest = hashlib.sha256(repr(accelerator.unwrap_model(model).weight.tolist()).encode()).hexdigest()[:16]
print(f"rank={rank} world={accelerator.num_processes} sum={total.item()} weights={digest}\n", end="", flush=True)
accelerator.end_training()
