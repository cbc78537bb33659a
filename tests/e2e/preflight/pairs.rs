//! Generates pairs of a node and a pod that may only go to that node.

use serde_json::{Value, json};

use super::dice::Dice;
use crate::support::devices::{NUMA_NODE, Node, PCIE_ROOT};
use crate::support::tools::Version;
use crate::support::workloads::{self, container};

const NODE_TAINT: &str = "example.com/reserved";
const DEVICE_TAINT: &str = "example.com/unhealthy";

/// `G.` stands for NVIDIA's attributes and `K.` for those of Kubernetes. Some fail at run time.
const SELECTORS: [&str; 18] = [
    "G.productName.replace(' ', '-').lowerAscii().contains('l40s')",
    "G.productName.matches('^NVIDIA [AH]100')",
    "G.architecture in ['Hopper', 'Ada Lovelace']",
    "G.cudaComputeCapability.compareTo(semver('8.9.0')) >= 0",
    "G.cudaComputeCapability.major() == 8 && G.driverVersion.isGreaterThan(semver('570.0.0'))",
    "device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('80G')) >= 0",
    "device.capacity['gpu.nvidia.com'].memory.isLessThan(quantity('80Gi'))",
    "has(K.numaNode) && K.numaNode == 1",
    "K.?numaNode.orValue(0) == 0",
    "cel.bind(k, device.attributes['resource.kubernetes.io'], !('numaNode' in k) || k.numaNode < 1)",
    "!G.uuid.endsWith('-0') && !G.uuid.endsWith('-5')",
    "['-1', '-2', '-3', '-6'].exists(end, G.uuid.endsWith(end))",
    "size(device.attributes['example.com']) == 0",
    "G.nvlink_peers == 1 || G.brand == 'Nvidia'",
    "K.numaNode >= 0",
    "G.partition4 == 1",
    "G.cudaComputeCapability == '9.0.0'",
    "G.numa_node == 0",
];

pub struct Pair {
    /// Of the node, the pod and the pod's file.
    pub name: String,
    /// The node, its slices and its taint rules.
    pub cluster: Vec<Value>,
    /// A pod with a limit, or a pod and its template.
    pub manifests: Vec<Value>,
    /// Its part of `gpu2dra.toml`.
    pub config: String,
}

pub fn generate(seed: u64, count: usize) -> Vec<Pair> {
    let dice = &mut Dice(seed);
    (0..count).map(|number| pair(format!("pair-{number:03}"), dice)).collect()
}

fn pair(name: String, dice: &mut Dice) -> Pair {
    type Kind = (fn(&str) -> Node, &'static str);
    let gpu = "nvidia.com/gpu";
    let nvidia: [Kind; 4] =
        [(Node::nvswitch, gpu), (Node::pcie, gpu), (Node::numa, gpu), (Node::old_driver, gpu)];
    let others: [Kind; 3] =
        [(Node::amd, "amd.com/gpu"), (Node::mig, "nvidia.com/mig-1g.10gb"), (Node::mig, gpu)];
    let (node, resource) = if dice.one_in(8) { dice.pick(&others) } else { dice.pick(&nvidia) };
    let cluster = offer(node(&name), dice);

    let mut spec = placement(&name, dice);
    let (mut manifests, mut config) = (Vec::new(), String::new());
    if resource != gpu || dice.one_in(2) {
        let count = dice.pick(&[1, 2, 2, 2, 3, 4, 4, 5, 8]);
        spec["containers"] = json!([container("main", resource, count)]);
        config = overrides(&name, resource == gpu && [2, 4, 8].contains(&count), dice);
    } else {
        spec["containers"] = json!([{"name": "main", "image": "app"}]);
        spec["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": name}]);
        manifests.push(json!({
            "apiVersion": "resource.k8s.io/v1",
            "kind": "ResourceClaimTemplate",
            "metadata": {"name": name},
            "spec": {"spec": {"devices": claim(dice)}},
        }));
    }
    if dice.one_in(10) {
        spec["containers"][0]["resources"]["requests"] =
            json!({"cpu": dice.pick(&["128", "128001m"])});
    }
    manifests.push(workloads::of_kind("Pod", &name, spec));
    Pair { name, cluster, manifests, config }
}

/// The node with some wear: devices and attributes that are gone, taints, and untidy pools.
fn offer(mut node: Node, dice: &mut Dice) -> Vec<Value> {
    let [_, mut outdated] = node.objects(Version::V1_34);
    for _ in 0..dice.pick(&[0, 0, 0, 1, 2]) {
        node.devices.remove(dice.below(node.devices.len()));
    }
    let size = node.devices.len();
    // The order of a pool's slices is not fixed, so all their devices must fail a selector alike.
    let is_split = dice.one_in(4);
    if !is_split && dice.one_in(6) {
        node.devices[dice.below(size)].attributes.shift_remove(dice.pick(&[NUMA_NODE, PCIE_ROOT]));
    }
    node = node.labelled("example.com/rack", &dice.below(8).to_string());
    if dice.one_in(10) {
        node = node.tainted(dice.pick(&[NODE_TAINT, "nvidia.com/gpu"]));
    }
    let [mut machine, mut slice] = node.objects(Version::V1_34);
    machine["spec"]["unschedulable"] = dice.one_in(40).into();
    let mut objects = vec![machine];
    for _ in 0..dice.pick(&[0, 0, 1, 2]) {
        let (at, effect) = (dice.below(size), dice.pick(&["NoSchedule", "NoExecute"]));
        slice["spec"]["devices"][at]["taints"] =
            json!([{"key": DEVICE_TAINT, "value": "ecc", "effect": effect}]);
    }
    if dice.one_in(4) {
        objects.push(taint_rule(&node, &dice.pick(&node.devices).name, "NoSchedule"));
    }
    slice["spec"]["pool"]["generation"] = 2.into();
    if dice.one_in(3) {
        outdated["metadata"]["name"] = format!("{}-outdated", node.name).into();
        objects.push(outdated);
    }
    if is_split {
        slice["spec"]["pool"]["resourceSliceCount"] = 2.into();
        let mut second = slice.clone();
        second["metadata"]["name"] = format!("{}-second", node.name).into();
        second["spec"]["devices"] =
            slice["spec"]["devices"].as_array_mut().unwrap().split_off(size / 2).into();
        objects.extend((!dice.one_in(4)).then_some(second));
    }
    objects.push(slice);
    objects
}

pub fn taint_rule(node: &Node, device: &str, effect: &str) -> Value {
    json!({
        "apiVersion": "resource.k8s.io/v1alpha3",
        "kind": "DeviceTaintRule",
        "metadata": {"name": node.name},
        "spec": {
            "deviceSelector": {"driver": node.driver, "pool": node.name, "device": device},
            "taint": {"key": DEVICE_TAINT, "value": "xid", "effect": effect},
        },
    })
}

fn placement(node: &str, dice: &mut Dice) -> Value {
    let mut spec = json!({"nodeSelector": {"kubernetes.io/hostname": node}});
    if dice.one_in(2) {
        let (operator, value) =
            dice.pick(&[("Exists", ""), ("Equal", "present"), ("Equal", "other")]);
        spec["tolerations"] = json!([{"key": NODE_TAINT, "operator": operator, "value": value}]);
    }
    if dice.one_in(8) {
        let (operator, value) = dice.pick(&[("Gt", "1"), ("Lt", "6"), ("NotIn", "3"), ("In", "3")]);
        let test = json!({"key": "example.com/rack", "operator": operator, "values": [value]});
        let required = json!({"nodeSelectorTerms": [{"matchExpressions": [test]}]});
        spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            required;
    }
    spec
}

fn overrides(name: &str, may_link: bool, dice: &mut Dice) -> String {
    let topologies =
        ["nvlink", "prefer", "prefer", "prefer", "prefer", "prefer", "pcie", "numa", "none"];
    let topology = dice.pick(&topologies[usize::from(!may_link)..]);
    let tolerate = format!("tolerate = ['{DEVICE_TAINT}:NoSchedule']");
    let more = dice.pick(&["", "", "", "numa-node = 1", "toleration = false", &tolerate]);
    format!("[[overrides]]\npaths = ['{name}.yaml']\ntopology = '{topology}'\n{more}\n")
}

/// Each alternative of a ladder is named after its tier.
fn claim(dice: &mut Dice) -> Value {
    let count = dice.pick(&[2, 2, 2, 3, 4, 4, 6]);
    let link = format!("gpu.nvidia.com/partition{}", dice.pick(&[2, 4, 8]));
    let mut tiers = vec![("nvlink", &*link), ("pcie", PCIE_ROOT), ("numa", NUMA_NODE), ("any", "")];
    let (mut requests, mut constraints) = (Vec::new(), Vec::new());
    if dice.one_in(4) {
        let mut exactly = request(count, dice);
        if dice.one_in(3) {
            exactly["allocationMode"] = "All".into();
            exactly["count"].take();
        }
        requests.push(json!({"name": "gpu", "exactly": exactly}));
        // Without a list of requests, it holds for all of them.
        let (_, attribute) = dice.pick(&tiers);
        constraints.extend((!attribute.is_empty()).then(|| json!({"matchAttribute": attribute})));
    } else {
        tiers.remove(dice.below(tiers.len()));
        tiers.swap(0, dice.pick(&[0, 0, 1]));
        let mut ladder = Vec::new();
        for (name, attribute) in tiers {
            let mut alternative = request(dice.pick(&[count, count, 2]), dice);
            alternative["name"] = name.into();
            ladder.push(alternative);
            let constraint =
                json!({"requests": [format!("gpu/{name}")], "matchAttribute": attribute});
            constraints.extend((!attribute.is_empty()).then_some(constraint));
        }
        requests.push(json!({"name": "gpu", "firstAvailable": ladder}));
    }
    if dice.one_in(4) {
        requests.insert(dice.below(2), json!({"name": "extra", "exactly": request(1, dice)}));
    }
    json!({"requests": requests, "constraints": constraints})
}

fn request(count: usize, dice: &mut Dice) -> Value {
    let class = if dice.one_in(60) { "absent.example.com" } else { "gpu.nvidia.com" };
    let mut request = json!({"deviceClassName": class, "count": count});
    if dice.one_in(2) {
        let expression = (dice.pick(&SELECTORS))
            .replace("G.", "device.attributes['gpu.nvidia.com'].")
            .replace("K.", "device.attributes['resource.kubernetes.io'].");
        request["selectors"] = json!([{"cel": {"expression": expression}}]);
    }
    if dice.one_in(3) {
        request["tolerations"] = json!([dice.pick(&[
            json!({"key": DEVICE_TAINT, "operator": "Exists", "effect": "NoSchedule"}),
            json!({"key": DEVICE_TAINT, "value": "xid"}),
            json!({"key": "example.com/other", "operator": "Exists"}),
        ])]);
    }
    request
}
