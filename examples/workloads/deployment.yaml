# The replicas are one gang. The default rolling update would wait for ever for part of a new one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shards}
spec:
  replicas: 3
  strategy: {type: Recreate}
  selector: {matchLabels: {app: shards}}
  template:
    metadata:
      labels: {app: shards, muster.dev/gang: auto}
      annotations: {muster.dev/framework: none}
    spec:
      containers:
      - name: serve
        image: my/server
        command: [serve, --shard=$(MUSTER_RANK), --shards=$(MUSTER_SIZE)]
