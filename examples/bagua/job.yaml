# The launcher takes its nodes, rank and master from the environment. train.py is yours.
apiVersion: batch/v1
kind: Job
metadata: {name: bagua}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/framework: bagua
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, -m, bagua.distributed.run, train.py]
        resources: {limits: {nvidia.com/gpu: 2}}
        volumeMounts:
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - {name: shm, emptyDir: {medium: Memory}}
