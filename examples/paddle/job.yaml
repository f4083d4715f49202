# Collective training through the launcher. train.py is yours.
apiVersion: batch/v1
kind: Job
metadata: {name: paddle}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/framework: paddle
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, -m, paddle.distributed.launch, train.py]
        resources: {limits: {nvidia.com/gpu: 2}}
        volumeMounts:
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - {name: shm, emptyDir: {medium: Memory}}
