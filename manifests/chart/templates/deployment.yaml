{{- if not .Values.priorityClassName }}
# The highest value outside the system classes: no gang can push Muster off a node.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
value: 1000000000
description: For Muster and its scheduler. Not for workloads.
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* On the host network a further replica would need a further node. */}}
    rollingUpdate: {{ ternary "{maxSurge: 0, maxUnavailable: 1}" "{maxSurge: 1, maxUnavailable: 0}" (eq .Values.hostNetwork true) }}
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  template:
    metadata:
      {{- include "muster.podLabels" "muster" | nindent 6 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "muster.podSpec" (list . "muster") | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 30 }}
      containers:
      - name: muster
        {{- include "muster.image" . | nindent 8 }}
        args:
        - serve
        - --cert-dir=/etc/muster/tls
        {{- if .Values.certificates.issuerRef }}
        - --extender-cert-dir=/etc/muster/extender-tls
        {{- end }}
        {{- with .Values.ports }}
        - --webhook-bind-address=:{{ .webhook }}
        - --extender-bind-address=:{{ .extender }}
        - --metrics-bind-address=:{{ .metrics }}
        - --health-probe-bind-address=:{{ .health }}
        {{- end }}
        - --leader-elect
        - --leader-elect-namespace=$(POD_NAMESPACE)
        - --advertise-address=$(POD_IP)
        - --shutdown-delay={{ .Values.shutdownDelaySeconds }}s
        - --scheduler-name={{ .Values.scheduler.name }}
        - {{ print "--scheduler-client-name=" .Values.certificates.schedulerCommonName | quote }}
        {{- if .Values.preemptUnlabelled }}
        - --preempt-unlabelled
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        ports:
        {{- range $name := list "webhook" "extender" "metrics" "health" }}
        - {name: {{ $name }}, containerPort: {{ get $.Values.ports $name }} }
        {{- end }}
        # A follower is ready too: it admits pods, and passes the scheduler's calls on.
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        {{- include "muster.containerSecurity" . | nindent 8 }}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
        {{- if .Values.certificates.issuerRef }}
        - {name: extender-tls, mountPath: /etc/muster/extender-tls, readOnly: true}
        {{- end }}
      volumes:
      - name: tls
        secret: {secretName: {{ quote .Values.certificates.servingSecret }} }
      {{- if .Values.certificates.issuerRef }}
      - name: extender-tls
        secret: {secretName: muster-extender-tls}
      {{- end }}
---
{{ include "muster.disruptionBudget" (list . "muster") }}
---
apiVersion: v1
kind: Service
metadata:
  name: muster
  namespace: {{ .Release.Namespace | quote }}
  labels: {app.kubernetes.io/name: muster}
spec:
  {{- with .Values.service.clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  selector: {app.kubernetes.io/name: muster}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: extender, port: 9444, targetPort: extender}
  - {name: metrics, port: 8443, targetPort: metrics}
