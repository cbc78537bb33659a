//! The documents of a Kustomize tree as data, with the changes that are being tried on them.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::site::{Origin, Site};
use crate::model::{DataPath, Location};
use crate::repository::Repository;
use crate::syntax::yaml::{self, Document};
use crate::text::{SourceFile, Span, lines};

type Documents = Option<Rc<[Arc<Value>]>>;

#[derive(Clone)]
pub struct Workspace<'a> {
    pub repository: &'a Repository,
    /// As they are on the disk; `None` if unreadable.
    loaded: Rc<RefCell<HashMap<Arc<Path>, Documents>>>,
    pub changed: BTreeMap<Site, Arc<Value>>,
    /// New templates that go in front of an object.
    pub templates: BTreeMap<Origin, Vec<Value>>,
    pub created: BTreeMap<Arc<Path>, Vec<Value>>,
    /// List entries to drop. They stay in `changed` until the end, so that indices hold.
    pub dropped: BTreeSet<(Site, DataPath)>,
}

impl<'a> Workspace<'a> {
    pub fn new(repository: &'a Repository) -> Self {
        let (changed, templates, created, dropped) = Default::default();
        Self { repository, loaded: Rc::default(), changed, templates, created, dropped }
    }

    /// The sites of a file's documents, or `None` if it cannot be read.
    pub fn documents(&self, file: &Arc<Path>) -> Option<Vec<Site>> {
        let count =
            self.created.get(file).map(Vec::len).or_else(|| Some(self.load(file)?.len()))?;
        Some((0..count).map(|document| Site::new(file, document)).collect())
    }

    /// The sites of the documents in the string at `at`.
    pub fn inline_documents(&self, holder: &Site, at: &DataPath) -> Option<Vec<Site>> {
        let count = yaml::parse(at.get(&self.get(holder)).as_str()?).ok()?.len();
        Some(
            (0..count)
                .map(|document| Site { inline: Some((at.clone(), document)), ..holder.clone() })
                .collect(),
        )
    }

    /// Null where there is nothing.
    pub fn get(&self, site: &Site) -> Arc<Value> {
        let read = || match &site.inline {
            Some((at, index)) => Some(
                yaml::parse(at.get(&self.get(&site.outer())).as_str()?)
                    .ok()?
                    .get(*index)?
                    .value()
                    .ok()?
                    .into(),
            ),
            None => match self.created.get(&site.file) {
                Some(values) => Some(values.get(site.document)?.clone().into()),
                None => self.load(&site.file)?.get(site.document).cloned(),
            },
        };
        self.changed.get(site).cloned().or_else(read).unwrap_or_default()
    }

    pub fn edit(&mut self, site: &Site) -> &mut Value {
        let current = self.get(site);
        Arc::make_mut(self.changed.entry(site.clone()).or_insert(current))
    }

    fn load(&self, file: &Arc<Path>) -> Documents {
        let read = || {
            let file = self.repository.read(file).ok()?;
            yaml::parse(&file.text)
                .ok()?
                .iter()
                .map(|document| document.value().ok().map(Arc::new))
                .collect()
        };
        self.loaded.borrow_mut().entry(file.clone()).or_insert_with(read).clone()
    }

    /// Where `at` is written in a site, and the extent of the object at `member` there.
    pub fn locate(&self, site: &Site, member: &DataPath, at: &DataPath) -> (Location, Span) {
        let found = self.repository.read(&site.file).ok().and_then(|file| {
            let documents = yaml::parse(&file.text).ok()?;
            let document = documents.get(site.document)?;
            Some(match &site.inline {
                None => (
                    Location::new(&file, document.locate(&member.join(at))),
                    crate::render::bundle::extent(document, member),
                ),
                Some((string, index)) => {
                    let span = locate_inline(&file, document, string, *index, at)
                        .unwrap_or_else(|| document.locate(string));
                    (
                        Location::new(&file, span),
                        document.value_span(&string.parent()).unwrap_or(span),
                    )
                }
            })
        });
        found.unwrap_or_else(|| (Location::of_file(site.file.clone()), Span::at(0)))
    }
}

/// Only a literal block has the same lines in the file as in its value.
fn locate_inline(
    file: &SourceFile,
    holder: &Document,
    string: &DataPath,
    index: usize,
    at: &DataPath,
) -> Option<Span> {
    let block = holder.value_span(string).filter(|span| span.of(&file.text).starts_with('|'))?;
    let value = holder.value().ok()?;
    let text = string.get(&value).as_str()?;
    let inner = yaml::parse(text).ok()?.get(index)?.locate(at);
    let line = (0..=text[..inner.start].matches('\n').count())
        .fold(block.start, |offset, _| lines::next(&file.text, offset));
    let start =
        lines::end(&file.text, line).checked_sub(lines::end(text, inner.start) - inner.start)?;
    Some(Span::new(start, start + inner.len()))
}
