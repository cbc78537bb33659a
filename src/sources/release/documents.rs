//! The documents that releases and their values are written in, each parsed once.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::values;
use crate::deploy::{Release, ValuesLayer, ValuesOrigin, Written};
use crate::model::{Data, DataPath, Location};
use crate::render::bundle;
use crate::syntax::yaml::{self, Document};
use crate::text::{Span, lines};

pub type DocumentId = (Arc<Path>, Span);

pub fn id(written: &Written) -> DocumentId {
    (written.file.path.clone(), written.document)
}

/// Where a layer is written, if it can be edited there.
pub fn holder(layer: &ValuesLayer) -> Option<&Written> {
    match &layer.origin {
        ValuesOrigin::Mapping(written) | ValuesOrigin::Text { string: written, .. } => {
            Some(written)
        }
        ValuesOrigin::Computed(_) => None,
    }
}

pub struct ParsedDocument<'d> {
    pub tree: Document<'d>,
    pub value: Value,
}

#[derive(Default)]
pub struct Documents<'d>(Mutex<HashMap<DocumentId, Option<Arc<ParsedDocument<'d>>>>>);

impl<'d> Documents<'d> {
    /// `None` for a template that is YAML only once it has run.
    pub fn get(&self, written: &'d Written) -> Option<Arc<ParsedDocument<'d>>> {
        let parse = || {
            let mut all = yaml::parse_section(&written.file.text, written.document).ok()?;
            let tree = all.drain(..).next()?;
            Some(Arc::new(ParsedDocument { value: tree.value().ok()?, tree }))
        };
        let mut parsed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        parsed.entry(id(written)).or_insert_with(parse).clone()
    }

    /// What is written there, before any variable is filled in.
    pub fn value(&self, written: &'d Written) -> Value {
        self.get(written).map(|parsed| written.at.get(&parsed.value).clone()).unwrap_or_default()
    }

    /// The key that `at` leads to below `written`, or its nearest ancestor.
    pub fn locate(&self, written: &'d Written, at: &DataPath) -> Location {
        let span = self.get(written).map(|parsed| {
            parsed.tree.locate(&values::as_written(&parsed.value, &written.at.join(at)))
        });
        Location::new(&written.file, span.unwrap_or(written.document))
    }

    pub fn extent(&self, written: &'d Written) -> Span {
        self.get(written).map_or(written.document, |it| bundle::extent(&it.tree, &written.at))
    }

    /// Where the strongest layer sets a value, and the text in which an ignore comment covers it.
    pub fn locate_value(&self, release: &'d Release, at: &DataPath) -> (Location, Span) {
        let declaration = &release.declaration;
        let sets = |layer: &&ValuesLayer| !at.0.is_empty() && !at.get(&layer.data).is_null();
        let Some(layer) = release.values.iter().rfind(sets) else {
            return (self.locate(declaration, &DataPath::ROOT), self.extent(declaration));
        };
        let location = self.locate_in(layer, at);
        let is_declared =
            location.path == declaration.file.path && declaration.document.contains(location.span);
        let extent = match holder(layer) {
            _ if is_declared => self.extent(declaration),
            Some(written) => written.document,
            None => location.span,
        };
        (location, extent)
    }

    pub fn locate_in(&self, layer: &'d ValuesLayer, at: &DataPath) -> Location {
        match &layer.origin {
            ValuesOrigin::Mapping(written) => self.locate(written, at),
            ValuesOrigin::Text { string, within } => (self.in_string(string, &within.join(at)))
                .unwrap_or_else(|| self.locate(string, &DataPath::ROOT)),
            ValuesOrigin::Computed(location) => location.clone(),
        }
    }

    /// The lines of a literal block are those of the file.
    fn in_string(&self, string: &'d Written, at: &DataPath) -> Option<Location> {
        let (parsed, text) = (self.get(string)?, &string.file.text);
        let inner = string.at.get(&parsed.value).text();
        let key = yaml::parse(inner).ok()?.first()?.locate(at);
        let opening = lines::next(text, parsed.tree.locate(&string.at).start);
        let line = inner[..key.start].matches('\n').fold(opening, |at, _| lines::next(text, at));
        let start = line + text[line..lines::end(text, line)].find(key.of(inner))?;
        Some(Location::new(&string.file, Span::new(start, start + key.len())))
    }
}
