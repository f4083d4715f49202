# Lightning starts a process for each GPU itself.
apiVersion: batch/v1
kind: Job
metadata: {name: lightning}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations: {muster.dev/procs-per-pod: "2"}
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 2}}
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - {name: app, configMap: {name: lightning}}
      - {name: shm, emptyDir: {medium: Memory}}
