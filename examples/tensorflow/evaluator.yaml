# Two workers and an evaluator. With success: all, the gang waits for the evaluator too.
apiVersion: batch/v1
kind: Job
metadata: {name: tf-eval-worker}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: tf-eval}
      annotations:
        muster.dev/framework: tensorflow
        muster.dev/roles: worker=2,evaluator=1
        muster.dev/role: worker
        muster.dev/success: all
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/train.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: tensorflow}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tf-eval-evaluator}
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels: {muster.dev/gang: tf-eval}
      annotations:
        muster.dev/framework: tensorflow
        muster.dev/roles: worker=2,evaluator=1
        muster.dev/role: evaluator
        muster.dev/success: all
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/evaluate.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: tensorflow}}
