{{/* Pieces of the admission policies. docs/security.md says what they add up to. */}}

{{- define "muster.isMuster" -}}
request.userInfo.username == '{{ include "muster.user" . }}'
{{- end }}

{{/* Takes the policy's name. Ends inside its spec. */}}
{{- define "muster.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: {{ . }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ . }}
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
{{- end }}

{{/*
Takes (list field exceptions): every field below that one is as it was, but for the exceptions.
Fields that a later Kubernetes adds are covered without being named.
*/}}
{{- define "muster.sameExcept" -}}
{{- $rest := printf "%s).transformMap(f, value, !(f in %s), value)" (first .) (last .) -}}
dyn(object.{{ $rest }} == dyn(oldObject.{{ $rest }}
{{- end }}

{{- define "muster.onlyAnnotated" -}}
{{ include "muster.sameExcept" (list "metadata" "['annotations', 'managedFields', 'resourceVersion', 'generation']") }}
{{- end }}

{{/* Takes "labels" or "annotations". Variables for the keys that a request writes and removes. */}}
{{- define "muster.changedKeys" -}}
- name: {{ . }}
  expression: object.metadata.?{{ . }}.orValue({})
- name: {{ . }}Before
  expression: oldObject.metadata.?{{ . }}.orValue({})
- name: {{ . }}Written
  expression: |-
    variables.{{ . }} == variables.{{ . }}Before ? [] :
    variables.{{ . }}.filter(k, !(k in variables.{{ . }}Before) || variables.{{ . }}[k] != variables.{{ . }}Before[k])
- name: {{ . }}Removed
  expression: |-
    variables.{{ . }} == variables.{{ . }}Before ? [] :
    variables.{{ . }}Before.filter(k, !(k in variables.{{ . }}))
{{- end }}

{{- define "muster.ourKey" -}}
(k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/'))
{{- end }}

{{/* Takes the name of an object in CEL. */}}
{{- define "muster.managed" -}}
{{ . }}.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'muster'
{{- end }}

{{/* Takes the name of an operator's object in CEL, and lists its pod templates. Each term is empty for the other kinds. */}}
{{- define "muster.operatorsTemplates" -}}
[dyn({{ . }}.spec.?rayClusterSpec.orValue({{ . }}.spec.?template.?spec.orValue({{ . }}.spec)))].map(s,
  s.?replicatedJobs.orValue([]).map(job, dyn(job.?template.?spec.?template.orValue({}))) +
  [dyn(s.?leaderWorkerTemplate.?leaderTemplate.orValue({})), dyn(s.?leaderWorkerTemplate.?workerTemplate.orValue({}))] +
  [dyn(s.?headGroupSpec.?template.orValue({}))] +
  s.?workerGroupSpecs.orValue([]).map(group, dyn(group.?template.orValue({}))) +
  s.?pytorchReplicaSpecs.orValue({}).map(role, dyn(s.pytorchReplicaSpecs[role].?template.orValue({}))) +
  s.?mpiReplicaSpecs.orValue({}).map(role, dyn(s.mpiReplicaSpecs[role].?template.orValue({}))))[0]
{{- end }}
