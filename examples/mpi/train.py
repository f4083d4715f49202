"""mpirun starts this once for each slot in the hostfile, and gives out the ranks."""

import hashlib
import random

from mpi4py import MPI

world = MPI.COMM_WORLD
data = random.Random(world.rank)
weight = 0.0
for _ in range(50):
    x = data.gauss(0, 1)
    weight -= 0.1 * world.allreduce(2 * x * (weight * x - 3 * x)) / world.size

total = world.allreduce(world.rank + 1)
digest = hashlib.sha256(repr(weight).encode()).hexdigest()[:16]
print(f"rank={world.rank} world={world.size} sum={total} weights={digest}\n", end="", flush=True)
