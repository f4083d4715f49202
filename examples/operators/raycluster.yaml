# The head and two workers start together. Workers that are added later join them.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: raycluster}
spec:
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
