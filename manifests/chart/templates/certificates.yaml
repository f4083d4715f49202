{{- if .Values.certificates.certManager }}
{{- $own := dict "kind" "Issuer" "name" "muster-ca" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: muster-self-signed
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  selfSigned: {}
---
# kube-scheduler reads its CA only when it starts. So its calls rest on this one, which
# keeps its key when it is renewed, and never on an issuer that may change without notice.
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
{{- $serving := list (dict "name" "muster" "secret" .Values.certificates.servingSecret "issuer" (.Values.certificates.issuerRef | default $own)) }}
{{- if .Values.certificates.issuerRef }}
{{- $serving = append $serving (dict "name" "muster-extender" "secret" "muster-extender-tls" "issuer" $own) }}
{{- end }}
{{- range $serving }}
---
# A follower also presents the extender's to the leader, hence client auth.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  commonName: muster
  dnsNames: [{{ include "muster.host" $ }}]
  usages: [digital signature, server auth, client auth]
  secretName: {{ quote .secret }}
  duration: {{ $.Values.certificates.servingDuration }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    {{- toYaml .issuer | nindent 4 }}
{{- end }}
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
    {{- toYaml $own | nindent 4 }}
{{- end }}
