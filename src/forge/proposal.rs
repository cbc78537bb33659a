//! A fix that a review offers.

use std::path::Path;

use crate::model::{Finding, Migration};
use crate::report::{self, Entry, Report};
use crate::repository::Repository;
use crate::sources::{OUTDATED_HELPER, STALE_HELPER};
use crate::text::path_argument;

#[derive(Clone, Copy)]
pub struct Proposal<'r> {
    pub migration: &'r Migration,
    pub repository: &'r Repository,
}

impl<'r> Proposal<'r> {
    pub fn all(report: &'r Report) -> impl Iterator<Item = Self> {
        report.parts.iter().flat_map(|part| {
            part.plan
                .migrations
                .iter()
                .map(|migration| Self { migration, repository: &part.repository })
        })
    }

    /// The findings that it removes.
    pub fn fixed(self) -> impl Iterator<Item = Entry<'r>> {
        self.entries().filter(|entry| entry.finding.fixable)
    }

    /// The warnings and notes that hold once it is applied.
    pub fn caveats(self) -> impl Iterator<Item = Entry<'r>> {
        self.entries().filter(|entry| !entry.finding.fixable)
    }

    pub fn git_path(&self, path: &Path) -> String {
        report::git_path(self.repository, path)
    }

    /// The same, as an argument of a command that runs at the top of the work tree.
    pub fn argument(&self, path: &Path) -> String {
        path_argument(self.git_path(path).trim_end_matches('/'))
    }

    fn entries(self) -> impl Iterator<Item = Entry<'r>> {
        let Self { migration, repository } = self;
        migration.findings.iter().map(move |finding| Entry {
            finding,
            migration: Some(migration),
            repository,
        })
    }
}

pub fn is_stale_helper(finding: &Finding) -> bool {
    [&STALE_HELPER, &OUTDATED_HELPER].contains(&finding.rule)
}

/// The folder of the chart that has `path` among its templates.
pub fn chart_of_template<'p>(repository: &Repository, path: &'p Path) -> Option<&'p Path> {
    let folders = path.ancestors().skip(1).filter(|folder| folder.ends_with("templates"));
    folders.filter_map(Path::parent).find(|chart| repository.has(&chart.join("Chart.yaml")))
}
