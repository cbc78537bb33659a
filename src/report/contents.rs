//! What a run has to report, in the order in which it is shown.

use std::path::{Path, PathBuf};

use super::job_log::readable;
use crate::git;
use crate::model::{Finding, Fix, Location, Migration, Plan, RequestStatus, Severity};
use crate::repository::Repository;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Preview,
    Check,
    /// The fixes are on the disk, or on standard output.
    Applied,
}

pub struct Report {
    /// One for each repository that a PATH is in.
    pub parts: Vec<Part>,
    pub mode: Mode,
    /// Whether standard output takes colours, and so is for reading rather than for `git apply`.
    pub colour: bool,
    /// The flags and PATHs of this run, each after a space, as a shell reads them.
    pub arguments: String,
}

pub struct Part {
    pub repository: Repository,
    pub plan: Plan,
}

/// A finding with what is needed to show it.
#[derive(Clone, Copy)]
pub struct Entry<'r> {
    pub finding: &'r Finding,
    pub migration: Option<&'r Migration>,
    pub repository: &'r Repository,
}

impl<'r> Entry<'r> {
    /// As the user would name it from the working directory.
    pub fn path_of(&self, location: &Location) -> PathBuf {
        self.repository.display(&location.path)
    }

    pub fn git_path(&self, path: &Path) -> String {
        git_path(self.repository, path)
    }

    /// The fix that removes it.
    pub fn fix(&self) -> Option<&'r Fix> {
        self.migration.filter(|_| self.finding.fixable).map(|migration| &migration.fix)
    }
}

impl Report {
    /// The command that does `action`, such as ` --write`, to what this run looked at.
    pub fn command(&self, action: &str) -> String {
        readable(&format!("gpu2dra{action}{}", self.arguments))
    }

    /// Those that are wanted, by file and position.
    pub fn entries(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Entry<'_>> {
        let mut all = Vec::new();
        for Part { repository, plan } in &self.parts {
            let first = all.len();
            let entry = |(finding, migration)| Entry { finding, migration, repository };
            all.extend(plan.all_findings().map(entry).filter(&is_wanted));
            all[first..].sort_by_key(|Entry { finding, .. }| {
                (
                    finding.location.path.as_os_str().as_encoded_bytes(),
                    finding.location.span.start,
                    finding.severity,
                    finding.rule.id,
                    &*finding.message,
                )
            });
        }
        all
    }

    /// The entries that hold for the files as they now are: without what a fix has removed, and without
    /// the notes on a fix, which are in the summary.
    pub fn standing(&self) -> Vec<Entry<'_>> {
        self.entries(|Entry { finding, migration, .. }| match finding.fixable {
            true => self.mode != Mode::Applied,
            false => finding.severity != Severity::Note || migration.is_none(),
        })
    }

    pub fn migrations(&self) -> impl Iterator<Item = &Migration> {
        self.parts.iter().flat_map(|part| &part.plan.migrations)
    }

    pub fn count(&self, severity: Severity) -> usize {
        self.parts
            .iter()
            .flat_map(|part| part.plan.all_findings())
            .filter(|(finding, _)| finding.severity == severity)
            .count()
    }

    /// The files within PATH that were searched.
    pub fn files(&self) -> usize {
        self.parts.iter().map(|part| part.repository.searched()).sum()
    }

    pub fn migrated(&self) -> usize {
        self.migrations().map(|migration| migration.workloads.len()).sum()
    }

    pub fn refused(&self) -> usize {
        self.parts.iter().map(|part| part.plan.refused.len()).sum()
    }

    /// The requests that cannot be followed to a pod.
    pub fn manual(&self) -> usize {
        let requests = self.parts.iter().flat_map(|part| &part.plan.requests);
        requests.filter(|request| request.status == RequestStatus::Manual).count()
    }
}

/// As a forge names a file: from the top of the work tree, with forward slashes.
pub fn git_path(repository: &Repository, path: &Path) -> String {
    let root = repository.root();
    let inside = git::top(root).and_then(|top| Some(root.strip_prefix(top).ok()?.join(path)));
    let name = inside.unwrap_or_else(|| repository.diff_name(path));
    name.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}
