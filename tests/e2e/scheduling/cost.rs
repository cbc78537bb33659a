//! A benchmark: the CPU time that the real scheduler spends on a default claim, on one full-size node.
//! It runs on Linux only, and asserts nothing about time.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, wait_for};
use crate::support::devices::{Device, NUMA_NODE, Node, PCIE_ROOT, device_class};
use crate::support::objects::{items, text, to_yaml};
use crate::support::tools::Version;
use crate::support::tree::filter;
use crate::support::workloads::{self, container};

/// A kind of node, and the resource that it serves.
struct Model {
    resource: &'static str,
    node: fn(&str) -> Node,
    /// The sizes of the groups that are slowest to rule out: a NUMA node, a PCIe root or the whole node.
    groups: &'static [usize],
}

const MODELS: [Model; 9] = [
    Model { resource: "nvidia.com/gpu", node: Node::numa, groups: &[8] },
    Model { resource: "nvidia.com/gpu", node: Node::nvswitch, groups: &[8] },
    Model { resource: "nvidia.com/mig-1g.10gb", node: all_mig, groups: &[28, 7] },
    Model { resource: "amd.com/gpu", node: Node::amd, groups: &[8] },
    Model { resource: "habana.ai/gaudi", node: Node::gaudi, groups: &[8] },
    Model { resource: "gpu.intel.com/i915", node: intel, groups: &[8] },
    Model { resource: "aws.amazon.com/neuron", node: Node::neuron, groups: &[8] },
    Model { resource: "furiosa.ai/rngd", node: furiosa, groups: &[8] },
    Model { resource: "rebellions.ai/npu", node: rebellions, groups: &[16, 8] },
];

/// `count` copies of `device`, spread evenly over `roots` PCIe roots and two NUMA nodes.
fn grid(name: &str, driver: &str, (count, roots): (usize, usize), device: &Device) -> Node {
    let placed = |i: usize| {
        let mut copy = Device::new(format!("device-{i}")).with("index", i);
        copy.attributes.extend(device.attributes.clone());
        let numa_node = i / (count / 2);
        let copy = copy.with(NUMA_NODE, numa_node).with("numaNode", numa_node);
        copy.with(PCIE_ROOT, format!("pci0000:{:02x}", i / (count / roots)))
    };
    Node::new(name, driver, (0..count).map(placed))
}

fn all_mig(name: &str) -> Node {
    let slice = Device::new("").with("type", "mig").with("profile", "1g.10gb");
    grid(name, "gpu.nvidia.com", (56, 8), &slice)
}

fn intel(name: &str) -> Node {
    grid(name, "gpu.intel.com", (16, 2), &Device::new("").with("driver", "i915"))
}

fn furiosa(name: &str) -> Node {
    grid(name, "npu.furiosa.ai", (8, 4), &Device::new("").with("arch", "rngd"))
}

fn rebellions(name: &str) -> Node {
    grid(name, "npu.rebellions.ai", (32, 4), &Device::new(""))
}

/// The scheduler among this process's children.
struct Scheduler(PathBuf);

impl Scheduler {
    fn find() -> Self {
        let children = fs::read_to_string("/proc/thread-self/children").unwrap();
        let mut folders = children.split_whitespace().map(|id| PathBuf::from("/proc").join(id));
        let is_scheduler = |folder: &PathBuf| {
            fs::read_to_string(folder.join("comm")).is_ok_and(|name| name == "kube-scheduler\n")
        };
        Self(folders.find(is_scheduler).expect("a running scheduler"))
    }

    /// In user and in kernel mode, which Linux counts in hundredths.
    fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(self.0.join("stat")).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    }
}

/// Waits until the scheduler has bound or turned down all `count` pods of a namespace.
fn wait_until_decided(cluster: &Cluster, namespace: &str, count: usize) {
    let is_decided = |pod: &&Value| {
        items(&pod["status"]["conditions"]).iter().any(|condition| {
            condition["status"] == "True"
                || text(&condition["message"]).contains("cannot allocate")
                || text(&condition["message"]).contains("timed out")
        })
    };
    wait_for("the scheduler", || {
        let pods = cluster.get(&format!("pods --namespace {namespace}"));
        (pods.iter().filter(is_decided).count() == count).then_some(())
    });
}

fn in_namespace(namespace: &str, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let moved = objects.into_iter().map(|mut object| {
        object["metadata"]["namespace"] = namespace.into();
        object
    });
    let created = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}});
    [created].into_iter().chain(moved).collect()
}

/// The seconds for one pod of each count, each on a node of its own. With a `group`, every run of that
/// many devices has one too few free, so that a tier has to be ruled out the long way.
fn measure(
    cluster: &Cluster,
    id: &str,
    model: &Model,
    counts: &[usize],
    group: Option<usize>,
) -> f64 {
    let (mut nodes, mut holders, mut pods) = (Vec::new(), Vec::new(), Vec::new());
    for count in counts {
        let node = (model.node)(&format!("{id}-{count}"));
        let is_used = |i: &usize| group.is_some_and(|size| i % size >= count - 1);
        let used = Vec::from_iter((0..node.devices.len()).filter(is_used));
        for (part, devices) in used.chunks(32).enumerate() {
            holders.extend(node.holder(cluster.version, &format!("{}-{part}", node.name), devices));
        }
        let spec = json!({
            "nodeSelector": {"kubernetes.io/hostname": node.name},
            "containers": [container("main", model.resource, *count)],
        });
        pods.push(workloads::of_kind("Pod", &node.name, spec));
        nodes.extend(node.objects(cluster.version));
    }
    let (held, holder_count) = (format!("{id}-held"), holders.len() / 2);
    cluster.apply_objects(&[nodes, in_namespace(&held, holders)].concat());
    wait_until_decided(cluster, &held, holder_count);

    let (scheduler, migrated) = (Scheduler::find(), filter(&to_yaml(&in_namespace(id, pods)), &[]));
    let before = scheduler.cpu_seconds();
    cluster.apply(&migrated);
    wait_until_decided(cluster, id, counts.len());
    let seconds = scheduler.cpu_seconds() - before;
    // A pod that waits would be tried again during the next measurement.
    cluster.kubectl(&["delete", "pods", "--all", "--wait=false", "--namespace", id]).success();
    seconds
}

/// `LADDER=mig` picks resources by a part of their name.
#[test]
#[ignore = "a benchmark"]
fn the_ladder_on_full_size_nodes() {
    let wanted = std::env::var("LADDER").unwrap_or_default();
    let cluster = Cluster::start(Version::V1_34, &[]);
    let class = |name| device_class(cluster.version, name, &format!("device.driver == '{name}'"));
    cluster.apply_objects(&["npu.furiosa.ai", "npu.rebellions.ai"].map(class));
    println!("| limit | devices | one short in each | 2 to 6, together | 7 | 8 |");
    for (row, model) in MODELS.iter().enumerate().filter(|(_, it)| it.resource.contains(&wanted)) {
        for group in [None].into_iter().chain(model.groups.iter().copied().map(Some)) {
            let size = group.unwrap_or(0);
            let seconds = [&[2, 3, 4, 5, 6][..], &[7], &[8]].map(|counts| {
                let id = format!("row{row}-group{size}-from{}", counts[0]);
                format!("{:.2}", measure(&cluster, &id, model, counts, group))
            });
            let devices = (model.node)("").devices.len();
            println!("| {} | {devices} | {size} | {} |", model.resource, seconds.join(" | "));
        }
    }
}
