apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: ranker-gpu-1
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: gpu.nvidia.com
            count: 1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranker
spec:
  selector:
    matchLabels: {app: ranker}
  template:
    metadata:
      labels: {app: ranker}
    spec:
      containers:
        - name: server
          image: example.com/ranker:1.4
          resources:
            limits:
              memory: 8Gi  # fits the model
            claims:
              - name: gpu
      resourceClaims:
        - name: gpu
          resourceClaimTemplateName: ranker-gpu-1
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
