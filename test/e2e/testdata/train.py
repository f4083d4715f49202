"""Trains a small model with DistributedDataParallel, and reports as lines of JSON.

The one sample of rank r moves only weight r, half of the way to r + 1 in each
step. The final weights therefore tell which ranks took part in how many steps.

With HOLD set, training checkpoints half-way and goes on only once that file
exists. Each rank says that it waits by making a file beside it.
"""

import json
import os
import signal
import time

STEPS, WEIGHTS = 10, 4


def report(event, **fields):
    line = json.dumps({"event": event, "time": time.time(), **fields})
    os.write(1, f"{line}\n".encode())  # One write, as the processes of a pod share the stream.


report("started")

import torch
import torch.distributed as dist
import torch.distributed.nn  # DDP would import it later, and its default arguments would then keep the group alive.

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
me = {"rank": rank, "world": world, "attempt": int(os.environ["MUSTER_ATTEMPT"]), "master": os.environ["MASTER_ADDR"]}
dist.all_reduce(torch.ones(1))
report("reduced", **me)

model = torch.nn.Linear(WEIGHTS, 1, bias=False)
torch.nn.init.constant_(model.weight, rank)  # DDP starts all from the weights of rank 0.

hold, first = os.environ.get("HOLD"), 0
checkpoint = f"{hold}.pt"
if hold and os.path.exists(checkpoint):
    saved = torch.load(checkpoint)
    model.load_state_dict(saved["model"])
    first = saved["step"]
elif world < int(os.environ["MUSTER_SIZE"]):
    signal.pause()  # An elastic rendezvous closed before a slow pod came. torchrun starts all again when it does.

ddp = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(ddp.parameters(), lr=world / 4)


def wait_for_release(step):
    if rank == 0:
        torch.save({"model": model.state_dict(), "step": step}, f"{checkpoint}.new")
        os.replace(f"{checkpoint}.new", checkpoint)
    dist.barrier()
    open(f"{hold}-attempt{me['attempt']}-world{world}-rank{rank}", "w").close()
    while True:  # Keeps talking, so that a lost peer crashes the others as it would in training.
        released = torch.tensor(int(os.path.exists(hold)))
        dist.all_reduce(released)
        if released:
            return
        time.sleep(0.5)


for step in range(first, STEPS):
    if hold and step == STEPS // 2:
        wait_for_release(step)
    optimizer.zero_grad()
    (ddp(torch.eye(WEIGHTS)[rank]) - (rank + 1)).square().sum().backward()
    optimizer.step()

report("trained", **me, firstStep=first, weights=model.weight.flatten().tolist())
dist.barrier()
# The group's threads end only with its last user. One that outlives the interpreter can abort the process.
del ddp
dist.destroy_process_group()
