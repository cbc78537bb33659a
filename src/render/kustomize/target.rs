//! What someone builds and applies.

use std::path::Path;
use std::sync::Arc;

/// A kustomization that is no component. Any of them may be applied, also one that others use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub kustomization: Arc<Path>,
}

impl Target {
    pub fn folder(&self) -> &Path {
        self.kustomization.parent().unwrap_or(Path::new(""))
    }
}
