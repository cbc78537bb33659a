apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: captioner
  namespace: argocd
spec:
  project: default
  destination: {name: prod, namespace: ml}
  source:
    repoURL: https://example.com/infra.git
    path: apps/captioner
    kustomize:
      namePrefix: prod-
      patches:
        - target: {kind: Deployment, name: captioner}
          patch: |
            - op: replace
              path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu
              value: 2
