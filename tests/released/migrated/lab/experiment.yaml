apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: sweep-fpga-2-4cae3e
spec:
  spec:
    devices:
      requests:
        - name: gpu
          exactly:
            deviceClassName: lab-fpga
            count: 2
            selectors:
              - cel:
                  expression: "has(device.attributes['fpga.example.com'].numaNode) && device.attributes['fpga.example.com'].numaNode == 0"
              - cel:
                  expression: "device.driver == 'fpga.example.com'"
            tolerations:
              - key: example.com/hot
                operator: Exists
                effect: NoSchedule
      constraints:
        - requests:
            - gpu
          matchAttribute: fpga.example.com/numaNode
---
apiVersion: example.com/v1
kind: Experiment
metadata:
  name: sweep
spec:
  trials:
    - pod:
        schedulerName: lab-scheduler
        containers:
          - name: trial
            image: example.com/sweep
            resources:
              claims:
                - name: fpga
        resourceClaims:
          - name: fpga
            resourceClaimTemplateName: sweep-fpga-2-4cae3e
        tolerations:
          - key: example.com/fpga
            operator: Exists
            effect: NoSchedule
        nodeSelector:
          example.com/pool: lab
