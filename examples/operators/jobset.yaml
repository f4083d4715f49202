# One gang over two Jobs of two pods each. torchrun needs no flags.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: jobset}
spec:
  failurePolicy: {maxRestarts: 3}
  replicatedJobs:
  - name: worker
    replicas: 2
    template:
      spec:
        completions: 2
        parallelism: 2
        backoffLimit: 0
        template:
          metadata:
            labels: {muster.dev/gang: auto}
          spec:
            restartPolicy: Never
            containers:
            - name: train
              image: my/trainer
              command: [torchrun, /app/train.py]
              resources: {limits: {nvidia.com/gpu: 4}}
              volumeMounts:
              - {name: app, mountPath: /app}
              - {name: shm, mountPath: /dev/shm}
            volumes:
            - {name: app, configMap: {name: pytorch}}
            - {name: shm, emptyDir: {medium: Memory}}
