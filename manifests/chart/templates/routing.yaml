{{- /* After helm upgrade --reuse-values the value may be missing. */}}
{{- if and .Values.scheduler.bundled (dig "routeGPUPods" true .Values.scheduler) }}
# A configuration of its own, so that stopping it takes only the right to delete this one object.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "muster.webhookMetadata" (list . "muster-routing") | nindent 2 }}
webhooks:
# These pods did not opt in, so they never depend on Muster. If it fails, the cluster's own scheduler takes them.
- name: routing.muster.dev
  {{- include "muster.webhookClient" (list . "/route-pod") | nindent 2 }}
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
          (name in {{ include "muster.gpuResources" . }} ||
            name.startsWith('nvidia.com/mig-') || name.startsWith('deviceclass.resource.kubernetes.io/')) &&
          c.resources.limits[name] != '0'))
{{- end }}
