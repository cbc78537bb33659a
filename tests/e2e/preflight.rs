//! Preflight, device classes and lifted selectors against a real control plane.

mod dice;
mod live_objects;
mod pairs;
mod sets;
mod together;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, wait_for};
use crate::support::devices::Node;
use crate::support::objects::{self, items, text, to_yaml};
use crate::support::process::{Output, Run};
use crate::support::tools::Version;
use crate::support::tree::{Tree, filter};
use crate::support::workloads::{self, container};
use pairs::Pair;

const PAIRS: usize = 400;

fn preflight(tree: &Tree, cluster: &Cluster, args: &[&str]) -> Output {
    let mut command = tree.command(&["preflight", "--format=json", "--kubeconfig"]);
    command.arg(cluster.kubeconfig()).args(args).run()
}

fn pod(name: &str, gpus: usize) -> Value {
    let spec = json!({"containers": [container("main", "nvidia.com/gpu", gpus)]});
    workloads::of_kind("Pod", name, spec)
}

#[test]
fn preflight_and_the_scheduler_agree_on_fit_and_tier() {
    let seed = dice::seed();
    let pairs = pairs::generate(seed, PAIRS);
    let cluster = Cluster::start(Version::V1_34, &[]);
    let offered: Vec<_> = pairs.iter().flat_map(|pair| pair.cluster.clone()).collect();
    cluster.apply_objects(&offered);
    wait_until_the_scheduler_has_caught_up(&cluster);

    let tree = Tree::empty();
    tree.write("gpu2dra.toml", pairs.iter().map(|pair| &*pair.config).collect::<String>());
    for Pair { name, manifests, .. } in &pairs {
        tree.write(format!("{name}.yaml"), to_yaml(manifests));
    }
    let report = preflight(&tree, &cluster, &[]).exits(1).json();
    let predicted: BTreeMap<_, _> =
        items(&report["workloads"]).iter().map(|row| (text(&row["name"]), row)).collect();

    tree.run(&["--write"]).success();
    let migrated = pairs.iter().map(|pair| tree.read(format!("{}.yaml", pair.name)));
    cluster.apply(&migrated.collect::<Vec<_>>().join("---\n"));
    let decisions = decisions(&cluster);

    let (mut tally, mut disagreements) = (BTreeMap::<String, usize>::new(), Vec::new());
    for Pair { name, cluster, .. } in &pairs {
        let (row, decision) = (predicted[name], &decisions[name]);
        let (outcome, agrees) = match decision {
            Err(_) => ("no fit", row["fits"] == false),
            Ok(None) => ("fits without a ladder", row["nodes"] == json!([name])),
            Ok(Some(tier)) => (&**tier, row["nodes"] == json!([name]) && row["tier"] == **tier),
        };
        *tally.entry(outcome.to_owned()).or_default() += 1;
        if !agrees {
            let (workload, node) = (tree.read(format!("{name}.yaml")), json!(cluster));
            disagreements.push(format!("{row}\nscheduler: {decision:?}\n{workload}{node}"));
        }
    }
    println!("seed {seed}, {PAIRS} pairs: {tally:?}");
    assert!(
        disagreements.is_empty(),
        "{} disagree:\n{}",
        disagreements.len(),
        disagreements.join("\n\n")
    );
    assert!(
        tally.len() == 6 && tally.values().all(|count| *count >= 5),
        "too one-sided: {tally:?}"
    );
}

/// The scheduler learns of each kind of object in order, so once it honours the last node, slice
/// and rule it has seen them all.
fn wait_until_the_scheduler_has_caught_up(cluster: &Cluster) {
    let node = Node::old_driver("canary");
    cluster.apply_objects(&[pairs::taint_rule(&node, "gpu-1", "NoSchedule")]);
    cluster.apply_objects(&node.objects(cluster.version));
    cluster.occupy("free", &node, &[0]);
    cluster.apply_objects(&node.holder(cluster.version, "fenced", &[1]));
    cluster.wait_unschedulable("fenced", "cannot allocate all claims");
}

/// For each pod, the tier that it got if it has a ladder, or why the scheduler turned it down.
fn decisions(cluster: &Cluster) -> BTreeMap<String, Result<Option<String>, String>> {
    let refusal = |pod: &Value| {
        let conditions = items(&pod["status"]["conditions"]).iter();
        let mut messages = conditions.map(|condition| text(&condition["message"]));
        let causes = [
            "cannot allocate",
            "CEL runtime",
            "node(s)",
            "does not exist",
            "asks for all",
            "constraint",
        ];
        messages.find(|message| causes.iter().any(|cause| message.contains(cause)))
    };
    let is_decided = |pod: &Value| pod["spec"]["nodeName"].is_string() || refusal(pod).is_some();
    let pods = wait_for("every pod to be decided", || {
        Some(cluster.get("pods")).filter(|pods| pods.iter().all(is_decided))
    });
    let claims = cluster.get("resourceclaims");
    let decision = |pod: &Value| {
        if pod["spec"]["nodeName"].is_null() {
            return Err(refusal(pod).unwrap());
        }
        let own = claims
            .iter()
            .filter(|claim| claim["status"]["reservedFor"][0]["uid"] == pod["metadata"]["uid"]);
        let mut results =
            own.flat_map(|claim| items(&claim["status"]["allocation"]["devices"]["results"]));
        Ok(results.find_map(|result| Some(text(&result["request"]).split_once('/')?.1.to_owned())))
    };
    pods.iter().map(|pod| (text(&pod["metadata"]["name"]), decision(pod))).collect()
}

#[test]
fn a_live_cluster_and_its_saved_list_give_the_same_answers() {
    for version in Version::ALL {
        let cluster = Cluster::start(version, &[Node::numa("numa"), Node::old_driver("old")]);
        let tree = Tree::with(&[("pods.yaml", &to_yaml(&[pod("four", 4), pod("five", 5)]))]);
        let args = ["--topology=numa", "--kube-version", version.as_str()];
        let live = preflight(&tree, &cluster, &args).exits(1).json();
        assert_eq!(live["workloads"][0]["nodes"], json!(["numa"]));
        assert_eq!(
            live["workloads"][1]["reason"],
            "needs 5 GPUs on one NUMA node; the largest has 4"
        );
        assert_eq!(live["cluster"]["apiVersions"], json!([version.dra_api()]));

        let elsewhere = Tree::empty();
        for format in ["yaml", "json"] {
            let saved =
                cluster.kubectl(&["get", "nodes,deviceclasses,resourceslices", "-o", format]);
            elsewhere.write("devices", saved.success().stdout);
            let mut command = tree.command(&["preflight", "--format=json", "--devices"]);
            let offline = command.arg(elsewhere.join("devices")).args(args).run().exits(1).json();
            assert_eq!(offline["workloads"], live["workloads"]);
            assert_eq!(
                offline["cluster"]["config"],
                format!("kube-version = \"{}\"\n", version.as_str())
            );
        }

        elsewhere.write("kubeconfig", without_permissions(&cluster));
        let denied = elsewhere.run(&["preflight", "--kubeconfig=kubeconfig"]).exits(2);
        assert!(
            denied.stderr.contains("cannot list nodes") && denied.stderr.contains("RBAC"),
            "{denied}"
        );
    }
}

/// A kubeconfig for the same control plane, in which the administrator acts as a user with no role.
fn without_permissions(cluster: &Cluster) -> String {
    let mut config =
        objects::parse(&std::fs::read_to_string(cluster.kubeconfig()).unwrap()).remove(0);
    config["users"][0]["user"]["as"] = json!("newcomer");
    config.to_string()
}

/// A node with an H100 (gpu-0), an L40S (gpu-1) and an A100 on no NUMA node (gpu-2).
fn mixed_node(number: usize) -> Node {
    let name = &format!("n{number}");
    let models = [Node::nvswitch(name), Node::pcie(name), Node::old_driver(name)];
    let devices = models.iter().enumerate().map(|(at, model)| model.devices[at].clone());
    Node::new(name, "gpu.nvidia.com", devices)
}

#[test]
fn device_classes_select_the_devices_that_their_flags_describe() {
    let cases: [(&str, &[&str]); 8] = [
        ("--product=l40s", &["gpu-1"]),
        ("--product=L4 --product=NVIDIA-A100", &["gpu-2"]),
        ("--min-memory=80G", &["gpu-0", "gpu-2"]),
        ("--min-memory=80Gi", &["gpu-2"]),
        ("--numa-node=0", &["gpu-0", "gpu-1"]),
        ("--nvlink", &["gpu-0"]),
        ("--min-bandwidth=300", &["gpu-0", "gpu-2"]),
        (
            "--min-bandwidth=900 --selector=device.attributes['gpu.nvidia.com'].partition2==3",
            &["gpu-0"],
        ),
    ];
    let nodes = Vec::from_iter((0..cases.len()).map(mixed_node));
    let cluster = Cluster::start(Version::V1_34, &nodes);
    for ((flags, expected), node) in cases.into_iter().zip(&nodes) {
        let name = &node.name;
        let class = Tree::empty().command(&["device-class", name]).args(flags.split(' ')).run();
        cluster.apply(&class.success().stdout);
        let [mut template, pod] = node.holder(cluster.version, name, &[0]);
        template["spec"]["spec"]["devices"]["requests"][0]["exactly"] =
            json!({"deviceClassName": name, "allocationMode": "All"});
        cluster.apply_objects(&[template, pod]);
        assert_eq!(cluster.wait_scheduled(name).devices(), expected, "{flags}");
    }
}

#[test]
fn lifted_selectors_pick_the_labelled_model_on_a_mixed_node() {
    let labels = [
        ("nvidia.com/gpu.product", "NVIDIA-A100-SXM4-80GB", "gpu-2"),
        ("nvidia.com/gpu.memory", "46068", "gpu-1"),
        ("nvidia.com/gpu.family", "ada-lovelace", "gpu-1"),
        ("nvidia.com/gpu.compute.minor", "9", "gpu-1"),
    ];
    let node =
        |(at, (key, value, _)): (usize, &(&str, &str, &str))| mixed_node(at).labelled(key, value);
    for version in Version::ALL {
        let cluster = Cluster::start(version, &Vec::from_iter(labels.iter().enumerate().map(node)));
        for (at, (key, value, expected)) in labels.into_iter().enumerate() {
            let mut pod = pod(&format!("pod-{at}"), 1);
            pod["spec"]["nodeSelector"] = json!({key: value});
            let args = ["--lift-node-selectors", "--kube-version", version.as_str()];
            cluster.apply(&filter(&to_yaml(&[pod]), &args));
            assert_eq!(cluster.wait_scheduled(&format!("pod-{at}")).devices(), [expected], "{key}");
        }
    }
}
