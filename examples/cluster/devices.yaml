# A made-up cluster of two nodes, with the fields that gpu2dra reads from
# `kubectl get nodes,deviceclasses,resourceslices -o yaml`.
apiVersion: v1
kind: List
items:
- apiVersion: resource.k8s.io/v1
  kind: DeviceClass
  metadata: {name: gpu.nvidia.com}
  spec:
    selectors:
    - cel:
        expression: device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'
- apiVersion: v1
  kind: Node
  metadata:
    name: h100-1
    labels: {nvidia.com/gpu.product: NVIDIA-H100-80GB-HBM3, example.com/pool: dra}
  spec:
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
  status:
    allocatable: {cpu: "64", memory: 512Gi}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: h100-1-gpus}
  spec:
    driver: gpu.nvidia.com
    nodeName: h100-1
    pool: {name: h100-1, generation: 1, resourceSliceCount: 1}
    devices:
    - name: gpu-0
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000100}
        gpuModuleID: {int: 1}
        partition2: {int: 3}
        partition4: {int: 1}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-1
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000101}
        gpuModuleID: {int: 2}
        partition2: {int: 3}
        partition4: {int: 1}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-2
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000102}
        gpuModuleID: {int: 3}
        partition2: {int: 4}
        partition4: {int: 1}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-3
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000103}
        gpuModuleID: {int: 4}
        partition2: {int: 4}
        partition4: {int: 1}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-4
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000104}
        gpuModuleID: {int: 5}
        partition2: {int: 5}
        partition4: {int: 2}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 1}
    - name: gpu-5
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000105}
        gpuModuleID: {int: 6}
        partition2: {int: 5}
        partition4: {int: 2}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 1}
    - name: gpu-6
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000106}
        gpuModuleID: {int: 7}
        partition2: {int: 6}
        partition4: {int: 2}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 1}
    - name: gpu-7
      capacity: {memory: {value: 81559Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA H100 80GB HBM3}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000107}
        gpuModuleID: {int: 8}
        partition2: {int: 6}
        partition4: {int: 2}
        partition8: {int: 0}
        resource.kubernetes.io/numaNode: {int: 1}
- apiVersion: v1
  kind: Node
  metadata:
    name: l40s-1
    labels: {nvidia.com/gpu.product: NVIDIA-L40S, example.com/pool: dra}
  spec:
    taints: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
  status:
    allocatable: {cpu: "64", memory: 512Gi}
- apiVersion: resource.k8s.io/v1
  kind: ResourceSlice
  metadata: {name: l40s-1-gpus}
  spec:
    driver: gpu.nvidia.com
    nodeName: l40s-1
    pool: {name: l40s-1, generation: 1, resourceSliceCount: 1}
    devices:
    - name: gpu-0
      capacity: {memory: {value: 46068Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA L40S}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000200}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-1
      capacity: {memory: {value: 46068Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA L40S}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000201}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:00"}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-2
      capacity: {memory: {value: 46068Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA L40S}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000202}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:80"}
        resource.kubernetes.io/numaNode: {int: 0}
    - name: gpu-3
      capacity: {memory: {value: 46068Mi}}
      attributes:
        type: {string: gpu}
        productName: {string: NVIDIA L40S}
        uuid: {string: GPU-00000000-0000-4000-8000-000000000203}
        resource.kubernetes.io/pcieRoot: {string: "pci0000:80"}
        resource.kubernetes.io/numaNode: {int: 0}
