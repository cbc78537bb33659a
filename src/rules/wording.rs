//! Pieces of the rules' messages.

use super::pages::INVALID_CLAIM;
use crate::model::{DataPath, Problem, Step};

/// The most names that a message offers, or searches for a likely one.
pub const MAX_SUGGESTIONS: usize = 32;

/// A user's text for a message: in backticks, and not too long.
pub fn shown(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(80)];
    match text.len() {
        0 => "an empty string".into(),
        length => format!("`{kept}{}`", if kept.len() < length { "…" } else { "" }),
    }
}

/// `cause` completes a sentence about the field at `at`.
pub fn rejection(at: DataPath, cause: &str, help: &str) -> Problem {
    let last_key = at.0.iter().rposition(|step| matches!(step, Step::Key(_)));
    let field = DataPath(at.0[last_key.unwrap_or(0)..].to_vec());
    let message = format!("the API server rejects this: {} {cause}", shown(&field.to_string()));
    Problem::new(&INVALID_CLAIM, at, message, help.to_owned())
}
