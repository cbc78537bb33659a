apiVersion: v2
name: worker
version: 1.0.0
dependencies:
  - {name: inner, version: 1.0.0, condition: inner.enabled}
