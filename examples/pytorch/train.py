"""DistributedDataParallel, under `python train.py` or a bare `torchrun train.py`.

Each rank sees other data, so the ranks end with the same weights only if every
gradient was averaged over all of them.
"""

import hashlib
import os

import torch
import torch.distributed as dist
import torch.distributed.nn  # DDP would import it later, and its default arguments would then keep the group alive.

cuda = torch.cuda.is_available()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if cuda else torch.device("cpu")
dist.init_process_group("nccl" if cuda else "gloo")
rank, world = dist.get_rank(), dist.get_world_size()

torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1).to(device))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for _ in range(int(os.environ.get("STEPS", "50"))):
    x = torch.randn(32, 8, device=device)
    loss = torch.nn.functional.mse_loss(model(x), x.sum(dim=1, keepdim=True))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

total = torch.tensor(rank + 1, device=device)
dist.all_reduce(total)
weights = torch.nn.utils.parameters_to_vector(model.parameters()).tolist()
digest = hashlib.sha256(repr(weights).encode()).hexdigest()[:16]
# One write, as the processes of a pod share its log.
print(f"rank={rank} world={world} sum={total.item()} weights={digest}\n", end="", flush=True)

# The group's threads end only with its last user. One that outlives the interpreter can abort the process.
del model
dist.destroy_process_group()
