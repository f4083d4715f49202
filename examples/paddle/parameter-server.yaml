# What a PaddleJob with ps and worker was. The servers are stopped when the workers are done.
apiVersion: batch/v1
kind: Job
metadata: {name: ctr-ps}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: ctr}
      annotations:
        muster.dev/framework: paddle
        muster.dev/roles: ps=2,worker=2
        muster.dev/role: ps
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, train.py]
---
apiVersion: batch/v1
kind: Job
metadata: {name: ctr-worker}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: ctr}
      annotations:
        muster.dev/framework: paddle
        muster.dev/roles: ps=2,worker=2
        muster.dev/role: worker
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, train.py]
