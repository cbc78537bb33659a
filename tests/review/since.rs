//! `review --since` speaks only of what the change brings.

use super::change::{Change, FORGES, job};
use super::mock::Kind;

fn image_bump(kind: Kind) -> (Change, String) {
    let bumped = job("old").replace("image: app", "image: app:2");
    let change = Change::new(kind, &[("old.yaml", &job("old"))], &[("old.yaml", &bumped)]);
    let since = format!("--since={}", change.mock.state().base);
    (change, since)
}

#[test]
fn an_image_bump_passes_in_silence_and_a_new_limit_does_not() {
    for kind in FORGES {
        let (change, since) = image_bump(kind);
        change.review(&["--check", &since]);
        assert_eq!(change.writes(), 0);
        change.push(&[("new.yaml", &job("new"))]);
        change.run(&["--check", &since]).exits(1);
        assert!(change.said().contains("Job `new`") && !change.said().contains("Job `old`"));
    }
}

#[test]
fn what_the_target_branch_did_meanwhile_does_not_count() {
    let (change, _) = image_bump(Kind::GitHub);
    change.tree.git(&["switch", "--create", "target", "HEAD~"]);
    change.tree.write("old.yaml", job("old").replace("name: old", "name: renamed"));
    change.tree.commit("Meanwhile");
    change.tree.git(&["switch", "--detach"]);
    change.tree.git(&["merge", "--no-edit", "main"]);
    change.review(&["--check", "--since=target"]);
    assert_eq!(change.writes(), 0);
}

#[test]
fn a_ref_that_the_clone_lacks_is_an_error() {
    let output = Change::simple(Kind::GitHub).run(&["--since=origin/main"]).exits(2);
    assert!(output.stderr.contains("fetch-depth: 0"), "{output}");
}
