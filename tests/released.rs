//! What the first release promised: its interface stays, and so does the meaning of what it wrote.
//!
//! That release wrote or printed everything in `tests/released/`. Never bring those files up to date.

use std::collections::HashMap;

use rayon::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::objects::{of_kind, parse, text, to_yaml};
use crate::support::tree::{Tree, filter};

/// `examples/` after `--write`, with a fuller `gpu2dra.toml` and with ignore comments.
const MIGRATED: &str = "tests/released/migrated";

#[test]
fn every_flag_is_still_there() {
    for line in include_str!("released/flags.txt").lines() {
        let (command, flags) = line.split_once(": ").unwrap();
        let args = Vec::from_iter(command.split(' ').skip(1).chain(["--help"]));
        let help = Tree::empty().run(&args).success().stdout;
        let listed = help.lines().map(str::trim_start).filter(|line| line.starts_with('-'));
        let listed =
            Vec::from_iter(listed.flat_map(|line| line.split([' ', ',', '=', '[']).take(3)));
        for flag in flags.split(' ') {
            assert!(listed.contains(&flag), "`{command}` has lost {flag}");
        }
    }
}

#[test]
fn every_rule_id_can_still_be_explained_and_configured() {
    let ids = Vec::from_iter(include_str!("released/rules.txt").lines());
    let levels = String::from_iter(ids.iter().map(|id| format!("{id} = \"note\"\n")));
    let tree = Tree::with(&[("gpu2dra.toml", &format!("[rules]\n{levels}"))]);
    tree.run(&["--check"]).success();
    ids.par_iter().for_each(|id| drop(tree.run(&["explain", id]).success()));
}

/// Each field of `released` is in `now`, with the same type. The first item stands for its list.
#[track_caller]
fn assert_keeps_fields(released: &Value, now: &Value, at: &str) {
    assert_eq!(std::mem::discriminant(released), std::mem::discriminant(now), "{at} is {now}");
    for (key, value) in released.as_object().into_iter().flatten() {
        let kept = now.get(key).unwrap_or_else(|| panic!("{at}.{key} is gone"));
        assert_keeps_fields(value, kept, &format!("{at}.{key}"));
    }
    if let Some(first) = released.get(0) {
        assert_keeps_fields(first, &now[0], &format!("{at}[0]"));
    }
}

#[test]
fn the_json_report_keeps_its_fields_and_the_gate_its_exit_codes() {
    let mut pinned = pod("nvidia.com/gpu", 1);
    pinned["spec"]["nodeName"] = json!("gpu-1");
    let tree = Tree::copy_of("examples/inference");
    tree.write("a.yaml", to_yaml(&[pinned]));
    let released = serde_json::from_str(include_str!("released/report.json")).unwrap();
    assert_keeps_fields(&released, &tree.run(&["--format=json"]).success().json(), "report");
    assert_keeps_fields(
        &released,
        &tree.run(&["--check", "--format=json"]).exits(1).json(),
        "gate",
    );
    tree.run(&["--check", "missing"]).exits(2);
}

#[test]
fn the_json_of_preflight_keeps_its_fields() {
    let args = ["preflight", "kustomize", "--devices=cluster/devices.yaml", "--format=json"];
    let mut now = Tree::copy_of("examples").run(&args).success().json();
    let released = serde_json::from_str(include_str!("released/preflight.json")).unwrap();
    // Only a workload that is judged in an overlay has `variant`.
    now["workloads"].as_array_mut().unwrap().retain(|row| row.get("variant").is_some());
    assert_keeps_fields(&released, &now, "preflight");
}

#[test]
fn a_migrated_repository_passes_the_gate_and_is_left_alone() {
    let tree = Tree::copy_of(MIGRATED);
    let files = tree.files();
    let rules = tree.run(&["--check", "--format=json"]).success().rules();
    assert!(!rules.contains(&"unused-ignore".into()), "{rules:?}");
    assert_eq!(tree.run(&[]).success().stdout.lines().find(|line| line.starts_with("+++")), None);
    tree.run(&["--write"]).success();
    assert!(tree.files() == files, "`--write` changed a file");
}

#[test]
fn its_ignore_comments_are_what_keeps_the_remaining_limits_quiet() {
    for path in ["inference/kept.yaml", "chart/templates/kept.yaml", "cdk8s/kept.ts"] {
        let tree = Tree::copy_of(MIGRATED);
        tree.write(path, tree.read(path).replace("gpu2dra: ignore", "note"));
        let output = tree.run(&["--check"]).exits(1);
        assert!(output.stdout.contains(path), "{output}");
    }
}

/// A template's spec cannot change in a cluster. A claim may change, but only under a new name.
#[test]
fn a_released_template_name_never_gets_another_spec() {
    // Name, API version, digest of the spec; and the resource, count and flag that gave them.
    let rows = include_str!("released/templates.tsv").lines();
    let rows = Vec::from_iter(rows.map(|line| Vec::from_iter(line.split('\t'))));
    let digests: HashMap<_, _> = rows.iter().map(|row| ((row[0], row[1]), row[2])).collect();
    let is_still_written = |row: &&Vec<&str>| {
        let manifest = to_yaml(&[pod(row[3], row[4].parse().unwrap())]);
        let objects = parse(&filter(&manifest, &row[5..]));
        let [template] = of_kind(&objects, "ResourceClaimTemplate")[..] else {
            panic!("{row:?} gives no single template");
        };
        let (name, version) = (text(&template["metadata"]["name"]), text(&template["apiVersion"]));
        let released = digests.get(&(name.as_str(), version.as_str()));
        released.inspect(|it| assert_eq!(digest(&template["spec"]), **it, "{row:?}")).is_some()
    };
    assert!(rows.par_iter().filter(is_still_written).count() > 0, "no name was compared");
}

/// The release was stopped after it had renamed the first of the four files of a fix.
#[test]
fn a_write_that_it_left_unfinished_is_finished() {
    let tree = Tree::copy_of("tests/released/interrupted");
    let refusal = tree.run(&["--check"]).exits(2);
    assert!(refusal.stderr.contains("was interrupted"), "{refusal}");
    tree.run(&["--write"]).success();
    let mut finished = Tree::copy_of(format!("{MIGRATED}/kustomize")).files();
    finished.insert("gpu2dra.toml".into(), Vec::new());
    assert_eq!(tree.files(), finished);
}

#[test]
fn a_journal_that_came_with_a_checkout_replaces_nothing() {
    let tree = Tree::copy_of("tests/released/interrupted");
    tree.commit("Half a fix");
    let files = tree.files();
    for mode in ["--check", "--write"] {
        let refusal = tree.run(&[mode]).exits(2);
        assert!(refusal.stderr.contains("git tracks"), "{refusal}");
    }
    assert_eq!(tree.files(), files);
}

fn pod(resource: &str, count: u64) -> Value {
    let container = json!({"name": "main", "resources": {"limits": {resource: count}}});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": [container]}})
}

/// The start of the SHA-256 of compact JSON with sorted keys.
fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    Sha256::digest(sorted.to_string())[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
