"""JAX finds its coordinator itself. The script passes on the two other variables."""

import hashlib
import os

import jax
import numpy as np
from jax.experimental.multihost_utils import process_allgather

jax.distributed.initialize(
    num_processes=int(os.environ["JAX_NUM_PROCESSES"]),
    process_id=int(os.environ["JAX_PROCESS_ID"]),
)
rank = jax.process_index()

gradient = jax.jit(jax.grad(lambda w, x: ((x @ w - x.sum(axis=1)) ** 2).mean()))
random = np.random.default_rng(rank)
weights = np.zeros(8, np.float32)
for _ in range(20):
    x = random.normal(size=(32, 8)).astype(np.float32)
    weights -= 0.1 * process_allgather(gradient(weights, x)).mean(axis=0)

total = process_allgather(np.int32(rank + 1)).sum()
digest = hashlib.sha256(weights.tobytes()).hexdigest()[:16]
print(f"rank={rank} world={jax.process_count()} sum={total} weights={digest}", flush=True)
