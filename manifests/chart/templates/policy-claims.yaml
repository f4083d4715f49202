{{- if .Values.admissionPolicies.enabled }}
# kube-scheduler allocates a pod's devices before the barrier, and keeps them allocated if the gang
# then does not start. Muster may take an allocation away, but never make or change one.
{{ include "muster.policy" "muster-claims" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims, resourceclaims/status], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: {{ include "muster.isMuster" . }}
  variables:
  {{- include "muster.changedKeys" "labels" | nindent 2 }}
  - name: toStatus
    expression: request.?subResource.orValue('') == 'status'
  - name: users
    expression: oldObject.?status.?reservedFor.orValue([])
  validations:
  - expression: |-
      {{ include "muster.sameExcept" (list "metadata" "['labels', 'managedFields', 'resourceVersion']") }} &&
      (variables.labelsWritten + variables.labelsRemoved).all(k, k == 'status.muster.dev/release')
    reason: Forbidden
    message: of a ResourceClaim's metadata Muster may change only the label status.muster.dev/release
  - expression: "!variables.toStatus || !object.?status.?allocation.hasValue() && size(object.?status.?reservedFor.orValue([])) == 0"
    reason: Forbidden
    message: of a ResourceClaim's status Muster may only remove the allocation
  - expression: |-
      !variables.toStatus ||
      'resource.kubernetes.io/delete-protection' in oldObject.metadata.?finalizers.orValue([]) &&
      variables.users.all(u, u.?apiGroup.orValue('') == '' && u.resource == 'pods')
    reason: Forbidden
    message: Muster may deallocate only ResourceClaims that kube-scheduler allocated for pods
  - expression: "!variables.toStatus || size(variables.users) == 0 || 'status.muster.dev/release' in variables.labelsBefore"
    reason: Forbidden
    message: Muster may deallocate a reserved ResourceClaim only if it has the label status.muster.dev/release
---
# This runs once for each pod in the namespace, and fails on one that the claim is reserved for unless
# it is a member without a node. The label that the policy above demands keeps that cost off all other claims.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-unused-claims-only
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-unused-claims-only
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-unused-claims-only
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status], operations: [UPDATE]}
    objectSelector:
      matchExpressions: [{key: status.muster.dev/release, operator: Exists}]
  matchConditions:
  - name: by-muster-and-reserved-for-this-pod
    expression: |-
      {{ include "muster.isMuster" . }} &&
      oldObject.?status.?reservedFor.orValue([]).exists(u, u.name == params.metadata.name)
  validations:
  - expression: "'muster.dev/gang' in params.metadata.?labels.orValue({}) && params.spec.?nodeName.orValue('') == ''"
    reason: Forbidden
    message: Muster may take a ResourceClaim only from members that have no node
{{- end }}
