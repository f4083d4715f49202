# The cluster is the gang. The pod that submits the job is no member.
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: rayjob}
spec:
  entrypoint: python /app/train.py
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    headGroupSpec:
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: ray
            image: my/ray
    workerGroupSpecs:
    - groupName: gpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 4
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          containers:
          - name: ray
            image: my/ray
            resources: {limits: {nvidia.com/gpu: 8}}
            volumeMounts: [{name: shm, mountPath: /dev/shm}]
          volumes: [{name: shm, emptyDir: {medium: Memory}}]
