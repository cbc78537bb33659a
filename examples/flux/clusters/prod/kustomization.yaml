resources:
  - sync.yaml
  - apps.yaml
