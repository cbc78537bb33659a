//! Fixes that reach beyond the files of the change.

use super::change::{Change, assert_same, chart};
use super::mock::Kind;

const LIMIT: &str = "resources:\n  limits:\n    nvidia.com/gpu: 1\n";

fn with_values(values: &str, head: &[(&str, &str)]) -> Change {
    let files = chart(values);
    Change::new(Kind::GitHub, &files.each_ref().map(|(path, text)| (*path, &**text)), head)
}

#[test]
fn a_change_of_values_alone_gets_the_fix_of_the_whole_chart() {
    let change = with_values("resources: {}\n", &[("chart/values.yaml", LIMIT)]);
    change.review(&[]);
    let summary = change.summary();
    for words in ["adds `chart/templates/_dra.tpl`", "`chart/values.yaml:3`", "every release"] {
        assert!(summary.contains(words), "{summary}");
    }
    for result in change.patched_and_commanded() {
        assert_same(&result, &change.written(&[]));
    }
}

#[test]
fn a_limit_in_a_second_values_file_counts_and_an_image_tag_does_not() {
    let change = with_values(LIMIT, &[("chart/values.yaml", &format!("tag: v2\n{LIMIT}"))]);
    change.review(&["--check"]);
    assert_eq!(change.writes(), 0);
    change.push(&[("chart/values-prod.yaml", &LIMIT.replace('1', "2"))]);
    change.review(&[]);
    assert!(change.summary().contains("_dra.tpl"));
}

#[test]
fn a_change_of_settings_gets_the_helper_that_it_makes_stale() {
    let change = with_values(LIMIT, &[]);
    change.tree.run(&["--write"]).success();
    change.push(&[]);
    let migrated = change.mock.state().head.clone();
    change.mock.state().base = migrated;
    let settings = "kube-version = \"1.33\"\n";
    change.push(&[("gpu2dra.toml", settings)]);
    change.review(&[]);
    let summary = change.summary();
    assert!(summary.contains("regenerates") && summary.contains("`stale-helper = \"off\"`"));
    for result in change.patched_and_commanded() {
        assert_same(&result, &change.written(&[]));
    }
    change.push(&[("gpu2dra.toml", &format!("{settings}[rules]\nstale-helper = \"off\"\n"))]);
    change.review(&["--check"]);
    assert!(change.comments().is_empty());
}
