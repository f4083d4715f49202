# The site's scheduler. Ask the platform team before you change it.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
  qps: 200.0 # raised for batch work
profiles:
# Pack, so that nodes can be given back.
- pluginConfig:
  - name: NodeResourcesFit
    args:
      ignoredResources: [example.com/licence]
      scoringStrategy:
        type: MostAllocated
  plugins:
    score:
      disabled:
      - name: ImageLocality # images are cached everywhere
extenders:
- urlPrefix: "http://127.0.0.1:1/storage"
  prioritizeVerb: prioritize
  weight: 1
  managedResources:
  - name: example.com/volume
# The end.
