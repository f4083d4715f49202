apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://{{.Dir}}/containerd.sock
volumePluginDir: {{.Dir}}/volume-plugins
clusterDomain: cluster.local
clusterDNS: [{{.DNS}}]
resolvConf: ""
# Nothing outside the sandbox can reach the kubelet.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The machine is shared, so the kubelet manages only its containers.
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
makeIPTablesUtilChains: false
evictionHard: {"memory.available": "0%"}
imageGCHighThresholdPercent: 100
# A renewed Secret reaches its volume at the pod's next sync, by default a minute away.
syncFrequency: 15s
