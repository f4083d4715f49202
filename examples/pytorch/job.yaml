# Two pods with two processes each. torchrun needs no flags.
apiVersion: batch/v1
kind: Job
metadata: {name: pytorch}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [torchrun, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 2}}
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - {name: app, configMap: {name: pytorch}}
      - {name: shm, emptyDir: {medium: Memory}}
