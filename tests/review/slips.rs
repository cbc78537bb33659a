//! A review reports what a change breaks, also in files that it does not touch.

use super::change::{Change, FORGES, assert_same, job};
use super::mock::Kind;
use crate::support::objects::{parse, to_yaml};
use crate::support::tree::filter;

/// The template and the Job.
fn migrated() -> [String; 2] {
    let objects = parse(&filter(&job("train"), &[]));
    [to_yaml(&objects[..1]), to_yaml(&objects[1..])]
}

/// Leaves the checkout with no history, as a shallow clone has none of the base.
fn forget_the_base(change: &Change) {
    // The mock works out the diff from this checkout, and keeps it.
    change.review(&["--dry-run"]);
    let base = change.mock.state().base.clone();
    std::fs::remove_file(change.tree.join(format!(".git/objects/{}/{}", &base[..2], &base[2..])))
        .unwrap();
    change.tree.write(".git/shallow", change.tree.git(&["rev-parse", "HEAD"]).stdout);
}

#[test]
fn a_changed_spec_and_a_deleted_template_fail_the_review() {
    let [template, job] = migrated();
    let pinned = template.replace("gpu.nvidia.com", "mig.nvidia.com").replace("train-gpu-1", "own");
    let (own, user) = (template.replace("train-gpu-1", "own"), job.replace("train-gpu-1", "own"));
    for (kind, is_shallow) in FORGES.into_iter().flat_map(|kind| [(kind, false), (kind, true)]) {
        let base = [("claim.yaml", &*own), ("job.yaml", &*user)];
        let changed = Change::new(kind, &base, &[("claim.yaml", &pinned)]);
        let deleted = Change::new(kind, &base, &[]);
        deleted.tree.git(&["rm", "claim.yaml"]);
        deleted.push(&[]);
        for (change, said) in [(changed, "under the same name"), (deleted, "this change removes")] {
            if is_shallow {
                forget_the_base(&change);
            }
            change.run(&["--check"]).exits(1);
            assert!(change.said().contains(said), "{}", change.said());
        }
    }
}

#[test]
fn a_limit_beside_a_generated_claim_is_offered_its_resize() {
    let before = filter(&job("train"), &[]);
    let limit = "resources:\n          limits:\n            nvidia.com/gpu: 4\n";
    let after = before.replace("resources:\n", limit);
    // GitHub takes a suggestion only within a hunk, and the new template goes above the Job.
    for kind in FORGES {
        let change = Change::new(kind, &[("job.yaml", &before)], &[("job.yaml", &after)]);
        change.run(&["--check"]).exits(1);
        let resized = match &change.suggestions()[..] {
            [] if kind == Kind::GitHub => {
                change.patched_and_commanded().into_iter().next().unwrap()
            }
            suggestions => change.accept(suggestions),
        };
        assert_same(&resized, &change.written(&[]));
        let text = resized.read("job.yaml");
        assert!(
            text.contains("TemplateName: train-gpu-4-") && text.contains("name: train-gpu-1\n")
        );
        assert!(change.said().contains("resize"), "{}", change.said());
    }
}
