resources:
  - release.yaml
