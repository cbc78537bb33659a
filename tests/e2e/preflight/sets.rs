//! Generates sets of workloads, each with a namespace and a few nodes of its own.

use serde_json::{Value, json};

use super::dice::Dice;
use super::pairs::taint_rule;
use crate::support::devices::{Device, Node, PCIE_ROOT};
use crate::support::tools::Version;
use crate::support::workloads::replicated;

const GPU: &str = "gpu.nvidia.com";
const NIC: &str = "nic.example.com";

#[derive(Default)]
pub struct Set {
    /// Of its namespace and its folder, and the value of its nodes' label `set`.
    pub name: String,
    /// Its namespace, nodes, slices, quota and taint rules.
    pub cluster: Vec<Value>,
    /// Pods of the namespace `default` that hold some of its devices, with their templates.
    pub holders: Vec<Value>,
    pub manifests: Vec<Value>,
    pub pods: usize,
}

pub fn generate(seed: u64, count: usize) -> Vec<Set> {
    let dice = &mut Dice(seed);
    (0..count).map(|number| set(format!("set-{number:02}"), dice)).collect()
}

pub fn nic_class() -> Value {
    let selectors = [json!({"cel": {"expression": format!("device.driver == '{NIC}'")}})];
    object("DeviceClass", NIC, json!({"selectors": selectors}))
}

fn set(name: String, dice: &mut Dice) -> Set {
    let labels = json!({"resource.kubernetes.io/admin-access": "true"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}});
    let mut set = Set { name, cluster: vec![namespace], ..Set::default() };
    match dice.below(5) {
        0 => set.fill_with_shares(dice),
        1 => set.fill_with_nics(dice),
        _ => set.fill_with_gpus(dice),
    }
    if dice.one_in(4) {
        let hard =
            json!({format!("{GPU}.deviceclass.resource.k8s.io/devices"): 4 + dice.below(10)});
        let metadata = json!({"name": "gpus", "namespace": set.name});
        set.cluster.push(json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}));
    }
    for manifest in &mut set.manifests {
        manifest["metadata"]["namespace"] = json!(set.name);
    }
    set
}

impl Set {
    fn fill_with_gpus(&mut self, dice: &mut Dice) {
        let models: [fn(&str) -> Node; 4] =
            [Node::nvswitch, Node::nvswitch, Node::pcie, Node::numa];
        let nodes = dice.pick(&[1, 2, 2, 3]);
        for number in 0..nodes {
            let node = dice.pick(&models)(&format!("{}-{number}", self.name));
            self.add_node(&node);
            match dice.below(5) {
                0 => self.cluster.push(taint_rule(
                    &node,
                    &dice.pick(&node.devices).name,
                    "NoSchedule",
                )),
                1 => self.holders.extend(node.holder(
                    Version::V1_34,
                    &node.name,
                    &[dice.below(4), 4 + dice.below(4)],
                )),
                _ => {}
            }
        }
        for _ in 0..2 + dice.below(2) {
            let gpus = dice.pick(&[1, 1, 2, 2, 4, 4, 8]);
            let pods = 1 + dice.below(if gpus > 2 { nodes } else { 3 });
            let node = dice.one_in(6).then(|| format!("{}-0", self.name));
            let spec = self.add_workload(pods, gpus, dice);
            if let Some(node) = node {
                spec["nodeSelector"]["kubernetes.io/hostname"] = node.into();
            }
            if dice.one_in(8) {
                spec["containers"][0]["resources"]["requests"] = json!({"cpu": 60});
            }
        }
        if dice.one_in(4) {
            let devices = json!({"requests": [request("gpu", GPU, json!({"count": 2}))]});
            self.manifests.push(object("ResourceClaim", "shared", json!({"devices": devices})));
            (0..2).for_each(|_| self.add_claimant("resourceClaimName", "shared", 2, dice));
        }
        if dice.one_in(4) {
            self.add_templated(
                json!({"requests": [request("gpu", GPU, json!({"adminAccess": true}))]}),
                3,
                dice,
            );
        }
    }

    /// One GPU to a node, since the scheduler of 1.34 confuses several.
    fn fill_with_shares(&mut self, dice: &mut Dice) {
        for number in 0..1 + dice.below(2) {
            let mut node = Node::pcie(&format!("{}-{number}", self.name));
            node.devices.truncate(1);
            let policy = |least: &str, step: &str| json!({"default": least, "validRange": {"min": least, "step": step}});
            let gpu = &mut self.add_node(&node)["spec"]["devices"][0];
            gpu["allowMultipleAllocations"] = json!(true);
            gpu["capacity"] = json!({
                "shares": {"value": "4", "requestPolicy": policy("1", "1")},
                "memory": {"value": "24Gi", "requestPolicy": policy("0", "4Gi")},
            });
        }
        for _ in 0..2 {
            let asked = dice.pick(&[
                json!({"shares": "1"}),
                json!({"shares": "3"}),
                json!({"memory": "9Gi"}),
            ]);
            let guard = [json!({"cel": {"expression": "device.allowMultipleAllocations"}})];
            let share =
                request("gpu", GPU, json!({"capacity": {"requests": asked}, "selectors": guard}));
            self.add_templated(json!({"requests": [share]}), 1 + dice.below(2), dice);
        }
    }

    /// Each PCIe root has two GPUs and one NIC.
    fn fill_with_nics(&mut self, dice: &mut Dice) {
        let node = Node::pcie(&format!("{}-0", self.name));
        let nic = |root: usize| {
            let mut nic = Device::new(format!("nic-{root}"));
            nic.attributes
                .insert(PCIE_ROOT.into(), node.devices[root * 2].attributes[PCIE_ROOT].clone());
            nic
        };
        let [_, nics] = Node::new(&node.name, NIC, (0..4).map(nic)).objects(Version::V1_34);
        self.add_node(&node);
        self.cluster.push(nics);
        for _ in 0..2 {
            let (mut requests, mut constraints) = (Vec::new(), Vec::new());
            for rail in 0..1 + dice.below(2) {
                let (gpu, nic) = (format!("gpu-{rail}"), format!("nic-{rail}"));
                requests.push(request(&gpu, GPU, json!({"count": 1 + dice.below(2)})));
                requests.push(request(&nic, NIC, json!({})));
                constraints.push(json!({"requests": [gpu, nic], "matchAttribute": PCIE_ROOT}));
            }
            self.add_templated(
                json!({"requests": requests, "constraints": constraints}),
                1 + dice.below(2),
                dice,
            );
        }
        self.add_workload(dice.below(3), 1, dice);
    }

    /// Gives its slice.
    fn add_node(&mut self, node: &Node) -> &mut Value {
        self.cluster.extend(node.clone().labelled("set", &self.name).objects(Version::V1_34));
        self.cluster.last_mut().unwrap()
    }

    /// Gives its pod spec, which has a limit.
    fn add_workload(&mut self, pods: usize, gpus: usize, dice: &mut Dice) -> &mut Value {
        let kind = dice.pick(&["Deployment", "ReplicaSet", "Job"]);
        self.manifests.push(replicated(kind, &format!("app-{}", self.manifests.len()), pods, gpus));
        self.pods += pods;
        let spec = &mut self.manifests.last_mut().unwrap()["spec"]["template"]["spec"];
        spec["nodeSelector"] = json!({"set": self.name});
        spec
    }

    fn add_templated(&mut self, devices: Value, pods: usize, dice: &mut Dice) {
        let name = format!("claim-{}", self.manifests.len());
        self.manifests.push(object(
            "ResourceClaimTemplate",
            &name,
            json!({"spec": {"devices": devices}}),
        ));
        self.add_claimant("resourceClaimTemplateName", &name, pods, dice);
    }

    fn add_claimant(&mut self, key: &str, name: &str, pods: usize, dice: &mut Dice) {
        let spec = self.add_workload(pods, 0, dice);
        spec["containers"][0]["resources"] = json!({"claims": [{"name": "gpu"}]});
        spec["resourceClaims"] = json!([{"name": "gpu", key: name}]);
    }
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn request(name: &str, class: &str, mut exactly: Value) -> Value {
    exactly["deviceClassName"] = class.into();
    json!({"name": name, "exactly": exactly})
}
