# Code generated from ../chart by go generate. DO NOT EDIT.
---
apiVersion: v1
kind: Namespace
metadata:
  name: muster-system
  labels:
    app.kubernetes.io/name: muster
    pod-security.kubernetes.io/enforce: restricted
---
# The highest value outside the system classes: no gang can push Muster off a node.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
value: 1000000000
description: For Muster and its scheduler. Not for workloads.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-bindings
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [bindings, pods/binding, pods/eviction], operations: [CREATE]}
  matchConditions:
  - name: by-muster-or-carrying-keys
    expression: |-
      request.userInfo.username == 'system:serviceaccount:muster-system:muster' ||
      request.kind.kind == 'Binding' && (has(object.metadata.labels) || has(object.metadata.annotations))
  variables:
  - name: muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  validations:
  - expression: |-
      variables.muster ||
      !variables.labels.exists(k, (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/'))) &&
      !variables.annotations.exists(k, (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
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
  - expression: "!variables.muster || request.kind.kind != 'Binding' || !(request.namespace in ['kube-system', 'muster-system'])"
    reason: Forbidden
    message: Muster may bind no pod in this namespace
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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-claims
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims, resourceclaims/status], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  variables:
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: labelsBefore
    expression: oldObject.metadata.?labels.orValue({})
  - name: labelsWritten
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
  - name: labelsRemoved
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labelsBefore.filter(k, !(k in variables.labels))
  - name: toStatus
    expression: request.?subResource.orValue('') == 'status'
  - name: users
    expression: oldObject.?status.?reservedFor.orValue([])
  validations:
  - expression: |-
      dyn(object.metadata).transformMap(f, value, !(f in ['labels', 'managedFields', 'resourceVersion']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['labels', 'managedFields', 'resourceVersion']), value) &&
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
      request.userInfo.username == 'system:serviceaccount:muster-system:muster' &&
      oldObject.?status.?reservedFor.orValue([]).exists(u, u.name == params.metadata.name)
  validations:
  - expression: "'muster.dev/gang' in params.metadata.?labels.orValue({}) && params.spec.?nodeName.orValue('') == ''"
    reason: Forbidden
    message: Muster may take a ResourceClaim only from members that have no node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-jobs
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, jobs/status], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  variables:
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: annotationsBefore
    expression: oldObject.metadata.?annotations.orValue({})
  - name: annotationsWritten
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
  - name: annotationsRemoved
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotationsBefore.filter(k, !(k in variables.annotations))
  validations:
  - expression: oldObject.spec.template.?metadata.?labels[?'muster.dev/gang'].hasValue()
    reason: Forbidden
    message: Muster may change only Jobs whose pod template has the label muster.dev/gang
  - expression: |-
      dyn(object.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k.startsWith('status.muster.dev/'))
    reason: Forbidden
    message: of a Job's metadata Muster may change only its own annotations
  - expression: |-
      dyn(object.spec).transformMap(f, value, !(f in ['suspend', 'backoffLimit']), value) == dyn(oldObject.spec).transformMap(f, value, !(f in ['suspend', 'backoffLimit']), value)
    reason: Forbidden
    message: of a Job's spec Muster may change only suspend and backoffLimit
  - expression: |-
      dyn(object.status).transformMap(f, value, !(f in ['conditions', 'succeeded', 'failed', 'completedIndexes', 'failedIndexes']), value) == dyn(oldObject.status).transformMap(f, value, !(f in ['conditions', 'succeeded', 'failed', 'completedIndexes', 'failedIndexes']), value) &&
      object.status.?conditions.orValue([]).filter(c, !(c.type in ['SuccessCriteriaMet', 'FailureTarget'])) ==
      oldObject.status.?conditions.orValue([]).filter(c, !(c.type in ['SuccessCriteriaMet', 'FailureTarget']))
    reason: Forbidden
    message: of a Job's status Muster may change only the counts of ended pods, and the conditions SuccessCriteriaMet and FailureTarget
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-operators
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [kubeflow.org], apiVersions: ["*"], resources: [pytorchjobs], operations: [UPDATE]}
    - {apiGroups: [ray.io], apiVersions: ["*"], resources: [rayjobs], operations: [UPDATE]}
  matchConditions:
  - name: by-muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  variables:
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: annotationsBefore
    expression: oldObject.metadata.?annotations.orValue({})
  - name: annotationsWritten
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
  - name: annotationsRemoved
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotationsBefore.filter(k, !(k in variables.annotations))
  validations:
  - expression: |-
      [dyn(dyn(oldObject).spec.?rayClusterSpec.orValue(dyn(oldObject).spec.?template.?spec.orValue(dyn(oldObject).spec)))].map(s,
        s.?replicatedJobs.orValue([]).map(job, dyn(job.?template.?spec.?template.orValue({}))) +
        [dyn(s.?leaderWorkerTemplate.?leaderTemplate.orValue({})), dyn(s.?leaderWorkerTemplate.?workerTemplate.orValue({}))] +
        [dyn(s.?headGroupSpec.?template.orValue({}))] +
        s.?workerGroupSpecs.orValue([]).map(group, dyn(group.?template.orValue({}))) +
        s.?pytorchReplicaSpecs.orValue({}).map(role, dyn(s.pytorchReplicaSpecs[role].?template.orValue({}))) +
        s.?mpiReplicaSpecs.orValue({}).map(role, dyn(s.mpiReplicaSpecs[role].?template.orValue({}))))[0].exists(t, t.?metadata.?labels[?'muster.dev/gang'].hasValue())
    reason: Forbidden
    message: Muster may change only objects with a pod template that has the label muster.dev/gang
  - expression: |-
      dyn(object.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k.startsWith('status.muster.dev/'))
    reason: Forbidden
    message: of this object's metadata Muster may change only its own annotations
  - expression: |-
      dyn(object.spec).transformMap(f, value, !(f in ['suspend', 'runPolicy']), value) == dyn(oldObject.spec).transformMap(f, value, !(f in ['suspend', 'runPolicy']), value) &&
      dyn(object.spec.?runPolicy.orValue({})).transformMap(f, value, !(f in ['suspend']), value) == dyn(oldObject.spec.?runPolicy.orValue({})).transformMap(f, value, !(f in ['suspend']), value)
    reason: Forbidden
    message: of this object's spec Muster may change only suspend
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-own-objects
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps, services], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
  - name: by-muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  variables:
  - name: versions
    expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  validations:
  - expression: variables.versions.all(o, o.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('') == 'muster')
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-records
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE]}
    objectSelector:
      matchLabels: {app.kubernetes.io/managed-by: muster}
  matchConditions:
  - name: by-others
    expression: "!(request.userInfo.username == 'system:serviceaccount:muster-system:muster')"
  validations:
  - expression: |-
      request.operation == 'UPDATE' &&
      object.?data == oldObject.?data && object.?binaryData == oldObject.?binaryData && object.?immutable == oldObject.?immutable &&
      object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([]))
    reason: Forbidden
    message: only Muster writes the record of a gang, which is a ConfigMap labelled app.kubernetes.io/managed-by=muster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-members
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE]}
    objectSelector:
      matchExpressions: [{key: muster.dev/gang, operator: Exists}]
  matchConditions:
  - name: by-muster-or-touching-keys
    expression: |-
      request.userInfo.username == 'system:serviceaccount:muster-system:muster' ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      object.metadata.?annotations != oldObject.metadata.?annotations ||
      object.spec.?schedulingGates != oldObject.spec.?schedulingGates
  variables:
  - name: muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: labelsBefore
    expression: oldObject.metadata.?labels.orValue({})
  - name: labelsWritten
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
  - name: labelsRemoved
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labelsBefore.filter(k, !(k in variables.labels))
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: annotationsBefore
    expression: oldObject.metadata.?annotations.orValue({})
  - name: annotationsWritten
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
  - name: annotationsRemoved
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotationsBefore.filter(k, !(k in variables.annotations))
  - name: removedGates
    expression: |-
      oldObject.spec.?schedulingGates.orValue([]).filter(g, !(g in object.spec.?schedulingGates.orValue([]))).map(g, g.name)
  # A labelled pod that never passed the webhook is no member, and may shed its keys.
  - name: frozen
    expression: |-
      (variables.labelsWritten + variables.annotationsWritten +
        ('status.muster.dev/gang' in variables.annotationsBefore ? variables.labelsRemoved + variables.annotationsRemoved : [])
      ).filter(k, (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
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
      dyn(object.metadata).transformMap(f, value, !(f in ['annotations', 'finalizers', 'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['annotations', 'finalizers', 'managedFields', 'resourceVersion', 'generation']), value) &&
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
      dyn(object.spec).transformMap(f, value, !(f in ['schedulingGates', 'activeDeadlineSeconds']), value) == dyn(oldObject.spec).transformMap(f, value, !(f in ['schedulingGates', 'activeDeadlineSeconds']), value)
    reason: Forbidden
    message: of a member's spec Muster may change only its own gate and activeDeadlineSeconds
  - expression: |-
      !variables.muster || object.status == oldObject.status ||
      dyn(object.status).transformMap(f, value, !(f in ['nominatedNodeName', 'conditions']), value) == dyn(oldObject.status).transformMap(f, value, !(f in ['nominatedNodeName', 'conditions']), value) &&
      object.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget') ==
      oldObject.status.?conditions.orValue([]).filter(c, c.type != 'DisruptionTarget')
    reason: Forbidden
    message: of a member's status Muster may change only nominatedNodeName and the condition DisruptionTarget
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: muster-other-pods
  labels: {app.kubernetes.io/name: muster}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status], operations: [UPDATE, DELETE]}
    objectSelector:
      matchExpressions: [{key: muster.dev/gang, operator: DoesNotExist}]
  matchConditions:
  - name: by-muster-or-touching-keys
    expression: |-
      request.userInfo.username == 'system:serviceaccount:muster-system:muster' ||
      request.operation == 'UPDATE' && (
        object.metadata.?labels != oldObject.metadata.?labels ||
        object.metadata.?annotations != oldObject.metadata.?annotations)
  variables:
  - name: muster
    expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
  - name: labels
    expression: object.metadata.?labels.orValue({})
  - name: labelsBefore
    expression: oldObject.metadata.?labels.orValue({})
  - name: labelsWritten
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labels.filter(k, !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])
  - name: labelsRemoved
    expression: |-
      variables.labels == variables.labelsBefore ? [] :
      variables.labelsBefore.filter(k, !(k in variables.labels))
  - name: annotations
    expression: object.metadata.?annotations.orValue({})
  - name: annotationsBefore
    expression: oldObject.metadata.?annotations.orValue({})
  - name: annotationsWritten
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotations.filter(k, !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])
  - name: annotationsRemoved
    expression: |-
      variables.annotations == variables.annotationsBefore ? [] :
      variables.annotationsBefore.filter(k, !(k in variables.annotations))
  - name: frozen
    expression: (variables.labelsWritten + variables.annotationsWritten).filter(k, (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
  validations:
  - expression: variables.muster || size(variables.frozen) == 0
    reason: Forbidden
    messageExpression: |-
      variables.muster || size(variables.frozen) == 0 ? '' :
      variables.frozen[0] + ' cannot change once the pod exists: change the template, or create the pod again'
  - expression: |-
      !variables.muster || request.operation == 'UPDATE' &&
      object.spec == oldObject.spec && object.status == oldObject.status &&
      dyn(object.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']), value) &&
      (variables.annotationsWritten + variables.annotationsRemoved).all(k, k == 'status.muster.dev/wake')
    reason: Forbidden
    message: on a pod that is in no gang Muster may only set the annotation status.muster.dev/wake
---
# The API server copies a Binding's annotations and labels to the pod, past the policies on pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-bindings
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-bindings
  validationActions: [Deny]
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
# kube-scheduler allocates a pod's devices before the barrier, and keeps them allocated if the gang
# then does not start. Muster may take an allocation away, but never make or change one.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-claims
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-claims
  validationActions: [Deny]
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
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-jobs
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-jobs
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-operators
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-operators
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-own-objects
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-own-objects
  validationActions: [Deny]
---
# Anybody may delete a record, or namespaces could not be deleted. The garbage collector
# must also be able to drop owner references and finalizers.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-records
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-records
  validationActions: [Deny]
---
# An update of a pod meets one of these two policies, and both only if it adds or removes
# the gang label. What kubelets, the Job controller and the garbage collector write stops
# at the match condition, so nothing below it can ever block them.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-members
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-members
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: muster-other-pods
  labels: {app.kubernetes.io/name: muster}
spec:
  policyName: muster-other-pods
  validationActions: [Deny]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
---
# RBAC cannot select by label or field. The admission policies narrow each write here.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods/binding, pods/eviction]
  verbs: [create]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, patch]
- apiGroups: [batch]
  resources: [jobs/status]
  verbs: [patch]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets]
  verbs: [get, list, watch]
# None of these needs to be installed.
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, list, watch]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get, list, watch]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get, list, watch]
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [get, list, watch, patch]
- apiGroups: [kubeflow.org]
  resources: [mpijobs]
  verbs: [get, list, watch]
- apiGroups: [kubeflow.org]
  resources: [pytorchjobs]
  verbs: [get, list, watch, patch]
- apiGroups: [security.istio.io]
  resources: [peerauthentications]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceslices, resourceclaimtemplates]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [list, watch, patch]
# From Kubernetes 1.36, a change to a claim's allocation needs the second as well.
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims/status, resourceclaims/binding]
  verbs: [patch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
- apiGroups: [""]
  resources: [services]
  verbs: [get, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
---
# Bind this to whoever may raise a gang's priority, or the limit of one that runs. No API server serves the resource.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-raise
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [muster.dev]
  resources: [gangs]
  verbs: [raise]
---
# Bind this to whoever scrapes Muster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: muster-metrics-reader
  labels: {app.kubernetes.io/name: muster}
rules:
- nonResourceURLs: [/metrics]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: muster}
subjects:
- {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-kube-scheduler
  labels: {app.kubernetes.io/name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kube-scheduler"}
subjects:
- {kind: ServiceAccount, name: muster-scheduler, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: muster-volume-scheduler
  labels: {app.kubernetes.io/name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:volume-scheduler"}
subjects:
- {kind: ServiceAccount, name: muster-scheduler, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [muster]
  verbs: [update, patch]
---
# Users find their gangs' positions in this ConfigMap, which names no gang and no namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-queue-reader
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [muster-queue]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [muster-scheduler]
  verbs: [get, update]
---
# Bind this to whoever may run `muster teams`, and see health, blame and reservations in `muster nodes`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: muster-teams-reader
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [muster-usage, muster-nodes]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster}
subjects:
- {kind: ServiceAccount, name: muster, namespace: "muster-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-queue-reader
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-queue-reader}
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: muster-scheduler}
subjects:
- {kind: ServiceAccount, name: muster-scheduler, namespace: "muster-system"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection:
      resourceNamespace: "muster-system"
      resourceName: muster-scheduler
    profiles:
    - schedulerName: "muster"
      percentageOfNodesToScore: 1
      pluginConfig:
      - {name: VolumeBinding, args: {bindTimeoutSeconds: 30}}
      plugins:
        postFilter: {disabled: [{name: DefaultPreemption}]}
        preScore: {disabled: [{name: "*"}]}
        score: {disabled: [{name: "*"}]}
    - schedulerName: "muster-gpu"
      percentageOfNodesToScore: 100
      pluginConfig:
      - name: NodeResourcesFit
        args:
          scoringStrategy:
            type: MostAllocated
            resources:
            - {name: "nvidia.com/gpu", weight: 100}
            - {name: "amd.com/gpu", weight: 100}
            - {name: "habana.ai/gaudi", weight: 100}
            - {name: "aws.amazon.com/neuron", weight: 100}
            - {name: "aws.amazon.com/neuroncore", weight: 100}
            - {name: "google.com/tpu", weight: 100}
            - {name: "gpu.intel.com/i915", weight: 100}
            - {name: "gpu.intel.com/xe", weight: 100}
            - {name: cpu, weight: 1}
            - {name: memory, weight: 1}
      plugins:
        multiPoint: {disabled: [{name: NodeResourcesBalancedAllocation}]}
    extenders:
    -
      urlPrefix: "https://muster.muster-system.svc:9444/v1"
      preemptVerb: preempt
      nodeCacheCapable: true
      enableHTTPS: true
      tlsConfig:
        caFile: /etc/muster/tls/ca.crt
        certFile: /etc/muster/tls/tls.crt
        keyFile: /etc/muster/tls/tls.key
        serverName: muster.muster-system.svc
      bindVerb: bind
      managedResources: [{name: muster.dev/member}]
      httpTimeout: 10m
    -
      urlPrefix: "https://muster.muster-system.svc:9444/v1"
      preemptVerb: preempt
      nodeCacheCapable: true
      enableHTTPS: true
      tlsConfig:
        caFile: /etc/muster/tls/ca.crt
        certFile: /etc/muster/tls/tls.crt
        keyFile: /etc/muster/tls/tls.key
        serverName: muster.muster-system.svc
      filterVerb: filter
      ignorable: true
      httpTimeout: 2s
---
apiVersion: v1
kind: Service
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  selector: {app.kubernetes.io/name: muster}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: extender, port: 9444, targetPort: extender}
  - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster, sidecar.istio.io/inject: "false"}
    spec:
      serviceAccountName: muster
      priorityClassName: "muster"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: muster}
      nodeSelector:
        kubernetes.io/os: linux
      terminationGracePeriodSeconds: 35
      containers:
      - name: muster
        image: "localhost/muster:v0.1.0"
        imagePullPolicy: IfNotPresent
        args:
        - serve
        - --cert-dir=/etc/muster/tls
        - --webhook-bind-address=:9443
        - --extender-bind-address=:9444
        - --metrics-bind-address=:8443
        - --health-probe-bind-address=:8081
        - --leader-elect
        - --leader-elect-namespace=$(POD_NAMESPACE)
        - --advertise-address=$(POD_IP)
        - --shutdown-delay=5s
        - --scheduler-name=muster
        - "--scheduler-client-name=muster-scheduler"
        env:
        - name: POD_NAMESPACE
          valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
        - name: POD_IP
          valueFrom: {fieldRef: {fieldPath: status.podIP}}
        ports:
        - {name: webhook, containerPort: 9443 }
        - {name: extender, containerPort: 9444 }
        - {name: metrics, containerPort: 8443 }
        - {name: health, containerPort: 8081 }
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
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 200m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: "muster-tls" }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: muster-scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: muster-scheduler, sidecar.istio.io/inject: "false"}
      annotations:
        # kube-scheduler reads its configuration and its CA only when it starts.
        checksum/config: "3906ce8f611ef7224abc9d0e5f148ca18a1a53a3dbe533fb2a607f0def2079d6"
    spec:
      serviceAccountName: muster-scheduler
      priorityClassName: "muster"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels: {app.kubernetes.io/name: muster-scheduler}
      nodeSelector:
        kubernetes.io/os: linux
      containers:
      - name: kube-scheduler
        image: "registry.k8s.io/kube-scheduler:v1.34.4"
        imagePullPolicy: IfNotPresent
        command: [kube-scheduler]
        args:
        - --config=/etc/muster/scheduler/config.yaml
        # Tokens still work, and no right in kube-system is needed.
        - --authentication-skip-lookup
        ports:
        - {name: https, containerPort: 10259}
        readinessProbe:
          httpGet: {path: /readyz, port: https, scheme: HTTPS}
          periodSeconds: 2
          timeoutSeconds: 2
        livenessProbe:
          httpGet: {path: /livez, port: https, scheme: HTTPS}
          periodSeconds: 10
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: config, mountPath: /etc/muster/scheduler, readOnly: true}
        - {name: tls, mountPath: /etc/muster/tls, readOnly: true}
      volumes:
      - name: config
        configMap: {name: muster-scheduler}
      - name: tls
        secret: {secretName: "muster-scheduler-tls" }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: muster}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: muster-scheduler}
---
# A configuration of its own, so that stopping it takes only the right to delete this one object.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: muster-routing
  labels: {app.kubernetes.io/name: muster}
  annotations:
    # AKS would rewrite each namespaceSelector, and the next apply would conflict with that.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: muster-system/muster
webhooks:
# These pods did not opt in, so they never depend on Muster. If it fails, the cluster's own scheduler takes them.
- name: routing.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /route-pod, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  failurePolicy: Ignore
  timeoutSeconds: 2
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions: [{key: muster.dev/gang, operator: DoesNotExist}]
  matchConditions:
  - name: for-the-default-scheduler
    expression: object.spec.schedulerName == 'default-scheduler' && !has(object.spec.nodeName)
  # Kubernetes 1.35 calls the scheduling group workloadRef.
  - name: in-no-scheduling-group
    expression: "!has(object.spec.schedulingGroup) && !has(object.spec.workloadRef)"
  - name: not-of-a-daemonset
    expression: "!object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')"
  - name: asks-for-devices
    expression: |-
      has(object.spec.resourceClaims) ||
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c,
        c.?resources.?limits.orValue({}).exists(name,
          (name in ["nvidia.com/gpu","amd.com/gpu","habana.ai/gaudi","aws.amazon.com/neuron","aws.amazon.com/neuroncore","google.com/tpu","gpu.intel.com/i915","gpu.intel.com/xe"] ||
            name.startsWith('nvidia.com/mig-') || name.startsWith('deviceclass.resource.kubernetes.io/')) &&
          c.resources.limits[name] != '0'))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
  annotations:
    # AKS would rewrite each namespaceSelector, and the next apply would conflict with that.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: muster-system/muster
webhooks:
# Ignoring a failure would create a member that is neither gated nor wired.
- name: pods.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /mutate-pod, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: Namespaced}
  objectSelector:
    matchExpressions: [{key: muster.dev/gang, operator: Exists}]
# One gang of a sweep can fail by itself only in a Job that has backoffLimitPerIndex, which cannot be added later.
- name: sweeps.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /mutate-sweep, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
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
# A Binding does not carry its pod, so Muster is asked whether that is a member. The label
# that the policy above demands keeps everybody else's Bindings from depending on Muster.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: muster-bindings
  labels: {app.kubernetes.io/name: muster}
  annotations:
    # AKS would rewrite each namespaceSelector, and the next apply would conflict with that.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: muster-system/muster
webhooks:
- name: bindings.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-binding, port: 443}
  timeoutSeconds: 10
  failurePolicy: Fail
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: ["muster-system", kube-system]}
  objectSelector:
    matchExpressions: [{key: status.muster.dev/member, operator: Exists}]
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [pods/binding], operations: [CREATE], scope: Namespaced}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: muster
  labels: {app.kubernetes.io/name: muster}
  annotations:
    # AKS would rewrite each namespaceSelector, and the next apply would conflict with that.
    admissions.enforcer/disabled: "true"
    cert-manager.io/inject-ca-from: muster-system/muster
webhooks:
- name: workloads.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-workload, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Fail
  rules:
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE], scope: Namespaced}
  - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets, deployments], operations: [CREATE], scope: Namespaced}
  matchConditions:
  - name: opted-in
    expression: |-
      (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template.?metadata.?labels[?'muster.dev/gang'].hasValue()
# An existing workload can be changed while Muster is down: its pods are still checked.
# Scaling down, suspending and deleting do not even call it.
- name: updates.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-workload, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Ignore
  rules:
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [UPDATE], scope: Namespaced}
  - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets, deployments], operations: [UPDATE], scope: Namespaced}
  matchConditions:
  - name: opted-in
    expression: |-
      (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template.?metadata.?labels[?'muster.dev/gang'].hasValue()
  - name: not-being-deleted
    expression: "!has(object.metadata.deletionTimestamp)"
  - name: changed-or-grown
    expression: |-
      [(request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec)].exists(new, [(request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec : oldObject.spec)].exists(old,
        new.template != old.template ||
        new.?strategy != old.?strategy ||
        new.?updateStrategy != old.?updateStrategy ||
        new.?replicas.orValue(0) > old.?replicas.orValue(0) ||
        new.?parallelism.orValue(0) > old.?parallelism.orValue(0) ||
        new.?completions.orValue(0) > old.?completions.orValue(0)))
# What is missed here while Muster is down is explained later, in the gang's record.
- name: operators.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-workload, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Ignore
  rules:
  - {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE]}
  - {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: [v1], resources: [leaderworkersets], operations: [CREATE, UPDATE]}
  - {apiGroups: [ray.io], apiVersions: [v1], resources: [rayclusters, rayjobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [kubeflow.org], apiVersions: [v2beta1], resources: [mpijobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [trainer.kubeflow.org], apiVersions: [v1alpha1], resources: [trainingruntimes, clustertrainingruntimes], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: has-our-keys
    expression: |-
      ([dyn(object)] +
      [dyn(object.spec.?rayClusterSpec.orValue(object.spec.?template.?spec.orValue(object.spec)))].map(s,
        s.?replicatedJobs.orValue([]).map(job, dyn(job.?template.?spec.?template.orValue({}))) +
        [dyn(s.?leaderWorkerTemplate.?leaderTemplate.orValue({})), dyn(s.?leaderWorkerTemplate.?workerTemplate.orValue({}))] +
        [dyn(s.?headGroupSpec.?template.orValue({}))] +
        s.?workerGroupSpecs.orValue([]).map(group, dyn(group.?template.orValue({}))) +
        s.?pytorchReplicaSpecs.orValue({}).map(role, dyn(s.pytorchReplicaSpecs[role].?template.orValue({}))) +
        s.?mpiReplicaSpecs.orValue({}).map(role, dyn(s.mpiReplicaSpecs[role].?template.orValue({}))))[0]).exists(o,
        o.?metadata.?labels.orValue({}).exists(k, k.startsWith('muster.dev/')) ||
        o.?metadata.?annotations.orValue({}).exists(k, k.startsWith('muster.dev/')))
  - name: new-or-changed
    expression: request.operation == 'CREATE' || object.spec != oldObject.spec
# An owner's annotations can raise its gang's limit or priority, which takes a right. So they cannot change while Muster is down.
- name: overrides.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-overrides, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Fail
  rules:
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
  - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets, deployments], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
  - name: opted-in
    expression: |-
      (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template.?metadata.?labels[?'muster.dev/gang'].hasValue()
  - name: overrides-are-new-or-changed
    expression: |-
      ['muster.dev/max-runtime', 'muster.dev/priority-class'].exists(k,
        oldObject == null ? k == 'muster.dev/priority-class' && object.spec.?jobTemplate.orValue(object).?metadata.?annotations[?k].hasValue() :
        object.spec.?jobTemplate.orValue(object).?metadata.?annotations[?k] != oldObject.spec.?jobTemplate.orValue(oldObject).?metadata.?annotations[?k] ||
        k == 'muster.dev/priority-class' && object.spec.?jobTemplate.orValue(object).?metadata.?annotations[?k].hasValue() && (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template != (request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec : oldObject.spec).template)
  - name: not-checked-on-its-cronjob
    expression: "!(request.userInfo.username in ['system:serviceaccount:kube-system:cronjob-controller', 'system:kube-controller-manager'])"
- name: operator-overrides.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-overrides, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Fail
  rules:
  - {apiGroups: [jobset.x-k8s.io], apiVersions: [v1alpha2], resources: [jobsets], operations: [CREATE, UPDATE]}
  - {apiGroups: [leaderworkerset.x-k8s.io], apiVersions: [v1], resources: [leaderworkersets], operations: [CREATE, UPDATE]}
  - {apiGroups: [ray.io], apiVersions: [v1], resources: [rayclusters, rayjobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [kubeflow.org], apiVersions: [v1], resources: [pytorchjobs], operations: [CREATE, UPDATE]}
  - {apiGroups: [kubeflow.org], apiVersions: [v2beta1], resources: [mpijobs], operations: [CREATE, UPDATE]}
  matchConditions:
  - name: opted-in
    expression: |-
      [dyn(object.spec.?rayClusterSpec.orValue(object.spec.?template.?spec.orValue(object.spec)))].map(s,
        s.?replicatedJobs.orValue([]).map(job, dyn(job.?template.?spec.?template.orValue({}))) +
        [dyn(s.?leaderWorkerTemplate.?leaderTemplate.orValue({})), dyn(s.?leaderWorkerTemplate.?workerTemplate.orValue({}))] +
        [dyn(s.?headGroupSpec.?template.orValue({}))] +
        s.?workerGroupSpecs.orValue([]).map(group, dyn(group.?template.orValue({}))) +
        s.?pytorchReplicaSpecs.orValue({}).map(role, dyn(s.pytorchReplicaSpecs[role].?template.orValue({}))) +
        s.?mpiReplicaSpecs.orValue({}).map(role, dyn(s.mpiReplicaSpecs[role].?template.orValue({}))))[0].exists(t, t.?metadata.?labels[?'muster.dev/gang'].hasValue())
  - name: overrides-are-new-or-changed
    expression: |-
      ['muster.dev/max-runtime', 'muster.dev/priority-class'].exists(k,
        oldObject == null ? k == 'muster.dev/priority-class' && object.?metadata.?annotations[?k].hasValue() :
        object.?metadata.?annotations[?k] != oldObject.?metadata.?annotations[?k] ||
        k == 'muster.dev/priority-class' && object.?metadata.?annotations[?k].hasValue() && object.spec != oldObject.spec)
# Teams with a mistake that get in while Muster is down are not put in force.
- name: teams.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-teams, port: 443}
  timeoutSeconds: 10
  failurePolicy: Ignore
  namespaceSelector:
    matchLabels: {kubernetes.io/metadata.name: "muster-system"}
  rules:
  - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
  - name: has-new-teams
    expression: request.name == 'muster-teams' && (request.operation == 'CREATE' || object.?data != oldObject.?data)
# Muster's keys on a workload that has not opted in earn a warning, and never an outage.
- name: misplaced.muster.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: muster, namespace: "muster-system", path: /validate-workload, port: 443}
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: ["muster-system","kube-system"]
  timeoutSeconds: 10
  failurePolicy: Ignore
  rules:
  - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE], scope: Namespaced}
  - {apiGroups: [apps], apiVersions: [v1], resources: [statefulsets, deployments], operations: [CREATE, UPDATE], scope: Namespaced}
  matchConditions:
  - name: not-opted-in
    expression: |-
      !(request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template.?metadata.?labels[?'muster.dev/gang'].hasValue()
  - name: has-our-keys
    expression: |-
      [object, object.spec.?jobTemplate.orValue(object), (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template].exists(o,
        o.?metadata.?labels.orValue({}).exists(k, k.startsWith('muster.dev/')) ||
        o.?metadata.?annotations.orValue({}).exists(k, k.startsWith('muster.dev/')))
  - name: new-or-relabelled
    expression: |-
      request.operation == 'CREATE' ||
      object.metadata.?labels != oldObject.metadata.?labels ||
      (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template != (request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec : oldObject.spec).template
---
# kube-scheduler reads its CA only when it starts. So its calls rest on this one, which
# keeps its key when it is renewed, and never on an issuer that may change without notice.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster-ca
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  isCA: true
  commonName: muster-ca
  secretName: muster-ca
  duration: 87600h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: muster-self-signed}
---
# A follower also presents the extender's to the leader, hence client auth.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  commonName: muster
  dnsNames: [muster.muster-system.svc]
  usages: [digital signature, server auth, client auth]
  secretName: "muster-tls"
  duration: 2160h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    kind: Issuer
    name: muster-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: muster-scheduler
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster-scheduler}
spec:
  commonName: "muster-scheduler"
  usages: [digital signature, client auth]
  secretName: "muster-scheduler-tls"
  duration: 8760h
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef:
    kind: Issuer
    name: muster-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: muster-self-signed
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: muster-ca
  namespace: "muster-system"
  labels: {app.kubernetes.io/name: muster}
spec:
  ca: {secretName: muster-ca}
