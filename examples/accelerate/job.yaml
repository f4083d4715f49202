# torchrun stands in for accelerate launch, which takes only flags.
apiVersion: batch/v1
kind: Job
metadata: {name: accelerate}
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
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: accelerate}}
