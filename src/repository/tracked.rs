//! Asks git's index which files it tracks, such as those that `.gitignore` matches all the same.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::git_index;
use super::index::{self, IndexedFile, is_foreign, relative};
use super::locate::Place;

/// The absolute paths of tracked files that the walk did not reach. `work_trees` are the nested
/// repositories that it came across.
pub(super) fn unreached(
    place: &Place,
    reached: &[IndexedFile],
    work_trees: &[PathBuf],
) -> Vec<PathBuf> {
    let mut pending = work_trees.to_vec();
    pending.extend(work_tree_around(&place.root).map(Path::to_owned));
    let (mut seen, mut hidden) = (HashSet::new(), Vec::new());
    while let Some(top) = pending.pop() {
        if !seen.insert(top.clone()) {
            continue;
        }
        for tracked in git_index::read(&top) {
            let absolute = top.join(&tracked.path);
            let Some(path) = relative(&place.root, &absolute) else { continue };
            if tracked.is_submodule {
                pending.extend(is_real(&absolute).then_some(absolute));
            } else if index::position(reached, path).is_err()
                && (place.whole || place.covers(path))
                && !path.iter().any(is_foreign)
            {
                hidden.push(absolute);
            }
        }
    }
    // An `.ignore` file is how a user hides a tracked file from tools, so that still holds.
    let mut hidden_by_user = DotIgnores::default();
    hidden.retain(|path| !hidden_by_user.hide(path) && path.parent().is_some_and(is_real));
    hidden
}

/// Those of the absolute `paths` that git tracks in the work tree around `folder`.
pub fn tracked_among(folder: &Path, paths: &[PathBuf]) -> Vec<PathBuf> {
    let Some(top) = work_tree_around(folder).filter(|_| !paths.is_empty()) else {
        return Vec::new();
    };
    let wanted: HashSet<&PathBuf> = paths.iter().collect();
    let tracked = git_index::read(top).into_iter().map(|tracked| top.join(tracked.path));
    tracked.filter(|path| wanted.contains(path)).collect()
}

fn work_tree_around(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|top| top.join(".git").exists())
}

/// Whether an absolute path exists, and leads through no link.
fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

/// The `.ignore` file of each folder that was asked about.
#[derive(Default)]
struct DotIgnores(HashMap<PathBuf, Gitignore>);

impl DotIgnores {
    fn hide(&mut self, file: &Path) -> bool {
        let mut verdicts = file.ancestors().skip(1).filter_map(|folder| {
            let rules = (self.0.entry(folder.to_owned()))
                .or_insert_with(|| Gitignore::new(folder.join(".ignore")).0);
            let verdict = rules.matched_path_or_any_parents(file, false);
            (!verdict.is_none()).then(|| verdict.is_ignore())
        });
        verdicts.next().unwrap_or(false)
    }
}
