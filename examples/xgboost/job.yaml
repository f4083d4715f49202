apiVersion: batch/v1
kind: Job
metadata: {name: xgboost}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/framework: xgboost
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: xgboost}}
