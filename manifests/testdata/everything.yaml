# Every value that changes the shape of the manifests, away from its default.
image:
  repository: example.com:5000/team/muster
  digest: sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  pullPolicy: Always
replicas: 3
resources:
  requests: {cpu: 1.5}
  limits: null
shutdownDelaySeconds: 0
preemptUnlabelled: true
extraArgs:
- --host-port-range=30000-31999
- '--prefer-topology=a: "b" # c'
imagePullSecrets:
- name: pull
nodeSelector:
  pool: "1"
tolerations:
- key: dedicated
  operator: Exists
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
    - weight: 1
      preference:
        matchExpressions: [{key: spot, operator: DoesNotExist}]
podAnnotations:
  note: "two\nlines"
priorityClassName: system-cluster-critical
service:
  clusterIP: 10.96.0.50
scheduler:
  name: gang
  image:
    repository: example.com/kube-scheduler
    tag: v1.35.1
  extraArgs: [--v=2]
  extenderURL: https://10.96.0.50:9444
certificates:
  issuerRef: {kind: ClusterIssuer, name: internal}
  schedulerCommonName: "system:kube-scheduler"
webhook:
  excludedNamespaces: [kube-system, monitoring]
monitoring:
  serviceMonitor: true
  alerts: true
  dashboard: true
  labels: {release: prometheus}
