# Starts with two to four pods, and carries on when one other than rank 0 is lost.
apiVersion: batch/v1
kind: Job
metadata: {name: pytorch-elastic}
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/min-size: "2"
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [torchrun, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: pytorch}}
