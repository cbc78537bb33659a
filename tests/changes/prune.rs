//! Generated templates that nothing names.

use serde_json::Value;

use super::workload::*;
use crate::support::objects;
use crate::support::tree::Tree;
use crate::support::workloads::of_kind;

/// The file of a pod that has gone from 2 GPUs to 4 and then 8, and the name of its first template.
fn resized_twice(manifest: &str) -> (Tree, String) {
    let tree = migrated(manifest, &[]);
    let first = references(&tree).remove(0);
    for count in [4, 8] {
        let limit = format!("resources:\n      limits: {{{GPU}: {count}}}\n");
        tree.write(FILE, tree.read(FILE).replace("resources:\n", &limit));
        write(&tree, &[]);
    }
    (tree, first)
}

#[test]
fn pruning_leaves_the_bytes_of_a_fresh_migration() {
    for header in [
        "",
        "---\n",
        "# Licence.\n\n",
        "kind: Namespace\napiVersion: v1\nmetadata: {name: a}\n---\n",
    ] {
        let (tree, _) = resized_twice(&format!("{header}{}", pod_with(2)));
        assert_eq!(reported(&tree, &[]), ["unused-template"; 2]);
        assert!(write(&tree, &["--prune"]).contains("Removed 2 unused templates in 1 file"));
        assert_eq!(tree.read(FILE), migrated(&format!("{header}{}", pod_with(8)), &[]).read(FILE));
    }
}

#[test]
fn an_item_of_a_json_list_is_pruned() {
    let pod: Value = objects::parse(&pod_with(2)).remove(0);
    let tree = Tree::with(&[("app.json", &serde_json::to_string_pretty(&pod).unwrap())]);
    write(&tree, &["--topology", "none"]);
    write(&tree, &["--refresh"]);
    assert_eq!(template_names(&tree.read("app.json")).len(), 2);
    write(&tree, &["--prune"]);
    assert_eq!(template_names(&tree.read("app.json")), references(&migrated(&pod_with(2), &[])));
}

#[test]
fn whatever_may_name_a_template_keeps_it() {
    let (original, name) = resized_twice(&pod_with(2));
    let naming = |reference: &str| {
        let claims = serde_json::json!([{"name": "gpu", "resourceClaimTemplateName": reference}]);
        objects::to_yaml(&[of_kind("Pod", "other", serde_json::json!({"resourceClaims": claims}))])
    };
    let users = [
        ("launch.py", format!("submit(template={name:?})")),
        ("values/any", format!("claim: {name}")),
        ("jobs/a.yaml", naming(&format!("prod-{name}-v2"))),
        ("jobs/b.yaml", naming(&name.replacen("app", "${APP}", 1))),
        ("jobs/c.yaml", naming("app-gpu-${COUNT}")),
        ("other.yaml", naming("${TEMPLATE}")),
        ("secret.yaml", naming("ENC[AES256_GCM,data:AA==,type:str]")),
    ];
    for (path, text) in users {
        let tree = Tree::with(&[(FILE, &original.read(FILE)), (path, &text)]);
        write(&tree, &["--prune"]);
        assert!(template_names(&tree.read(FILE)).contains(&name), "{path}");
    }
}

#[test]
fn a_copy_in_another_environment_does_not_keep_it() {
    let (tree, _) = resized_twice(&pod_with(2));
    let prod = migrated(&pod_with(2), &[]).read(FILE);
    tree.write("prod/app.yaml", &prod);
    write(&tree, &["--prune"]);
    assert_eq!(template_names(&tree.read(FILE)), references(&tree));
    assert_eq!(tree.read("prod/app.yaml"), prod);
}

#[test]
fn an_edited_or_ignored_template_stays() {
    let (tree, name) = resized_twice(&pod_with(2));
    let text = tree.read(FILE).replacen("count: 4", "count: 5", 1);
    let text =
        text.replace(&name, &format!("{name} # gpu2dra: ignore[unused-template] for a rollback"));
    tree.write(FILE, &text);
    assert!(write(&tree, &["--prune"]).contains("it has been edited"));
    assert_eq!(tree.read(FILE), text);
}
