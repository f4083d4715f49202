# One model served from two pods, by a program that takes flags. Muster makes the headless Service.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: llm}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  serviceName: llm
  selector: {matchLabels: {app: llm}}
  template:
    metadata:
      labels: {app: llm, muster.dev/gang: auto}
      annotations: {muster.dev/framework: none, muster.dev/address: dns}
    spec:
      containers:
      - name: serve
        image: my/server
        command: [serve, --nnodes=$(MUSTER_SIZE), --node-rank=$(MUSTER_RANK), --master-addr=$(MUSTER_MASTER_ADDR)]
        resources: {limits: {nvidia.com/gpu: 1}}
