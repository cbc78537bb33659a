apiVersion: v1
kind: Pod
metadata:
  name: retired
spec:
  containers:
    - name: main
      image: example.com/app
      resources:
        limits:
          nvidia.com/gpu: 1
