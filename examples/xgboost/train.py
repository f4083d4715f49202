"""XGBoost 3 reads no variables. Task 0 starts the tracker, and all pass its address on."""

import hashlib
import os
import socket

import numpy as np
import xgboost
from xgboost import collective

host, port = os.environ["DMLC_TRACKER_URI"], int(os.environ["DMLC_TRACKER_PORT"])
task, world = int(os.environ["DMLC_TASK_ID"]), int(os.environ["DMLC_NUM_WORKER"])

if task == 0:
    address = socket.getaddrinfo(host, port)[0][4][0]
    tracker = xgboost.RabitTracker(n_workers=world, host_ip=address, port=port, sortby="task")
    tracker.start()

# The tracker sorts task IDs as text, and the retries cover a task 0 that starts late.
with collective.CommunicatorContext(dmlc_tracker_uri=host, dmlc_tracker_port=port, dmlc_task_id=f"{task:05}", dmlc_retry=10):
    rank = collective.get_rank()
    x = np.random.default_rng(rank).normal(size=(256, 8))
    model = xgboost.train({"max_depth": 3}, xgboost.DMatrix(x, label=x.sum(axis=1)), num_boost_round=5)
    total = collective.allreduce(np.array([rank + 1]), collective.Op.SUM)[0]
    digest = hashlib.sha256("".join(model.get_dump()).encode()).hexdigest()[:16]
    print(f"rank={rank} world={collective.get_world_size()} sum={total} weights={digest}", flush=True)

if task == 0:
    tracker.wait_for()
