namePrefix: large-
resources:
  - ../base
  - claim-templates.yaml
patches:
  - target:
      kind: Deployment
      name: ranker
    patch: |-
      - op: add
        path: /spec/template/spec/resourceClaims
        value:
          - name: gpu
            resourceClaimTemplateName: ranker-gpu-4
configurations:
  - claim-references.yaml
