resources:
  - captioner.yaml
  - transcoder.yaml
