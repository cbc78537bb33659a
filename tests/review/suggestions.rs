//! What is offered, and that accepting it equals `--write`.

use rayon::prelude::*;

use super::change::{Change, FORGES, QUOTA, assert_same, block, job};
use super::mock::Kind;
use crate::support::fixture::Fixture;
use crate::support::judge::assert_equivalent;
use crate::support::process::Run;
use crate::support::tree::Tree;

#[test]
fn each_suggestion_is_a_whole_migration_and_together_they_equal_write() {
    let two = format!("{}---\n{}", job("a"), job("b"));
    for kind in FORGES {
        let change =
            Change::new(kind, &[], &[("k8s/two.yaml", &two), ("bare.yaml", job("c").trim_end())]);
        change.review(&["--topology=none"]);
        let suggestions = change.suggestions();
        assert_eq!(suggestions.len(), 3);
        assert_same(&change.accept(&suggestions), &change.written(&["--topology=none"]));
        for one in suggestions.chunks(1) {
            let path = &one[0].place.as_ref().unwrap().path;
            assert_eq!(
                assert_equivalent(&change.tree.read(path), &change.accept(one).read(path)).migrated,
                1
            );
        }
    }
}

#[test]
fn for_every_fixture_the_suggestions_and_the_patch_equal_write() {
    Fixture::all().par_iter().enumerate().for_each(|(index, fixture)| {
        let (files, args) = (fixture.tree().files(), fixture.migration_args());
        let args: Vec<&str> = args.iter().map(String::as_str).collect();
        let texts: Option<Vec<(&str, &str)>> = (files.iter())
            .map(|(path, bytes)| {
                Some((&**path, str::from_utf8(bytes).ok().filter(|text| !text.contains('\r'))?))
            })
            .collect();
        // The others can be applied only by the command.
        let Some(texts) = texts else { return };
        let expected = fixture.written();
        if expected.files == files {
            return;
        }
        let change = Change::new(FORGES[index % 2], &[], &texts);
        change.review(&args);
        for round in (0..).take_while(|_| !change.suggestions().is_empty()) {
            assert!(round < 10, "{}: the suggestions do not end", fixture.name);
            for (path, bytes) in change.accept(&change.suggestions()).files() {
                change.tree.write(path, bytes);
            }
            change.push(&[]);
            change.review(&args);
        }
        let has_patch = change.comments().iter().any(|each| block(&each.body, "diff").is_some());
        let results = match has_patch {
            true => Vec::from(change.patched_and_commanded()),
            false => vec![change.accept(&[])],
        };
        for result in results {
            assert!(result.files() == expected.files, "{}: {:#?}", fixture.name, change.comments());
        }
    });
}

#[test]
fn only_touched_workloads_are_spoken_of() {
    let old = format!("{}---\n{}", job("first"), job("last"));
    let new = format!("{}---\n{}---\n{}", job("first"), job("added"), job("last"));
    for kind in FORGES {
        let change = Change::new(
            kind,
            &[("jobs.yaml", &old), ("other.yaml", &job("other"))],
            &[("jobs.yaml", &new)],
        );
        change.review(&[]);
        let said = change.said();
        assert!(said.contains("Job `added`"), "{said}");
        assert!(
            ["first", "last", "other"].iter().all(|name| !said.contains(&format!("Job `{name}`"))),
            "{said}"
        );
    }
}

#[test]
fn a_change_that_touches_no_workload_gets_no_comment() {
    for kind in FORGES {
        let change = Change::new(kind, &[("job.yaml", &job("old"))], &[("README.md", "Hello\n")]);
        change.review(&["--check"]);
        assert_eq!(change.writes(), 0);
    }
}

#[test]
fn a_small_edit_gets_a_patch_on_github_and_a_suggestion_on_gitlab() {
    for kind in FORGES {
        let edited = job("train").replace("image: app", "image: app:2");
        let change = Change::new(kind, &[("job.yaml", &job("train"))], &[("job.yaml", &edited)]);
        change.review(&["--no-toleration", "--kube-version", "1.33"]);
        let expected = change.written(&["--no-toleration", "--kube-version", "1.33"]);
        match kind {
            Kind::GitHub => change
                .patched_and_commanded()
                .iter()
                .for_each(|result| assert_same(result, &expected)),
            Kind::GitLab => assert_same(&change.accept(&change.suggestions()), &expected),
        }
        assert_eq!(change.comments().len(), 1);
    }
}

#[test]
fn a_fix_that_spans_files_or_too_many_lines_is_a_patch() {
    let long = job("long")
        .replace("spec:\n  template:", &format!("{}spec:\n  template:", "# filler\n".repeat(250)));
    let cases = [
        (Kind::GitHub, QUOTA, job("a")),
        (Kind::GitLab, QUOTA, job("a")),
        (Kind::GitLab, "", long),
    ];
    for (kind, quota, workload) in cases {
        let change =
            Change::new(kind, &[("policy/quota.yaml", quota)], &[("k8s/job.yaml", &workload)]);
        change.review(&[]);
        assert!(change.suggestions().is_empty());
        change
            .patched_and_commanded()
            .iter()
            .for_each(|result| assert_same(result, &change.written(&[])));
    }
}

#[test]
fn a_patch_that_is_too_long_gives_way_to_the_command() {
    let many: Vec<String> = (0..400).map(|index| job(&format!("job-{index}"))).collect();
    let change = Change::new(Kind::GitHub, &[], &[("jobs.yaml", &many.join("---\n"))]);
    change.review(&[]);
    assert_eq!(change.suggestions().len(), 30);
    assert_eq!(block(&change.summary(), "diff"), None);
    assert_eq!(block(&change.summary(), "sh").unwrap().1, "gpu2dra --write jobs.yaml\n");
}

#[test]
fn carriage_returns_are_left_to_the_command() {
    let change = Change::new(Kind::GitLab, &[], &[("job.yaml", &job("a").replace('\n', "\r\n"))]);
    change.review(&[]);
    assert!(change.suggestions().is_empty());
    assert!(
        change.summary().contains("gpu2dra --write job.yaml")
            && !change.summary().contains("git apply")
    );
}

#[test]
fn a_refusal_is_explained_and_fails_only_with_check() {
    for kind in FORGES {
        let pinned = job("a").replace("restartPolicy:", "nodeName: gpu-1\n      restartPolicy:");
        let change = Change::new(kind, &[], &[("job.yaml", &pinned)]);
        change.review(&[]);
        assert!(change.summary().contains("**error** `node-name`"), "{}", change.summary());
        change.run(&["--check"]).exits(1);
    }
}

#[test]
fn what_the_forge_withholds_is_worked_out_with_git() {
    let (old, new) = (job("old"), format!("{}---\n{}", job("old"), job("new")));
    for kind in FORGES {
        for is_unlisted in [false, true] {
            let change =
                Change::new(kind, &[("jobs.yaml", &old)], &[("a.txt", "a\n"), ("jobs.yaml", &new)]);
            change.mock.state().withhold_diffs = !is_unlisted;
            change.mock.state().max_files = if is_unlisted { 1 } else { 2 };
            change.review(&[]);
            assert!(
                change.summary().contains("Job `new`") && !change.summary().contains("Job `old`")
            );
        }
    }
}

#[test]
fn in_a_merge_commit_the_lines_are_those_of_the_head() {
    let notes = "# one\n# two\n# three\n# four\n# five\napiVersion: v1\nkind: Namespace\nmetadata: {name: ml}\n";
    for kind in FORGES {
        let change = Change::new(
            kind,
            &[("job.yaml", notes)],
            &[("job.yaml", &format!("{notes}---\n{}", job("a")))],
        );
        let head = change.mock.state().head.clone();
        change.tree.git(&["switch", "--detach", "HEAD~"]);
        change.tree.write("job.yaml", format!("# zero\n{notes}")).commit("Meanwhile");
        change.tree.git(&["merge", "--no-edit", &head]);
        change.review(&[]);
        change.tree.git(&["switch", "--detach", &head]);
        assert_same(&change.accept(&change.suggestions()), &change.written(&[]));
    }
}

#[test]
fn a_dry_run_prints_the_comments_and_posts_none() {
    for kind in FORGES {
        let change = Change::simple(kind);
        let preview = change.review(&["--dry-run"]).stdout;
        assert_eq!(change.writes(), 0);
        change.review(&[]);
        assert!(preview.contains(&change.suggestions()[0].body), "{preview}");
    }
}

#[test]
fn the_number_comes_from_the_event() {
    let change = Change::simple(Kind::GitHub);
    let event = serde_json::json!({"pull_request": {"number": 7, "head": {"sha": change.mock.state().head}}});
    let runner = Tree::with(&[("event.json", &event.to_string())]);
    let mut command = change.tree.command(&["review", "github"]);
    assert!(command.envs(change.mock.variables()).run().exits(2).stderr.contains("--pr N"));
    command.env("GITHUB_EVENT_PATH", runner.join("event.json")).run().success();
    assert_eq!(change.suggestions().len(), 1);
}
