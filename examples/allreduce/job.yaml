# Four ranks sum a number over TCP. It runs as it is under `make cluster`, whose
# nodes have the program on their PATH. Elsewhere, build an image from main.go.
apiVersion: batch/v1
kind: Job
metadata:
  name: allreduce
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  template:
    metadata:
      labels:
        muster.dev/gang: auto
    spec:
      restartPolicy: Never
      hostNetwork: true
      containers:
      - name: allreduce
        image: localhost/allreduce
        command: [allreduce, -steps=3]
        resources:
          limits:
            nvidia.com/gpu: 4
        volumeMounts:
        - {name: shm, mountPath: /dev/shm}
      volumes:
      - {name: shm, emptyDir: {medium: Memory}}
