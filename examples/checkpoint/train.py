"""Saves its state on SIGTERM, exits with 0, and goes on from there in the next attempt."""

import os
import signal
import time

import torch
import torch.distributed as dist
import torch.distributed.nn  # DDP would import it later, and its default arguments would then keep the group alive.

STEPS, SAVE_EVERY = int(os.environ.get("STEPS", "1000")), 200
# MUSTER_RUN is the same in every attempt, and new if the Job is deleted and applied again.
PATH = f"/checkpoints/{os.environ['MUSTER_RUN']}.pt"

told_to_stop = False


def on_sigterm(*_):
    global told_to_stop
    told_to_stop = True


signal.signal(signal.SIGTERM, on_sigterm)

cuda = torch.cuda.is_available()
device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if cuda else torch.device("cpu")
dist.init_process_group("nccl" if cuda else "gloo")
rank = dist.get_rank()

model = torch.nn.Linear(8, 1).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
step = 0
if os.path.exists(PATH):
    saved = torch.load(PATH, map_location=device)
    model.load_state_dict(saved["model"])
    optimizer.load_state_dict(saved["optimizer"])
    step = saved["step"]
ddp = torch.nn.parallel.DistributedDataParallel(model)
print(f"starting at step {step}", flush=True)


def save():
    if rank == 0:
        # A pod can be killed at any moment, so the old checkpoint goes only when the new one is whole.
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, f"{PATH}.new")
        os.replace(f"{PATH}.new", PATH)
    dist.barrier()
    print(f"saved step {step}", flush=True)


while step < STEPS:
    x = torch.randn(32, 8, device=device)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(ddp(x), x.sum(dim=1, keepdim=True)).backward()
    optimizer.step()
    time.sleep(0.1)  # Stands for a real model's work.
    step += 1

    # The ranks get SIGTERM at different moments, and must stop at the same step.
    stopping = torch.tensor(int(told_to_stop), device=device)
    dist.all_reduce(stopping)
    if stopping or step % SAVE_EVERY == 0:
        save()
    if stopping:
        break
else:
    print(f"finished at step {step}", flush=True)

# The group's threads end only with its last user. One that outlives the interpreter can abort the process.
del ddp
dist.destroy_process_group()
