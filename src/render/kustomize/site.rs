//! Where a manifest or a patch is written.

use std::path::Path;
use std::sync::Arc;

use crate::model::DataPath;

/// One YAML document of a file, or of a string in that document.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub file: Arc<Path>,
    pub document: usize,
    /// The string, and the document in it.
    pub inline: Option<(DataPath, usize)>,
}

impl Site {
    pub fn new(file: &Arc<Path>, document: usize) -> Self {
        Self { file: file.clone(), document, inline: None }
    }

    /// The document of the file itself.
    pub fn outer(&self) -> Self {
        Self::new(&self.file, self.document)
    }

    pub fn folder(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }
}

/// An object as it is written, before any build has touched it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Origin {
    pub site: Site,
    /// Its path in a `List`.
    pub member: DataPath,
    /// Set for a new template: its position among those that the migration adds for that object.
    pub template: Option<usize>,
}

/// A patch, with the entry of the kustomization that lists it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    pub patch: Site,
    pub kustomization: Site,
    pub entry: DataPath,
}
