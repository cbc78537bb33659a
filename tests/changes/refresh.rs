//! `--refresh`.

use serde_json::json;

use super::workload::*;
use crate::support::tree::Tree;
use crate::support::workloads::container;

#[test]
fn an_outdated_claim_fails_the_gate_only_when_a_refresh_is_asked_for() {
    let tree = migrated(&pod_with(2), &["--topology", "none", "--no-toleration"]);
    let old = references(&tree);
    tree.run(&["--check"]).success();
    assert_eq!(reported(&tree, &["--refresh"]), ["stale-claim"]);
    assert!(write(&tree, &["--refresh"]).contains("Refreshed 1 workload in 1 file"));
    assert_eq!(workload(&tree), workload(&migrated(&pod_with(2), &[])));
    assert_eq!(template_names(&tree.read(FILE)), [old, references(&tree)].concat());
}

#[test]
fn what_the_first_release_wrote_is_refreshed_once() {
    let tree = Tree::copy_of("tests/released/migrated");
    assert!(reported(&tree, &["--refresh"]).contains(&"stale-claim".to_owned()));
    write(&tree, &["--refresh"]);
    assert_eq!(tree.run(&["--refresh"]).success().stdout, "");
    tree.run(&["--check"]).success();
}

#[test]
fn an_option_that_is_given_up_is_named() {
    let tree = migrated(&pod_with(2), &["--selector", H100]);
    let messages = write(&tree, &["--refresh"]);
    assert!(messages.contains("warning[dropped-option]") && messages.contains(H100), "{messages}");
    assert_eq!(references(&tree), references(&migrated(&pod_with(2), &[])));
}

#[test]
fn a_node_label_that_was_replaced_lives_on() {
    let labels = json!({"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"});
    let manifest = pod(json!({"nodeSelector": labels, "containers": [container("main", GPU, 2)]}));
    let tree = migrated(&manifest, &["--replace-node-selectors", "--topology", "none"]);
    assert!(workload(&tree)["spec"]["nodeSelector"].is_null());
    write(&tree, &["--replace-node-selectors", "--refresh"]);
    assert_eq!(workload(&tree), workload(&migrated(&manifest, &["--replace-node-selectors"])));
}

#[test]
fn what_cannot_be_refreshed_is_left_with_a_warning() {
    let edited = migrated(&pod_with(2), &["--selector", H100]);
    edited.write(FILE, edited.read(FILE).replace("H100", "A100"));
    let cases =
        [(edited, "prefer", "has been edited"), (migrated(&pod_with(3), &[]), "nvlink", "not 3")];
    for (tree, topology, why) in cases {
        let before = tree.read(FILE);
        let messages = write(&tree, &["--refresh", "--topology", topology]);
        assert!(
            messages.contains("warning[not-refreshed]") && messages.contains(why),
            "{messages}"
        );
        assert_eq!(tree.read(FILE), before);
    }
}
