apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: transcoder
  namespace: argocd
spec:
  project: default
  destination: {name: prod, namespace: media}
  sources:
    - repoURL: ghcr.io/bjw-s-labs/helm
      chart: app-template
      targetRevision: 5.1.0
      helm:
        valueFiles: [$infra/apps/transcoder/values.yaml]
    - repoURL: https://example.com/infra.git
      ref: infra
      path: apps/transcoder/manifests
