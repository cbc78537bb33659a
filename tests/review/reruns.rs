//! A job runs again with every push.

use super::change::{Change, FORGES, QUOTA, assert_same, job};
use super::mock::{Comment, Kind};

fn by(author: &str, body: &str) -> Comment {
    Comment { author: author.into(), body: body.into(), ..Comment::default() }
}

#[test]
fn a_second_run_writes_nothing_even_behind_pages_of_other_comments() {
    for kind in FORGES {
        let change = Change::new(
            kind,
            &[],
            &[("a.yaml", &job("a")), ("b.yaml", &job("b").replace('\n', "\r\n"))],
        );
        for _ in 0..250 {
            change.mock.state().add(by("someone", "Looks good"));
        }
        change.review(&[]);
        let (comments, writes) = (change.comments().len(), change.writes());
        change.review(&[]);
        assert_eq!((comments, change.writes()), (252, writes));
    }
}

#[test]
fn a_workload_on_a_later_page_of_files_is_found() {
    let names: Vec<String> = (0..120).map(|index| format!("docs/{index}.txt")).collect();
    let workload = job("a");
    let files: Vec<_> =
        names.iter().map(|name| (&**name, &**name)).chain([("z.yaml", &*workload)]).collect();
    for kind in FORGES {
        let change = Change::new(kind, &[], &files);
        change.review(&[]);
        assert_eq!(change.suggestions().len(), 1);
    }
}

#[test]
fn a_suggestion_follows_its_workload_and_goes_when_it_is_accepted() {
    for kind in FORGES {
        let change = Change::simple(kind);
        change.review(&[]);
        for text in
            [job("train").replace("gpu: 1", "gpu: 2"), format!("# Moved down\n\n{}", job("train"))]
        {
            change.push(&[("job.yaml", &text)]);
            change.review(&[]);
            assert_eq!(change.comments().len(), 1);
            assert_same(&change.accept(&change.suggestions()), &change.written(&[]));
        }
        change.push(&[("job.yaml", &change.written(&[]).read("job.yaml"))]);
        change.review(&[]);
        assert!(change.comments().is_empty());
    }
}

#[test]
fn the_summary_is_edited_in_place_and_then_cleared() {
    for kind in FORGES {
        let change = Change::new(kind, &[("quota.yaml", QUOTA)], &[("a.yaml", &job("a"))]);
        change.review(&[]);
        let id = change.comments()[0].id;
        change.push(&[("b.yaml", &job("b"))]);
        change.review(&[]);
        assert!(change.summary().contains("Job `b`") && change.comments()[0].id == id);
        change.tree.run(&["--write"]).success();
        change.push(&[]);
        change.review(&[]);
        assert!(change.comments().is_empty());
    }
}

#[test]
fn a_thread_with_replies_is_closed_rather_than_deleted() {
    for kind in FORGES {
        let change = Change::simple(kind);
        change.review(&[]);
        let first = change.comments().remove(0);
        change.mock.state().add(Comment {
            reply_to: Some(first.id),
            place: first.place,
            ..by("someone", "Why?")
        });
        change.push(&[("job.yaml", "")]);
        change.review(&[]);
        let comments = change.comments();
        assert_eq!((comments.len(), comments[0].resolved), (2, kind == Kind::GitLab));
        assert!(change.suggestions().is_empty());
    }
}

#[test]
fn the_comments_of_the_first_release_are_updated_and_then_cleared() {
    let released = [
        "<!-- gpu2dra e3b0c4 5816ab-0 -->\n- **error** `legacy-limit`: Job `train` asks for `nvidia.com/gpu: 1` with a limit\n",
        "<!-- gpu2dra e3b0c4 summary -->\n### gpu2dra\n\nThe parts of this patch work only together.\n",
    ];
    for kind in FORGES {
        let change = Change::simple(kind);
        change.push(&[("crlf.yaml", &job("b").replace('\n', "\r\n"))]);
        change.review(&[]);
        let current = change.said();
        for (comment, body) in change.mock.state().comments.iter_mut().zip(released) {
            comment.body = body.into();
        }
        assert!(change.review(&[]).stderr.contains("0 posted, 2 updated, 0 cleared"));
        assert_eq!(change.said(), current);

        for (comment, body) in change.mock.state().comments.iter_mut().zip(released) {
            comment.body = body.into();
        }
        change.push(&[("job.yaml", ""), ("crlf.yaml", "")]);
        change.review(&[]);
        assert!(change.comments().is_empty());
    }
}

#[test]
fn a_copy_of_its_comment_by_someone_else_is_left_alone() {
    for (kind, login) in
        [(Kind::GitHub, "github-actions[bot]"), (Kind::GitHub, "a-user"), (Kind::GitLab, "a-user")]
    {
        let change = Change::simple(kind);
        change.mock.state().login = login.into();
        change.review(&[]);
        change.mock.state().comments[0].author = "someone".into();
        change.review(&[]);
        assert_eq!(change.suggestions().len(), 2);
        change.push(&[("job.yaml", "")]);
        change.review(&[]);
        assert_eq!(
            change.comments().iter().map(|comment| &comment.author).collect::<Vec<_>>(),
            ["someone"]
        );
    }
}

#[test]
fn jobs_for_different_paths_keep_each_others_comments() {
    let change =
        Change::new(Kind::GitHub, &[], &[("a/job.yaml", &job("a")), ("b/job.yaml", &job("b"))]);
    for path in ["a", "b", "a"] {
        change.review(&[path]);
    }
    assert_eq!((change.suggestions().len(), change.writes()), (2, 2));
}
