//! Keeps a review to the objects that the change touches.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::api::{Change, Diff};
use super::hunks::Hunks;
use crate::model::{Finding, Migration, Plan};
use crate::report::git_path;
use crate::repository::Repository;
use crate::syntax::yaml;
use crate::text::{SourceFile, Span, lines};

pub fn keep_touched(plan: &mut Plan, repository: &Repository, change: &Change) {
    let diffs = change.files.iter().map(|file| (file.path.as_str(), &file.diff)).collect();
    let mut touched = Touched { repository, diffs, files: HashMap::new() };
    plan.migrations.retain(|migration| touched.migration(migration));
    plan.refused.retain(|refusal| touched.workload(&refusal.findings[0]));
    plan.findings.retain(|finding| touched.finding(finding));
}

struct Touched<'a> {
    repository: &'a Repository,
    diffs: HashMap<&'a str, &'a Diff>,
    files: HashMap<Arc<Path>, Option<Compared>>,
}

struct Compared {
    file: Arc<SourceFile>,
    /// The YAML documents that it had before the change.
    old_documents: HashSet<String>,
}

impl Touched<'_> {
    fn migration(&mut self, migration: &Migration) -> bool {
        migration.findings.iter().any(|finding| finding.fixable && self.workload(finding))
            || migration.workloads.iter().any(|each| self.span(&each.location.path, each.extent))
    }

    /// Also through what feeds it, such as a value of its chart.
    fn workload(&mut self, finding: &Finding) -> bool {
        self.finding(finding) || finding.related.iter().any(|(at, _)| self.span(&at.path, at.span))
    }

    fn finding(&mut self, finding: &Finding) -> bool {
        self.span(&finding.location.path, finding.extent)
    }

    fn span(&mut self, path: &Arc<Path>, extent: Span) -> bool {
        let hunks = match self.diffs.get(&*git_path(self.repository, path)) {
            None => return false,
            Some(Diff::Unknown) => return true,
            Some(Diff::Shown(hunks) | Diff::Local(hunks)) => hunks,
        };
        let compare = || Some(Compared::new(self.repository.read(path).ok()?, hunks));
        let compared = self.files.entry(path.clone()).or_insert_with(compare);
        // A finding about a whole file has no extent.
        extent.is_empty() || compared.as_ref().is_none_or(|file| file.is_touched(hunks, extent))
    }
}

impl Compared {
    fn new(file: Arc<SourceFile>, hunks: &Hunks) -> Self {
        let old = hunks.undo(&file.text);
        let documents =
            yaml::sections(&old).into_iter().map(|span| content(&old, span).of(&old).to_owned());
        Self { old_documents: documents.collect(), file }
    }

    /// A diff may borrow the first lines of an old document to show a new one beside it, so the text decides.
    fn is_touched(&self, hunks: &Hunks, extent: Span) -> bool {
        let text = &self.file.text;
        let Some(span) = text.get(extent.range()).map(|_| content(text, extent)) else {
            return true;
        };
        hunks.touch(&(self.file.line(span.start)..=self.file.line(span.end)))
            && !self.old_documents.contains(&span.of(text).replace("\r\n", "\n"))
    }
}

/// Without the blank lines and document markers around it.
fn content(text: &str, span: Span) -> Span {
    let (mut found, mut start) = (None::<Span>, span.start);
    while start < span.end {
        let line = Span::new(start, lines::end(text, start).min(span.end));
        if !["", "---", "..."].contains(&line.of(text).trim()) {
            found = Some(Span::new(found.unwrap_or(line).start, line.end));
        }
        start = lines::next(text, start);
    }
    found.unwrap_or(span)
}
