{{- if .Values.certificates.certManager }}
{{- $issuer := .Values.certificates.issuerRef | default (dict "kind" "Issuer" "name" "muster-ca") }}
{{- if not .Values.certificates.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: muster-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  selfSigned: {}
---
# kube-scheduler reads the CA only when it starts, so the CA keeps its key when it is renewed.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  isCA: true
  commonName: muster-ca
  secretName: muster-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: muster-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: muster-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  ca: {secretName: muster-ca}
---
{{- end }}
# A follower also presents this one to the leader, hence client auth.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  commonName: muster
  dnsNames: [{{ include "muster.host" . }}]
  usages: [digital signature, server auth, client auth]
  secretName: {{ quote .Values.certificates.servingSecret }}
  duration: {{ .Values.certificates.servingDuration }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster-scheduler
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster-scheduler}
spec:
  commonName: {{ quote .Values.certificates.schedulerCommonName }}
  usages: [digital signature, client auth]
  secretName: {{ quote .Values.certificates.schedulerSecret }}
  duration: {{ .Values.certificates.schedulerDuration }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml $issuer | nindent 4 }}
{{- end }}
