apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: ranker-gpu-4
spec:
  spec:
    devices:
      requests:
        - name: gpu
          firstAvailable:
            - name: nvlink
              deviceClassName: gpu.nvidia.com
              count: 4
              selectors:
                - cel:
                    expression: "has(device.attributes['gpu.nvidia.com'].partition4)"
            - name: pcie
              deviceClassName: gpu.nvidia.com
              count: 4
              selectors:
                - cel:
                    expression: "has(device.attributes['resource.kubernetes.io'].pcieRoot)"
                - cel:
                    expression: "!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"
            - name: numa
              deviceClassName: gpu.nvidia.com
              count: 4
              selectors:
                - cel:
                    expression: "has(device.attributes['resource.kubernetes.io'].numaNode)"
                - cel:
                    expression: "!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"
            - name: any
              deviceClassName: gpu.nvidia.com
              count: 4
              selectors:
                - cel:
                    expression: "!has(device.attributes['gpu.nvidia.com'].gpuModuleID)"
      constraints:
        - requests:
            - gpu/nvlink
          matchAttribute: gpu.nvidia.com/partition4
        - requests:
            - gpu/pcie
          matchAttribute: resource.kubernetes.io/pcieRoot
        - requests:
            - gpu/numa
          matchAttribute: resource.kubernetes.io/numaNode
