image:
  # Muster has no public image. This is the name in the tar that `make image`
  # writes, so it works only on nodes that imported that tar. Otherwise name the
  # repository that you pushed it to.
  repository: localhost/muster
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

replicas: 2
resources:
  requests: {cpu: 200m, memory: 256Mi}
  limits: {memory: 1Gi}
# How long a replica goes on answering after SIGTERM, while it leaves the Service.
shutdownDelaySeconds: 5
# Whether a gang may evict pods that are in no gang. It also widens the admission policies.
preemptUnlabelled: false
# What teams.yaml holds: pools, teams, minRuntime and so on. See docs/teams.md.
# Without it the chart leaves the ConfigMap muster-teams to you.
teams:
# Further flags of `muster serve`, such as --host-port-range=30000-31999.
extraArgs: []

# Run Muster on the nodes' network, for an API server that cannot reach pods, as on EKS with an overlay network.
hostNetwork: false
# What Muster's pods listen on. The firewall of a private GKE cluster lets the API server reach 10250.
ports: {webhook: 9443, extender: 9444, metrics: 8443, health: 8081}

# These apply to Muster and to the bundled scheduler alike.
imagePullSecrets: []
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
# Default: a class named muster, which the chart creates.
priorityClassName: ""

service:
  # A fixed address, for a scheduler on the host network that cannot resolve Services.
  clusterIP: ""

scheduler:
  # true: run a stock kube-scheduler for members and GPU pods beside the cluster's own.
  # false: you register Muster with the cluster's own, by `muster scheduler-config --merge`.
  bundled: true
  # Send unlabelled pods that ask for a GPU or a device claim to the bundled scheduler too, as
  # NAME-gpu. Otherwise two schedulers give out the same GPUs. false keeps that profile.
  routeGPUPods: true
  # The schedulerName that members get.
  name: muster
  image:
    repository: registry.k8s.io/kube-scheduler
    # Default: the cluster's version, or a later patch release if that one can allocate a DRA device twice.
    tag: ""
    pullPolicy: IfNotPresent
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  extraArgs: []
  # Default: Muster's Service, by its DNS name.
  extenderURL: ""

certificates:
  # false: you supply both Secrets and caBundle.
  certManager: true
  # Your own issuer for the webhooks and metrics, such as {kind: ClusterIssuer, name: internal}. It must fill in ca.crt.
  # Default: the self-signed CA that the scheduler and the extender use, which lasts ten years.
  issuerRef: {}
  servingDuration: 2160h
  # Longer, as the cluster's own scheduler gets its copy by hand.
  schedulerDuration: 8760h
  # Each holds tls.crt, tls.key and ca.crt.
  servingSecret: muster-tls
  schedulerSecret: muster-scheduler-tls
  # The common name of the scheduler's certificate.
  schedulerCommonName: muster-scheduler
  # Without cert-manager: the CA of servingSecret, in PEM.
  caBundle: ""

webhook:
  timeoutSeconds: 10
  # Namespaces without gangs, besides Muster's own and kube-system.
  excludedNamespaces: []

admissionPolicies:
  # Without them, Muster's right to patch pods amounts to cluster admin.
  enabled: true

monitoring:
  # Both need the Prometheus operator's CRDs.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # Put on the three above, for your Prometheus to select them by.
  labels: {}
