# A Job that is not Indexed. Ranks are given in the order of placement.
apiVersion: batch/v1
kind: Job
metadata: {name: plain}
spec:
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels: {muster.dev/gang: auto}
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sh, -c, 'echo rank $MUSTER_RANK of $MUSTER_SIZE meets at $MUSTER_MASTER_ADDR']
