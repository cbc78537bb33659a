//! The forms in which a device list is saved.

use serde_json::json;

use super::{assert_mentions, inventory, pod, report, tree};
use crate::support::devices::{self, Node};
use crate::support::objects::to_yaml;
use crate::support::tools::Version;

#[test]
fn lists_streams_and_json_are_read_alike() {
    let objects = inventory(&[Node::nvswitch("a"), Node::pcie("b")]);
    let tree = tree(&objects, &[pod(2)]);
    let expected = report(&tree, &[]);
    assert_eq!(expected["workloads"][0]["nodes"], json!(["a", "b"]));

    let list = json!({"apiVersion": "v1", "items": objects, "kind": "List"});
    let yaml = to_yaml(std::slice::from_ref(&list));
    let aliased = yaml.replacen("kind: Node", "kind: &k Node", 1).replace("kind: Node", "kind: *k");
    let utf16 = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        yaml.replace('\n', "\r\n"),
        yaml.replace("\n- ", "\n\n# next\n- "),
        format!("{yaml}---\n{yaml}"),
        aliased,
        format!("{list:#}"),
        yaml,
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        tree.write("devices.yaml", bytes);
        assert_eq!(report(&tree, &[]), expected);
    }
}

#[test]
fn a_list_of_an_older_api_warns_about_newer_claims() {
    let tree = tree(&devices::inventory(Version::V1_32, &[Node::pcie("a")]), &[pod(1)]);
    let advice = "pass `--kube-version 1.32`";
    assert_mentions(report(&tree, &[])["workloads"][0]["reason"].as_str().unwrap(), advice);
    assert_mentions(&tree.run(&["--devices=devices.yaml"]).success().stderr, advice);
    let row = &report(&tree, &["--kube-version=1.32"])["workloads"][0];
    assert_eq!((&row["fits"], &row["reason"]), (&json!(true), &json!(null)));
}

#[test]
fn a_bad_list_is_reported_with_its_line() {
    let node = "apiVersion: v1\n  kind: Node\n  metadata: {name: a}";
    for (text, message) in [
        (String::new(), "devices.yaml has no Nodes; save it with `kubectl get"),
        ("items: [[], 1, null]".into(), "has no Nodes"),
        (format!("items:\n- {node}\n- a: [\n"), "devices.yaml:"),
        (
            format!("items:\n- {node}\n- {node}\n  status: {{allocatable: {{cpu: lots}}}}\n"),
            "devices.yaml:6: cannot read the Node `a`: \"lots\" is not a quantity",
        ),
        ("[".repeat(100_000), "devices.yaml:1:"),
    ] {
        let tree = tree(&[], &[pod(1)]);
        tree.write("devices.yaml", text);
        assert_mentions(
            &tree.run(&["preflight", "--devices=devices.yaml"]).exits(2).stderr,
            message,
        );
        assert_mentions(&tree.run(&["--devices=devices.yaml"]).exits(2).stderr, message);
    }
}
