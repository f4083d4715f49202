apiVersion: v2
name: muster
description: Starts the pods of a training job together or not at all
type: application
version: 0.1.0
appVersion: v0.1.0
# The suffix admits the versions of managed clusters, such as v1.34.1-eks-5e0fdde.
kubeVersion: ">=1.34.0-0"
keywords: [gang-scheduling, scheduler, batch, gpu]
