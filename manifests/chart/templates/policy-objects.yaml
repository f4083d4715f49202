{{- if .Values.admissionPolicies.enabled }}
{{ include "muster.policy" "muster-jobs" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, jobs/status], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: {{ include "muster.isMuster" . }}
  variables:
  {{- include "muster.changedKeys" "annotations" | nindent 2 }}
  validations:
  - expression: oldObject.spec.template.?metadata.?labels[?'muster.dev/gang'].hasValue()
    reason: Forbidden
    message: Muster may change only Jobs whose pod template has the label muster.dev/gang
  - expression: |-
      {{ include "muster.onlyAnnotated" . }} &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k.startsWith('status.muster.dev/'))
    reason: Forbidden
    message: of a Job's metadata Muster may change only its own annotations
  - expression: |-
      {{ include "muster.sameExcept" (list "spec" "['suspend', 'backoffLimit']") }}
    reason: Forbidden
    message: of a Job's spec Muster may change only suspend and backoffLimit
  - expression: |-
      {{ include "muster.sameExcept" (list "status" "['conditions', 'succeeded', 'failed', 'completedIndexes', 'failedIndexes']") }} &&
      object.status.?conditions.orValue([]).filter(c, !(c.type in ['SuccessCriteriaMet', 'FailureTarget'])) ==
      oldObject.status.?conditions.orValue([]).filter(c, !(c.type in ['SuccessCriteriaMet', 'FailureTarget']))
    reason: Forbidden
    message: of a Job's status Muster may change only the counts of ended pods, and the conditions SuccessCriteriaMet and FailureTarget
---
{{ include "muster.policy" "muster-operators" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [kubeflow.org], apiVersions: ["*"], resources: [pytorchjobs], operations: [UPDATE]}
    - {apiGroups: [ray.io], apiVersions: ["*"], resources: [rayjobs], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: {{ include "muster.isMuster" . }}
  variables:
  {{- include "muster.changedKeys" "annotations" | nindent 2 }}
  validations:
  - expression: |-
      {{- include "muster.operatorsTemplates" "dyn(oldObject)" | nindent 6 }}.exists(t, t.?metadata.?labels[?'muster.dev/gang'].hasValue())
    reason: Forbidden
    message: Muster may change only objects with a pod template that has the label muster.dev/gang
  - expression: |-
      {{ include "muster.onlyAnnotated" . }} &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k.startsWith('status.muster.dev/'))
    reason: Forbidden
    message: of this object's metadata Muster may change only its own annotations
  - expression: |-
      {{ include "muster.sameExcept" (list "spec" "['suspend', 'runPolicy']") }} &&
      {{ include "muster.sameExcept" (list "spec.?runPolicy.orValue({})" "['suspend']") }}
    reason: Forbidden
    message: of this object's spec Muster may change only suspend
---
{{ include "muster.policy" "muster-own-objects" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, services], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: by-muster
    expression: {{ include "muster.isMuster" . }}
  variables:
  - name: versions
    expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  validations:
  - expression: variables.versions.all(o, {{ include "muster.managed" "o" }})
    reason: Forbidden
    message: Muster may write only ConfigMaps and Services labelled app.kubernetes.io/managed-by=muster
  - expression: request.kind.kind != 'ConfigMap' || variables.versions.all(o, o.metadata.name.startsWith('muster-'))
    reason: Forbidden
    message: the names of Muster's ConfigMaps must start with muster-
  - expression: |-
      request.kind.kind != 'Service' || request.operation == 'DELETE' || variables.versions.all(o,
        o.spec.?clusterIP.orValue('') == 'None' && !has(o.spec.externalIPs) &&
        o.spec.?selector.orValue({}) == {'status.muster.dev/subdomain': o.metadata.name})
    reason: Forbidden
    message: Muster's Services must be headless, and select only their own name as status.muster.dev/subdomain
---
# Anybody may delete a record, or namespaces could not be deleted. The garbage collector
# must also be able to drop owner references and finalizers.
{{ include "muster.policy" "muster-records" }}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: muster}
  matchConditions:
  - name: by-others
    expression: "!({{ include "muster.isMuster" . }})"
  validations:
  - expression: |-
      request.operation == 'UPDATE' &&
      object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData && object.?immutable == oldObject.?immutable &&
      object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([]))
    reason: Forbidden
    message: only Muster writes the record of a gang, which is a ConfigMap labelled app.kubernetes.io/managed-by=muster
{{- end }}
