//! Edits and new files that are applied together or not at all.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use crate::text::{Digest, Edit, SourceFile};

/// Up to this many changes or edits, a search is quicker than an index.
const SEARCHED: usize = 32;

/// Two fixes may hold the same edit or new file, which is then made once.
#[derive(Clone, Debug, Default)]
pub struct Fix {
    /// One for each file.
    pub changes: Vec<Change>,
    index: Option<Box<FixIndex>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: Arc<Path>,
    /// The contents that the edits are for; `None` for a new file, whose text is one insertion.
    pub base: Option<Digest>,
    pub edits: Vec<Edit>,
    /// Long lists of changes that many fixes need, and point to rather than copy. The engine makes one
    /// fix of all that point to a list, so a settled plan has none.
    pub shared: Vec<Arc<[Change]>>,
}

impl Change {
    pub fn edit(file: &SourceFile, mut edits: Vec<Edit>) -> Self {
        // A plan holds the edits of a whole tree at once.
        edits.iter_mut().for_each(|edit| edit.text.shrink_to_fit());
        edits.shrink_to_fit();
        Self { path: file.path.clone(), base: Some(file.digest()), edits, shared: Vec::new() }
    }

    pub fn create(path: &Path, text: String) -> Self {
        let edits = vec![Edit::insert(0, text)];
        Self { path: path.into(), base: None, edits, shared: Vec::new() }
    }

    /// Stands for all of `list`, under the path of its first change. `None` if it is empty.
    pub fn sharing(list: Arc<[Self]>) -> Option<Self> {
        let Self { path, base, .. } = list.first()?;
        Some(Self { path: path.clone(), base: *base, edits: Vec::new(), shared: vec![list] })
    }
}

impl Fix {
    pub fn add(&mut self, mut change: Change) {
        let Some(position) = self.position(&change.path) else {
            if !change.edits.is_empty() || !change.shared.is_empty() {
                // Most fixes stay at one change, and a plan holds thousands of them.
                self.changes.reserve_exact(usize::from(self.changes.is_empty()));
                self.changes.push(change);
            }
            return;
        };
        let known = &mut self.changes[position];
        if known.edits.len() <= SEARCHED {
            change.edits.retain(|edit| !known.edits.contains(edit));
        } else {
            let edits = self.index.get_or_insert_default().edits_of(known);
            change.edits.retain(|edit| !edits.contains(edit));
        }
        known.edits.extend(change.edits);
        change.shared.retain(|list| !known.shared.iter().any(|own| Arc::ptr_eq(own, list)));
        known.shared.extend(change.shared);
    }

    /// The lists that its changes point to.
    pub fn shared(&self) -> impl Iterator<Item = &Arc<[Change]>> {
        self.changes.iter().flat_map(|change| &change.shared)
    }

    fn position(&mut self, path: &Path) -> Option<usize> {
        let is_it = |change: &Change| *change.path == *path;
        if self.changes.len() <= SEARCHED {
            return self.changes.iter().position(is_it);
        }
        let index = self.index.get_or_insert_default();
        for (position, change) in self.changes.iter().enumerate().skip(index.changes_seen) {
            index.positions.insert(change.path.clone(), position);
        }
        index.changes_seen = self.changes.len();
        index.positions.get(path).copied().filter(|at| self.changes.get(*at).is_some_and(is_it))
    }
}

/// Catches up with what was appended to a large fix, whenever it is asked.
#[derive(Clone, Debug, Default)]
struct FixIndex {
    changes_seen: usize,
    positions: HashMap<Arc<Path>, usize>,
    /// For each file, how many of its edits were seen, and those edits.
    edits: HashMap<Arc<Path>, (usize, HashSet<Edit>)>,
}

impl FixIndex {
    fn edits_of(&mut self, change: &Change) -> &HashSet<Edit> {
        let (seen, edits) = self.edits.entry(change.path.clone()).or_default();
        edits.extend(change.edits.iter().skip(*seen).cloned());
        *seen = change.edits.len();
        edits
    }
}

impl FromIterator<Change> for Fix {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        let mut fix = Self::default();
        changes.into_iter().for_each(|change| fix.add(change));
        fix
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_fix_holds_each_file_and_edit_once() {
        let change = |(file, offset): (usize, usize)| Change {
            edits: vec![Edit::insert(offset, "x")],
            ..Change::create(Path::new(&file.to_string()), String::new())
        };
        let places = || (0..50).flat_map(|offset| (0..50).map(move |file| (file, offset)));
        let fix: Fix = places().chain(places()).map(change).collect();
        assert_eq!(Vec::from_iter(fix.changes.iter().map(|change| change.edits.len())), [50; 50]);
    }
}
