# The image needs OpenSSH, MPI and mpi4py. The key is yours:
#   ssh-keygen -q -t ed25519 -N '' -f id_ed25519
#   kubectl create secret generic mpi-ssh --from-file=id_ed25519 --from-file=id_ed25519.pub
apiVersion: batch/v1
kind: Job
metadata: {name: mpi-launcher}
spec:
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template:
    metadata:
      labels: {muster.dev/gang: mpi}
      annotations:
        muster.dev/framework: mpi
        muster.dev/roles: launcher=1,worker=2
        muster.dev/role: launcher
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [sh, /app/launcher.sh, python, /app/train.py]
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: ssh, mountPath: /ssh}
      volumes:
      - {name: app, configMap: {name: mpi}}
      - {name: ssh, secret: {secretName: mpi-ssh, defaultMode: 0400}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: mpi-worker}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: mpi}
      annotations:
        muster.dev/framework: mpi
        muster.dev/roles: launcher=1,worker=2
        muster.dev/role: worker
    spec:
      restartPolicy: Never
      containers:
      - name: train
        image: my/trainer
        command: [sh, /app/worker.sh]
        resources: {limits: {nvidia.com/gpu: 1}}
        volumeMounts:
        - {name: app, mountPath: /app}
        - {name: ssh, mountPath: /ssh}
      volumes:
      - {name: app, configMap: {name: mpi}}
      - {name: ssh, secret: {secretName: mpi-ssh, defaultMode: 0400}}
