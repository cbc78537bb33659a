namePrefix: large-
resources:
  - ../base
patches:
  - target:
      kind: Deployment
      name: ranker
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu
        value: 4
