# On the host network each pod gets a port of its own, and MASTER_PORT is rank 0's.
apiVersion: batch/v1
kind: Job
metadata: {name: pytorch-host}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
    spec:
      restartPolicy: Never
      hostNetwork: true
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: pytorch}}
