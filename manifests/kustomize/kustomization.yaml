# The chart with its default values. In your overlay, name both images:
#
#   images:
#   - {name: localhost/muster, newName: <your repository>}
#   - {name: registry.k8s.io/kube-scheduler, newTag: <your cluster's version>}
#
# Do not set a namespace there. Admission policies and certificates name it in
# text that kustomize does not rewrite: use `muster manifests --namespace`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- muster.yaml
