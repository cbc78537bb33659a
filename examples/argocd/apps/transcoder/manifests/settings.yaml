apiVersion: v1
kind: ConfigMap
metadata:
  name: transcoder
data:
  preset: fast
