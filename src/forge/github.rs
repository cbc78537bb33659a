//! Pull requests on GitHub and GitHub Enterprise Server.

use std::collections::HashSet;

use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Anchor, Change, ChangedFile, Diff, Forge, Inline, Posted};
use super::http::{Auth, Client, Fault, Result};
use super::hunks::Hunks;
use super::target::Target;
use crate::report::Suggestion;

const AUTH: Auth = Auth { header: "authorization", prefix: "Bearer " };
/// A review cannot be deleted, so this has to stay true.
const REVIEW_BODY: &str =
    "gpu2dra has suggestions for Dynamic Resource Allocation. Each is complete by itself.";

pub struct GitHub {
    client: Client,
    repository: String,
    number: u64,
}

#[derive(Deserialize)]
struct Pull {
    head: Commit,
    base: Commit,
    #[serde(default)]
    changed_files: usize,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    previous_filename: Option<String>,
    status: String,
    changes: Option<u64>,
    patch: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    /// Null once the account is deleted.
    user: Option<User>,
    body: Option<String>,
    path: Option<String>,
    start_line: Option<usize>,
    /// Null once the comment is outdated.
    line: Option<usize>,
    in_reply_to_id: Option<u64>,
}

impl GitHub {
    pub fn new(target: &Target) -> anyhow::Result<Self> {
        let client = Client::new(&target.api_url, &AUTH, &target.token)?;
        Ok(Self { client, repository: format!("/repos/{}", target.project), number: target.number })
    }

    fn pull_path(&self, rest: &str) -> String {
        format!("{}/pulls/{}{rest}", self.repository, self.number)
    }

    fn conversation_path(&self) -> String {
        format!("{}/issues/{}/comments", self.repository, self.number)
    }

    /// `None` for the token of a workflow or an app, which may not ask who it is.
    fn login(&self) -> Result<Option<String>> {
        match self.client.get::<User>("/user") {
            Ok(user) => Ok(Some(user.login)),
            Err(error) if error.is_denial() => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn own(&self, comments: Vec<Comment>, kind: &str, login: Option<&str>) -> Vec<Posted> {
        let answered: HashSet<u64> =
            comments.iter().filter_map(|comment| comment.in_reply_to_id).collect();
        // No person's login can end in "[bot]".
        let is_own =
            |user: &User| login.map_or(user.login.ends_with("[bot]"), |login| user.login == login);
        let posted = |comment: Comment| Posted {
            endpoint: format!("{}/{kind}/comments/{}", self.repository, comment.id),
            thread: None,
            body: comment.body.unwrap_or_default(),
            place: comment
                .path
                .zip(comment.line.map(|last| comment.start_line.unwrap_or(last)..=last)),
            has_replies: answered.contains(&comment.id),
        };
        comments
            .into_iter()
            .filter(|comment| comment.user.as_ref().is_some_and(is_own))
            .map(posted)
            .collect()
    }
}

impl Forge for GitHub {
    fn max_body(&self) -> usize {
        65_536
    }

    fn anchor(&self, hunks: &Hunks, suggestion: &Suggestion, _: usize) -> Option<Anchor> {
        let lines = suggestion.lines.clone();
        hunks.in_one_hunk(&lines).then(|| Anchor {
            lines,
            old_line: None,
            info: "suggestion".to_owned(),
        })
    }

    fn change(&self) -> Result<Change> {
        let pull: Pull = self.client.get(&self.pull_path(""))?;
        let files: Vec<File> = self.client.list(&self.pull_path("/files"))?;
        let changed = |file: File| ChangedFile {
            diff: Diff::new(
                file.patch.as_deref(),
                file.status == "renamed" && file.changes == Some(0),
            ),
            old_path: file.previous_filename.unwrap_or_else(|| file.filename.clone()),
            path: file.filename,
        };
        let truncated = files.len() < pull.changed_files;
        let (deleted, kept): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.status == "removed");
        Ok(Change {
            head: pull.head.sha,
            start: pull.base.sha.clone(),
            base: pull.base.sha,
            truncated,
            files: kept.into_iter().map(changed).collect(),
            deleted: deleted.into_iter().map(changed).collect(),
        })
    }

    fn head(&self) -> Result<String> {
        Ok(self.client.get::<Pull>(&self.pull_path(""))?.head.sha)
    }

    fn own_comments(&self, _: &Change) -> Result<Vec<Posted>> {
        let login = self.login()?;
        let mut own =
            self.own(self.client.list(&self.pull_path("/comments"))?, "pulls", login.as_deref());
        own.extend(self.own(
            self.client.list(&self.conversation_path())?,
            "issues",
            login.as_deref(),
        ));
        Ok(own)
    }

    fn suggest(&self, change: &Change, suggestions: &[&Inline]) -> Result<Vec<String>> {
        let comments: Vec<Value> = suggestions.iter().copied().map(review_comment).collect();
        let review = json!({"commit_id": change.head, "event": "COMMENT", "body": REVIEW_BODY, "comments": comments});
        match self.client.send(&Method::POST, &self.pull_path("/reviews"), &review) {
            // One bad comment fails them all, and the answer does not say which.
            Err(error) if error.fault == Fault::Rejected => {
                super::warn(&error);
                Ok(suggestions.iter().map(|suggestion| suggestion.key.clone()).collect())
            }
            result => result.map(|()| Vec::new()),
        }
    }

    fn comment(&self, body: &str) -> Result<()> {
        self.client.send(&Method::POST, &self.conversation_path(), &json!({"body": body}))
    }

    fn edit(&self, comment: &Posted, body: &str) -> Result<()> {
        self.client.send(&Method::PATCH, &comment.endpoint, &json!({"body": body}))
    }

    fn close(&self, comment: &Posted, farewell: &str) -> Result<()> {
        self.edit(comment, farewell)
    }

    fn delete(&self, comment: &Posted) -> Result<()> {
        self.client.delete(&comment.endpoint)
    }
}

fn review_comment(suggestion: &Inline) -> Value {
    let (first, last) = suggestion.anchor.lines.clone().into_inner();
    let mut comment =
        json!({"path": suggestion.path, "body": suggestion.body, "line": last, "side": "RIGHT"});
    if first < last {
        comment["start_line"] = first.into();
        comment["start_side"] = "RIGHT".into();
    }
    comment
}
