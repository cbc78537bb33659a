//! What is remembered of each file.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::path::{MAIN_SEPARATOR, Path};
use std::sync::Arc;

use rayon::prelude::*;

use super::scan::Topics;
use crate::text::SourceFile;

pub const MAX_FILE_SIZE: u64 = 64 << 20;

#[derive(Clone, Debug)]
pub(super) struct IndexedFile {
    pub path: Arc<Path>,
    pub topics: Topics,
    /// What the walk read, if that is sure to be needed again and there was room for it.
    pub kept: Option<Arc<SourceFile>>,
}

/// Comparing these is several times as fast as comparing components.
pub(super) fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// `path` from `root`, if it is there.
pub(super) fn relative<'p>(root: &Path, path: &'p Path) -> Option<&'p Path> {
    let as_text = || path.to_str()?.strip_prefix(root.to_str()?)?.strip_prefix(MAIN_SEPARATOR);
    as_text().map(Path::new).or_else(|| path.strip_prefix(root).ok())
}

/// Folders of these names are never entered.
const FOREIGN: [&str; 2] = [".git", "node_modules"];

pub(super) fn is_foreign(name: &OsStr) -> bool {
    FOREIGN.iter().any(|foreign| name == *foreign)
}

/// Most paths are ruled out without being split.
pub(super) fn ends_in_foreign(path: &Path) -> bool {
    FOREIGN.iter().any(|name| bytes(path).ends_with(name.as_bytes()) && path.ends_with(name))
}

/// By the bytes of their paths. Of several with one path, the first stays.
pub(super) fn sort(files: &mut Vec<IndexedFile>) {
    files.par_sort_by(|a, b| order(&a.path, &b.path));
    files.dedup_by(|a, b| order(&a.path, &b.path).is_eq());
}

/// That of their bytes. Paths are short, so eight bytes at a time beats a call of `memcmp`.
fn order(a: &Path, b: &Path) -> Ordering {
    let (mut a, mut b) = (bytes(a), bytes(b));
    while let Some((one, other)) = a.first_chunk().zip(b.first_chunk()) {
        if one != other {
            return u64::from_be_bytes(*one).cmp(&u64::from_be_bytes(*other));
        }
        (a, b) = (&a[8..], &b[8..]);
    }
    a.iter().cmp(b)
}

pub(super) fn position(sorted: &[IndexedFile], path: &Path) -> Result<usize, usize> {
    sorted.binary_search_by(|file| order(&file.path, path))
}

/// The file at `folder`, or those below it.
pub(super) fn under<'s>(
    sorted: &'s [IndexedFile],
    folder: &'s Path,
) -> impl Iterator<Item = &'s Arc<Path>> {
    let first = position(sorted, folder).unwrap_or_else(|at| at);
    let nearby = sorted[first..].iter().map(|file| &file.path);
    nearby
        .take_while(move |path| bytes(path).starts_with(bytes(folder)))
        .filter(move |path| path.starts_with(folder))
}
