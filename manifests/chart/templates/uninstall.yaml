{{- /* helm uninstall runs this first. Its rights exist only while it runs. `muster manifests` leaves hooks out. */}}
{{- define "muster.uninstallRights" -}}
name: muster-uninstall
labels: {app.kubernetes.io/name: muster-uninstall}
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: "-1"
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded,hook-failed
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
  namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [muster-routing]
  verbs: [delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "muster.uninstallRights" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster-uninstall}
subjects:
- {kind: ServiceAccount, name: muster-uninstall, namespace: {{ .Release.Namespace | quote }}}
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
      labels: {app.kubernetes.io/name: muster-uninstall}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "muster.podSpec" (list . "muster-uninstall") | nindent 6 }}
      restartPolicy: Never
      containers:
      - name: muster
        {{- include "muster.image" . | nindent 8 }}
        args: [prepare-uninstall, --scheduler-name={{ .Values.scheduler.name }}]
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "muster.containerSecurity" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
