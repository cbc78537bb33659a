//! The hidden files that a write makes beside the files that it changes.

use std::path::{Path, PathBuf};

use crate::text::short_hash;

const PREFIX: &str = ".gpu2dra-";
const JOURNAL_PREFIX: &str = ".gpu2dra-journal-";

/// Holds the new contents until they are renamed into place.
pub(super) fn staged(target: &Path) -> PathBuf {
    sibling(target, "new")
}

/// Holds the old contents until every file of the batch is in place.
pub(super) fn kept(target: &Path) -> PathBuf {
    sibling(target, "old")
}

pub(super) fn spare(target: &Path) -> PathBuf {
    sibling(target, "tmp")
}

/// A hidden name beside `target` that fits wherever that does.
fn sibling(target: &Path, role: &str) -> PathBuf {
    let name = format!("{:?}", target.file_name().unwrap_or_default());
    let hashes = short_hash(&name) + &short_hash(&format!("{name}."));
    target.with_file_name(format!("{PREFIX}{hashes}.{role}"))
}

pub(super) fn is_sibling(path: &Path) -> bool {
    let parts =
        path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX)?.split_once('.'));
    parts.is_some_and(|(hashes, role)| {
        hashes.len() == 12
            && hashes.bytes().all(|digit| digit.is_ascii_hexdigit())
            && ["new", "old", "tmp"].contains(&role)
    })
}

/// Of the batch whose first file is `first`.
pub(super) fn journal(root: &Path, first: &Path) -> PathBuf {
    root.join(format!("{JOURNAL_PREFIX}{}", short_hash(&format!("{first:?}"))))
}

pub(super) fn journals_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let is_journal = |name: &[u8]| name.starts_with(JOURNAL_PREFIX.as_bytes());
    let journals = entries.filter(|entry| is_journal(entry.file_name().as_encoded_bytes()));
    let mut paths = Vec::from_iter(journals.map(|entry| entry.path()));
    paths.sort();
    paths
}
