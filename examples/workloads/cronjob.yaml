# With auto each run is a gang of its own, named after its Job, so runs may overlap.
apiVersion: batch/v1
kind: CronJob
metadata: {name: hourly}
spec:
  schedule: 0 * * * *
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 2
      parallelism: 2
      template:
        metadata:
          labels: {muster.dev/gang: auto}
        spec:
          restartPolicy: Never
          containers:
          - name: main
            image: busybox
            command: [sh, -c, 'echo rank $MUSTER_RANK of $MUSTER_SIZE meets at $MUSTER_MASTER_ADDR']
