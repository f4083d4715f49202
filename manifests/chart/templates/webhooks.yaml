{{- /* Takes (list $ name). */}}
{{- define "muster.webhookMetadata" -}}
name: {{ last . }}
labels: {app.kubernetes.io/name: muster}
annotations:
  # AKS would rewrite each namespaceSelector, and the next apply would conflict with that.
  admissions.enforcer/disabled: "true"
{{- if (first .).Values.certificates.certManager }}
  cert-manager.io/inject-ca-from: {{ (first .).Release.Namespace }}/muster
{{- end }}
{{- end }}

{{- /* Takes (list $ path). */}}
{{- define "muster.webhook" -}}
{{ include "muster.webhookClient" . }}
timeoutSeconds: {{ (first .).Values.webhook.timeoutSeconds }}
{{- end }}

{{- /* Takes (list $ path). */}}
{{- define "muster.webhookService" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
sideEffects: None
clientConfig:
  service: {name: muster, namespace: {{ $root.Release.Namespace | quote }}, path: {{ last . }}, port: 443}
  {{- with $root.Values.certificates.caBundle }}
  caBundle: {{ b64enc . }}
  {{- end }}
{{- end }}

{{- /* Takes (list $ path). */}}
{{- define "muster.webhookClient" -}}
{{- $root := first . -}}
{{ include "muster.webhookService" . }}
namespaceSelector:
  matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ concat (list $root.Release.Namespace "kube-system") $root.Values.webhook.excludedNamespaces | uniq | toJson }}
{{- end }}

{{- /* Takes the operations. */}}
{{- define "muster.workloads" -}}
- {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: {{ . }}, scope: Namespaced}
- {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets, deployments], operations: {{ . }}, scope: Namespaced}
{{- end }}

{{- /* Takes the CEL for what has the annotations, and for whether the templates have changed. */}}
{{- define "muster.overridesChange" -}}
{{- $new := print (first .) ".?metadata.?annotations" }}
{{- $old := replace "object" "oldObject" $new -}}
['muster.dev/max-runtime', 'muster.dev/priority-class'].exists(k,
  oldObject == null ? k == 'muster.dev/priority-class' && {{ $new }}[?k].hasValue() :
  {{ $new }}[?k] != {{ $old }}[?k] ||
  k == 'muster.dev/priority-class' && {{ $new }}[?k].hasValue() && {{ last . }})
{{- end }}

{{- define "muster.operators" -}}
- {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE]}
- {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: [v1], resources: [leaderworkersets], operations: [CREATE, UPDATE]}
- {apiGroups: [ray.io], apiVersions: [v1], resources: [rayclusters, rayjobs], operations: [CREATE, UPDATE]}
- {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE, UPDATE]}
- {apiGroups: [kubeflow.org], apiVersions: [v2beta1], resources: [mpijobs], operations: [CREATE, UPDATE]}
{{- end }}

{{- $spec := "(request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec)" }}
{{- $oldSpec := replace "object." "oldObject." $spec }}
{{- $optedIn := print $spec ".template.?metadata.?labels[?'muster.dev/gang'].hasValue()" }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "muster.webhookMetadata" (list . "muster") | nindent 2 }}
webhooks:
# Ignoring a failure would create a member that is neither gated nor wired.
- name: pods.muster.dev
  {{- include "muster.webhook" (list . "/mutate-pod") | nindent 2 }}
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions: [{key: muster.dev/gang, operator: Exists}]
# One gang of a sweep can fail by itself only in a Job that has backoffLimitPerIndex, which cannot be added later.
- name: sweeps.muster.dev
  {{- include "muster.webhook" (list . "/mutate-sweep") | nindent 2 }}
  failurePolicy: Fail
  rules:
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE], scope: Namespaced}
  matchConditions:
  - name: may-be-a-sweep
    expression: |-
      object.spec.completionMode == 'Indexed' && !has(object.spec.backoffLimitPerIndex) &&
      object.spec.template.?metadata.?labels[?'muster.dev/gang'].hasValue() &&
      (object.spec.template.metadata.?annotations[?'muster.dev/size'].hasValue() || 'muster.dev/size' in object.spec.template.metadata.labels)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "muster.webhookMetadata" (list . "muster") | nindent 2 }}
webhooks:
- name: workloads.muster.dev
  {{- include "muster.webhook" (list . "/validate-workload") | nindent 2 }}
  failurePolicy: Fail
  rules:
  {{- include "muster.workloads" "[CREATE]" | nindent 2 }}
  matchConditions:
  - name: opted-in
    expression: |-
      {{ $optedIn }}
# An existing workload can be changed while Muster is down: its pods are still checked.
# Scaling down, suspending and deleting do not even call it.
- name: updates.muster.dev
  {{- include "muster.webhook" (list . "/validate-workload") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  {{- include "muster.workloads" "[UPDATE]" | nindent 2 }}
  matchConditions:
  - name: opted-in
    expression: |-
      {{ $optedIn }}
  - name: not-being-deleted
    expression: "!has(object.metadata.deletionTimestamp)"
  - name: changed-or-grown
    expression: |-
      [{{ $spec }}].exists(new, [{{ $oldSpec }}].exists(old,
        new.template != old.template ||
        new.?strategy != old.?strategy ||
        new.?updateStrategy != old.?updateStrategy ||
        new.?replicas.orValue(0) > old.?replicas.orValue(0) ||
        new.?parallelism.orValue(0) > old.?parallelism.orValue(0) ||
        new.?completions.orValue(0) > old.?completions.orValue(0)))
# What is missed here while Muster is down is explained later, in the gang's record.
- name: operators.muster.dev
  {{- include "muster.webhook" (list . "/validate-workload") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  {{- include "muster.operators" . | nindent 2 }}
  - {apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainingruntimes, clustertrainingruntimes], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: has-our-keys
    expression: |-
      ([dyn(object)] + {{- include "muster.operatorsTemplates" "object" | nindent 6 }}).exists(o,
        o.?metadata.?labels.orValue({}).exists(k, k.startsWith('muster.dev/')) ||
        o.?metadata.?annotations.orValue({}).exists(k, k.startsWith('muster.dev/')))
  - name: new-or-changed
    expression: request.operation == 'CREATE' || object.spec != oldObject.spec
# An owner's annotations can raise its gang's limit or priority, which takes a right. So they cannot change while Muster is down.
- name: overrides.muster.dev
  {{- include "muster.webhook" (list . "/validate-overrides") | nindent 2 }}
  failurePolicy: Fail
  rules:
  {{- include "muster.workloads" "[CREATE, UPDATE]" | nindent 2 }}
  matchConditions:
  - name: opted-in
    expression: |-
      {{ $optedIn }}
  - name: overrides-are-new-or-changed
    expression: |-
      {{- include "muster.overridesChange" (list "object.spec.?jobTemplate.orValue(object)" (print $spec ".template != " $oldSpec ".template")) | nindent 6 }}
  - name: not-checked-on-its-cronjob
    expression: "!(request.userInfo.username in ['system:serviceaccount:kube-system:cronjob-controller', 'system:kube-controller-manager'])"
- name: operator-overrides.muster.dev
  {{- include "muster.webhook" (list . "/validate-overrides") | nindent 2 }}
  failurePolicy: Fail
  rules:
  {{- include "muster.operators" . | nindent 2 }}
  matchConditions:
  - name: opted-in
    expression: |-
      {{- include "muster.operatorsTemplates" "object" | nindent 6 }}.exists(t, t.?metadata.?labels[?'muster.dev/gang'].hasValue())
  - name: overrides-are-new-or-changed
    expression: |-
      {{- include "muster.overridesChange" (list "object" "object.spec != oldObject.spec") | nindent 6 }}
# Teams with a mistake that get in while Muster is down are not put in force.
- name: teams.muster.dev
  {{- include "muster.webhookService" (list . "/validate-teams") | nindent 2 }}
  timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
  failurePolicy: Ignore
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
  - name: has-new-teams
    expression: request.name == 'muster-teams' && (request.operation == 'CREATE' || object.?data != oldObject.?data)
# Muster's keys on a workload that has not opted in earn a warning, and never an outage.
- name: misplaced.muster.dev
  {{- include "muster.webhook" (list . "/validate-workload") | nindent 2 }}
  failurePolicy: Ignore
  rules:
  {{- include "muster.workloads" "[CREATE, UPDATE]" | nindent 2 }}
  matchConditions:
  - name: not-opted-in
    expression: |-
      !{{ $optedIn }}
  - name: has-our-keys
    expression: |-
      [object, object.spec.?jobTemplate.orValue(object), {{ $spec }}.template].exists(o,
        o.?metadata.?labels.orValue({}).exists(k, k.startsWith('muster.dev/')) ||
        o.?metadata.?annotations.orValue({}).exists(k, k.startsWith('muster.dev/')))
  - name: new-or-relabelled
    expression: |-
      request.operation == 'CREATE' ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      {{ $spec }}.template != {{ $oldSpec }}.template
