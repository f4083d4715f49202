{{- if .Values.admissionPolicies.enabled }}
# An update of a pod meets one of these two policies, and both only if it adds or removes
# the gang label. What kubelets, the Job controller and the garbage collector write stops
# at the match condition, so nothing below it can ever block them.
{{ include "muster.policy" "muster-members" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
    objectSelector:
      matchExpressions: [{key: muster.dev/gang, operator: Exists}]
  matchConditions:
  - name: by-muster-or-touching-keys
    expression: |-
      {{ include "muster.isMuster" . }} ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.spec.?schedulingGates != oldObject.spec.?schedulingGates
  variables:
  - name: muster
    expression: {{ include "muster.isMuster" . }}
  {{- include "muster.changedKeys" "labels" | nindent 2 }}
  {{- include "muster.changedKeys" "annotations" | nindent 2 }}
  - name: removedGates
    expression: |-
      oldObject.spec.?schedulingGates.orValue([]).filter(g, !(g in object.spec.?schedulingGates.orValue([]))).map(g, g.name)
  # A labelled pod that never passed the webhook is no member, and may shed its keys.
  - name: frozen
    expression: |-
      (variables.labelsWritten + variables.annotationsWritten +
        ('status.muster.dev/gang' in variables.annotationsBefore ? variables.labelsRemoved + variables.annotationsRemoved : [])
      ).filter(k, {{ include "muster.ourKey" . }})
  validations:
  - expression: variables.muster || size(variables.frozen) == 0
    reason: Forbidden
    messageExpression: |-
      variables.muster || size(variables.frozen) == 0 ? '' :
      variables.frozen[0] + ' cannot change once the pod exists: change the template, or create the pod again'
  - expression: variables.muster || !('muster.dev/gang' in variables.removedGates)
    reason: Forbidden
    message: "only Muster removes the scheduling gate muster.dev/gang: to give up waiting, delete the pod"
  - expression: |-
      !variables.muster ||
      {{ include "muster.sameExcept" (list "metadata" "['annotations', 'finalizers', 'managedFields', 'resourceVersion', 'generation']") }} &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k,
        k.startsWith('status.muster.dev/') && k != 'status.muster.dev/gang')
    reason: Forbidden
    message: of a member's metadata Muster may change only its own annotations
  # A Job counts the end of a pod only while that has its finalizer.
  - expression: |-
      !variables.muster ||
      object.metadata.?finalizers.orValue([]).filter(f, f != 'batch.kubernetes.io/job-tracking') ==
      oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'batch.kubernetes.io/job-tracking')
    reason: Forbidden
    message: of a member's finalizers Muster may only add or remove batch.kubernetes.io/job-tracking
  - expression: |-
      !variables.muster || variables.removedGates.all(g, g == 'muster.dev/gang') &&
      {{ include "muster.sameExcept" (list "spec" "['schedulingGates', 'activeDeadlineSeconds']") }}
    reason: Forbidden
    message: of a member's spec Muster may change only its own gate and activeDeadlineSeconds
  - expression: |-
      !variables.muster || object.status == oldObject.status ||
      {{ include "muster.sameExcept" (list "status" "['nominatedNodeName', 'conditions']") }} &&
      object.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget') ==
      oldObject.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget')
    reason: Forbidden
    message: of a member's status Muster may change only nominatedNodeName and the condition DisruptionTarget
---
{{ include "muster.policy" "muster-other-pods" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE, DELETE]}
    objectSelector:
      matchExpressions: [{key: muster.dev/gang, operator: DoesNotExist}]
  matchConditions:
  - name: by-muster-or-touching-keys
    expression: |-
      {{ include "muster.isMuster" . }} ||
      request.operation == 'UPDATE' && (
        object.metadata.?labels != oldObject.metadata.?labels ||
        object.metadata.?annotations != oldObject.metadata.?annotations)
  variables:
  - name: muster
    expression: {{ include "muster.isMuster" . }}
  {{- include "muster.changedKeys" "labels" | nindent 2 }}
  {{- include "muster.changedKeys" "annotations" | nindent 2 }}
  - name: frozen
    expression: (variables.labelsWritten + variables.annotationsWritten).filter(k, {{ include "muster.ourKey" . }})
  validations:
  - expression: variables.muster || size(variables.frozen) == 0
    reason: Forbidden
    messageExpression: |-
      variables.muster || size(variables.frozen) == 0 ? '' :
      variables.frozen[0] + ' cannot change once the pod exists: change the template, or create the pod again'
  - expression: |-
      !variables.muster || request.operation == 'UPDATE' &&
      object.spec == oldObject.spec && object.status == oldObject.status &&
      {{ include "muster.onlyAnnotated" . }} &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k == 'status.muster.dev/wake')
    reason: Forbidden
    message: on a pod that is in no gang Muster may only set the annotation status.muster.dev/wake
{{- end }}
