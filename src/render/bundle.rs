//! Objects as they would be applied, each able to say where it was written.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::dra::Field;
use crate::model::{Data, DataPath, Location, Step, Unknowns};
use crate::syntax::yaml::{self, Document};
use crate::text::{SourceFile, Span};

/// Objects that are applied together: a file, a Kustomize root, a chart or a program.
#[derive(Debug, Default)]
pub struct Bundle {
    /// Its file or folder.
    pub path: PathBuf,
    pub objects: Vec<Object>,
}

#[derive(Clone, Debug)]
pub struct Object {
    pub value: Value,
    /// The parts of `value` that its renderer could not tell.
    pub unknowns: Unknowns,
    /// The file in which it is written.
    pub path: Arc<Path>,
    /// The whole object, in that file.
    pub extent: Span,
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Origin {
    /// At `prefix` in the YAML document that fills `document`.
    Yaml { document: Span, prefix: DataPath },
    /// Where its parts were written; the first entry is for the root.
    Traced(Vec<(DataPath, Location)>),
}

impl Object {
    /// The way to read it without taking a stand-in for a value.
    pub fn root(&self) -> Field<'_> {
        Field::root(&self.value, &self.unknowns)
    }

    /// Where the value at `at` is written. `file` is the one at `self.path`. For many, use a [`Locator`].
    pub fn locate(&self, file: &SourceFile, at: &DataPath) -> Location {
        Locator::new(file).locate(self, [at].into_iter()).remove(0)
    }

    /// The objects of one document.
    pub fn all_in(file: &SourceFile, document: &Document, catalog: &Catalog) -> Vec<Self> {
        let mut value = document.value().unwrap_or_default();
        let members = members(&value, catalog);
        let object = |prefix: DataPath| Self {
            value: prefix.get_mut(&mut value).map(Value::take).unwrap_or_default(),
            unknowns: Unknowns::default(),
            path: file.path.clone(),
            extent: extent(document, &prefix),
            origin: Origin::Yaml { document: document.span, prefix },
        };
        members.into_iter().map(object).filter(|object| object.value["kind"].is_string()).collect()
    }
}

/// Finds where parts of the objects of one file are written, and parses each document once.
pub struct Locator<'f> {
    file: &'f SourceFile,
    documents: HashMap<Span, Option<Document<'f>>>,
}

impl<'f> Locator<'f> {
    pub fn new(file: &'f SourceFile) -> Self {
        Self { file, documents: HashMap::new() }
    }

    /// For each path, where the value there, or its nearest ancestor, is written.
    pub fn locate<'p>(
        &mut self,
        object: &Object,
        paths: impl Iterator<Item = &'p DataPath>,
    ) -> Vec<Location> {
        let file = self.file;
        let whole = || Location::new(file, object.extent);
        match &object.origin {
            Origin::Yaml { document, prefix } => {
                let parse = || yaml::parse_section(&file.text, *document).ok()?.into_iter().next();
                let document = self.documents.entry(*document).or_insert_with(parse).as_ref();
                let span = |at| document.map_or(object.extent, |it| it.locate(&prefix.join(at)));
                paths.map(|at| Location::new(file, span(at))).collect()
            }
            Origin::Traced(parts) => {
                let parts: HashMap<&[Step], &Location> =
                    parts.iter().map(|(at, location)| (&at.0[..], location)).collect();
                let nearest = |at: &DataPath| {
                    (0..=at.0.len()).rev().find_map(|depth| parts.get(&at.0[..depth]).copied())
                };
                paths.map(|at| nearest(at).cloned().unwrap_or_else(whole)).collect()
            }
        }
    }
}

/// The paths of the objects in a document: the root, or the items of a `List` or the like.
pub fn members(document: &Value, catalog: &Catalog) -> Vec<DataPath> {
    let mut found = Vec::new();
    let mut pending = vec![DataPath::ROOT];
    while let Some(at) = pending.pop() {
        let object = at.get(document);
        let key = if object["kind"].text().ends_with("List") {
            Some("items")
        } else {
            catalog.kind_of(object).and_then(|kind| kind.list.as_deref())
        };
        match key.filter(|key| object[key].is_array()) {
            Some(key) => pending.extend(at.key(key).expand(document, "*").into_iter().rev()),
            None => found.push(at),
        }
    }
    found
}

/// The text of the object at `prefix`, with the comments around it if it is the whole document.
pub fn extent(document: &Document, prefix: &DataPath) -> Span {
    document.value_span(prefix).filter(|_| !prefix.0.is_empty()).unwrap_or(document.span)
}
