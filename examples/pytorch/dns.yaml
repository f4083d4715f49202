# Members find each other by name, so no container waits for a pod IP.
apiVersion: batch/v1
kind: Job
metadata: {name: pytorch-dns}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/address: dns
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: pytorch}}
