//! Nodes, resource slices and device classes, with the attributes that each driver publishes.

use serde_json::{Map, Value, json};

use super::tools::Version;

const NVIDIA: &str = "gpu.nvidia.com";
const DRANET: &str = "dra.net";
pub const EFA_CLASS: &str = "efa.networking.k8s.aws";
pub const NUMA_NODE: &str = "resource.kubernetes.io/numaNode";
pub const PCIE_ROOT: &str = "resource.kubernetes.io/pcieRoot";
pub const PCI_BUS_ID: &str = "resource.kubernetes.io/pciBusID";

#[derive(Debug, Clone)]
pub struct Device {
    pub name: String,
    /// The first attribute tells the device from the others on its node.
    pub attributes: Map<String, Value>,
    pub capacity: Map<String, Value>,
}

impl Device {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), attributes: Map::new(), capacity: Map::new() }
    }

    /// Sets an int, bool or string attribute.
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let attribute = match value.into() {
            value @ Value::Number(_) => json!({"int": value}),
            value @ Value::Bool(_) => json!({"bool": value}),
            value => json!({"string": value}),
        };
        self.attributes.insert(name.to_owned(), attribute);
        self
    }

    pub fn with_version(mut self, name: &str, version: &str) -> Self {
        self.attributes.insert(name.to_owned(), json!({"version": version}));
        self
    }

    pub fn with_capacity(mut self, name: &str, quantity: &str) -> Self {
        self.capacity.insert(name.to_owned(), json!({"value": quantity}));
        self
    }

    fn under_pcie_root(self, root: usize) -> Self {
        self.with(PCIE_ROOT, format!("pci0000:{:02x}", root * 16))
    }

    fn to_value(&self, version: Version) -> Value {
        let Self { name, attributes, capacity } = self;
        match version {
            Version::V1_32 => {
                json!({"name": name, "basic": {"attributes": attributes, "capacity": capacity}})
            }
            Version::V1_34 => json!({"name": name, "attributes": attributes, "capacity": capacity}),
        }
    }
}

/// A node with one driver. Its pool has the node's name, as does its hostname label.
#[derive(Debug, Clone)]
pub struct Node {
    pub name: String,
    pub driver: String,
    pub devices: Vec<Device>,
    pub labels: Map<String, Value>,
    pub taints: Vec<Value>,
}

impl Node {
    pub fn new(name: &str, driver: &str, devices: impl IntoIterator<Item = Device>) -> Self {
        Self {
            name: name.to_owned(),
            driver: driver.to_owned(),
            devices: devices.into_iter().collect(),
            labels: Map::from_iter([("kubernetes.io/hostname".to_owned(), name.into())]),
            taints: Vec::new(),
        }
    }

    /// Eight H100s. NVLink pairs are 0+2, 1+3, 4+6 and 5+7; NUMA nodes 0-3 and 4-7.
    pub fn nvswitch(name: &str) -> Self {
        let gpu = |i| {
            nvidia_gpu(name, i, &H100)
                .under_pcie_root(i)
                .with(NUMA_NODE, i / 4)
                .with("gpuModuleID", i + 1)
                .with("partition1", 7 + i)
                .with("partition2", 3 + i / 4 * 2 + i % 2)
                .with("partition4", 1 + i / 4)
                .with("partition8", 0)
        };
        Self::new(name, NVIDIA, (0..8).map(gpu))
    }

    /// Eight L40S. PCIe roots are 0+1, 2+3, 4+5 and 6+7; NUMA nodes 0-3 and 4-7.
    pub fn pcie(name: &str) -> Self {
        let gpu = |i| nvidia_gpu(name, i, &L40S).under_pcie_root(i / 2).with(NUMA_NODE, i / 4);
        Self::new(name, NVIDIA, (0..8).map(gpu))
    }

    /// Eight L40S, each under its own PCIe root. NUMA nodes are 0-3 and 4-7.
    pub fn numa(name: &str) -> Self {
        let gpu = |i| nvidia_gpu(name, i, &L40S).under_pcie_root(i).with(NUMA_NODE, i / 4);
        Self::new(name, NVIDIA, (0..8).map(gpu))
    }

    /// The same GPUs with the FabricManagerPartitioning gate on: module IDs, but no NVSwitch to partition.
    pub fn module_ids(name: &str) -> Self {
        let numbered = |(i, gpu): (usize, Device)| gpu.with("gpuModuleID", i + 1);
        Self::new(name, NVIDIA, Self::numa(name).devices.into_iter().enumerate().map(numbered))
    }

    /// The EFAs of a node whose GPUs are under these many PCIe roots. Its Node is the GPUs' to create.
    pub fn efas(name: &str, roots: usize, per_root: usize) -> Self {
        let efa = |i: usize| {
            Device::new(format!("efa-{i}"))
                .with("rdmaDevice", format!("rdmap{i}"))
                .with("pciDevice", "Elastic Fabric Adapter (EFA)")
                .under_pcie_root(i / per_root)
        };
        Self::new(name, DRANET, (0..roots * per_root).map(efa))
    }

    /// Four A100s, each under its own PCIe root, from a driver that publishes no NUMA node.
    pub fn old_driver(name: &str) -> Self {
        let gpu = |i| {
            let mut gpu = nvidia_gpu(name, i, &A100).under_pcie_root(i);
            gpu.attributes.shift_remove(PCI_BUS_ID);
            gpu
        };
        Self::new(name, NVIDIA, (0..4).map(gpu))
    }

    /// One A100 split into `mig-0` (3g.40gb), `mig-1` (1g.10gb+me), `mig-2` and `mig-3` (1g.10gb).
    pub fn mig(name: &str) -> Self {
        let slice = |(i, profile): (usize, &str)| {
            let memory = if profile.starts_with('3') { "40192Mi" } else { "9728Mi" };
            Device { name: format!("mig-{i}"), ..nvidia_gpu(name, 0, &A100) }
                .with("uuid", format!("MIG-{name}-{i}"))
                .with("type", "mig")
                .with("profile", profile)
                .with("parentUUID", uuid(name, 0))
                .under_pcie_root(0)
                .with(NUMA_NODE, 0)
                .with_capacity("memory", memory)
        };
        let profiles = ["3g.40gb", "1g.10gb+me", "1g.10gb", "1g.10gb"];
        Self::new(name, NVIDIA, profiles.into_iter().enumerate().map(slice))
    }

    /// Eight MI300X, each under its own PCIe root. NUMA nodes are 0-3 and 4-7.
    pub fn amd(name: &str) -> Self {
        let gpu = |i| {
            Device::new(format!("gpu-{i}"))
                .with(PCI_BUS_ID, bus_id(i))
                .under_pcie_root(i)
                .with("numaNode", i / 4)
                .with("type", "amdgpu")
                .with("productName", "AMD_Instinct_MI300X_OAM")
                .with("deviceID", "0x74a1")
                .with("partitionProfile", "spx_nps1")
                .with_capacity("memory", "196592Mi")
                .with_capacity("computeUnits", "304")
        };
        Self::new(name, "gpu.amd.com", (0..8).map(gpu))
    }

    /// Eight Gaudi 2, two to a PCIe root.
    pub fn gaudi(name: &str) -> Self {
        let card = |i: usize| {
            Device::new(format!("gaudi-{i}"))
                .with("serial", format!("AN0000000{i}"))
                .under_pcie_root(i / 2)
                .with("model", "Gaudi2")
                .with("healthy", true)
        };
        Self::new(name, "gaudi.intel.com", (0..8).map(card))
    }

    /// Two Arc cards, named `i915` and `xe` after their kernel drivers.
    pub fn intel(name: &str) -> Self {
        let card = |(i, driver, model)| {
            Device::new(driver)
                .with(PCI_BUS_ID, bus_id(i))
                .under_pcie_root(0)
                .with("driver", driver)
                .with("model", model)
                .with("type", "gpu")
                .with_capacity("memory", "12Gi")
        };
        Self::new(name, "gpu.intel.com", [(0, "i915", "A770"), (1, "xe", "B580")].map(card))
    }

    /// A TPU v6e slice of four chips.
    pub fn tpu(name: &str) -> Self {
        let chip = |i: usize| {
            Device::new(i.to_string())
                .with("index", i)
                .with("uuid", format!("tpu-{name}"))
                .with("accelerator", "tpu-v6e-slice")
                .with("tpuGen", "v6e")
                .with("topology", "2x2")
                .with("chipCount", 4)
        };
        Self::new(name, "tpu.google.com", (0..4).map(chip))
    }

    /// Sixteen Trainium2 devices, in connected groups of 1, 4, 8 and 16.
    pub fn neuron(name: &str) -> Self {
        let device = |i: usize| {
            let device = Device::new(format!("neuron-device-{i}"))
                .with("deviceId", i)
                .with("resourceType", "neuron_device")
                .with("instanceType", "trn2.48xlarge");
            [1, 4, 8, 16].into_iter().fold(device, |device, size| {
                let group = format!("resource.aws.com/devicegroup{size}_id");
                device.with(&group, format!("{size}-{}", i / size))
            })
        };
        Self::new(name, "neuron.aws.com", (0..16).map(device))
    }

    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.labels.insert(key.to_owned(), value.into());
        self
    }

    pub fn tainted(mut self, key: &str) -> Self {
        self.taints.push(json!({"key": key, "value": "present", "effect": "NoSchedule"}));
        self
    }

    /// The Node and its ResourceSlice.
    pub fn objects(&self, version: Version) -> [Value; 2] {
        let Self { name, driver, labels, taints, .. } = self;
        let room = json!({"cpu": "128", "memory": "1Ti", "pods": "500"});
        let devices: Vec<_> = self.devices.iter().map(|device| device.to_value(version)).collect();
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints},
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        });
        let slice = json!({
            "apiVersion": version.dra_api(),
            "kind": "ResourceSlice",
            "metadata": {"name": format!("{name}-{driver}")},
            "spec": {
                "driver": driver,
                "nodeName": name,
                "pool": {"name": name, "generation": 1, "resourceSliceCount": 1},
                "devices": devices,
            },
        });
        [node, slice]
    }

    /// A template and a pod that claim exactly these devices, given by position.
    pub fn holder(&self, version: Version, pod: &str, devices: &[usize]) -> [Value; 2] {
        let requests: Vec<_> = devices.iter().map(|&i| self.request_for(version, i)).collect();
        let template = json!({
            "apiVersion": version.dra_api(),
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": pod},
            "spec": {"spec": {"devices": {"requests": requests}}},
        });
        let pod = json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": pod},
            "spec": {
                "nodeSelector": {"kubernetes.io/hostname": self.name},
                "tolerations": [{"operator": "Exists"}],
                "resourceClaims": [{"name": "held", "resourceClaimTemplateName": pod}],
                "containers": [
                    {"name": "main", "image": "app", "resources": {"claims": [{"name": "held"}]}},
                ],
            },
        });
        [template, pod]
    }

    fn request_for(&self, version: Version, position: usize) -> Value {
        let device = &self.devices[position];
        let (key, typed) = device.attributes.iter().next().unwrap();
        let (domain, attribute) = key.split_once('/').unwrap_or((&self.driver, key));
        let value = typed.as_object().unwrap().values().next().unwrap();
        let is_mig = device.attributes.contains_key("profile");
        let class = match self.driver.as_str() {
            NVIDIA if is_mig => "mig.nvidia.com",
            DRANET => EFA_CLASS,
            driver => driver,
        };
        let selectors = selectors(&format!("device.attributes['{domain}'].{attribute} == {value}"));
        let name = format!("device-{position}");
        match version {
            Version::V1_32 => {
                json!({"name": name, "deviceClassName": class, "selectors": selectors})
            }
            Version::V1_34 => {
                json!({"name": name, "exactly": {"deviceClassName": class, "selectors": selectors}})
            }
        }
    }
}

/// The device classes, then each node and its slice: what `--devices` reads.
pub fn inventory(version: Version, nodes: &[Node]) -> Vec<Value> {
    classes(version).into_iter().chain(nodes.iter().flat_map(|n| n.objects(version))).collect()
}

pub fn classes(version: Version) -> Vec<Value> {
    let class = |name: &str, expression: String| device_class(version, name, &expression);
    let nvidia = ["gpu", "mig"].map(|kind| {
        let of_kind = format!("device.attributes['{NVIDIA}'].type == '{kind}'");
        class(&format!("{kind}.nvidia.com"), format!("device.driver == '{NVIDIA}' && {of_kind}"))
    });
    let others =
        ["gpu.amd.com", "gaudi.intel.com", "gpu.intel.com", "tpu.google.com", "neuron.aws.com"];
    let others = others.map(|driver| class(driver, format!("device.driver == '{driver}'")));
    nvidia.into_iter().chain(others).collect()
}

pub fn device_class(version: Version, name: &str, expression: &str) -> Value {
    json!({
        "apiVersion": version.dra_api(),
        "kind": "DeviceClass",
        "metadata": {"name": name},
        "spec": {"selectors": selectors(expression)},
    })
}

/// The UUID of an NVIDIA GPU of one of these nodes.
pub fn uuid(node: &str, index: usize) -> String {
    format!("GPU-{node}-{index}")
}

fn selectors(expression: &str) -> Value {
    json!([{"cel": {"expression": expression}}])
}

fn bus_id(index: usize) -> String {
    format!("0000:{:02x}:00.0", index * 16 + 1)
}

/// Product name, architecture, compute capability and memory.
type Model = [&'static str; 4];
const H100: Model = ["NVIDIA H100 80GB HBM3", "Hopper", "9.0.0", "81559Mi"];
const L40S: Model = ["NVIDIA L40S", "Ada Lovelace", "8.9.0", "46068Mi"];
const A100: Model = ["NVIDIA A100-SXM4-80GB", "Ampere", "8.0.0", "80Gi"];

fn nvidia_gpu(
    node: &str,
    index: usize,
    [product, architecture, compute, memory]: &Model,
) -> Device {
    Device::new(format!("gpu-{index}"))
        .with("uuid", uuid(node, index))
        .with("type", "gpu")
        .with("brand", "Nvidia")
        .with("productName", *product)
        .with("architecture", *architecture)
        .with(PCI_BUS_ID, bus_id(index))
        .with_version("cudaComputeCapability", compute)
        .with_version("cudaDriverVersion", "13.0.0")
        .with_version("driverVersion", "580.95.5")
        .with_capacity("memory", memory)
}
