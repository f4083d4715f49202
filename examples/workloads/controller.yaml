# Pods of any other controller state the gang's size, as Muster does not read it from their owner.
apiVersion: v1
kind: ReplicationController
metadata: {name: other}
spec:
  replicas: 2
  template:
    metadata:
      labels: {app: other, muster.dev/gang: auto}
      annotations: {muster.dev/size: "2", muster.dev/framework: none}
    spec:
      containers:
      - name: serve
        image: my/server
        command: [serve, --shard=$(MUSTER_RANK), --shards=$(MUSTER_SIZE)]
