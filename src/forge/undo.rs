//! Takes a change back by the forge's diff, for a shallow clone that lacks its base.

use std::path::Path;

use super::api::{Change, ChangedFile, Diff};
use crate::config::Config;
use crate::repository::Repository;
use crate::text::{Encoding, SourceFile};

/// A file whose diff is withheld stays as it is. One that the change adds becomes empty.
pub fn without_change(
    repository: &Repository,
    config: &Config,
    top: &Path,
    change: &Change,
) -> Repository {
    let folder = repository.root().strip_prefix(top).unwrap_or(Path::new(""));
    let file = |path: &str, text: String| {
        let path = Path::new(path).strip_prefix(folder).ok()?;
        (!config.exclude.matches(path)).then(|| SourceFile::new(path.into(), text, Encoding::Utf8))
    };
    let undo = |changed: &ChangedFile, text: &str| match &changed.diff {
        Diff::Shown(hunks) | Diff::Local(hunks) => file(&changed.old_path, hunks.undo(text)),
        Diff::Unknown => None,
    };
    let (mut renamed, mut restored) = (Vec::new(), Vec::new());
    for changed in &change.files {
        let path = Path::new(&changed.path).strip_prefix(folder).ok();
        let now = path.filter(|path| repository.has(path)).and_then(|it| repository.read(it).ok());
        let Some(old) = now.and_then(|now| undo(changed, &now.text)) else { continue };
        renamed.extend(file(&changed.path, String::new()).filter(|new| new.path != old.path));
        restored.push(old);
    }
    restored.extend(change.deleted.iter().filter_map(|deleted| undo(deleted, "")));
    repository.with_files(renamed.into_iter().chain(restored))
}
