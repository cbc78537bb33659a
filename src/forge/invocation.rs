//! The command that gives a reader the migration that a comment shows.

use std::collections::BTreeSet;
use std::path::Path;

use super::proposal::Proposal;
use crate::model::{Assurance, Migration};
use crate::repository::Repository;
use crate::text::{path_argument, shell_word};

/// With more files than this, the command names the PATHs of the review instead.
const MAX_NAMED_FILES: usize = 20;

/// How the review was started, so that a reader can get the same migration.
pub struct Invocation {
    /// The flags that shape a migration.
    pub flags: Vec<String>,
    /// From the top of the work tree.
    pub paths: Vec<String>,
}

impl Invocation {
    pub(super) fn command(&self, proposals: &[Proposal]) -> String {
        let needed: BTreeSet<String> = proposals.iter().flat_map(paths_of).collect();
        let is_covered = |path: &str| {
            let mut folders = Path::new(path).ancestors().skip(1);
            folders.any(|folder| needed.contains(&*folder.to_string_lossy()))
        };
        let mut paths: Vec<&String> = needed.iter().filter(|path| !is_covered(path)).collect();
        if paths.len() > MAX_NAMED_FILES || proposals.iter().any(may_have_overlays) {
            paths = self.paths.iter().collect();
        }
        let paths = paths.into_iter().map(|path| path_argument(path.trim_end_matches('/')));
        let words = self.flags.iter().cloned().chain(paths);
        let words: Vec<String> = words.map(|word| shell_word(&word)).collect();
        format!("gpu2dra --write {}", words.join(" "))
    }
}

/// Every overlay of a base must be in PATH, also one that the fix does not edit.
fn may_have_overlays(proposal: &Proposal) -> bool {
    let changes = proposal.migration.fix.changes.iter();
    changes
        .flat_map(|change| change.path.ancestors())
        .any(|folder| proposal.repository.kustomization_in(folder).is_some())
}

/// What PATH must cover for the fix to be made.
fn paths_of(proposal: &Proposal) -> Vec<String> {
    let Migration { fix, workloads, assurance, .. } = proposal.migration;
    // A new file can be named only through its folder, and a chart only as a whole.
    let is_spread = fix.changes.len() > 1 || *assurance != Assurance::Evaluated;
    let changed = fix.changes.iter().map(|change| &*change.path);
    let named = changed.chain(workloads.iter().map(|workload| &*workload.location.path));
    let named =
        named.map(|path| if is_spread { folder_of(proposal.repository, path) } else { path });
    named.map(|path| proposal.git_path(path).trim_end_matches('/').to_owned()).collect()
}

/// The outermost chart that holds `path`, or else the nearest folder that exists.
fn folder_of<'p>(repository: &Repository, path: &'p Path) -> &'p Path {
    let folders = || path.ancestors().skip(1);
    let chart = folders().filter(|folder| repository.has(&folder.join("Chart.yaml"))).last();
    let existing = || folders().find(|folder| repository.files_under(folder).next().is_some());
    chart.or_else(existing).unwrap_or(Path::new(""))
}
