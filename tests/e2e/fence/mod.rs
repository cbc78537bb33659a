//! Fencing on a real control plane, which has the alpha API of 1.34.

mod unattended;

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::devices::{Node, uuid};
use crate::support::objects::{text, to_yaml};
use crate::support::process::{Output, Run};
use crate::support::tools::Version;
use crate::support::tree::{Tree, filter};
use crate::support::workloads::{self, container};

const NO_DEVICES: &str = "cannot allocate all claims";

fn fence(cluster: &Cluster, args: &str) -> Output {
    let tree = Tree::empty();
    tree.command(&["fence"])
        .args(args.split(' '))
        .arg("--kubeconfig")
        .arg(cluster.kubeconfig())
        .run()
}

/// Migrates a pod with one GPU, and applies the result.
fn submit(cluster: &Cluster, name: &str, options: &[&str]) {
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", 1)]});
    cluster.apply(&filter(&to_yaml(&[workloads::of_kind("Pod", name, spec)]), options));
}

/// With no kubelet to confirm it, an evicted pod stays marked for deletion.
fn evicted(cluster: &Cluster) -> Vec<String> {
    let pods = cluster.get("pods");
    let is_evicted = |pod: &&Value| pod["metadata"]["deletionTimestamp"].is_string();
    pods.iter().filter(is_evicted).map(|pod| text(&pod["metadata"]["name"])).collect()
}

#[test]
fn fencing_one_of_eight_gpus_evicts_only_its_pod_and_leaves_seven_schedulable() {
    let node = Node::nvswitch("node");
    let cluster = Cluster::start(Version::V1_34, std::slice::from_ref(&node));
    (0..8).for_each(|gpu| cluster.occupy(&format!("holder-{gpu}"), &node, &[gpu]));

    let gentle = fence(&cluster, "--node node --device gpu-5 --effect NoExecute --apply").success();
    assert!(gentle.stdout.contains("default/holder-5  would be evicted"), "{gentle}");
    assert_eq!(gentle.stdout.matches("holder-").count(), 1, "{gentle}");
    assert_eq!(cluster.get("devicetaintrules")[0]["spec"]["taint"]["effect"], "NoSchedule");
    assert_eq!(evicted(&cluster), [""; 0]);

    let firm =
        fence(&cluster, &format!("--uuid {} --xid 79 --apply --evict", uuid("node", 5))).success();
    assert!(firm.stdout.ends_with("Evicted default/holder-5.\nEviction is over.\n"), "{firm}");
    assert_eq!(evicted(&cluster), ["holder-5"]);

    cluster.kubectl(&["delete", "pods", "--all", "--force"]).success();
    let mut given = Vec::new();
    for number in 0..7 {
        let name = format!("next-{number}");
        submit(&cluster, &name, &[]);
        given.push(cluster.wait_scheduled(&name).devices().concat());
    }
    given.sort();
    assert_eq!(given, ["gpu-0", "gpu-1", "gpu-2", "gpu-3", "gpu-4", "gpu-6", "gpu-7"]);
    submit(&cluster, "eighth", &[]);
    cluster.wait_unschedulable("eighth", NO_DEVICES);

    let listed = fence(&cluster, "list").success();
    assert!(
        listed.stdout.contains("gpu.nvidia.com/node/gpu-5  gpu.nvidia.com/xid=79:NoExecute"),
        "{listed}"
    );
    fence(&cluster, "lift --node node --device gpu-5").success();
    assert_eq!(cluster.wait_scheduled("eighth").devices(), ["gpu-5"]);
}

#[test]
fn a_claim_that_tolerates_the_printed_rule_still_gets_the_device() {
    let cluster = Cluster::start(Version::V1_34, &[]);
    for flags in ["", " --xid 79 --name xid"] {
        cluster.apply(
            &fence(&cluster, &format!("--node node --device gpu-0{flags}")).success().stdout,
        );
    }
    let mut node = Node::pcie("node");
    node.devices.truncate(1);
    cluster.apply_objects(&node.objects(cluster.version));

    submit(&cluster, "ordinary", &[]);
    cluster.wait_unschedulable("ordinary", NO_DEVICES);
    let both = ["--tolerate=gpu2dra/fenced:NoSchedule", "--tolerate=gpu.nvidia.com/xid:NoSchedule"];
    submit(&cluster, "diagnostic", &both);
    assert_eq!(cluster.wait_scheduled("diagnostic").devices(), ["gpu-0"]);
}

#[test]
fn a_cluster_without_taint_rules_says_what_to_switch_on() {
    let cluster = Cluster::start(Version::V1_32, &[Node::pcie("node")]);
    let output = fence(&cluster, "--node node --device gpu-0 --apply").exits(2);
    assert!(output.stderr.contains("does not serve DeviceTaintRules"), "{output}");
}
