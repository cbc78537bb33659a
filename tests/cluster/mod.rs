//! The cluster commands, on saved device lists and against an API server's stand-in on loopback.

mod class;
mod fence;
mod live;
mod live_objects;
mod mock;
mod preflight;
mod running;
mod saved;
mod together;
mod verdicts;

use serde_json::{Value, json};

use crate::support::devices::{self, Node};
use crate::support::objects::to_yaml;
use crate::support::tools::Version;
use crate::support::tree::Tree;
use crate::support::workloads::{self, container};

fn inventory(nodes: &[Node]) -> Vec<Value> {
    devices::inventory(Version::V1_34, nodes)
}

/// A pod named `app` with a limit.
fn pod(gpus: usize) -> Value {
    workloads::of_kind(
        "Pod",
        "app",
        json!({"containers": [container("main", "nvidia.com/gpu", gpus)]}),
    )
}

/// A tree with `devices.yaml` and `app.yaml`.
fn tree(cluster: &[Value], manifests: &[Value]) -> Tree {
    Tree::with(&[("devices.yaml", &to_yaml(cluster)), ("app.yaml", &to_yaml(manifests))])
}

/// The JSON report of an offline preflight, whose exit status must follow from it.
fn report(tree: &Tree, args: &[&str]) -> Value {
    let output =
        tree.run(&[&["preflight", "--devices=devices.yaml", "--format=json"], args].concat());
    let report = output.json();
    let has_misfit = report["workloads"].as_array().unwrap().iter().any(|row| row["fits"] == false);
    output.exits(has_misfit.into());
    report
}

#[track_caller]
fn assert_mentions(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
