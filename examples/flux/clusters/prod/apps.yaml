apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: embedder
  namespace: flux-system
spec:
  interval: 10m
  path: ./apps/embedder
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: search
  namePrefix: prod-
  patches:
    - target: {kind: Deployment, name: embedder}
      patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: embedder
        spec:
          template:
            spec:
              containers:
                - name: main
                  resources:
                    limits:
                      nvidia.com/gpu: 2
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: transcoder
  namespace: flux-system
spec:
  interval: 10m
  path: ./apps/transcoder
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  targetNamespace: media
