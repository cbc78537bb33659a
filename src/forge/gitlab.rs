//! Merge requests on GitLab.

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Anchor, Change, ChangedFile, Diff, Forge, Inline, Posted};
use super::http::{ApiError, Auth, Client, Fault, Result};
use super::hunks::Hunks;
use super::target::Target;
use crate::report::Suggestion;

const AUTH: Auth = Auth { header: "private-token", prefix: "" };
/// How far a suggestion reaches above and below its line. GitLab silently clamps a longer reach,
/// which would replace the wrong lines.
const MAX_REACH: usize = 100;
/// Older servers answer 500 to a larger page.
const DIFFS_PER_PAGE: usize = 30;
const PROJECT_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct GitLab {
    client: Client,
    merge_request: String,
}

#[derive(Deserialize)]
struct Version {
    #[serde(rename = "head_commit_sha")]
    head: String,
    #[serde(rename = "base_commit_sha")]
    base: String,
    #[serde(rename = "start_commit_sha")]
    start: String,
    state: Option<String>,
}

#[derive(Deserialize)]
struct File {
    old_path: String,
    new_path: String,
    diff: Option<String>,
    a_mode: Option<String>,
    b_mode: Option<String>,
    new_file: Option<bool>,
    renamed_file: Option<bool>,
    deleted_file: Option<bool>,
    collapsed: Option<bool>,
    too_large: Option<bool>,
}

#[derive(Deserialize, PartialEq)]
struct User {
    id: u64,
}

#[derive(Deserialize)]
struct Discussion {
    id: String,
    notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Note {
    id: u64,
    author: Option<User>,
    body: Option<String>,
    #[serde(default)]
    system: bool,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    head_sha: Option<String>,
    new_path: Option<String>,
    new_line: Option<usize>,
}

impl GitLab {
    pub fn new(target: &Target) -> anyhow::Result<Self> {
        let project = utf8_percent_encode(&target.project, PROJECT_PATH);
        let merge_request = format!("/projects/{project}/merge_requests/{}", target.number);
        Ok(Self { client: Client::new(&target.api_url, &AUTH, &target.token)?, merge_request })
    }

    fn newest_version(&self) -> Result<Version> {
        let versions: Vec<Version> =
            self.client.get(&format!("{}/versions", self.merge_request))?;
        versions.into_iter().next().ok_or_else(|| {
            ApiError::new(Fault::Other, "the merge request has no diff yet; run the job again")
        })
    }

    fn discussions(&self) -> String {
        format!("{}/discussions", self.merge_request)
    }

    fn own(&self, discussion: Discussion, me: &User, head: &str) -> Option<Posted> {
        let thread = format!("{}/{}", self.discussions(), discussion.id);
        let mut notes = discussion.notes.into_iter().filter(|note| !note.system);
        let note = notes.next().filter(|note| note.author.as_ref() == Some(me))?;
        // GitLab moves a position along with each push, until its line changes.
        let position = note.position.filter(|position| position.head_sha.as_deref() == Some(head));
        Some(Posted {
            endpoint: format!("{thread}/notes/{}", note.id),
            thread: Some(thread),
            body: note.body?,
            place: position.and_then(|position| {
                position.new_path.zip(position.new_line.map(|line| line..=line))
            }),
            has_replies: notes.next().is_some(),
        })
    }
}

impl Forge for GitLab {
    fn max_body(&self) -> usize {
        1_000_000
    }

    fn anchor(&self, hunks: &Hunks, suggestion: &Suggestion, focus: usize) -> Option<Anchor> {
        if suggestion.text.lines().any(could_be_quick_action) {
            return None;
        }
        let (first, last) = suggestion.lines.clone().into_inner();
        let line = hunks
            .shown(&suggestion.lines)
            .filter(|line| line.number - first <= MAX_REACH && last - line.number <= MAX_REACH)
            .min_by_key(|line| line.number.abs_diff(focus))?;
        let info = format!("suggestion:-{}+{}", line.number - first, last - line.number);
        Some(Anchor { lines: line.number..=line.number, old_line: line.old_number, info })
    }

    fn change(&self) -> Result<Change> {
        let Version { head, base, start, state } = self.newest_version()?;
        let files: Vec<File> =
            self.client.list_by(&format!("{}/diffs", self.merge_request), DIFFS_PER_PAGE)?;
        let (deleted, kept): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| file.deleted_file == Some(true));
        Ok(Change {
            head,
            base,
            start,
            files: kept.into_iter().map(changed_file).collect(),
            deleted: deleted.into_iter().map(changed_file).collect(),
            truncated: state.is_some_and(|state| state.starts_with("overflow")),
        })
    }

    fn head(&self) -> Result<String> {
        Ok(self.newest_version()?.head)
    }

    fn own_comments(&self, change: &Change) -> Result<Vec<Posted>> {
        let me: User = self.client.get("/user")?;
        let discussions: Vec<Discussion> = self.client.list(&self.discussions())?;
        Ok(discussions
            .into_iter()
            .filter_map(|discussion| self.own(discussion, &me, &change.head))
            .collect())
    }

    fn suggest(&self, change: &Change, suggestions: &[&Inline]) -> Result<Vec<String>> {
        let mut rejected = Vec::new();
        for suggestion in suggestions {
            let thread = json!({"body": suggestion.body, "position": position(change, suggestion)});
            match self.client.send(&Method::POST, &self.discussions(), &thread) {
                Err(error) if error.fault == Fault::Rejected => {
                    super::warn(&error);
                    rejected.push(suggestion.key.clone());
                }
                result => result?,
            }
        }
        Ok(rejected)
    }

    fn comment(&self, body: &str) -> Result<()> {
        self.client.send(&Method::POST, &self.discussions(), &json!({"body": body}))
    }

    fn edit(&self, comment: &Posted, body: &str) -> Result<()> {
        self.client.send(&Method::PUT, &comment.endpoint, &json!({"body": body}))
    }

    fn close(&self, comment: &Posted, farewell: &str) -> Result<()> {
        // Resolving comes first: the farewell has no marker, so a later run would not finish the job.
        if let Some(thread) = &comment.thread {
            self.client.send(&Method::PUT, thread, &json!({"resolved": true}))?;
        }
        self.edit(comment, farewell)
    }

    fn delete(&self, comment: &Posted) -> Result<()> {
        self.client.delete(&comment.endpoint)
    }
}

/// Some GitLab versions find code blocks with a pattern that a longer fence defeats, and would run `/merge`.
fn could_be_quick_action(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn changed_file(file: File) -> ChangedFile {
    let withheld =
        file.collapsed == Some(true) || file.too_large == Some(true) || file.new_file == Some(true);
    let same_content = !withheld && (file.renamed_file == Some(true) || file.a_mode != file.b_mode);
    ChangedFile {
        diff: Diff::new(file.diff.as_deref(), same_content),
        path: file.new_path,
        old_path: file.old_path,
    }
}

fn position(change: &Change, suggestion: &Inline) -> Value {
    let mut position = json!({
        "position_type": "text",
        "base_sha": change.base,
        "start_sha": change.start,
        "head_sha": change.head,
        "old_path": suggestion.old_path,
        "new_path": suggestion.path,
        "new_line": suggestion.anchor.lines.end(),
    });
    if let Some(old_line) = suggestion.anchor.old_line {
        position["old_line"] = old_line.into();
    }
    position
}
