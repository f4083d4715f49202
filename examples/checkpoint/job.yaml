# Survives drains and preemptions, and takes turns of four hours. docs/checkpoints.md explains it.
apiVersion: batch/v1
kind: Job
metadata: {name: checkpoint}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/max-runtime: 4h
        muster.dev/on-timeout: requeue
        muster.dev/crash-grace: 5s
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 200
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: checkpoints, mountPath: /checkpoints}
      volumes:
      - {name: app, configMap: {name: checkpoint}}
      - {name: checkpoints, persistentVolumeClaim: {claimName: checkpoints}} # yours, with ReadWriteMany
