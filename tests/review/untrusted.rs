//! The files and the configuration of a change are data.

use super::change::{Change, FORGES, assert_same, block, job};
use super::mock::Kind;
use crate::support::tree::Tree;

const MARKUP: &str = "metadata:\n  annotations:\n    notes: |\n      `````\n      ::error::from the file\n      ##[error]too\n";

fn with_markup() -> String {
    job("a").replacen("metadata:\n", MARKUP, 1)
}

#[test]
fn backticks_in_a_file_stay_inside_the_suggestion() {
    for kind in FORGES {
        let change = Change::new(kind, &[], &[("job.yaml", &with_markup())]);
        change.review(&[]);
        assert_same(&change.accept(&change.suggestions()), &change.written(&[]));
    }
}

#[test]
fn no_line_of_a_file_is_printed_as_a_workflow_command() {
    let change = Change::new(Kind::GitHub, &[], &[("job.yaml", &with_markup())]);
    let preview = change.review(&["--dry-run"]).stdout;
    assert!(preview.contains("from the file") && !preview.contains("##["), "{preview}");
    assert!(!preview.lines().any(|line| line.trim_start().starts_with("::")), "{preview}");
}

#[test]
#[cfg(unix)]
fn names_stay_text_in_the_comment_and_in_its_command() {
    let path = "k8s/`@all\n```\n$(id) '.yaml";
    for kind in FORGES {
        let workload = job("a` @all <img>\n/close");
        let change = Change::new(kind, &[], &[(path, &workload.replace('\n', "\r\n"))]);
        change.review(&[]);
        let summary = change.summary();
        assert!(summary.contains("- ```` k8s/`@all"), "{summary}");
        assert!(!summary.lines().any(|line| line.starts_with('/')), "{summary}");
        assert_eq!(
            block(&summary, "sh").unwrap().1,
            "gpu2dra --write $'k8s/`@all\\x0a```\\x0a$(id) \\x27.yaml'\n"
        );
    }
}

#[test]
fn the_configuration_cannot_name_a_file_outside_the_checkout() {
    let outside = Tree::with(&[("private.yaml", "private: [text\n")]);
    let file = outside.join("private.yaml").display().to_string();
    for setting in [
        format!("devices = {file:?}"),
        format!("values = [{file:?}]"),
        format!("[[overrides]]\npaths = [\"k8s\"]\nvalues = [{file:?}]"),
        "values = [\".git/config\"]".into(),
    ] {
        let change = Change::new(
            Kind::GitHub,
            &[],
            &[("k8s/job.yaml", &job("a")), ("gpu2dra.toml", &setting)],
        );
        let output = change.run(&[]).exits(2);
        assert!(
            output.stderr.contains("outside the checkout") && !output.stderr.contains("[text"),
            "{output}"
        );
    }
}

#[test]
#[cfg(unix)]
fn no_link_is_followed_out_of_the_checkout() {
    let outside = Tree::with(&[("k8s/private.yaml", &job("private"))]);
    let links = [
        ("gpu2dra.toml", "k8s/private.yaml", ".", 2),
        ("k8s", "k8s", "k8s", 2),
        ("linked.yaml", "k8s/private.yaml", ".", 0),
    ];
    for (link, target, path, code) in links {
        let change = Change::simple(Kind::GitHub);
        std::os::unix::fs::symlink(outside.join(target), change.tree.join(link)).unwrap();
        change.push(&[]);
        let output = change.run(&[path]).exits(code);
        let said = format!("{output}{:?}", change.comments());
        assert!(!said.contains("Job `private`") && !said.contains("| apiVersion"), "{said}");
    }
}
