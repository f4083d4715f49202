{{- if .Values.admissionPolicies.enabled }}
{{- $confined := ternary "[pods/binding]" "[pods/binding, pods/eviction]" .Values.preemptUnlabelled }}
# The API server copies a Binding's annotations and labels to the pod, past the policies on pods.
{{ include "muster.policy" "muster-bindings" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: {{ replace "[" "[bindings, " $confined }}, operations: [CREATE]}
  matchConditions:
  - name: by-muster-or-carrying-keys
    expression: |-
      {{ include "muster.isMuster" . }} ||
      request.kind.kind == 'Binding' && (has(object.metadata.labels) || has(object.metadata.annotations))
  variables:
  - name: muster
    expression: {{ include "muster.isMuster" . }}
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  validations:
  - expression: |-
      variables.muster ||
      !variables.labels.exists(k, {{ include "muster.ourKey" . }}) &&
      !variables.annotations.exists(k, {{ include "muster.ourKey" . }})
    reason: Forbidden
    message: only Muster's Bindings may carry muster.dev and status.muster.dev keys
  # The API server itself adds the node's topology labels before this is evaluated.
  - expression: |-
      !variables.muster ||
      variables.labels.all(k, k in ['status.muster.dev/member', 'topology.kubernetes.io/zone', 'topology.kubernetes.io/region']) &&
      variables.annotations.all(k, k.startsWith('status.muster.dev/') && k != 'status.muster.dev/gang')
    reason: Forbidden
    message: Muster's Bindings may carry only its own keys
  - expression: "!variables.muster || 'status.muster.dev/member' in variables.labels"
    reason: Forbidden
    message: Muster's Bindings and Evictions must have the label status.muster.dev/member
  - expression: "!variables.muster || request.kind.kind != 'Binding' || !(request.namespace in ['kube-system', '{{ .Release.Namespace }}'])"
    reason: Forbidden
    message: Muster may bind no pod in this namespace
---
# A Binding does not carry its pod, so Muster is asked whether that is a member. The label
# that the policy above demands keeps everybody else's Bindings from depending on Muster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "muster.webhookMetadata" (list . "muster-bindings") | nindent 2 }}
webhooks:
- name: bindings.muster.dev
  {{- include "muster.webhookService" (list . "/validate-binding") | nindent 2 }}
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  failurePolicy: Fail
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}, kube-system]}
  objectSelector:
    matchExpressions: [{key: status.muster.dev/member, operator: Exists}]
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding], operations: [CREATE], scope: Namespaced}
{{- if not .Values.preemptUnlabelled }}
---
# Nor does an Eviction, but a policy can take pods as parameters. It then runs once for
# each pod in the namespace that is in no gang, and fails on the one that is named.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-members-only
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-members-only
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions: [{key: muster.dev/gang, operator: DoesNotExist}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-members-only
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
    objectSelector:
      matchExpressions: [{key: status.muster.dev/member, operator: Exists}]
  matchConditions:
  - name: names-this-pod
    expression: params.metadata.name == request.name
  validations:
  - expression: "'muster.dev/gang' in params.metadata.?labels.orValue({})"
    reason: Forbidden
    message: Muster may evict only members of a gang
{{- end }}
{{- end }}
