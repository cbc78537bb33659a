//! The edits that take templates out of their files, and emptied files out of their kustomizations.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::definitions::WrittenTemplate;
use super::mentions::Mentions;
use crate::migrate::Context;
use crate::model::{Change, Data, Fix, Step};
use crate::render::kustomize::Graph;
use crate::syntax::yaml::{self, Document};
use crate::text::{self, Edit, SourceFile, Span, lines};

/// How the comment above a generated template begins.
const HEADING: &str = "# Asks for ";

pub(super) struct Pruner<'p> {
    pub cx: &'p Context<'p>,
    pub graph: &'p Graph,
    pub mentions: &'p Mentions<'p>,
    /// The files that other fixes change.
    pub edited: HashSet<&'p Path>,
}

/// Templates, with the fix that removes them or the reason why there is none.
type Removal<'t> = (Vec<&'t WrittenTemplate>, Result<Fix, String>);

impl Pruner<'_> {
    /// `templates` are in the order of their files. The files that kustomizations lose are one fix,
    /// because their entries may adjoin.
    pub fn fixes<'t>(&self, templates: &[&'t WrittenTemplate]) -> Vec<Removal<'t>> {
        let (mut removals, mut listed, mut deletions) = (Vec::new(), Vec::new(), Vec::new());
        for of_file in templates.chunk_by(|a, b| a.path() == b.path()) {
            match self.change(of_file) {
                Ok((change, true)) if self.graph.has(&change.path) => {
                    listed.extend(of_file);
                    deletions.push(change);
                }
                result => {
                    removals.push((of_file.to_vec(), result.map(|it| Fix::from_iter([it.0]))))
                }
            }
        }
        if !deletions.is_empty() {
            let entries = self.unlist(&deletions);
            removals.push((listed, entries.map(|it| it.into_iter().chain(deletions).collect())));
        }
        removals
    }

    fn read(&self, path: &Path) -> Result<Arc<SourceFile>, String> {
        self.cx.repository.read(path).map_err(|finding| finding.message.into_owned())
    }

    /// The change of one file, and whether it deletes the file.
    fn change(&self, templates: &[&WrittenTemplate]) -> Result<(Change, bool), String> {
        let file = self.read(templates[0].path())?;
        let text = &file.text;
        let (mut edits, mut documents) = (Vec::new(), 0);
        for of_section in templates.chunk_by(|a, b| a.section == b.section) {
            let document = only_document(text, of_section[0].section)?;
            if of_section[0].member.0.is_empty() {
                edits
                    .push(Edit::replace(document_span(text, &document, of_section[0].section), ""));
                documents += 1;
            } else {
                edits.extend(without_items(&document, of_section).map_err(|error| error.message)?);
            }
        }
        // Another fix may insert a document at the marker.
        if !self.edited.contains(&*file.path) {
            edits.extend(leading_marker(text, &edits).map(|marker| Edit::replace(marker, "")));
        }
        let rest = text::apply(text, &edits).ok_or("two edits overlap")?;
        let count = |text| yaml::values(text).map(|all| all.len()).map_err(|error| error.message);
        if count(&rest)? + documents != count(text)? {
            return Err("the edit would change another object".into());
        }
        let is_emptied = rest.lines().all(|line| ["", "---"].contains(&line.trim()));
        if is_emptied && self.mentions.may_name_file(&file.path) {
            return Err("that would empty this file, and another file mentions it".into());
        }
        if is_emptied {
            edits = vec![Edit::replace(Span::new(0, text.len()), "")];
        }
        Ok((Change::edit(&file, edits), is_emptied))
    }

    fn unlist(&self, deletions: &[Change]) -> Result<Vec<Change>, String> {
        let mut by_lister: BTreeMap<&Arc<Path>, HashSet<&Path>> = BTreeMap::new();
        for Change { path, .. } in deletions {
            for lister in self.graph.listers(path) {
                by_lister.entry(lister).or_default().insert(path);
            }
        }
        by_lister.iter().map(|(lister, deleted)| self.without_entries(lister, deleted)).collect()
    }

    fn without_entries(&self, lister: &Path, deleted: &HashSet<&Path>) -> Result<Change, String> {
        let file = self.read(lister)?;
        let document = only_document(&file.text, Span::new(0, file.text.len()))?;
        let mut desired = document.value().map_err(|error| error.message)?;
        let is_deleted = |entry: &Value| {
            let folder = lister.parent().unwrap_or(Path::new(""));
            self.cx
                .repository
                .resolve(folder, entry.text())
                .is_some_and(|it| deleted.contains(&*it))
        };
        let mut dropped = 0;
        for (key, list) in desired.as_object_mut().into_iter().flatten() {
            if let ("resources" | "bases", Value::Array(entries)) = (&*key.to_lowercase(), list) {
                dropped += entries.extract_if(.., |entry| is_deleted(entry)).count();
            }
        }
        if dropped < deleted.len() {
            return Err(format!("{} uses its file as a patch", lister.display()));
        }
        let edits = document.edit(&desired).map_err(|error| error.message)?;
        Ok(Change::edit(&file, edits))
    }
}

fn only_document(text: &str, section: Span) -> Result<Document<'_>, String> {
    let documents = yaml::parse_section(text, section).map_err(|error| error.message)?;
    documents.into_iter().next().ok_or_else(|| "its file has changed".into())
}

/// The object with its heading. With its `---` too, unless that has other comments below it.
fn document_span(text: &str, document: &Document, section: Span) -> Span {
    let content = document.content();
    let mut start = content.start;
    if lines::opens_line(text, start) {
        start = lines::start(text, start).max(section.start);
        let above = lines::start(text, start.saturating_sub(1));
        if above >= section.start && text[above..start].starts_with(HEADING) {
            start = above;
        }
    }
    let end = lines::next(text, content.end.saturating_sub(1)).min(section.end);
    let (before, after) = (&text[section.start..start], &text[end..section.end]);
    let is_bare = before.trim().is_empty() || before.trim() == "---" && section.start > 0;
    let start = if is_bare && after.trim().is_empty() { section.start } else { start };
    Span::new(start, if after.trim().is_empty() { section.end } else { end })
}

/// The `---` that would be left before the first document, where `edits` remove those above it.
fn leading_marker(text: &str, edits: &[Edit]) -> Option<Span> {
    let first = edits.first().filter(|edit| edit.span.start < yaml::sections(text)[0].end)?;
    let adjoin = |end, edit: &Edit| if edit.span.start == end { edit.span.end } else { end };
    let end = edits.iter().fold(first.span.start, adjoin);
    let marker = Span::new(end, lines::next(text, end));
    (first.text.is_empty()
        && marker.of(text).trim_end() == "---"
        && lines::opens_line(text, first.span.start))
    .then_some(marker)
}

fn without_items(
    document: &Document,
    items: &[&WrittenTemplate],
) -> Result<Vec<Edit>, yaml::Error> {
    let mut desired = document.value()?;
    for WrittenTemplate { member, .. } in items.iter().rev() {
        if let (Some(Value::Array(list)), Some(Step::Index(index))) =
            (member.parent().get_mut(&mut desired), member.0.last())
        {
            list.remove(*index);
        }
    }
    document.edit(&desired)
}
