//! Where a manifest, a patch or an entry of a kustomization is written.

use std::path::Path;
use std::sync::Arc;

use crate::model::DataPath;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub file: Arc<Path>,
    /// Among the documents of the file that are not empty.
    pub document: usize,
    /// For YAML inside a string of that document: the string, and the document in it.
    pub inline: Option<(DataPath, usize)>,
    /// The part that is meant, such as an item of a `List`.
    pub part: DataPath,
}

impl Address {
    pub fn new(file: &Arc<Path>, document: usize) -> Self {
        Self { file: file.clone(), document, inline: None, part: DataPath::ROOT }
    }

    pub fn join(&self, below: &DataPath) -> Self {
        Self { part: self.part.join(below), ..self.clone() }
    }

    /// The document that holds the part, which may be one inside a string.
    pub fn whole(&self) -> Self {
        Self { part: DataPath::ROOT, ..self.clone() }
    }

    /// The document of the file itself.
    pub fn outermost(&self) -> Self {
        Self::new(&self.file, self.document)
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

/// An object as it is written, before any build has touched it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectOrigin {
    pub address: Address,
    /// Set for a new template: its position among those that go in front of that object.
    pub template: Option<usize>,
}

impl From<Address> for ObjectOrigin {
    fn from(address: Address) -> Self {
        Self { address, template: None }
    }
}

/// A patch, with the entry that lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ListedPatch {
    pub patch: Address,
    pub entry: Address,
}
