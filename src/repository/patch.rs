//! All that a set of fixes does to one file.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::files::Repository;
use super::index::bytes;
use crate::model::{Change, Fix};
use crate::text::{self, Digest, Edit, Encoding, SourceFile};

#[derive(Debug)]
pub struct Patch<'f> {
    pub path: &'f Arc<Path>,
    /// `None` for a new file.
    pub base: Option<Digest>,
    /// Sorted, each once.
    pub edits: Vec<&'f Edit>,
}

/// A file that a patch leaves without a byte is removed.
pub fn is_removed(edited: &SourceFile) -> bool {
    edited.text.is_empty() && edited.encoding == Encoding::Utf8
}

impl Repository {
    /// The repository as it would be after `fixes`.
    pub fn with_fixes<'f>(&self, fixes: impl IntoIterator<Item = &'f Fix>) -> Result<Self> {
        let patched = Patch::all(fixes).into_iter().map(|patch| Ok(patch.apply(self)?.1));
        let (removed, edited): (Vec<_>, Vec<_>) =
            patched.collect::<Result<Vec<_>>>()?.into_iter().partition(is_removed);
        let removed: HashSet<_> = removed.iter().map(|file| &*file.path).collect();
        Ok(self.with_files(edited).retaining(|path| !removed.contains(path)))
    }
}

impl<'f> Patch<'f> {
    /// In the order of their paths.
    pub fn all(fixes: impl IntoIterator<Item = &'f Fix>) -> Vec<Self> {
        let mut by_file: BTreeMap<&[u8], Vec<&Change>> = BTreeMap::new();
        let mut seen = HashSet::new();
        for fix in fixes {
            let shared = fix.shared().filter(|list| seen.insert(list.as_ptr()));
            for change in fix.changes.iter().chain(shared.flat_map(|list| list.iter())) {
                by_file.entry(bytes(&change.path)).or_default().push(change);
            }
        }
        by_file.into_values().map(|changes| Self::of(&changes)).collect()
    }

    fn of(changes: &[&'f Change]) -> Self {
        let mut edits: Vec<&Edit> = changes.iter().flat_map(|change| &change.edits).collect();
        if changes.len() > 1 {
            let mut seen = HashSet::new();
            edits.retain(|edit| seen.insert(*edit));
        }
        // What one fix adds to the end of a document goes before the document that another puts there.
        edits.sort_by_key(|edit| (edit.span, edit.text.starts_with("---")));
        Self { path: &changes[0].path, base: changes[0].base, edits }
    }

    /// The file that the edits were planned for, which is empty if it is new.
    pub fn original(&self, repository: &Repository) -> Result<Arc<SourceFile>> {
        let name = || repository.display(self.path).display().to_string();
        let Some(base) = self.base else {
            ensure!(
                !repository.exists(self.path),
                "{} appeared while gpu2dra was running; run it again",
                name()
            );
            return Ok(Arc::new(SourceFile::new(self.path.clone(), String::new(), Encoding::Utf8)));
        };
        let file = repository
            .read(self.path)
            .map_err(|finding| anyhow!("{}: {}", name(), finding.message))?;
        ensure!(
            file.digest() == base,
            "{} changed while gpu2dra was running; run it again",
            name()
        );
        Ok(file)
    }

    /// The file before and after.
    pub fn apply(&self, repository: &Repository) -> Result<(Arc<SourceFile>, SourceFile)> {
        let original = self.original(repository)?;
        let edited = text::apply(&original.text, self.edits.iter().copied());
        let edited = original.with_text(
            edited.with_context(|| format!("two edits of {} overlap", self.path.display()))?,
        );
        Ok((original, edited))
    }
}
