//! Single verdicts and their reasons. The end-to-end tests compare verdicts with a real scheduler.

use serde_json::{Value, json};

use super::{assert_mentions, inventory, pod, report, tree};
use crate::support::devices::Node;
use crate::support::objects::text;
use crate::support::workloads;

fn row(cluster: &[Value], manifests: &[Value], args: &[&str]) -> Value {
    report(&tree(cluster, manifests), args)["workloads"][0].take()
}

#[track_caller]
fn assert_verdict(row: &Value, fits: impl Into<Value>, reason: &str) {
    assert_eq!(row["fits"], fits.into(), "{row}");
    assert_mentions(&text(&row["reason"]), reason);
}

/// A pod whose claim has these requests, each for `gpu.nvidia.com` unless it says otherwise.
fn claiming(requests: &[Value], constraints: Value) -> [Value; 2] {
    let requests = requests.iter().enumerate().map(|(at, request)| {
        let mut exactly = json!({"deviceClassName": "gpu.nvidia.com"});
        exactly.as_object_mut().unwrap().extend(request.as_object().unwrap().clone());
        json!({"name": format!("r{at}"), "exactly": exactly})
    });
    let devices = json!({"requests": requests.collect::<Value>(), "constraints": constraints});
    let claim = json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim", "metadata": {"name": "own"}, "spec": {"devices": devices}});
    let entries = ["one", "again"].map(|name| json!({"name": name, "resourceClaimName": "own"}));
    [claim, workloads::of_kind("Pod", "app", json!({"containers": [], "resourceClaims": entries}))]
}

fn selecting(expression: &str) -> [Value; 2] {
    claiming(&[json!({"selectors": [{"cel": {"expression": expression}}]})], json!([]))
}

/// The spec of the last node's slice.
fn slice(cluster: &mut [Value]) -> &mut Value {
    &mut cluster.last_mut().unwrap()["spec"]
}

#[test]
fn a_migrated_limit_that_cannot_fit_says_what_is_missing() {
    let cases: [(Node, usize, &[&str], &str); 7] = [
        (
            Node::numa("a"),
            5,
            &["--topology=numa"],
            "needs 5 GPUs on one NUMA node; the largest has 4",
        ),
        (
            Node::pcie("a"),
            3,
            &["--topology=pcie"],
            "needs 3 GPUs on one PCIe root; the largest has 2",
        ),
        (
            Node::old_driver("a"),
            2,
            &["--topology=numa"],
            "none that it may use publishes resource.kubernetes.io/numaNode",
        ),
        (Node::nvswitch("a"), 3, &[], "outside NVSwitch nodes, whose partitions have 1, 2, 4 or 8"),
        (Node::nvswitch("a"), 3, &["--topology=nvlink"], "have 2, 4 or 8 devices, not 3"),
        (Node::mig("a"), 1, &[], "no node that it may use has devices of class gpu.nvidia.com"),
        (
            Node::pcie("a").tainted("nvidia.com/gpu"),
            1,
            &["--no-toleration"],
            "is ruled out by the untolerated node taint nvidia.com/gpu=present:NoSchedule",
        ),
    ];
    for (node, gpus, args, reason) in cases {
        assert_verdict(&row(&inventory(&[node]), &[pod(gpus)], args), false, reason);
    }
}

#[test]
fn a_selector_that_fails_on_one_node_stops_the_pod_on_all() {
    let manifests = selecting("device.attributes['resource.kubernetes.io'].numaNode == 0");
    assert_eq!(row(&inventory(&[Node::pcie("a")]), &manifests, &[])["fits"], true);
    let mixed = row(&inventory(&[Node::pcie("a"), Node::old_driver("b")]), &manifests, &[]);
    assert_verdict(&mixed, false, "(no such key: numaNode), which stops the pod on every node");
}

#[test]
fn nodes_that_differ_only_in_what_a_selector_reads_are_told_apart() {
    let cluster = inventory(&["a", "b", "c"].map(Node::pcie));
    for name in [".uuid", "['uuid']", "['uu' + 'id']", ".?uuid.orValue('')"] {
        let manifests =
            selecting(&format!("device.attributes['gpu.nvidia.com']{name} == 'GPU-b-3'"));
        assert_eq!(row(&cluster, &manifests, &[])["nodes"], json!(["b"]), "{name}");
    }
}

#[test]
fn requests_compete_for_devices() {
    let cluster = inventory(&[Node::numa("a")]);
    let of = |counts: &[usize], constraints| {
        let requests: Vec<_> = counts.iter().map(|count| json!({"count": count})).collect();
        row(&cluster, &claiming(&requests, constraints), &[])
    };
    assert_eq!(of(&[4, 4], json!([]))["fits"], true);
    assert_verdict(&of(&[4, 5], json!([])), false, "needs 9 devices at once");
    assert_verdict(&of(&[33], json!([])), false, "needs 33 devices in one claim, which holds 32");
    let apart = json!([{"distinctAttribute": "resource.kubernetes.io/numaNode"}]);
    assert_eq!(of(&[2], apart.clone())["fits"], true);
    assert_verdict(&of(&[3], apart), false, "that differ in resource.kubernetes.io/numaNode");
}

#[test]
fn partitions_draw_on_shared_counters() {
    let mut cluster = inventory(&[Node::old_driver("a")]);
    let counters = |size| json!({"memory": {"value": size}});
    slice(&mut cluster)["sharedCounters"] = json!([{"name": "card", "counters": counters("80Gi")}]);
    for at in 0..4 {
        slice(&mut cluster)["devices"][at]["consumesCounters"] =
            json!([{"counterSet": "card", "counters": counters("40Gi")}]);
    }
    assert_eq!([2, 3].map(|gpus| row(&cluster, &[pod(gpus)], &[])["fits"].take()), [true, false]);
}

#[test]
fn a_rule_without_a_selector_taints_every_device() {
    let mut cluster = inventory(&[Node::pcie("a")]);
    let rule = |effect| json!({"apiVersion": "resource.k8s.io/v1", "kind": "DeviceTaintRule", "metadata": {"name": effect}, "spec": {"taint": {"key": "k", "effect": effect}}});
    cluster.push(rule("None"));
    assert_eq!(row(&cluster, &[pod(1)], &[])["fits"], true);
    cluster.push(rule("NoSchedule"));
    assert_verdict(&row(&cluster, &[pod(1)], &[]), false, "without the device taint k:NoSchedule");
    assert_eq!(row(&cluster, &[pod(1)], &["--tolerate=k"])["fits"], true);
}

#[test]
fn an_incomplete_pool_is_passed_over_from_1_35() {
    let mut cluster = inventory(&[Node::pcie("a")]);
    slice(&mut cluster)["pool"]["resourceSliceCount"] = json!(2);
    assert_eq!(row(&cluster, &[pod(1)], &[])["fits"], true);
    let node = cluster.iter_mut().find(|object| object["kind"] == "Node").unwrap();
    node["status"]["nodeInfo"]["kubeletVersion"] = json!("v1.35.2-eks-1");
    assert_verdict(&row(&cluster, &[pod(1)], &[]), false, "their pool is incomplete");
}

#[test]
fn what_the_driver_would_refuse_is_a_caveat() {
    let plain = row(&inventory(&[Node::nvswitch("a")]), &[pod(2)], &["--topology=none"]);
    assert_verdict(&plain, true, "on 1 node it binds but cannot start");
    let part = claiming(&[json!({"deviceClassName": "tpu.google.com", "count": 2})], json!([]));
    assert_verdict(
        &row(&inventory(&[Node::tpu("a")]), &part, &[]),
        true,
        "all the devices of a node",
    );
}

#[test]
fn a_workload_that_keeps_its_limit_needs_a_device_plugin() {
    let mut pinned = pod(1);
    pinned["spec"]["nodeName"] = json!("a");
    let (mut cluster, manifests) = (inventory(&[Node::pcie("a")]), [pinned]);
    assert_verdict(&row(&cluster, &manifests, &[]), false, "its request for nvidia.com/gpu: 1");
    let node = cluster.iter_mut().find(|object| object["kind"] == "Node").unwrap();
    node["status"]["allocatable"]["nvidia.com/gpu"] = json!("8");
    assert_verdict(&row(&cluster, &manifests, &[]), true, "keeps its limit");
}

#[test]
fn what_is_not_modelled_is_unknown_unless_the_rest_cannot_fit() {
    let cluster = inventory(&[Node::pcie("a")]);
    let near = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}});
    for (field, value, reason) in [
        ("schedulerName", json!("volcano"), "the scheduler volcano"),
        ("affinity", near, "its affinity to other pods"),
        ("nodeSelector", json!({"pool": "${POOL}"}), "its `nodeSelector` is a placeholder"),
        ("tolerations", json!("${TOLERATIONS}"), "its `tolerations` is a placeholder"),
    ] {
        let with = |count: usize| {
            let [claim, mut pod] = claiming(&[json!({"count": count})], json!([]));
            pod["spec"][field] = value.clone();
            row(&cluster, &[claim, pod], &[])
        };
        assert_verdict(&with(1), Value::Null, &format!("unknown: {reason}"));
        assert_verdict(&with(9), false, "the largest node has 8");
    }
    let share = claiming(&[json!({"capacity": {"requests": {"shares": "1"}}})], json!([]));
    let deep = format!("{}1{} == 1", "(0 + ".repeat(100), ")".repeat(100));
    let unknown = [
        share,
        claiming(&[], json!([])),
        claiming(&[json!({"deviceClassName": "${CLASS}"})], json!([])),
        claiming(&[json!({"count": "${N}"})], json!([])),
        selecting("isURL(device.driver)"),
        selecting(&deep),
    ];
    for manifests in unknown {
        assert_verdict(&row(&cluster, &manifests, &[]), Value::Null, "unknown: ");
    }
}

#[test]
fn the_deepest_selector_that_is_evaluated_fits_on_a_worker_thread() {
    let deep = format!("--selector={}1{} == 1", "(0 + ".repeat(60), ")".repeat(60));
    let tree = tree(&inventory(&[Node::pcie("a")]), &[pod(1)]);
    assert_eq!(report(&tree, &[&deep])["workloads"][0]["fits"], true);
    assert_mentions(
        &tree.run(&["--devices=devices.yaml", &deep]).success().stdout,
        "resourceClaims",
    );
}
