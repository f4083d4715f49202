# The operator gives torchrun its variables, and Muster starts both pods together.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: pytorchjob}
spec:
  nprocPerNode: "8"
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: ExitCode
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: pytorch
            image: my/trainer
            command: [torchrun, /app/train.py]
            resources: {limits: {nvidia.com/gpu: 8}}
            volumeMounts:
            - {name: app, mountPath: /app}
            - {name: shm, mountPath: /dev/shm}
          volumes:
          - {name: app, configMap: {name: pytorch}}
          - {name: shm, emptyDir: {medium: Memory}}
    Worker:
      replicas: 1
      restartPolicy: ExitCode
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: pytorch
            image: my/trainer
            command: [torchrun, /app/train.py]
            resources: {limits: {nvidia.com/gpu: 8}}
            volumeMounts:
            - {name: app, mountPath: /app}
            - {name: shm, mountPath: /dev/shm}
          volumes:
          - {name: app, configMap: {name: pytorch}}
          - {name: shm, emptyDir: {medium: Memory}}
