//! A migrated workload in a repository of its own.

use serde_json::{Value, json};

use crate::support::objects::{self, items, to_yaml};
use crate::support::tree::Tree;
use crate::support::workloads::{container, of_kind};

pub const GPU: &str = "nvidia.com/gpu";
pub const FILE: &str = "app.yaml";
pub const H100: &str = "device.attributes['gpu.nvidia.com'].productName == 'H100'";

pub fn pod(spec: Value) -> String {
    to_yaml(&[of_kind("Pod", "app", spec)])
}

pub fn pod_with(count: u64) -> String {
    pod(json!({"containers": [container("main", GPU, count)]}))
}

pub fn migrated(manifest: &str, options: &[&str]) -> Tree {
    let tree = Tree::with(&[(FILE, manifest)]);
    write(&tree, options);
    tree
}

/// Runs `--write`, and returns its messages.
pub fn write(tree: &Tree, options: &[&str]) -> String {
    tree.run(&[options, &["--write"]].concat()).success().stderr
}

/// Changes the last object of the file as data.
pub fn edit(tree: &Tree, change: impl FnOnce(&mut Value)) {
    let mut all = objects::parse(&tree.read(FILE));
    change(all.last_mut().unwrap());
    tree.write(FILE, to_yaml(&all));
}

/// `container` is a JSON pointer.
pub fn set_limit(tree: &Tree, container: &str, count: u64) {
    edit(tree, |it| it.pointer_mut(container).unwrap()["resources"]["limits"][GPU] = count.into());
}

pub fn workload(tree: &Tree) -> Value {
    objects::parse(&tree.read(FILE)).pop().unwrap()
}

pub fn references(tree: &Tree) -> Vec<String> {
    let pod = workload(tree);
    let entries = items(&pod["spec"]["resourceClaims"]).iter();
    entries.map(|entry| objects::text(&entry["resourceClaimTemplateName"])).collect()
}

pub fn template_names(text: &str) -> Vec<String> {
    let all = objects::parse(text);
    let templates = objects::of_kind(&all, "ResourceClaimTemplate").into_iter();
    templates.map(|template| objects::text(&template["metadata"]["name"])).collect()
}

/// The rules of the errors and warnings.
pub fn reported(tree: &Tree, options: &[&str]) -> Vec<String> {
    let report = tree.run(&[options, &["--check", "--format", "json"]].concat()).json();
    let findings = items(&report["findings"]).iter().filter(|it| it["severity"] != "note");
    findings.map(|finding| objects::text(&finding["rule"])).collect()
}
