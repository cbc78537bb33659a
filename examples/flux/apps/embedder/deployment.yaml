apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
spec:
  selector:
    matchLabels: {app: embedder}
  template:
    metadata:
      labels: {app: embedder}
    spec:
      containers:
        - name: main
          image: example.com/embedder:1
          resources:
            limits:
              memory: 8Gi
              nvidia.com/gpu: 1
