//! Shows the result of a run. Nothing else prints findings or diffs.

mod contents;
pub mod diff;
pub mod github;
mod gitlab;
mod identity;
pub mod inventory;
mod job_log;
mod json;
mod originals;
mod output;
mod rdjson;
mod sarif;
mod suggestion;
mod summary;
mod terminal;

use std::io::Write;

use anyhow::Result;
pub use contents::{Entry, Mode, Part, Report, git_path};
pub use identity::{Subjects, qualified_name};
pub use job_log::readable;
pub use originals::Originals;
pub use suggestion::Suggestion;
pub use summary::summary;
pub use terminal::findings;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Findings, as a compiler prints them
    Text,
    /// A unified diff
    Diff,
    /// One object, with findings and a summary
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// A Code Quality report for GitLab
    Gitlab,
    /// Diagnostics for reviewdog
    Rdjson,
    /// With --inventory, a page for a tracking issue
    Markdown,
}

impl Format {
    pub fn write(self, report: &Report, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Text => terminal::findings(report, true, out),
            Self::Diff => diff::write(report, out),
            Self::Json => json::write(report, out),
            Self::Sarif => sarif::write(report, out),
            Self::Github => github::write(report.standing(), out),
            Self::Gitlab => gitlab::write(report, out),
            Self::Rdjson => rdjson::write(report, out),
            Self::Markdown => inventory::markdown(report, out),
        }
    }
}
