{{/* A cluster has one Muster, so names do not depend on the release. */}}

{{- define "muster.user" -}}
system:serviceaccount:{{ .Release.Namespace }}:muster
{{- end }}

{{/* The name in the serving certificate. */}}
{{- define "muster.host" -}}
muster.{{ .Release.Namespace }}.svc
{{- end }}

{{- define "muster.image" -}}
{{- with .Values.image -}}
image: {{ ternary (printf "%s@%s" .repository .digest) (printf "%s:%s" .repository (.tag | default $.Chart.AppVersion)) (not (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
{{- end }}

{{/* The resources that count as GPUs, as a JSON list. They follow --gpu-resources in extraArgs. */}}
{{- define "muster.gpuResources" -}}
{{- $flag := "--gpu-resources=" }}
{{- $uses := regexFindAll (print $flag "[^ ]*") (join " " .Values.extraArgs) -1 | default (list "nvidia.com/gpu,amd.com/gpu,habana.ai/gaudi,aws.amazon.com/neuron,aws.amazon.com/neuroncore,google.com/tpu,gpu.intel.com/i915,gpu.intel.com/xe") }}
{{- regexReplaceAll $flag (join "," $uses) "" | splitList "," | compact | uniq | toJson }}
{{- end }}

{{/* What all the chart's pods share. Takes (list $ name). */}}
{{- define "muster.podSpec" -}}
{{- $values := (first .).Values -}}
serviceAccountName: {{ last . }}
priorityClassName: {{ $values.priorityClassName | default "muster" | quote }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  {{- /* Muster's image names a user, and kube-scheduler's does not. OpenShift picks one itself, and refuses any other. */}}
  {{- if and (eq (last .) "muster-scheduler") (not ((first .).Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
- maxSkew: 1
  topologyKey: kubernetes.io/hostname
  whenUnsatisfiable: ScheduleAnyway
  matchLabelKeys: [pod-template-hash]
  labelSelector:
    matchLabels: {app.kubernetes.io/name: {{ last . }}}
nodeSelector:
  {{- merge (dict) ($values.nodeSelector | default dict) (dict "kubernetes.io/os" "linux") | toYaml | nindent 2 }}
{{- range $key := list "affinity" "tolerations" "imagePullSecrets" }}
{{- with index $values $key }}
{{ $key }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the pod's name. A sidecar of Istio's would refuse the API server, and the scheduler's own TLS. */}}
{{- define "muster.podLabels" -}}
labels: {app.kubernetes.io/name: {{ . }}, sidecar.istio.io/inject: "false"}
{{- end }}

{{- define "muster.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list $ name). With one replica it still lets a node drain. */}}
{{- define "muster.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ last . }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: {{ last . }}}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: {{ last . }}}
{{- end }}
