# ParameterServerStrategy. The chief decides the outcome, and then the others are stopped.
apiVersion: batch/v1
kind: Job
metadata: {name: tf-ps-chief}
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels: {muster.dev/gang: tf-ps}
      annotations:
        muster.dev/framework: tensorflow
        muster.dev/roles: chief=1,worker=2,ps=1
        muster.dev/role: chief
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/parameter_server.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: tensorflow}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tf-ps-worker}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: tf-ps}
      annotations:
        muster.dev/framework: tensorflow
        muster.dev/roles: chief=1,worker=2,ps=1
        muster.dev/role: worker
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/parameter_server.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: tensorflow}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: tf-ps-ps}
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels: {muster.dev/gang: tf-ps}
      annotations:
        muster.dev/framework: tensorflow
        muster.dev/roles: chief=1,worker=2,ps=1
        muster.dev/role: ps
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [python, /app/parameter_server.py]
        volumeMounts:
        - {name: app, mountPath: /app}
      volumes:
      - {name: app, configMap: {name: tensorflow}}
