{{/* gpu2dra: ignore[legacy-limit] stays on the old pool */}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-burn-in
spec:
  containers:
    - name: main
      image: example.com/app
      resources:
        limits:
          nvidia.com/gpu: 1
