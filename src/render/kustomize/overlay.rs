//! What Flux or Argo CD adds to a folder as it builds it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::address::Address;
use super::files::{Referent, is_kustomization};
use super::workspace::Workspace;
use crate::model::{Data, DataPath, Unknown};
use crate::repository::Repository;

/// A deployer edits the folder's kustomization: its namespace, prefix and suffix replace the file's,
/// and its patches and components come after the file's.
#[derive(Clone, Debug)]
pub struct Overlay {
    /// The mapping in the deployer's own file that holds, or would hold, its `patches`.
    pub declaration: Address,
    pub folder: PathBuf,
    pub contents: Contents,
    /// Why the deployer may do more than is known.
    pub doubt: Option<Arc<Unknown>>,
    /// Under the keys of a kustomization.
    pub settings: Value,
    /// Whether the patches that are written in the declaration are applied.
    pub has_written_patches: bool,
    /// Entries of `patches` that a template or a parent's patch has made. They cannot be edited.
    pub computed_patches: Vec<Value>,
}

#[derive(Clone, Debug, Hash)]
pub enum Contents {
    Kustomization(Arc<Path>),
    /// The manifests, and the kustomizations of subfolders, that a scan of the folder finds.
    Scan(Vec<Arc<Path>>),
}

impl Contents {
    pub fn paths(&self) -> &[Arc<Path>] {
        match self {
            Self::Kustomization(path) => std::slice::from_ref(path),
            Self::Scan(paths) => paths,
        }
    }

    pub fn kustomization(&self) -> Option<&Arc<Path>> {
        match self {
            Self::Kustomization(path) => Some(path),
            Self::Scan(_) => None,
        }
    }
}

impl Overlay {
    /// One that changes nothing.
    pub fn new(declaration: Address, folder: PathBuf, contents: Contents) -> Self {
        Self {
            declaration,
            folder,
            contents,
            doubt: None,
            settings: json!({}),
            has_written_patches: false,
            computed_patches: Vec::new(),
        }
    }

    /// `settings` are as the deployer gets them, under the keys of a kustomization.
    pub fn with_settings(self, settings: Value, workspace: &Workspace) -> Self {
        let written = workspace.get(&self.patch_list());
        let applied = settings["patches"].items();
        let added = applied.strip_prefix(written.items());
        let is_set = |value: &Value| !value.is_null() && value != "" && *value != json!([]);
        let set = settings.entries().filter(|(_, value)| is_set(value));
        Self {
            has_written_patches: added.is_some(),
            computed_patches: added.unwrap_or(applied).to_vec(),
            settings: set.map(|(key, value)| (key.clone(), value.clone())).collect(),
            ..self
        }
    }

    pub fn changes_anything(&self) -> bool {
        self.doubt.is_some() || self.settings.entries().next().is_some()
    }

    /// Stands for it where kustomizations go by their path. No file has it.
    pub fn key(&self) -> Arc<Path> {
        let mut hasher = DefaultHasher::new();
        (&self.declaration, &self.contents, &self.settings, self.doubt.is_some()).hash(&mut hasher);
        self.folder.join(format!("#{:016x}", hasher.finish())).into()
    }

    pub fn patch_list(&self) -> Address {
        self.declaration.join(&DataPath::ROOT.key("patches"))
    }

    /// Whether a patch that is appended to the declaration would be applied, and applied last.
    pub fn takes_patches(&self) -> bool {
        self.has_written_patches && self.computed_patches.is_empty()
    }

    /// The entries of its own `patches`, as they are in `workspace`.
    pub fn written_patches(&self, workspace: &Workspace) -> Vec<Address> {
        let list = self.patch_list();
        let count = if self.has_written_patches { workspace.get(&list).items().len() } else { 0 };
        (0..count).map(|position| list.join(&DataPath::ROOT.index(position))).collect()
    }

    /// The folder's kustomization with the deployer's settings, other than patches and components.
    pub fn kustomization(&self, workspace: &Workspace) -> Value {
        let own = self.contents.kustomization().map(|path| workspace.get(&Address::new(path, 0)));
        let mut merged = own.filter(|own| own.is_object()).map_or(json!({}), Arc::unwrap_or_clone);
        for (key, setting) in self.settings.entries() {
            match (key.as_str(), merged.get_mut(key), setting) {
                ("patches" | "components", ..) => {}
                (_, Some(Value::Array(own)), Value::Array(more)) => own.extend(more.clone()),
                (_, Some(Value::Object(own)), Value::Object(more)) => own.extend(more.clone()),
                _ => merged[key] = setting.clone(),
            }
        }
        merged
    }

    /// The file that the deployer hands to Kustomize.
    pub fn whole_kustomization(&self, workspace: &Workspace) -> Value {
        let written = self.written_patches(workspace).into_iter();
        let patches = written.map(|entry| Arc::unwrap_or_clone(workspace.get(&entry)));
        let relative = |found: Referent| {
            let path = match &found {
                Referent::Kustomization(file) => file.parent()?,
                Referent::File(file) => file,
            };
            Some(Value::from(path.strip_prefix(&self.folder).ok()?.to_string_lossy()))
        };
        let added = [
            ("resources", self.scanned(workspace).into_iter().filter_map(relative).collect()),
            ("components", self.settings["components"].items().to_vec()),
            ("patches", patches.chain(self.computed_patches.iter().cloned()).collect()),
        ];
        let mut whole = self.kustomization(workspace);
        for (key, more) in added.into_iter().filter(|(_, more)| !more.is_empty()) {
            whole[key] = [whole[key].items(), &more].concat().into();
        }
        whole
    }

    /// Each with its entry in the declaration.
    pub(super) fn components(&self, repository: &Repository) -> Vec<(Option<Referent>, Address)> {
        let component = |at: DataPath| {
            let used = Referent::find(repository, &self.folder, at.get(&self.settings).text());
            (used, self.declaration.join(&at))
        };
        DataPath::ROOT.expand(&self.settings, "components.*").into_iter().map(component).collect()
    }

    /// What a scan takes, with the new files of `workspace`.
    pub(super) fn scanned(&self, workspace: &Workspace) -> Vec<Referent> {
        let Contents::Scan(paths) = &self.contents else { return Vec::new() };
        let is_base = |path: &Path| {
            is_kustomization(path)
                && !workspace.get(&Address::new(&path.into(), 0)).group().contains("fluxcd")
        };
        let is_loose = |file: &&Arc<Path>| {
            let holds = |base: &Arc<Path>| {
                base != *file && base.parent().is_some_and(|it| file.starts_with(it))
            };
            let mut all = paths.iter().chain(workspace.created.keys());
            file.starts_with(&self.folder) && !all.any(|it| holds(it) && is_base(it))
        };
        let referent = |path: &Arc<Path>| match is_base(path) {
            true => Referent::Kustomization(path.clone()),
            false => Referent::File(path.clone()),
        };
        paths.iter().chain(workspace.created.keys().filter(is_loose)).map(referent).collect()
    }

    /// The files and kustomizations that it names itself.
    pub fn uses(&self, repository: &Repository) -> Vec<Arc<Path>> {
        let components = self.components(repository).into_iter();
        let components = components.filter_map(|(used, _)| Some(used?.path().clone()));
        self.contents.paths().iter().cloned().chain(components).collect()
    }
}
