//! What someone builds and applies.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::address::Address;
use super::overlay::Overlay;
use super::workspace::Workspace;
use crate::model::Data;

/// A kustomization that is no component, or a folder as a deployer builds it. Any kustomization may
/// be applied, also one that others use.
#[derive(Clone, Debug)]
pub struct Target {
    /// Tells it from every other target.
    pub key: Arc<Path>,
    /// For a folder that has none, the deployer's file.
    pub kustomization: Arc<Path>,
    pub overlay: Option<Arc<Overlay>>,
}

impl Target {
    pub fn new(kustomization: &Arc<Path>) -> Self {
        Self { key: kustomization.clone(), kustomization: kustomization.clone(), overlay: None }
    }

    pub fn of(overlay: &Arc<Overlay>) -> Self {
        let kustomization = overlay.contents.kustomization().unwrap_or(&overlay.declaration.file);
        Self {
            key: overlay.key(),
            kustomization: kustomization.clone(),
            overlay: Some(overlay.clone()),
        }
    }

    pub fn folder(&self) -> &Path {
        self.key.parent().unwrap_or(Path::new(""))
    }

    /// The mapping whose `patches` are applied last, if one can be added there.
    pub fn patch_holder(&self) -> Option<Address> {
        match &self.overlay {
            Some(overlay) => overlay.takes_patches().then(|| overlay.declaration.clone()),
            None => Some(Address::new(&self.kustomization, 0)),
        }
    }

    /// Its kustomization, with what a deployer sets in it.
    pub fn settings(&self, workspace: &Workspace) -> Arc<Value> {
        match &self.overlay {
            Some(overlay) => overlay.kustomization(workspace).into(),
            None => workspace.get(&Address::new(&self.kustomization, 0)),
        }
    }

    /// Whether its kustomization does nothing but list files and bases.
    pub fn only_gathers(&self, workspace: &Workspace) -> bool {
        let is_inert = |key: &str| ["apiVersion", "kind", "resources", "bases"].contains(&key);
        let settings = self.settings(workspace);
        self.overlay.is_none()
            && settings.is_object()
            && settings.entries().all(|(key, _)| is_inert(key))
    }

    /// The file that says how it is built.
    pub fn file(&self) -> &Arc<Path> {
        self.overlay.as_ref().map_or(&self.kustomization, |overlay| &overlay.declaration.file)
    }
}
