//! What a review needs from a forge.

use super::http::Result;
use super::hunks::{Hunks, Lines};
use crate::report::Suggestion;

/// A pull or merge request at one moment.
pub struct Change {
    pub head: String,
    /// A commit of the target branch.
    pub base: String,
    /// GitLab's third coordinate of a diff; the same as `base` on GitHub.
    pub start: String,
    /// Without the files that it deletes.
    pub files: Vec<ChangedFile>,
    pub deleted: Vec<ChangedFile>,
    /// The forge stopped listing files before the end.
    pub truncated: bool,
}

pub struct ChangedFile {
    pub path: String,
    pub old_path: String,
    pub diff: Diff,
}

pub enum Diff {
    /// As the forge shows it, so its lines take comments.
    Shown(Hunks),
    /// Worked out with git where the forge withheld it.
    Local(Hunks),
    Unknown,
}

impl Diff {
    /// An empty diff means too large or binary, unless the forge says that the content is the same.
    pub fn new(text: Option<&str>, same_content: bool) -> Self {
        match text.and_then(Hunks::parse) {
            Some(hunks) => Self::Shown(hunks),
            None if same_content => Self::Shown(Hunks::default()),
            None => Self::Unknown,
        }
    }
}

/// How a forge expresses a suggestion.
pub struct Anchor {
    /// The lines that the comment is attached to.
    pub lines: Lines,
    /// The old number of the last of them, unless the change added it.
    pub old_line: Option<usize>,
    /// The info string of the suggestion's fence.
    pub info: String,
}

/// A comment with a one-click suggestion.
pub struct Inline {
    pub key: String,
    pub path: String,
    pub old_path: String,
    pub anchor: Anchor,
    pub body: String,
}

/// A comment that this token's account wrote earlier.
pub struct Posted {
    /// Where the API edits and deletes it.
    pub endpoint: String,
    /// Where the API resolves its thread, if it can.
    pub thread: Option<String>,
    pub body: String,
    /// The file and lines, while it is attached to the current diff.
    pub place: Option<(String, Lines)>,
    pub has_replies: bool,
}

pub trait Forge {
    /// The longest comment, in bytes, which are never fewer than the characters that forges count.
    fn max_body(&self) -> usize;

    /// `None` when the forge cannot offer it in one piece. `focus` is the line that it is about.
    fn anchor(&self, hunks: &Hunks, suggestion: &Suggestion, focus: usize) -> Option<Anchor>;

    fn change(&self) -> Result<Change>;

    fn head(&self) -> Result<String>;

    fn own_comments(&self, change: &Change) -> Result<Vec<Posted>>;

    /// Posts them, and returns the keys of those that the forge rejected.
    fn suggest(&self, change: &Change, suggestions: &[&Inline]) -> Result<Vec<String>>;

    /// Posts a comment on the change as a whole.
    fn comment(&self, body: &str) -> Result<()>;

    fn edit(&self, comment: &Posted, body: &str) -> Result<()>;

    /// Leaves `farewell` in place of a comment that is worth keeping, and resolves it where the API can.
    fn close(&self, comment: &Posted, farewell: &str) -> Result<()>;

    fn delete(&self, comment: &Posted) -> Result<()>;
}
