//! Keeps a review to the objects that the change touches.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::api::{Change, Diff};
use super::hunks::Hunks;
use super::identity::WrittenIdentity;
use super::proposal::{chart_of_template, is_stale_helper};
use crate::migrate::hazards::{IMMUTABLE_WORKLOAD, ROLLING_UPDATE};
use crate::model::{Finding, Migration, Plan};
use crate::report::git_path;
use crate::repository::{Format, Repository, Topics};
use crate::syntax::yaml;
use crate::text::{SourceFile, Span, lines};

pub fn keep_touched(plan: &mut Plan, repository: &Repository, change: &Change) {
    let diffs = change.files.iter().map(|file| (file.path.as_str(), &file.diff)).collect();
    let mut touched = Touched { repository, diffs, files: HashMap::new() };
    plan.migrations.retain(|migration| touched.migration(migration));
    plan.refused.retain(|refusal| touched.workload(&refusal.findings[0]));
    plan.findings.retain(|finding| touched.finding(finding));
    for migration in &mut plan.migrations {
        migration.findings.retain(|found| !(is_about_old_pods(found) && touched.is_new(found)));
    }
}

fn is_about_old_pods(finding: &Finding) -> bool {
    [&ROLLING_UPDATE, &IMMUTABLE_WORKLOAD].contains(&finding.rule)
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
    old_objects: HashSet<WrittenIdentity>,
}

impl<'a> Touched<'a> {
    fn migration(&mut self, migration: &Migration) -> bool {
        migration.findings.iter().any(|finding| finding.fixable && self.fixed(finding))
            || migration.workloads.iter().any(|each| self.span(&each.location.path, each.extent))
    }

    fn fixed(&mut self, finding: &Finding) -> bool {
        let chart = chart_of_template(self.repository, &finding.location.path);
        self.workload(finding)
            || chart.is_some_and(|chart| self.values_of(chart))
            || is_stale_helper(finding) && self.configuration()
    }

    /// Whether the change alters a limit in a values file of the chart. A finding points to one value
    /// only, however many files set it.
    fn values_of(&self, chart: &Path) -> bool {
        let repository = self.repository;
        let is_limit = |line: &str| repository.topics_in(line).any_of(Topics::ACCELERATOR);
        let is_values = |path: &Path| {
            Format::of(path) == Format::Manifest && chart_of_template(repository, path).is_none()
        };
        let changed = repository.files_under(chart).filter(|path| is_values(path));
        changed.filter_map(|path| self.hunks(path)).any(|hunks| hunks.changed().any(is_limit))
    }

    fn configuration(&self) -> bool {
        self.diffs.keys().any(|path| Path::new(path).ends_with("gpu2dra.toml"))
    }

    /// Whether the change adds the object of this finding, which then has no pods yet.
    fn is_new(&mut self, finding: &Finding) -> bool {
        self.compared(&finding.location.path).is_some_and(|(file, _)| file.adds(finding.extent))
    }

    /// Also through what feeds it, such as a value of its chart.
    fn workload(&mut self, finding: &Finding) -> bool {
        self.finding(finding) || finding.related.iter().any(|(at, _)| self.span(&at.path, at.span))
    }

    fn finding(&mut self, finding: &Finding) -> bool {
        self.span(&finding.location.path, finding.extent)
    }

    fn span(&mut self, path: &Arc<Path>, extent: Span) -> bool {
        // A finding about a whole file has no extent.
        self.diffs.contains_key(&*git_path(self.repository, path))
            && (extent.is_empty()
                || self.compared(path).is_none_or(|(file, hunks)| file.is_touched(hunks, extent)))
    }

    fn hunks(&self, path: &Path) -> Option<&'a Hunks> {
        match *self.diffs.get(&*git_path(self.repository, path))? {
            Diff::Shown(hunks) | Diff::Local(hunks) => Some(hunks),
            Diff::Unknown => None,
        }
    }

    fn compared(&mut self, path: &Arc<Path>) -> Option<(&Compared, &'a Hunks)> {
        let hunks = self.hunks(path)?;
        let compare = || Some(Compared::new(self.repository.read(path).ok()?, hunks));
        Some((self.files.entry(path.clone()).or_insert_with(compare).as_ref()?, hunks))
    }
}

impl Compared {
    fn new(file: Arc<SourceFile>, hunks: &Hunks) -> Self {
        let old = hunks.undo(&file.text);
        let documents = yaml::sections(&old).into_iter().map(|span| content(&old, span).of(&old));
        let old_documents: HashSet<String> =
            documents.filter(|text| !text.trim().is_empty()).map(str::to_owned).collect();
        let old_objects = old_documents.iter().filter_map(|it| WrittenIdentity::of(it)).collect();
        Self { file, old_documents, old_objects }
    }

    fn adds(&self, extent: Span) -> bool {
        let is_yaml = Format::of(&self.file.path) == Format::Manifest;
        let identity = self.file.text.get(extent.range()).and_then(WrittenIdentity::of);
        self.old_documents.is_empty()
            || is_yaml && identity.is_some_and(|identity| !self.old_objects.contains(&identity))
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
