# Bare pods share a name and state their number. They cannot be restarted.
apiVersion: v1
kind: Pod
metadata:
  name: pair-0
  labels: {muster.dev/gang: pair}
  annotations: {muster.dev/size: "2", muster.dev/rank: "0"}
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    command: [sh, -c, 'echo rank $MUSTER_RANK of $MUSTER_SIZE meets at $MUSTER_MASTER_ADDR']
---
apiVersion: v1
kind: Pod
metadata:
  name: pair-1
  labels: {muster.dev/gang: pair}
  annotations: {muster.dev/size: "2", muster.dev/rank: "1"}
spec:
  restartPolicy: Never
  containers:
  - name: main
    image: busybox
    command: [sh, -c, 'echo rank $MUSTER_RANK of $MUSTER_SIZE meets at $MUSTER_MASTER_ADDR']
