//! Migrated pods on a real scheduler.

mod cost;

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::devices::Node;
use crate::support::judge::assert_migrated;
use crate::support::objects::to_yaml;
use crate::support::tools::Version;
use crate::support::tree::filter;
use crate::support::workloads::{self, container};

const GPU: &str = "nvidia.com/gpu";
const NO_DEVICES: &str = "cannot allocate all claims";

/// Migrates a pod that is sent to one node, and applies the result.
fn submit_spec(cluster: &Cluster, name: &str, node: &str, mut spec: Value, options: &[&str]) {
    spec["nodeSelector"] = json!({"kubernetes.io/hostname": node});
    let before = to_yaml(&[workloads::of_kind("Pod", name, spec)]);
    let after = migrate(cluster, &before, options);
    assert_migrated(&before, &after, before.matches("limits:").count());
    cluster.apply(&after);
}

fn submit(cluster: &Cluster, name: &str, node: &str, limit: (&str, usize), options: &[&str]) {
    let spec = json!({"containers": [container("main", limit.0, limit.1)]});
    submit_spec(cluster, name, node, spec, options);
}

fn migrate(cluster: &Cluster, manifests: &str, options: &[&str]) -> String {
    filter(manifests, &[&["--kube-version", cluster.version.as_str()], options].concat())
}

#[test]
fn every_vendor_gets_its_own_devices_on_both_versions() {
    let nodes = [
        Node::pcie("nvidia"),
        Node::mig("mig"),
        Node::amd("amd"),
        Node::gaudi("gaudi"),
        Node::intel("intel"),
        Node::tpu("tpu"),
        Node::neuron("neuron"),
    ];
    // Each resource with its node, its count, and how the names of the right devices begin.
    let cases = [
        (GPU, "nvidia", 2, "gpu-"),
        ("nvidia.com/mig-1g.10gb", "mig", 2, "mig-"),
        ("nvidia.com/mig-1g.10gb.me", "mig", 1, "mig-1"),
        ("nvidia.com/mig-3g.40gb", "mig", 1, "mig-0"),
        ("amd.com/gpu", "amd", 4, "gpu-"),
        ("habana.ai/gaudi", "gaudi", 8, "gaudi-"),
        ("gpu.intel.com/xe", "intel", 1, "xe"),
        ("gpu.intel.com/i915", "intel", 1, "i915"),
        ("google.com/tpu", "tpu", 4, ""),
        ("aws.amazon.com/neuron", "neuron", 4, "neuron-"),
        ("aws.amazon.com/neurondevice", "neuron", 12, "neuron-"),
    ];
    for version in Version::ALL {
        let cluster = Cluster::start(version, &nodes);
        for (index, (resource, node, count, prefix)) in cases.into_iter().enumerate() {
            let name = format!("pod-{index}");
            submit(&cluster, &name, node, (resource, count), &[]);
            let placement = cluster.wait_scheduled(&name);
            let right = placement.devices().iter().filter(|d| d.starts_with(prefix)).count();
            assert_eq!((right, placement.allocations.len()), (count, count), "{placement:?}");
        }
    }
}

#[test]
fn every_built_in_kind_is_accepted_and_its_pods_get_a_gpu() {
    let spec = json!({"containers": [container("main", GPU, 1)]});
    let name = |kind: &str| kind.to_lowercase();
    let objects = workloads::KINDS.map(|kind| workloads::of_kind(kind, &name(kind), spec.clone()));
    let before = to_yaml(&objects);
    for version in Version::ALL {
        let cluster = Cluster::start(version, &[Node::pcie("node")]);
        let after = migrate(&cluster, &before, &[]);
        assert_migrated(&before, &after, objects.len());
        cluster.apply(&after);
        cluster.kubectl(&["create", "job", "now", "--from=cronjob/cronjob"]).success();
        for kind in workloads::KINDS.into_iter().filter(|kind| *kind != "PodTemplate") {
            let placement = cluster.wait_scheduled(&format!("--selector app={}", name(kind)));
            assert_eq!(placement.devices().len(), 1, "{placement:?}");
        }
    }
}

#[test]
fn two_gpus_are_aligned_where_a_plain_request_straddles() {
    type Layout = fn(&str) -> Node;
    let layouts: [(&str, Layout, &[[&str; 2]]); 3] = [
        ("nvlink", Node::nvswitch, &[["gpu-4", "gpu-6"], ["gpu-5", "gpu-7"]]),
        ("pcie", Node::pcie, &[["gpu-4", "gpu-5"], ["gpu-6", "gpu-7"]]),
        ("numa", Node::numa, &[["gpu-4", "gpu-5"]]),
    ];
    let cluster = Cluster::start(Version::V1_34, &[]);
    for (tier, layout, aligned) in layouts {
        let [ladder, plain] = ["prefer", "none"].map(|topology| {
            let node = layout(&format!("{tier}-{topology}"));
            cluster.apply_objects(&node.objects(cluster.version));
            cluster.occupy(&format!("{}-holder", node.name), &node, &[0, 1, 2]);
            submit(&cluster, &node.name, &node.name, (GPU, 2), &["--topology", topology]);
            cluster.wait_scheduled(&node.name)
        });
        assert_eq!(ladder.tier(), Some(tier), "{ladder:?}");
        assert!(aligned.iter().any(|pair| ladder.devices() == pair), "{ladder:?}");
        assert_eq!(plain.devices(), ["gpu-3", "gpu-4"], "{plain:?}");
    }
}

#[test]
fn the_default_schedules_on_an_old_driver_and_on_a_tainted_node() {
    let nodes = [Node::old_driver("old"), Node::pcie("tainted").tainted(GPU)];
    for version in Version::ALL {
        let cluster = Cluster::start(version, &nodes);
        for node in ["old", "tainted"] {
            submit(&cluster, node, node, (GPU, 2), &[]);
            assert_eq!(cluster.wait_scheduled(node).devices().len(), 2);
        }
        submit(&cluster, "intolerant", "tainted", (GPU, 2), &["--no-toleration"]);
        cluster.wait_unschedulable("intolerant", "untolerated taint");
    }
}

#[test]
fn a_node_with_module_ids_and_no_partitions_takes_the_pod() {
    let cluster = Cluster::start(Version::V1_34, &[Node::module_ids("node")]);
    for (name, count, tier) in [("pair", 2, "numa"), ("five", 5, "any")] {
        submit(&cluster, name, "node", (GPU, count), &[]);
        let placement = cluster.wait_scheduled(name);
        assert_eq!((placement.devices().len(), placement.tier()), (count, Some(tier)));
    }
}

#[test]
fn a_required_topology_is_met_or_the_pod_waits() {
    let nodes = [Node::numa("split"), Node::numa("free"), Node::old_driver("old")];
    for version in Version::ALL {
        let cluster = Cluster::start(version, &nodes);
        cluster.occupy("holder", &nodes[0], &[0, 1, 2, 5, 6, 7]);
        for node in ["split", "old"] {
            submit(&cluster, node, node, (GPU, 2), &["--topology", "numa"]);
            cluster.wait_unschedulable(node, NO_DEVICES);
        }
        submit(&cluster, "preferring", "split", (GPU, 2), &[]);
        assert_eq!(cluster.wait_scheduled("preferring").devices(), ["gpu-3", "gpu-4"]);

        submit(&cluster, "pinned", "free", (GPU, 1), &["--numa-node", "1"]);
        assert_eq!(cluster.wait_scheduled("pinned").devices(), ["gpu-4"]);
        cluster.occupy("other-holder", &nodes[1], &[0, 1]);
        submit(&cluster, "aligned", "free", (GPU, 3), &["--topology", "numa"]);
        assert_eq!(cluster.wait_scheduled("aligned").devices(), ["gpu-5", "gpu-6", "gpu-7"]);
    }
}

#[test]
fn an_init_container_borrows_devices_and_a_sidecar_has_its_own() {
    let mut sidecar = container("sidecar", GPU, 1);
    sidecar["restartPolicy"] = json!("Always");
    let spec = json!({
        "initContainers": [container("warm-up", GPU, 2), sidecar],
        "containers": [container("first", GPU, 2), container("second", GPU, 1)],
    });
    let cluster = Cluster::start(Version::V1_34, &[Node::old_driver("four-gpus")]);
    submit_spec(&cluster, "full", "four-gpus", spec, &[]);
    assert_eq!(cluster.wait_scheduled("full").devices(), ["gpu-0", "gpu-1", "gpu-2", "gpu-3"]);
}
