//! Forges that limit, fail, move on or refuse.

use super::change::{Change, FORGES, assert_same, block, job};
use super::mock::{Kind, Mock, Reply, TOKEN};
use crate::support::process::Run;
use crate::support::tree::Tree;

/// Answers the first request whose method and URL hold `part`.
fn once(change: &Change, part: &'static str, reply: Reply) {
    let mut reply = Some(reply);
    change.mock.intercept(move |_, request| {
        reply.take_if(|_| format!("{} {}", request.method, request.url).contains(part))
    });
}

#[test]
fn a_rate_limit_is_waited_out() {
    for (kind, status) in [(Kind::GitHub, 403), (Kind::GitHub, 429), (Kind::GitLab, 429)] {
        let change = Change::simple(kind);
        once(&change, "POST", Reply::error(status, "Slow down").with("Retry-After", "1"));
        assert!(change.review(&[]).stderr.contains("trying again in 1 s"));
        assert_eq!(change.suggestions().len(), 1);
    }
}

#[test]
fn a_rate_limit_that_does_not_lift_ends_the_run() {
    for wait in ["0", "86400"] {
        let change = Change::simple(Kind::GitHub);
        change
            .mock
            .intercept(move |_, _| Some(Reply::error(429, "Slow down").with("Retry-After", wait)));
        assert!(change.run(&[]).exits(2).stderr.contains("run the job again later"));
    }
}

#[test]
fn a_post_that_took_effect_without_an_answer_is_not_repeated() {
    for kind in FORGES {
        let change = Change::simple(kind);
        change.mock.intercept(|state, request| {
            (request.method == "POST")
                .then(|| state.answer(request))
                .map(|_| Reply::error(502, "Bad gateway"))
        });
        change.review(&[]);
        assert_eq!(change.comments().len(), 1);
    }
}

#[test]
fn nothing_is_posted_if_the_comments_cannot_be_listed() {
    for (kind, list) in [(Kind::GitHub, "/comments"), (Kind::GitLab, "/discussions")] {
        let change = Change::simple(kind);
        once(&change, list, Reply::new(200, "<html>".into()));
        change.run(&[]).exits(2);
        assert_eq!(change.writes(), 0);
    }
}

#[test]
fn a_rejected_suggestion_becomes_a_patch() {
    for (kind, status) in [(Kind::GitHub, 422), (Kind::GitLab, 400)] {
        let change = Change::simple(kind);
        once(&change, "POST", Reply::error(status, "Line could not be resolved"));
        change.review(&[]);
        let patched = change.accept(&change.suggestions());
        patched.git_apply(block(&change.summary(), "diff").unwrap().1);
        assert_same(&patched, &change.written(&[]));
    }
}

#[test]
fn nothing_is_posted_on_a_head_that_has_moved() {
    for kind in FORGES {
        let change = Change::simple(kind);
        change.mock.intercept(|state, request| {
            if request.url.ends_with("/user") {
                state.head = state.base.clone();
            }
            None
        });
        assert!(change.review(&[]).stderr.contains("has moved"));
        assert_eq!(change.writes(), 0);
    }
}

#[test]
fn a_job_for_an_older_head_leaves_the_work_to_the_newer_one() {
    let change = Change::simple(Kind::GitLab);
    let older = change.mock.state().head.clone();
    change.push(&[("other.yaml", &job("b"))]);
    change.command(&[]).env("CI_COMMIT_SHA", &older).run().success();
    change.command(&["--check"]).env("CI_COMMIT_SHA", &older).run().exits(2);
    assert_eq!(change.writes(), 0);
}

#[test]
fn a_shallow_checkout_is_reviewed_only_if_it_has_the_change() {
    for (revision, suggestions) in [("merge", 1), ("base", 0)] {
        let change = Change::simple(Kind::GitHub);
        change.tree.git(&["branch", "base", "HEAD~"]);
        change.tree.git(&["switch", "--create", "merge", "base"]);
        change.tree.git(&["merge", "--no-ff", "--no-edit", "main"]);
        let (clone, origin) = (Tree::empty(), format!("file://{}", change.tree.path().display()));
        clone.git(&["clone", "--depth=1", "--branch", revision, &origin, "."]);
        change.command(&[]).current_dir(clone.path()).run().success();
        assert_eq!(change.suggestions().len(), suggestions);
    }
}

#[test]
fn a_read_only_token_gets_annotations_and_the_job_summary() {
    let (change, runner) =
        (Change::simple(Kind::GitHub), Tree::with(&[("summary.md", "Earlier\n")]));
    change.mock.state().read_only = true;
    let output = change
        .command(&["--check"])
        .env("GITHUB_STEP_SUMMARY", runner.join("summary.md"))
        .run()
        .exits(1);
    assert!(output.stdout.starts_with("::error file=job.yaml,line="), "{output}");
    assert!(runner.read("summary.md").starts_with("Earlier\n"));
    let patched = change.accept(&[]);
    patched.git_apply(block(&runner.read("summary.md"), "diff").unwrap().1);
    assert_same(&patched, &change.written(&[]));
}

#[test]
fn a_read_only_token_on_gitlab_gets_the_review_in_the_log() {
    let change = Change::simple(Kind::GitLab);
    change.mock.state().read_only = true;
    assert!(block(&change.review(&[]).stdout, "diff").is_some());
}

#[test]
fn the_token_follows_a_redirect_or_a_page_link_only_on_its_own_server() {
    for kind in FORGES {
        let change = Change::simple(kind);
        let other = Mock::start(kind, change.tree.path(), "", "");
        let elsewhere = format!("{}/moved", other.url());
        once(&change, "GET", Reply::error(302, "Found").with("Location", &elsewhere));
        assert!(change.run(&[]).exits(2).stderr.contains("configured API only"));
        once(
            &change,
            "per_page",
            Reply::new(200, serde_json::json!([]))
                .with("Link", &format!("<{elsewhere}>; rel=\"next\"")),
        );
        change.run(&[]).exits(2);
        assert!(other.state().requests.is_empty());

        let same = change.mock.state().requests[0].url.clone();
        once(&change, "GET", Reply::error(301, "Moved").with("Location", &same));
        change.review(&[]);
        assert_eq!(change.suggestions().len(), 1);
    }
}

#[test]
fn a_token_that_the_server_repeats_is_not_printed() {
    let change = Change::simple(Kind::GitLab);
    once(&change, "GET", Reply::error(401, &format!("{TOKEN} has expired")));
    assert!(change.run(&[]).exits(2).stderr.contains("*** has expired"));
}

#[test]
fn a_missing_token_is_named() {
    for (kind, name) in [(Kind::GitHub, "GITHUB_TOKEN"), (Kind::GitLab, "GITLAB_TOKEN")] {
        let output = Change::simple(kind).command(&[]).env(name, "").run().exits(2);
        assert!(output.stderr.contains(&format!("{name} is not set")), "{output}");
    }
}
