//! Kustomize trees. The end-to-end tests build such trees with the real Kustomize.

use super::workload::{reported, template_names, write};
use crate::support::fixture::Fixture;

#[test]
fn an_emptied_file_goes_with_its_entry() {
    let tree = Fixture::named("changes/overlay-is-resized").migrated();
    assert!(write(&tree, &["--prune"]).contains("Removed 1 unused template in 2 files"));
    assert!(!tree.join("large/claim-templates.yaml").exists());
    let kustomization = tree.read("large/kustomization.yaml");
    assert!(kustomization.starts_with("resources:\n  - ../base\n  - claim-templates-2.yaml\nname"));
    assert_eq!(template_names(&tree.read("base/app.yaml")).len(), 1);
    assert_eq!(reported(&tree, &[]), [""; 0]);
}

#[test]
fn a_template_that_a_replacement_may_read_is_kept() {
    let tree = Fixture::named("changes/overlay-is-resized").migrated();
    let replacement = "replacements:\n  - source: {kind: ResourceClaimTemplate}\n    targets: []\n";
    tree.write("base/kustomization.yaml", tree.read("base/kustomization.yaml") + replacement);
    let before = tree.files();
    write(&tree, &["--prune"]);
    assert!(tree.files() == before);
}
