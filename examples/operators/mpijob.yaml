# The launcher is made once the workers are ready. Its room is kept until then.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: mpijob}
spec:
  slotsPerWorker: 8
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy: {cleanPodPolicy: Running}
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: launcher
            image: my/trainer
            command: [mpirun, python, /app/train.py]
            resources: {requests: {cpu: 1}}
    Worker:
      replicas: 2
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: worker
            image: my/trainer
            resources: {limits: {nvidia.com/gpu: 8}}
            volumeMounts: [{name: shm, mountPath: /dev/shm}]
          volumes: [{name: shm, emptyDir: {medium: Memory}}]
