{{- with .Values.teams }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-teams
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
data:
  teams.yaml: |
    {{- toYaml (ternary (dict "teams" .) . (kindIs "slice" .)) | nindent 4 }}
---
{{- end }}
# Bind this to whoever may run `muster teams`, and see health, blame and reservations in `muster nodes`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-teams-reader
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [muster-usage, muster-nodes]
  verbs: [get]
