apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
    spec:
      restartPolicy: Never
      # Python ignores SIGTERM as a container's first process.
      terminationGracePeriodSeconds: 1
      containers:
      - name: train
        workingDir: /workspace
        command: [python, train.py]
        resources:
          limits: {nvidia.com/gpu: 1}
