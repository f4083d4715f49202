# Runs only at night. At 06:00 it is taken down whole, and queued for the next evening.
apiVersion: batch/v1
kind: Job
metadata: {name: overnight}
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    metadata:
      labels: {muster.dev/gang: auto}
      annotations:
        muster.dev/start: CRON_TZ=Europe/Berlin 0 22 * * *
        muster.dev/stop: CRON_TZ=Europe/Berlin 0 6 * * *
    spec:
      restartPolicy: Never
      containers:
      - name: main
        image: busybox
        command: [sh, -c, 'echo rank $MUSTER_RANK of $MUSTER_SIZE meets at $MUSTER_MASTER_ADDR']
