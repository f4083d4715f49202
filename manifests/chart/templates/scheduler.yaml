{{- /* The same as `muster scheduler-config --bundled`; a test holds the two together. */}}
{{- define "muster.schedulerConfig" -}}
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
leaderElection:
  resourceNamespace: {{ .Release.Namespace | quote }}
  resourceName: muster-scheduler
profiles:
- schedulerName: {{ .Values.scheduler.name | quote }}
  percentageOfNodesToScore: 1
  pluginConfig:
  - {name: VolumeBinding, args: {bindTimeoutSeconds: 30}}
  plugins:
    postFilter: {disabled: [{name: DefaultPreemption}]}
    preScore: {disabled: [{name: "*"}]}
    score: {disabled: [{name: "*"}]}
- schedulerName: {{ print .Values.scheduler.name "-gpu" | quote }}
  percentageOfNodesToScore: 100
  pluginConfig:
  - name: NodeResourcesFit
    args:
      scoringStrategy:
        type: MostAllocated
        resources:
        {{- range include "muster.gpuResources" . | fromJsonArray }}
        - {name: {{ quote . }}, weight: 100}
        {{- end }}
        - {name: cpu, weight: 1}
        - {name: memory, weight: 1}
  plugins:
    multiPoint: {disabled: [{name: NodeResourcesBalancedAllocation}]}
extenders:
- {{- include "muster.extender" . | nindent 2 }}
  bindVerb: bind
  managedResources: [{name: muster.dev/member}]
  httpTimeout: 10m
- {{- include "muster.extender" . | nindent 2 }}
  filterVerb: filter
  ignorable: true
  httpTimeout: 2s
{{- end }}

{{- define "muster.extender" -}}
urlPrefix: {{ print (.Values.scheduler.extenderURL | default (printf "https://%s:9444" (include "muster.host" .))) "/v1" | quote }}
preemptVerb: preempt
nodeCacheCapable: true
enableHTTPS: true
tlsConfig:
  caFile: /etc/muster/tls/ca.crt
  certFile: /etc/muster/tls/tls.crt
  keyFile: /etc/muster/tls/tls.key
  serverName: {{ include "muster.host" . }}
{{- end }}

{{- /*
The cluster's version, but no patch release that can allocate a DRA device twice. Package kubeversion has the same list.
Helm does not tell of an emulated version. No kubelet may be newer than that, and a scheduler may be one minor version behind.
*/}}
{{- define "muster.schedulerVersion" -}}
{{- $cluster := semver .Capabilities.KubeVersion.Version }}
{{- $minor := $cluster.Minor | int }}
{{- $patch := $cluster.Patch | int }}
{{- $newestKubelet := 0 }}
{{- range (lookup "v1" "Node" "" "").items }}
{{- $newestKubelet = dig "status" "nodeInfo" "kubeletVersion" "" . | regexFind "^v1\\.[0-9]+" | trimPrefix "v1." | atoi | max $newestKubelet }}
{{- end }}
{{- if and (gt $newestKubelet 0) (lt $newestKubelet $minor) (gt $minor 34) }}
{{- $minor = sub $minor 1 }}
{{- $patch = 0 }}
{{- end }}
{{- printf "v1.%d.%d" $minor (get (dict "34" 4 "35" 1 "36" 2) (toString $minor) | default 0 | max $patch) }}
{{- end }}

{{- if .Values.scheduler.bundled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-{{ . }}
  labels: {app.kubernetes.io/name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects:
- {kind: ServiceAccount, name: muster-scheduler, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [muster-scheduler]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects:
- {kind: ServiceAccount, name: muster-scheduler, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
data:
  config.yaml: |
    {{- include "muster.schedulerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: muster-scheduler}
  template:
    metadata:
      {{- include "muster.podLabels" "muster-scheduler" | nindent 6 }}
      annotations:
        # kube-scheduler reads its configuration and its CA only when it starts.
        checksum/config: {{ print (include "muster.schedulerConfig" .) (.Values.certificates.caBundle | default "") | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "muster.podSpec" (list . "muster-scheduler") | nindent 6 }}
      containers:
      - name: kube-scheduler
        {{- with .Values.scheduler.image }}
        image: {{ printf "%s:%s" .repository (.tag | default (include "muster.schedulerVersion" $)) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        command: [kube-scheduler]
        args:
        - --config=/etc/muster/scheduler/config.yaml
        # Tokens still work, and no right in kube-system is needed.
        - --authentication-skip-lookup
        {{- range .Values.scheduler.extraArgs }}
        - {{ quote . }}
        {{- end }}
        ports:
        - {name: https, containerPort: 10259}
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        {{- with .Values.scheduler.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "muster.containerSecurity" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/muster/scheduler, readOnly: true}
        - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
      volumes:
      - name: config
        configMap: {name: muster-scheduler}
      - name: tls
        {{- if .Values.certificates.issuerRef }}
        # The pod must not start with the CA of a certificate that is about to be issued again.
        projected:
          sources:
          - secret: {name: {{ quote .Values.certificates.schedulerSecret }}, items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]}
          - secret: {name: muster-extender-tls, items: [{key: ca.crt, path: ca.crt}]}
        {{- else }}
        secret: {secretName: {{ quote .Values.certificates.schedulerSecret }} }
        {{- end }}
---
{{ include "muster.disruptionBudget" (list . "muster-scheduler") }}
{{- end }}
