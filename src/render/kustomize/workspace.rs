//! The documents of a Kustomize tree as data, with the changes that are being tried on them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::files::{self, FileCache, ParsedFile, Referent};
use super::stored::StoredValue;
use crate::catalog::Catalog;
use crate::model::{Data, DataPath, Location, Unknown};
use crate::repository::Repository;
use crate::syntax::yaml::Document;
use crate::text::Span;

/// The next step for a workload whose build cannot be followed.
pub const BY_HAND: &str =
    "migrate this workload by hand, or pipe `kustomize build` through `gpu2dra -`";

#[derive(Clone)]
pub struct Workspace<'a> {
    pub repository: &'a Repository,
    pub catalog: &'a Catalog,
    files: Rc<FileCache>,
    /// By the address of a whole document.
    pub changed: BTreeMap<Address, StoredValue>,
    /// New templates, by the object that they go in front of.
    pub templates: BTreeMap<Address, Vec<StoredValue>>,
    /// The documents of new files.
    pub created: BTreeMap<Arc<Path>, Vec<Arc<Value>>>,
}

impl<'a> Workspace<'a> {
    pub fn new(repository: &'a Repository, catalog: &'a Catalog) -> Self {
        let (files, changed, templates, created) = Default::default();
        Self { repository, catalog, files, changed, templates, created }
    }

    /// The file as it is in the repository, if it can be read.
    pub fn original(&self, file: &Arc<Path>) -> Option<Rc<ParsedFile>> {
        self.files.parsed(self.repository, file)
    }

    /// The syntax tree of the document that [`Address::inline`] counts to in `text`.
    pub fn inline_tree(text: &str, index: usize) -> Option<Document<'_>> {
        files::inline_tree(text, index)
    }

    /// What a path that is written in `holder` leads to.
    pub(super) fn referent(&self, holder: &Address, reference: &str) -> Option<Referent> {
        match self.created.get_key_value(&*holder.folder().join(reference)) {
            Some((path, _)) => Some(Referent::File(path.clone())),
            None => self.files.referent(self.repository, holder.folder(), reference),
        }
    }

    pub(super) fn file(&self, holder: &Address, reference: &Value) -> Option<Arc<Path>> {
        match self.referent(holder, reference.text())? {
            Referent::File(file) => Some(file),
            Referent::Kustomization(_) => None,
        }
    }

    /// `None` if the file cannot be read.
    pub fn documents(&self, file: &Arc<Path>) -> Option<Vec<Address>> {
        let count = match self.created.get(file) {
            Some(documents) => documents.len(),
            None => self.original(file)?.documents.len(),
        };
        Some((0..count).map(|document| Address::new(file, document)).collect())
    }

    /// The documents in the string at an address.
    pub(super) fn inline_documents(&self, string: &Address) -> Option<Vec<Address>> {
        let count = self.files.inline(self.get(string).as_str()?)?.len();
        let inline =
            |index| Address { inline: Some((string.part.clone(), index)), ..string.outermost() };
        Some((0..count).map(inline).collect())
    }

    /// Null where there is nothing.
    pub fn get(&self, address: &Address) -> Arc<Value> {
        if !address.part.0.is_empty() {
            return address.part.get(&self.get(&address.whole())).clone().into();
        }
        self.document(address).map(|document| document.read()).unwrap_or_default()
    }

    /// As [`Self::get`], for a value that will be kept.
    pub fn stored(&self, address: &Address) -> StoredValue {
        let document = address.part.0.is_empty().then(|| self.document(address)).flatten();
        document.unwrap_or_else(|| self.get(address).into())
    }

    fn document(&self, whole: &Address) -> Option<StoredValue> {
        let unchanged = || match (&whole.inline, self.created.get(&whole.file)) {
            (Some((string, index)), _) => {
                let holder = self.get(&whole.outermost());
                self.files.inline(string.get(&holder).as_str()?)?.get(*index).cloned()
            }
            (None, Some(documents)) => Some(documents.get(whole.document)?.clone().into()),
            (None, None) => {
                Some(self.original(&whole.file)?.documents.get(whole.document)?.value.clone())
            }
        };
        self.changed.get(whole).cloned().or_else(unchanged)
    }

    pub fn edit(&mut self, address: &Address, change: impl FnOnce(&mut Value)) {
        let whole = address.whole();
        let current = self.stored(&whole);
        let document = self.changed.entry(whole).or_insert(current);
        if let Some(part) = address.part.make(document.to_mut()) {
            change(part);
        }
        document.release();
    }

    /// A whole document shares `value`, without a copy.
    pub fn replace(&mut self, address: &Address, value: &StoredValue) {
        if address.part.0.is_empty() {
            self.changed.insert(address.clone(), value.clone());
        } else {
            self.edit(address, |part| part.clone_from(&value.read()));
        }
    }

    /// Where `at` is written below an address, and the extent of what the address stands for.
    pub fn locate(&self, address: &Address, at: &DataPath) -> (Location, Span) {
        let found = self.original(&address.file).and_then(|file| file.locate(address, at));
        found.unwrap_or_else(|| (Location::of_file(address.file.clone()), Span::at(0)))
    }

    pub fn location(&self, address: &Address) -> Location {
        self.locate(address, &DataPath::ROOT).0
    }

    /// Something at `address` whose effect cannot be told.
    pub(super) fn unknown(
        &self,
        address: &Address,
        cause: impl Into<Cow<'static, str>>,
    ) -> Arc<Unknown> {
        let location = Some(self.location(address));
        Arc::new(Unknown { cause: cause.into(), help: BY_HAND.into(), location })
    }
}
