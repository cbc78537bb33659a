//! `gpu2dra fence`, with the APIs of 1.36 and 1.37 on a stand-in.

mod alerts;
mod by_hand;
mod reconcile;

use serde_json::{Value, json};

use super::inventory;
use super::mock::Mock;
use crate::support::devices::Node;
use crate::support::objects::{of_kind, text};

/// A pod and the claim by which it holds a GPU of the node `a`.
fn holder(name: &str, device: &str, tolerations: Value) -> [Value; 2] {
    let metadata = json!({"name": name, "namespace": "ml", "uid": name});
    let result = json!({"driver": "gpu.nvidia.com", "pool": "a", "device": device, "tolerations": tolerations});
    let status = json!({
        "allocation": {"devices": {"results": [result]}},
        "reservedFor": [{"resource": "pods", "name": name, "uid": name}],
    });
    [
        json!({"kind": "Pod", "metadata": metadata}),
        json!({"kind": "ResourceClaim", "metadata": metadata, "status": status}),
    ]
}

fn busy_cluster(minor: u32) -> Mock {
    let tolerate = |seconds: Value| json!([{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}]);
    let holders = [
        holder("evicted", "gpu-5", tolerate(json!(30))),
        holder("patient", "gpu-5", tolerate(Value::Null)),
        holder("bystander", "gpu-4", json!([])),
    ];
    Mock::start(minor, [inventory(&[Node::pcie("a")]), holders.concat()].concat())
}

/// Each rule as `NAME DEVICE VALUE EFFECT`, sorted.
fn standing(mock: &Mock) -> Vec<String> {
    let state = mock.state();
    let mut rules =
        Vec::from_iter(of_kind(&state.objects, "DeviceTaintRule").into_iter().map(summary));
    rules.sort();
    rules
}

fn summary(rule: &Value) -> String {
    let (name, spec) = (&rule["metadata"]["name"], &rule["spec"]);
    let (device, taint) = (&spec["deviceSelector"]["device"], &spec["taint"]);
    let parts = [name, device, &taint["value"], &taint["effect"]];
    Vec::from_iter(parts.iter().filter_map(|part| part.as_str()).filter(|part| !part.is_empty()))
        .join(" ")
}

fn annotation(mock: &Mock, rule: &str, key: &str) -> Option<String> {
    let state = mock.state();
    let rule = state.objects.iter().find(|object| object["metadata"]["name"] == rule).unwrap();
    rule["metadata"]["annotations"].get(format!("gpu2dra/{key}")).map(text)
}

/// Edits the devices of the first ResourceSlice.
fn republish(mock: &Mock, edit: impl FnOnce(&mut Vec<Value>)) {
    let mut state = mock.state();
    let slice = state.objects.iter_mut().find(|object| object["kind"] == "ResourceSlice").unwrap();
    edit(slice["spec"]["devices"].as_array_mut().unwrap());
}

/// Puts a rule for a GPU of the node `a` on the cluster, shaped as the first release wrote them.
fn plant(mock: &Mock, name: &str, device: &str, effect: &str, annotations: Value) {
    let selector = json!({"driver": "gpu.nvidia.com", "pool": "a", "device": device});
    let key = if name.starts_with("fence-") { "gpu2dra/fenced" } else { "example.com/bad" };
    mock.state().objects.push(json!({
        "kind": "DeviceTaintRule",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"deviceSelector": selector, "taint": {"key": key, "effect": effect}},
    }));
}
