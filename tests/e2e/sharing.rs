//! Migrated shares on a real scheduler, and what preflight says of them.
//!
//! The allocator of 1.34 miscounts where a node has several shareable devices, and crashes on a
//! count above 1. So each node here has one, and each claim asks for one.

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::devices::{self, Device, Node};
use crate::support::objects::{items, to_yaml};
use crate::support::process::Run;
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads;

const VERSION: Version = Version::V1_34;
const HAMI: &str = "hami-core-gpu.project-hami.io";
const NO_DEVICES: &str = "cannot allocate all claims";
const SHARES: &str = "sharing = 'shares'\nkube-version = '1.36'\n";
const FOUR_RENAMED_REPLICAS: &str = "
sharing:
  timeSlicing:
    renameByDefault: true
    resources: [{name: nvidia.com/gpu, replicas: 4}]
";

fn capacity(all: &str, default: &str, least: &str, step: &str) -> Value {
    let range = json!({"min": least, "max": all, "step": step});
    json!({"value": all, "requestPolicy": {"default": default, "validRange": range}})
}

/// The Node and the ResourceSlice of one GPU that several claims can share.
fn shareable(node: &str, driver: &str, capacity: Value) -> [Value; 2] {
    let gpu = Device::new("gpu-0").with("uuid", devices::uuid(node, 0)).with("type", "gpu");
    let gpu = gpu.with("productName", "NVIDIA A10");
    let [node, mut slice] = Node::new(node, driver, [gpu]).objects(VERSION);
    let device = &mut slice["spec"]["devices"][0];
    device["allowMultipleAllocations"] = true.into();
    device["capacity"] = capacity;
    [node, slice]
}

fn four_shares(node: &str) -> [Value; 2] {
    let (memory, shares) = (capacity("24Gi", "0", "0", "1Mi"), capacity("4", "1", "1", "1"));
    shareable(node, "gpu.nvidia.com", json!({"memory": memory, "shares": shares}))
}

fn pod(name: &str, node: &str, limits: Value) -> Value {
    let container = json!({"name": "main", "image": "app", "resources": {"limits": limits}});
    let spec = json!({"containers": [container], "nodeSelector": {"kubernetes.io/hostname": node}});
    workloads::of_kind("Pod", name, spec)
}

fn repository(config: &str, pods: &[Value]) -> Tree {
    let pods = to_yaml(pods);
    Tree::with(&[
        ("gpu2dra.toml", config),
        ("plugin.yaml", FOUR_RENAMED_REPLICAS),
        ("pods.yaml", &pods),
    ])
}

fn migrated(config: &str, pods: &[Value]) -> Tree {
    let tree = repository(config, pods);
    tree.run(&["--write"]).success();
    tree
}

/// How many of the pods preflight expects to wait, which is the same before and after a migration.
fn expected_to_wait(cluster: &Cluster, pods: &[Value]) -> u64 {
    let [before, after] = [repository(SHARES, pods), migrated(SHARES, pods)].map(|tree| {
        let mut command = tree.command(&["preflight", "--format=json", "--kubeconfig"]);
        let output = command.arg(cluster.kubeconfig()).run();
        let report = output.json();
        assert_eq!(items(&report["workloads"]).len(), pods.len(), "{output}");
        assert!(items(&report["workloads"]).iter().all(|row| row["fits"] == true), "{output}");
        let sets = items(&report["together"]["sets"]);
        let rows = sets.iter().flat_map(|set| items(&set["waiting"]));
        rows.map(|row| row["waiting"].as_u64().unwrap()).sum::<u64>()
    });
    assert_eq!(before, after, "preflight changed its mind after the migration");
    after
}

/// Submits the pods in turn: all but the last are scheduled, and the last finds no device.
fn assert_last_waits(cluster: &Cluster, pods: &[Value]) {
    let (last, fitting) = pods.split_last().unwrap();
    assert_eq!([fitting, pods].map(|pods| expected_to_wait(cluster, pods)), [0, 1]);
    let name = |pod: &Value| pod["metadata"]["name"].as_str().unwrap().to_owned();
    cluster.apply(&migrated(SHARES, fitting).read("pods.yaml"));
    for pod in fitting {
        assert_eq!(cluster.wait_scheduled(&name(pod)).devices(), ["gpu-0"]);
    }
    cluster.apply(&migrated(SHARES, std::slice::from_ref(last)).read("pods.yaml"));
    cluster.wait_unschedulable(&name(last), NO_DEVICES);
}

#[test]
fn four_shares_hold_four_pods_or_one_whole_gpu() {
    let cluster = Cluster::start_with_gates(VERSION, &[], &["DRAConsumableCapacity"]);
    cluster.apply_objects(&[four_shares("a"), four_shares("b")].concat());
    let replica = |name: &str, node| pod(name, node, json!({"nvidia.com/gpu.shared": 1}));
    assert_last_waits(&cluster, &["a1", "a2", "a3", "a4", "a5"].map(|name| replica(name, "a")));
    let whole = pod("whole", "b", json!({"nvidia.com/gpu": 1}));
    assert_last_waits(&cluster, &[whole, replica("b1", "b")]);
}

#[test]
fn hami_pods_fill_a_gpu_by_memory() {
    let cluster = Cluster::start_with_gates(VERSION, &[], &["DRAConsumableCapacity"]);
    let (memory, cores) =
        (capacity("24Gi", "24Gi", "1Mi", "1Mi"), capacity("100", "100", "0", "1"));
    cluster.apply_objects(&shareable("a", HAMI, json!({"memory": memory, "cores": cores})));
    let class = devices::device_class(VERSION, HAMI, &format!("device.driver == '{HAMI}'"));
    cluster.apply_objects(&[class]);
    // The first three add up to 24 GiB.
    let pods = [10_000, 12_000, 2576, 1].map(|size| {
        let limits = json!({"nvidia.com/gpu": 1, "nvidia.com/gpumem": size});
        let mut pod = pod(&format!("takes-{size}"), "a", limits);
        pod["metadata"]["annotations"] = json!({"nvidia.com/use-gputype": "V100,a10"});
        pod
    });
    assert_last_waits(&cluster, &pods);
}

#[test]
fn without_the_gate_a_share_is_rejected_and_the_other_modes_work() {
    let cluster = Cluster::start(VERSION, &[Node::intel("a"), Node::intel("b")]);
    let share = migrated(SHARES, &[pod("share", "a", json!({"nvidia.com/gpu.shared": 1}))]);
    let rejection = cluster.try_apply(&share.read("pods.yaml")).exits(1);
    assert!(rejection.stderr.contains("allowMultipleAllocations"), "{rejection}");

    let pair = |mode: &str, node: &str| {
        let pods =
            [1, 2].map(|n| pod(&format!("{node}{n}"), node, json!({"gpu.intel.com/i915": 1})));
        migrated(&format!("sharing = '{mode}'\nshared-gpus = true\n"), &pods).read("pods.yaml")
    };
    cluster.apply(&pair("claim", "a"));
    let privileged = pair("admin-access", "b");
    let label = "resource.kubernetes.io/admin-access";
    let rejection = cluster.try_apply(&privileged).exits(1);
    assert!(rejection.stderr.contains(label), "{rejection}");
    cluster.kubectl(&["label", "namespace", "default", &format!("{label}=true")]).success();
    cluster.apply(&privileged);
    for name in ["a1", "a2", "b1", "b2"] {
        assert_eq!(cluster.wait_scheduled(name).node, name[..1]);
    }
    let claims = cluster.get("resourceclaims");
    let given =
        |claim: &Value| claim["status"]["allocation"]["devices"]["results"][0]["device"].clone();
    assert_eq!(Vec::from_iter(claims.iter().map(given)), ["i915"; 3]);
}
