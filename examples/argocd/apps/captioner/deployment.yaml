apiVersion: apps/v1
kind: Deployment
metadata:
  name: captioner
spec:
  selector:
    matchLabels: {app: captioner}
  template:
    metadata:
      labels: {app: captioner}
    spec:
      containers:
        - name: main
          image: example.com/captioner:1
          resources:
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
