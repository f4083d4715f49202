{{- /* Mistakes that the schema cannot see, or could not explain. */}}
{{- if eq .Release.Namespace "default" }}
{{- fail "no gang can run in Muster's own namespace, so it must not be default: use --namespace muster-system" }}
{{- end }}
{{- if and .Values.scheduler.bundled (eq .Values.scheduler.name "default-scheduler") }}
{{- fail "scheduler.name is default-scheduler: a bundled scheduler of that name would compete for every pod" }}
{{- end }}
{{- with .Values.certificates }}
{{- if and (not .certManager) (not .caBundle) }}
{{- fail "certificates.caBundle is needed when certificates.certManager is false: --set-file certificates.caBundle=ca.crt" }}
{{- end }}
{{- if and .certManager .caBundle }}
{{- fail "certificates.caBundle would be ignored, as cert-manager injects the CA: set certificates.certManager=false" }}
{{- end }}
{{- if and (not .certManager) .issuerRef }}
{{- fail "certificates.issuerRef would be ignored, as certificates.certManager is false" }}
{{- end }}
{{- if contains "PRIVATE KEY" (.caBundle | default "") }}
{{- fail "certificates.caBundle holds a private key, which would be published: give the CA's certificate only" }}
{{- end }}
{{- if eq .servingSecret .schedulerSecret }}
{{- fail "certificates.servingSecret and certificates.schedulerSecret must differ" }}
{{- end }}
{{- end }}
{{- if ne (values .Values.ports | toStrings | uniq | len) 4 }}
{{- fail "two of the ports are the same" }}
{{- end }}
{{- if and .Values.hostNetwork (values .Values.ports | toStrings | has "10250") }}
{{- fail "with hostNetwork, port 10250 is the kubelet's: choose another in ports" }}
{{- end }}
{{- $values := dict "preempt-unlabelled" "preemptUnlabelled" "scheduler-name" "scheduler.name" "shutdown-delay" "shutdownDelaySeconds" "scheduler-client-name" "certificates.schedulerCommonName" }}
{{- range .Values.extraArgs }}
{{- $flag := splitList "=" . | first | trimPrefix "--" }}
{{- if hasKey $values $flag }}
{{- fail (printf "extraArgs has --%s: set the value %s instead, as other objects must agree with it" $flag (get $values $flag)) }}
{{- end }}
{{- end }}
