# Code generated from ../chart by go generate. DO NOT EDIT.
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: muster
    pod-security.kubernetes.io/enforce: restricted
  name: muster-system
---
apiVersion: scheduling.k8s.io/v1
description: For Muster and its scheduler. Not for workloads.
kind: PriorityClass
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
value: 1000000000
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-bindings
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
      || request.kind.kind == 'Binding' && (has(object.metadata.labels) || has(object.metadata.annotations))
    name: by-muster-or-carrying-keys
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - bindings
      - pods/binding
      - pods/eviction
  validations:
  - expression: variables.muster || !variables.labels.exists(k, (k.startsWith('muster.dev/')
      || k.startsWith('status.muster.dev/'))) && !variables.annotations.exists(k,
      (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
    message: only Muster's Bindings may carry muster.dev and status.muster.dev keys
    reason: Forbidden
  - expression: '!variables.muster || variables.labels.all(k, k in [''status.muster.dev/member'',
      ''topology.kubernetes.io/zone'', ''topology.kubernetes.io/region'']) && variables.annotations.all(k,
      k.startsWith(''status.muster.dev/'') && k != ''status.muster.dev/gang'')'
    message: Muster's Bindings may carry only its own keys
    reason: Forbidden
  - expression: '!variables.muster || ''status.muster.dev/member'' in variables.labels'
    message: Muster's Bindings and Evictions must have the label status.muster.dev/member
    reason: Forbidden
  variables:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
    name: muster
  - expression: object.metadata.?labels.orValue({})
    name: labels
  - expression: object.metadata.?annotations.orValue({})
    name: annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-members-only
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: params.metadata.name == request.name
    name: names-this-pod
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: status.muster.dev/member
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods/binding
      - pods/eviction
  paramKind:
    apiVersion: v1
    kind: Pod
  validations:
  - expression: '''muster.dev/gang'' in params.metadata.?labels.orValue({})'
    message: Muster may bind and evict only members of a gang
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-jobs
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
    name: by-muster
  matchConstraints:
    resourceRules:
    - apiGroups:
      - batch
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - jobs
      - jobs/status
  validations:
  - expression: oldObject.spec.template.?metadata.?labels[?'muster.dev/gang'].hasValue()
    message: Muster may change only Jobs whose pod template has the label muster.dev/gang
    reason: Forbidden
  - expression: dyn(object.metadata).transformMap(f, value, !(f in ['annotations',
      'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f,
      value, !(f in ['annotations', 'managedFields', 'resourceVersion', 'generation']),
      value) && (variables.annotationsWritten + variables.annotationsRemoved).all(k,
      k.startsWith('status.muster.dev/'))
    message: of a Job's metadata Muster may change only its own annotations
    reason: Forbidden
  - expression: dyn(object.spec).transformMap(f, value, !(f in ['suspend', 'backoffLimit']),
      value) == dyn(oldObject.spec).transformMap(f, value, !(f in ['suspend', 'backoffLimit']),
      value)
    message: of a Job's spec Muster may change only suspend and backoffLimit
    reason: Forbidden
  - expression: dyn(object.status).transformMap(f, value, !(f in ['conditions']),
      value) == dyn(oldObject.status).transformMap(f, value, !(f in ['conditions']),
      value) && object.status.?conditions.orValue([]).filter(c, !(c.type in ['SuccessCriteriaMet',
      'FailureTarget'])) == oldObject.status.?conditions.orValue([]).filter(c, !(c.type
      in ['SuccessCriteriaMet', 'FailureTarget']))
    message: of a Job's status Muster may change only the conditions SuccessCriteriaMet
      and FailureTarget
    reason: Forbidden
  variables:
  - expression: object.metadata.?annotations.orValue({})
    name: annotations
  - expression: oldObject.metadata.?annotations.orValue({})
    name: annotationsBefore
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotations.filter(k,
      !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])'
    name: annotationsWritten
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotationsBefore.filter(k,
      !(k in variables.annotations))'
    name: annotationsRemoved
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-own-objects
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
    name: by-muster
  matchConstraints:
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      - DELETE
      resources:
      - configmaps
      - services
  validations:
  - expression: variables.versions.all(o, o.metadata.?labels[?'app.kubernetes.io/managed-by'].orValue('')
      == 'muster')
    message: Muster may write only ConfigMaps and Services labelled app.kubernetes.io/managed-by=muster
    reason: Forbidden
  - expression: request.kind.kind != 'ConfigMap' || variables.versions.all(o, o.metadata.name.startsWith('muster-'))
    message: the names of Muster's ConfigMaps must start with muster-
    reason: Forbidden
  - expression: |-
      request.kind.kind != 'Service' || request.operation == 'DELETE' || variables.versions.all(o,
        o.spec.?clusterIP.orValue('') == 'None' && !has(o.spec.externalIPs) &&
        o.spec.?selector.orValue({}) == {'status.muster.dev/subdomain': o.metadata.name})
    message: Muster's Services must be headless, and select only their own name as
      status.muster.dev/subdomain
    reason: Forbidden
  variables:
  - expression: '[dyn(object), dyn(oldObject)].filter(o, o != null)'
    name: versions
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-records
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: '!(request.userInfo.username == ''system:serviceaccount:muster-system:muster'')'
    name: by-others
  matchConstraints:
    objectSelector:
      matchLabels:
        app.kubernetes.io/managed-by: muster
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resources:
      - configmaps
  validations:
  - expression: request.operation == 'UPDATE' && object.?data == oldObject.?data &&
      object.?binaryData == oldObject.?binaryData && object.?immutable == oldObject.?immutable
      && object.metadata.?labels == oldObject.metadata.?labels && object.metadata.?annotations
      == oldObject.metadata.?annotations && object.metadata.?finalizers.orValue([]).all(f,
      f in oldObject.metadata.?finalizers.orValue([]))
    message: only Muster writes the record of a gang, which is a ConfigMap labelled
      app.kubernetes.io/managed-by=muster
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-members
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
      || object.metadata.?labels != oldObject.metadata.?labels || object.metadata.?annotations
      != oldObject.metadata.?annotations || object.spec.?schedulingGates != oldObject.spec.?schedulingGates
    name: by-muster-or-touching-keys
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: muster.dev/gang
        operator: Exists
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      resources:
      - pods
      - pods/status
  validations:
  - expression: variables.muster || size(variables.frozen) == 0
    messageExpression: 'variables.muster || size(variables.frozen) == 0 ? '''' : variables.frozen[0]
      + '' cannot change once the pod exists: change the template, or create the pod
      again'''
    reason: Forbidden
  - expression: variables.muster || !('muster.dev/gang' in variables.removedGates)
    message: 'only Muster removes the scheduling gate muster.dev/gang: to give up
      waiting, delete the pod'
    reason: Forbidden
  - expression: |-
      !variables.muster || dyn(object.metadata).transformMap(f, value, !(f in ['annotations', 'finalizers', 'managedFields', 'resourceVersion', 'generation']), value) == dyn(oldObject.metadata).transformMap(f, value, !(f in ['annotations', 'finalizers', 'managedFields', 'resourceVersion', 'generation']), value) && (variables.annotationsWritten + variables.annotationsRemoved).all(k,
        k.startsWith('status.muster.dev/') && k != 'status.muster.dev/gang')
    message: of a member's metadata Muster may change only its own annotations
    reason: Forbidden
  - expression: |-
      !variables.muster || object.metadata.?finalizers.orValue([]).all(f, f in oldObject.metadata.?finalizers.orValue([])) && oldObject.metadata.?finalizers.orValue([]).all(f,
        f == 'batch.kubernetes.io/job-tracking' || f in object.metadata.?finalizers.orValue([]))
    message: of a member's finalizers Muster may only remove batch.kubernetes.io/job-tracking
    reason: Forbidden
  - expression: '!variables.muster || variables.removedGates.all(g, g == ''muster.dev/gang'')
      && dyn(object.spec).transformMap(f, value, !(f in [''schedulingGates'', ''activeDeadlineSeconds'']),
      value) == dyn(oldObject.spec).transformMap(f, value, !(f in [''schedulingGates'',
      ''activeDeadlineSeconds'']), value)'
    message: of a member's spec Muster may change only its own gate and activeDeadlineSeconds
    reason: Forbidden
  - expression: '!variables.muster || object.status == oldObject.status || dyn(object.status).transformMap(f,
      value, !(f in [''nominatedNodeName'']), value) == dyn(oldObject.status).transformMap(f,
      value, !(f in [''nominatedNodeName'']), value)'
    message: of a member's status Muster may change only nominatedNodeName
    reason: Forbidden
  variables:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
    name: muster
  - expression: object.metadata.?labels.orValue({})
    name: labels
  - expression: oldObject.metadata.?labels.orValue({})
    name: labelsBefore
  - expression: 'variables.labels == variables.labelsBefore ? [] : variables.labels.filter(k,
      !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])'
    name: labelsWritten
  - expression: 'variables.labels == variables.labelsBefore ? [] : variables.labelsBefore.filter(k,
      !(k in variables.labels))'
    name: labelsRemoved
  - expression: object.metadata.?annotations.orValue({})
    name: annotations
  - expression: oldObject.metadata.?annotations.orValue({})
    name: annotationsBefore
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotations.filter(k,
      !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])'
    name: annotationsWritten
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotationsBefore.filter(k,
      !(k in variables.annotations))'
    name: annotationsRemoved
  - expression: oldObject.spec.?schedulingGates.orValue([]).filter(g, !(g in object.spec.?schedulingGates.orValue([]))).map(g,
      g.name)
    name: removedGates
  - expression: |-
      (variables.labelsWritten + variables.annotationsWritten +
        ('status.muster.dev/gang' in variables.annotationsBefore ? variables.labelsRemoved + variables.annotationsRemoved : [])
      ).filter(k, (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
    name: frozen
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-other-pods
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: |-
      request.userInfo.username == 'system:serviceaccount:muster-system:muster' || request.operation == 'UPDATE' && (
        object.metadata.?labels != oldObject.metadata.?labels ||
        object.metadata.?annotations != oldObject.metadata.?annotations)
    name: by-muster-or-touching-keys
  matchConstraints:
    objectSelector:
      matchExpressions:
      - key: muster.dev/gang
        operator: DoesNotExist
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - UPDATE
      - DELETE
      resources:
      - pods
      - pods/status
  validations:
  - expression: variables.muster || size(variables.frozen) == 0
    messageExpression: 'variables.muster || size(variables.frozen) == 0 ? '''' : variables.frozen[0]
      + '' cannot change once the pod exists: change the template, or create the pod
      again'''
    reason: Forbidden
  - expression: '!variables.muster || request.operation == ''UPDATE'' && object.spec
      == oldObject.spec && object.status == oldObject.status && dyn(object.metadata).transformMap(f,
      value, !(f in [''annotations'', ''managedFields'', ''resourceVersion'', ''generation'']),
      value) == dyn(oldObject.metadata).transformMap(f, value, !(f in [''annotations'',
      ''managedFields'', ''resourceVersion'', ''generation'']), value) && (variables.annotationsWritten
      + variables.annotationsRemoved).all(k, k == ''status.muster.dev/wake'')'
    message: on a pod that is in no gang Muster may only set the annotation status.muster.dev/wake
    reason: Forbidden
  variables:
  - expression: request.userInfo.username == 'system:serviceaccount:muster-system:muster'
    name: muster
  - expression: object.metadata.?labels.orValue({})
    name: labels
  - expression: oldObject.metadata.?labels.orValue({})
    name: labelsBefore
  - expression: 'variables.labels == variables.labelsBefore ? [] : variables.labels.filter(k,
      !(k in variables.labelsBefore) || variables.labels[k] != variables.labelsBefore[k])'
    name: labelsWritten
  - expression: 'variables.labels == variables.labelsBefore ? [] : variables.labelsBefore.filter(k,
      !(k in variables.labels))'
    name: labelsRemoved
  - expression: object.metadata.?annotations.orValue({})
    name: annotations
  - expression: oldObject.metadata.?annotations.orValue({})
    name: annotationsBefore
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotations.filter(k,
      !(k in variables.annotationsBefore) || variables.annotations[k] != variables.annotationsBefore[k])'
    name: annotationsWritten
  - expression: 'variables.annotations == variables.annotationsBefore ? [] : variables.annotationsBefore.filter(k,
      !(k in variables.annotations))'
    name: annotationsRemoved
  - expression: (variables.labelsWritten + variables.annotationsWritten).filter(k,
      (k.startsWith('muster.dev/') || k.startsWith('status.muster.dev/')))
    name: frozen
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-bindings
spec:
  policyName: muster-bindings
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-members-only
spec:
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
      - key: muster.dev/gang
        operator: DoesNotExist
  policyName: muster-members-only
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-jobs
spec:
  policyName: muster-jobs
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-own-objects
spec:
  policyName: muster-own-objects
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-records
spec:
  policyName: muster-records
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-members
spec:
  policyName: muster-members
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-other-pods
spec:
  policyName: muster-other-pods
  validationActions:
  - Deny
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - pods/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - pods/binding
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - batch
  resources:
  - jobs/status
  verbs:
  - patch
- apiGroups:
  - apps
  resources:
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - nodes
  - persistentvolumeclaims
  - persistentvolumes
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - get
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - ""
  resources:
  - services
  verbs:
  - get
  - create
  - delete
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: muster
subjects:
- kind: ServiceAccount
  name: muster
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-kube-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-volume-scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - muster
  resources:
  - leases
  verbs:
  - update
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - muster-scheduler
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster
subjects:
- kind: ServiceAccount
  name: muster
  namespace: muster-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: muster-scheduler
subjects:
- kind: ServiceAccount
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: v1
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
      plugins:
        preScore: {disabled: [{name: "*"}]}
        score: {disabled: [{name: "*"}]}
    extenders:
    - urlPrefix: "https://muster.muster-system.svc:9444/v1"
      filterVerb: filter
      preemptVerb: preempt
      bindVerb: bind
      managedResources: [{name: muster.dev/member}]
      nodeCacheCapable: true
      httpTimeout: 10m
      enableHTTPS: true
      tlsConfig:
        caFile: /etc/muster/tls/ca.crt
        certFile: /etc/muster/tls/tls.crt
        keyFile: /etc/muster/tls/tls.key
        serverName: muster.muster-system.svc
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
spec:
  ports:
  - name: webhook
    port: 443
    targetPort: webhook
  - name: extender
    port: 9444
    targetPort: extender
  - name: metrics
    port: 8443
    targetPort: metrics
  selector:
    app.kubernetes.io/name: muster
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: muster
    spec:
      containers:
      - args:
        - serve
        - --cert-dir=/etc/muster/tls
        - --leader-elect
        - --leader-elect-namespace=$(POD_NAMESPACE)
        - --advertise-address=$(POD_IP)
        - --shutdown-delay=5s
        - --scheduler-name=muster
        - --scheduler-client-name=muster-scheduler
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_IP
          valueFrom:
            fieldRef:
              fieldPath: status.podIP
        image: localhost/muster:v0.1.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: muster
        ports:
        - containerPort: 9443
          name: webhook
        - containerPort: 9444
          name: extender
        - containerPort: 8443
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          limits:
            memory: 1Gi
          requests:
            cpu: 200m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/muster/tls
          name: tls
          readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: muster
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: muster
      terminationGracePeriodSeconds: 35
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: muster
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - name: tls
        secret:
          defaultMode: 288
          secretName: muster-tls
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: muster-scheduler
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      annotations:
        checksum/config: 2026fdf2ba0c0577b8233884044240abb60ab7c22c5bc43d2f20e8c36f3601a2
      labels:
        app.kubernetes.io/name: muster-scheduler
    spec:
      containers:
      - args:
        - --config=/etc/muster/scheduler/config.yaml
        - --authentication-skip-lookup
        command:
        - kube-scheduler
        image: registry.k8s.io/kube-scheduler:v1.34.0
        imagePullPolicy: IfNotPresent
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /livez
            port: https
            scheme: HTTPS
          periodSeconds: 10
          timeoutSeconds: 5
        name: kube-scheduler
        ports:
        - containerPort: 10259
          name: https
        readinessProbe:
          httpGet:
            path: /readyz
            port: https
            scheme: HTTPS
          periodSeconds: 2
          timeoutSeconds: 2
        resources:
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /etc/muster/scheduler
          name: config
          readOnly: true
        - mountPath: /etc/muster/tls
          name: tls
          readOnly: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      priorityClassName: muster
      securityContext:
        fsGroup: 65532
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: muster-scheduler
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/name: muster-scheduler
        matchLabelKeys:
        - pod-template-hash
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - configMap:
          name: muster-scheduler
        name: config
      - name: tls
        secret:
          defaultMode: 288
          secretName: muster-scheduler-tls
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: muster
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: muster-scheduler
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: muster-system/muster
  labels:
    app.kubernetes.io/name: muster
  name: muster
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: muster
      namespace: muster-system
      path: /mutate-pod
      port: 443
  failurePolicy: Fail
  name: pods.muster.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - muster-system
      - kube-system
  objectSelector:
    matchExpressions:
    - key: muster.dev/gang
      operator: Exists
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: muster
      namespace: muster-system
      path: /mutate-job
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: object.spec.template.?metadata.?labels[?'muster.dev/gang'].hasValue()
    name: opted-in
  name: jobs.muster.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - muster-system
      - kube-system
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - jobs
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    cert-manager.io/inject-ca-from: muster-system/muster
  labels:
    app.kubernetes.io/name: muster
  name: muster
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: muster
      namespace: muster-system
      path: /validate-workload
      port: 443
  failurePolicy: Fail
  matchConditions:
  - expression: '(request.kind.kind == ''CronJob'' ? object.spec.jobTemplate.spec
      : object.spec).template.?metadata.?labels[?''muster.dev/gang''].hasValue()'
    name: opted-in
  name: workloads.muster.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - muster-system
      - kube-system
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - jobs
    - cronjobs
    scope: Namespaced
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - statefulsets
    - deployments
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: muster
      namespace: muster-system
      path: /validate-workload
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '(request.kind.kind == ''CronJob'' ? object.spec.jobTemplate.spec
      : object.spec).template.?metadata.?labels[?''muster.dev/gang''].hasValue()'
    name: opted-in
  - expression: '!has(object.metadata.deletionTimestamp)'
    name: not-being-deleted
  - expression: |-
      [(request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec)].exists(new, [(request.kind.kind == 'CronJob' ? oldObject.spec.jobTemplate.spec : oldObject.spec)].exists(old,
        new.template != old.template ||
        new.?strategy != old.?strategy ||
        new.?updateStrategy != old.?updateStrategy ||
        new.?replicas.orValue(0) > old.?replicas.orValue(0) ||
        new.?parallelism.orValue(0) > old.?parallelism.orValue(0) ||
        new.?completions.orValue(0) > old.?completions.orValue(0)))
    name: changed-or-grown
  name: updates.muster.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - muster-system
      - kube-system
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - jobs
    - cronjobs
    scope: Namespaced
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - UPDATE
    resources:
    - statefulsets
    - deployments
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: muster
      namespace: muster-system
      path: /validate-workload
      port: 443
  failurePolicy: Ignore
  matchConditions:
  - expression: '!(request.kind.kind == ''CronJob'' ? object.spec.jobTemplate.spec
      : object.spec).template.?metadata.?labels[?''muster.dev/gang''].hasValue()'
    name: not-opted-in
  - expression: |-
      [object, object.spec.?jobTemplate.orValue(object), (request.kind.kind == 'CronJob' ? object.spec.jobTemplate.spec : object.spec).template].exists(o,
        o.?metadata.?labels.orValue({}).exists(k, k.startsWith('muster.dev/')) ||
        o.?metadata.?annotations.orValue({}).exists(k, k.startsWith('muster.dev/')))
    name: has-our-keys
  - expression: 'request.operation == ''CREATE'' || object.metadata.?labels != oldObject.metadata.?labels
      || (request.kind.kind == ''CronJob'' ? object.spec.jobTemplate.spec : object.spec).template
      != (request.kind.kind == ''CronJob'' ? oldObject.spec.jobTemplate.spec : oldObject.spec).template'
    name: new-or-relabelled
  name: misplaced.muster.dev
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - muster-system
      - kube-system
  rules:
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
    - cronjobs
    scope: Namespaced
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - statefulsets
    - deployments
    scope: Namespaced
  sideEffects: None
  timeoutSeconds: 10
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-self-signed
  namespace: muster-system
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-ca
  namespace: muster-system
spec:
  commonName: muster-ca
  duration: 87600h
  isCA: true
  issuerRef:
    kind: Issuer
    name: muster-self-signed
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Never
    size: 256
  secretName: muster-ca
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster-ca
  namespace: muster-system
spec:
  ca:
    secretName: muster-ca
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  labels:
    app.kubernetes.io/name: muster
  name: muster
  namespace: muster-system
spec:
  commonName: muster
  dnsNames:
  - muster.muster-system.svc
  duration: 2160h
  issuerRef:
    kind: Issuer
    name: muster-ca
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
    size: 256
  secretName: muster-tls
  usages:
  - digital signature
  - server auth
  - client auth
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  labels:
    app.kubernetes.io/name: muster-scheduler
  name: muster-scheduler
  namespace: muster-system
spec:
  commonName: muster-scheduler
  duration: 8760h
  issuerRef:
    kind: Issuer
    name: muster-ca
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
    size: 256
  secretName: muster-scheduler-tls
  usages:
  - digital signature
  - client auth
