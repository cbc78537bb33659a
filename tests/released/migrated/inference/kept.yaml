# gpu2dra: ignore[legacy-limit] stays on the old pool
apiVersion: v1
kind: Pod
metadata:
  name: burn-in
spec:
  containers:
    - name: main
      image: example.com/app
      resources:
        limits:
          nvidia.com/gpu: 1
---
apiVersion: v1
kind: Pod
metadata:
  name: probe
spec:
  containers:
    - name: main
      image: example.com/app
      resources:
        limits:
          nvidia.com/gpu: 1  # gpu2dra: ignore
