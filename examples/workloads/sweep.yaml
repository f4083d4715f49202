# Eight runs of two pods each, of which three wait or run at a time. MUSTER_GROUP tells them apart.
apiVersion: batch/v1
kind: Job
metadata: {name: sweep}
spec:
  completionMode: Indexed
  completions: 16
  parallelism: 6
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations: {muster.dev/size: "2"}
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [torchrun, /app/train.py, --seed=$(MUSTER_GROUP)]
        resources: {limits: {nvidia.com/gpu: 1}}
