//! Keeps text from a file from acting as a command in a CI job's log.
//!
//! GitHub's runner obeys a line that starts with `::`, and `##[` anywhere. Azure's obeys `##vso[`.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use crate::text::{hex, printable};

const OPENERS: [&str; 2] = ["##[", "##vso["];

/// One line that neither a terminal nor a runner obeys.
pub fn readable(text: &str) -> String {
    let line = without_openers(&printable(text), "\\[").into_owned();
    if line.trim_start().starts_with("::") { line.replacen("::", "\\::", 1) } else { line }
}

/// With `bracket` in place of the one that would open a command.
pub fn without_openers<'t>(text: &'t str, bracket: &str) -> Cow<'t, str> {
    OPENERS.iter().fold(text.into(), |text, opener| match text.contains(opener) {
        true => text.replace(opener, &opener.replace('[', bracket)).into(),
        false => text,
    })
}

/// For text that must keep its bytes. If it holds a command, it stands between two lines that stop
/// and resume commands. The word that resumes them is the text's hash, so the text cannot hold it.
pub fn fenced(text: String) -> String {
    let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
    let may_have_any = text.contains("::") || text.contains("##[");
    if !may_have_any || !text.split(['\n', '\r']).any(is_command) {
        return text;
    }
    let token = hex(&Sha256::digest(&text)[..16]);
    format!("::stop-commands::{token}\n{text}::{token}::\n")
}
