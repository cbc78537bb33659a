//! GPUs and NICs that are claimed together, on a real scheduler.

use std::ops::Range;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, Placement};
use crate::support::devices::{EFA_CLASS, Node, PCIE_ROOT, device_class};
use crate::support::objects::to_yaml;
use crate::support::process::Run;
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads;

const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const NO_DEVICES: &str = "cannot allocate all claims";
const P5: &str = "p5.48xlarge";
const P4D: &str = "p4d.24xlarge";

/// A node's two drivers.
struct Machine {
    gpus: Node,
    efas: Node,
}

impl Machine {
    /// One GPU and four EFAs under each root.
    fn p5(name: &str) -> Self {
        Self { gpus: Node::numa(name).labelled(INSTANCE_TYPE, P5), efas: Node::efas(name, 8, 4) }
    }

    /// Two GPUs and one EFA under each root.
    fn p4d(name: &str) -> Self {
        Self { gpus: Node::pcie(name).labelled(INSTANCE_TYPE, P4D), efas: Node::efas(name, 4, 1) }
    }

    /// Adds it to the cluster, with these GPUs and EFAs in use.
    fn join(&self, cluster: &Cluster, gpus: &[usize], efas: &[usize]) {
        let [_, slice] = self.efas.objects(cluster.version);
        cluster.apply_objects(&[&self.gpus.objects(cluster.version)[..], &[slice]].concat());
        for (kind, node, used) in [("gpus", &self.gpus, gpus), ("efas", &self.efas, efas)] {
            if !used.is_empty() {
                cluster.occupy(&format!("{}-{kind}", node.name), node, used);
            }
        }
    }
}

fn start() -> Cluster {
    let cluster = Cluster::start(Version::V1_34, &[]);
    cluster.apply_objects(&[device_class(
        cluster.version,
        EFA_CLASS,
        "device.driver == 'dra.net'",
    )]);
    cluster
}

/// A repository with one pod, which has the name of the node that it is sent to.
fn repository(node: &str, instance_type: Option<&str>, gpus: u8, efas: u8) -> Tree {
    let limits = json!({"nvidia.com/gpu": gpus, "vpc.amazonaws.com/efa": efas});
    let mut spec = json!({
        "nodeSelector": {"kubernetes.io/hostname": node},
        "containers": [{"name": "main", "image": "app", "resources": {"limits": limits}}],
    });
    if let Some(instance_type) = instance_type {
        spec["nodeSelector"][INSTANCE_TYPE] = instance_type.into();
    }
    let tree = Tree::empty();
    tree.write("gpu2dra.toml", "align-nics = true\n");
    tree.write("pod.yaml", to_yaml(&[workloads::of_kind("Pod", node, spec)]));
    tree
}

/// Preflight's row for the pod, which is then migrated and applied.
fn submit(cluster: &Cluster, tree: &Tree) -> Value {
    let mut preflight = tree.command(&["preflight", "--format=json", "--kubeconfig"]);
    let row = preflight.arg(cluster.kubeconfig()).run().json()["workloads"][0].take();
    tree.run(&["--write"]).success();
    cluster.apply(&tree.read("pod.yaml"));
    row
}

#[track_caller]
fn assert_holds(placement: &Placement, gpus: &[usize], efas: Range<usize>) {
    let names = gpus.iter().map(|i| format!("gpu-{i}")).chain(efas.map(|i| format!("efa-{i}")));
    let mut expected = Vec::from_iter(names);
    expected.sort();
    assert_eq!(placement.devices(), expected, "{placement:?}");
}

#[test]
fn gpus_get_the_efas_of_their_own_roots_on_a_partly_used_node() {
    let cluster = start();
    // The first root has no free GPU, and the second lacks one EFA.
    Machine::p5("p5").join(&cluster, &[0], &[5]);
    let predicted = submit(&cluster, &repository("p5", Some(P5), 2, 8));
    assert_holds(&cluster.wait_scheduled("p5"), &[2, 3], 8..16);
    assert_eq!(predicted["nodes"], json!(["p5"]), "{predicted:#}");

    Machine::p4d("p4d").join(&cluster, &[0], &[1]);
    let predicted = submit(&cluster, &repository("p4d", Some(P4D), 2, 1));
    assert_holds(&cluster.wait_scheduled("p4d"), &[4, 5], 2..3);
    assert_eq!(predicted["nodes"], json!(["p4d"]), "{predicted:#}");

    // Enough of both are free, but under different roots.
    Machine::p4d("split").join(&cluster, &[0, 2], &[2, 3]);
    submit(&cluster, &repository("split", Some(P4D), 2, 1));
    cluster.wait_unschedulable("split", NO_DEVICES);

    // Preflight judges an idle node, so it says no only to another layout than the label promises.
    Machine { efas: Node::efas("odd", 8, 2), ..Machine::p5("odd") }.join(&cluster, &[], &[]);
    let predicted = submit(&cluster, &repository("odd", Some(P5), 1, 4));
    cluster.wait_unschedulable("odd", NO_DEVICES);
    assert_eq!(predicted["fits"], false, "{predicted:#}");

    Machine::p5("whole").join(&cluster, &[], &[]);
    let predicted = submit(&cluster, &repository("whole", None, 8, 32));
    assert_holds(&cluster.wait_scheduled("whole"), &Vec::from_iter(0..8), 0..32);
    assert_eq!(predicted["nodes"], json!(["whole"]), "{predicted:#}");
}

#[test]
fn an_unknown_layout_is_aligned_where_it_can_be_and_scheduled_where_it_cannot() {
    let cluster = start();
    let place = |machine: Machine, used: [&[usize]; 2], gpus, efas| {
        let name = &machine.gpus.name;
        machine.join(&cluster, used[0], used[1]);
        let predicted = submit(&cluster, &repository(name, None, gpus, efas));
        assert_eq!(predicted["nodes"], json!([name]), "{predicted:#}");
        cluster.wait_scheduled(name)
    };
    assert_holds(&place(Machine::p5("p5"), [&[0, 1], &[]], 2, 8), &[2, 3], 8..16);
    assert_holds(&place(Machine::p4d("p4d"), [&[2, 3], &[0]], 1, 1), &[4], 2..3);

    let without_roots = |node: &mut Node| {
        node.devices.iter_mut().for_each(|device| drop(device.attributes.shift_remove(PCIE_ROOT)));
    };
    let mut machine = Machine::p4d("no-nic-roots");
    without_roots(&mut machine.efas);
    assert_holds(&place(machine, [&[], &[]], 2, 2), &[0, 1], 0..2);
    let mut machine = Machine::p4d("no-gpu-roots");
    without_roots(&mut machine.gpus);
    assert_holds(&place(machine, [&[], &[]], 2, 2), &[0, 1], 0..2);
}
