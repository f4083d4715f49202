{{- /* helm uninstall runs this first, as Muster and so under its admission policies. The rights added here exist only while it runs. `muster manifests` leaves hooks out. */}}
{{- define "muster.uninstallRights" -}}
name: muster-uninstall
labels: {app.kubernetes.io/name: muster-uninstall}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [muster-routing]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-uninstall}
subjects:
- {kind: ServiceAccount, name: muster, namespace: {{ .Release.Namespace | quote }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
rules:
- apiGroups: [apps]
  resources: [deployments/scale]
  resourceNames: [muster]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-uninstall}
subjects:
- {kind: ServiceAccount, name: muster, namespace: {{ .Release.Namespace | quote }}}
---
# Its log names the pods to create again. The Job stays afterwards, as not every Helm prints that.
apiVersion: batch/v1
kind: Job
metadata:
  name: muster-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-uninstall}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 2
  template:
    metadata:
      {{- include "muster.podLabels" "muster-uninstall" | nindent 6 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "muster.podSpec" (list . "muster") | nindent 6 }}
      restartPolicy: Never
      containers:
      - name: muster
        {{- include "muster.image" . | nindent 8 }}
        args:
        - prepare-uninstall
        - --namespace={{ .Release.Namespace }}
        - --scheduler-name={{ .Values.scheduler.name }}
        {{- range .Values.extraArgs }}
        {{- if hasPrefix "--gpu-resources=" . }}
        - {{ quote . }}
        {{- end }}
        {{- end }}
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "muster.containerSecurity" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
