//! The changes that are being tried on a family, and the workloads for whose sake each was made.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::DataPath;
use crate::render::kustomize::{
    Address, Build, Builder, ObjectOrigin, StoredValue, Target, Workspace,
};

const TEMPLATES: &str = "claim-templates";
pub(super) const REFERENCES: &str = "claim-references";

pub struct Draft<'a> {
    pub workspace: Workspace<'a>,
    /// Entries to take out of their lists. That is done last, so that indices hold.
    pub dropped: BTreeSet<Address>,
    builder: Builder,
    /// The edit count at which each target was last built.
    built_at: HashMap<Arc<Path>, usize>,
    edit_count: usize,
    /// By the document of a file, or by the first of a new file.
    authors: BTreeMap<Address, BTreeSet<ObjectOrigin>>,
    /// By the address of a template in a new file.
    template_authors: HashMap<Address, BTreeSet<ObjectOrigin>>,
    /// What has been appended to each list, as JSON.
    appended: HashSet<(Address, String)>,
    /// The position of each template, as JSON, in its new file.
    template_positions: HashMap<(Arc<Path>, String), usize>,
    /// The kustomization that lists each new file, or the deployer that scans for it.
    listers: HashMap<Arc<Path>, Address>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(workspace: Workspace<'a>, builder: Builder) -> Self {
        let (dropped, built_at, authors, template_authors, appended, template_positions, listers) =
            Default::default();
        Self {
            workspace,
            dropped,
            builder,
            built_at,
            edit_count: 0,
            authors,
            template_authors,
            appended,
            template_positions,
            listers,
        }
    }

    /// Builds the target itself again if anything was edited since, but not its bases.
    pub(super) fn rebuild(&mut self, target: &Target) -> Rc<Build> {
        if self.built_at.insert(target.key.clone(), self.edit_count) != Some(self.edit_count) {
            self.builder.forget(target);
        }
        self.build(target)
    }

    pub(super) fn build(&mut self, target: &Target) -> Rc<Build> {
        self.builder.build(&self.workspace, target)
    }

    pub(super) fn forget_builds(&mut self, fresh: Builder) {
        self.builder = fresh;
    }

    pub(super) fn edit_count(&self) -> usize {
        self.edit_count
    }

    /// The edit becomes part of a fix only once it is credited to a workload.
    pub(super) fn try_edit(&mut self, address: &Address, change: impl FnOnce(&mut Value)) {
        self.edit_count += 1;
        self.workspace.edit(address, change);
    }

    pub(super) fn credit(&mut self, address: &Address, author: &ObjectOrigin) {
        self.authors.entry(address.outermost()).or_default().insert(author.clone());
    }

    pub(super) fn replace(&mut self, object: &ObjectOrigin, value: &StoredValue) {
        self.edit_count += 1;
        self.workspace.replace(&object.address, value);
        self.credit(&object.address, object);
    }

    /// Adds an entry to a list of a kustomization or a deployer, once.
    pub(super) fn append(
        &mut self,
        holder: &Address,
        field: &str,
        entry: Value,
        author: &ObjectOrigin,
    ) {
        let list = holder.join(&DataPath::ROOT.key(field));
        self.credit(&list, author);
        if self.appended.insert((list.clone(), entry.to_string())) {
            self.try_edit(&list, |list| match list {
                Value::Array(entries) => entries.push(entry),
                other => *other = vec![entry].into(),
            });
        }
    }

    /// A new file beside `kustomization`, which lists it under `field`.
    pub(super) fn new_file(
        &mut self,
        kustomization: &Arc<Path>,
        field: &str,
        stem: &str,
        author: &ObjectOrigin,
    ) -> Arc<Path> {
        let lister = Address::new(kustomization, 0);
        let path = self.create(lister.folder(), stem, &lister, author);
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        self.append(&lister, field, name.into(), author);
        path
    }

    fn create(
        &mut self,
        folder: &Path,
        stem: &str,
        lister: &Address,
        author: &ObjectOrigin,
    ) -> Arc<Path> {
        let mut names = (1..).map(|number| {
            if number == 1 { format!("{stem}.yaml") } else { format!("{stem}-{number}.yaml") }
        });
        let name = names
            .find(|name| !self.workspace.repository.exists(&folder.join(name)))
            .unwrap_or_default();
        let path: Arc<Path> = folder.join(name).into();
        self.credit(&Address::new(&path, 0), author);
        self.workspace.created.entry(path.clone()).or_default();
        self.listers.insert(path.clone(), lister.clone());
        path
    }

    pub(super) fn documents_of_new(&mut self, file: &Arc<Path>) -> &mut Vec<Arc<Value>> {
        self.edit_count += 1;
        self.workspace.created.entry(file.clone()).or_default()
    }

    /// A folder that Flux scans must not gain a kustomization, which would end the scan.
    pub(super) fn add_template(&mut self, target: &Target, template: Value, author: &ObjectOrigin) {
        let file = match target.overlay.as_deref() {
            Some(scan) if scan.contents.kustomization().is_none() => {
                self.create(&scan.folder, TEMPLATES, &scan.declaration, author)
            }
            _ => self.new_file(&target.kustomization, "resources", TEMPLATES, author),
        };
        let next = self.workspace.created[&file].len();
        let position =
            *self.template_positions.entry((file.clone(), template.to_string())).or_insert(next);
        if position == next {
            self.documents_of_new(&file).push(template.into());
        }
        self.template_authors
            .entry(Address::new(&file, position))
            .or_default()
            .insert(author.clone());
    }

    /// A new kustomization in a subfolder, through which a folder that Flux scans can be configured.
    pub(super) fn configurer_of(&self, scan: &Target) -> Arc<Path> {
        let numbered = (2..).map(|number| format!("{REFERENCES}-{number}"));
        let mut folders =
            [REFERENCES.to_owned()].into_iter().chain(numbered).map(|it| scan.folder().join(it));
        let free = folders.find(|folder| !self.workspace.repository.exists(folder));
        free.unwrap_or_default().join("kustomization.yaml").into()
    }

    pub(super) fn add_kustomization(
        &mut self,
        path: &Arc<Path>,
        scan: &Target,
        author: &ObjectOrigin,
    ) {
        let empty =
            json!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"});
        self.workspace.created.entry(path.clone()).or_insert_with(|| vec![empty.into()]);
        self.listers.insert(path.clone(), Address::new(&scan.kustomization, 0));
        self.credit(&Address::new(path, 0), author);
    }

    pub fn lister_of(&self, new_file: &Path) -> Option<&Address> {
        self.listers.get(new_file)
    }

    /// The workloads for which a template was added. Empty for any other object.
    pub(super) fn owners_of(&self, template: &ObjectOrigin) -> Vec<ObjectOrigin> {
        match template.template {
            Some(_) => vec![template.address.clone().into()],
            None => self
                .template_authors
                .get(&template.address)
                .into_iter()
                .flatten()
                .cloned()
                .collect(),
        }
    }

    pub(super) fn is_added(&self, origin: &ObjectOrigin) -> bool {
        origin.template.is_some() || self.workspace.created.contains_key(&origin.address.file)
    }

    pub(super) fn authors_of(
        &self,
        address: &Address,
    ) -> impl Iterator<Item = &ObjectOrigin> + use<'_> {
        self.authors.get(&address.outermost()).into_iter().flatten()
    }

    /// Workloads whose changes share a document are one fix. Each group comes with its documents.
    pub fn groups(&self) -> Vec<(BTreeSet<ObjectOrigin>, BTreeSet<Address>)> {
        let mut documents_of: HashMap<&ObjectOrigin, Vec<&Address>> = HashMap::new();
        for (document, authors) in &self.authors {
            authors
                .iter()
                .for_each(|author| documents_of.entry(author).or_default().push(document));
        }
        let (mut groups, mut seen) = (Vec::new(), HashSet::new());
        for start in self.authors.keys() {
            let (mut workloads, mut documents, mut pending) =
                (BTreeSet::new(), BTreeSet::new(), vec![start]);
            while let Some(document) = pending.pop() {
                if seen.insert(document) {
                    documents.insert(document.clone());
                    let new = self.authors[document]
                        .iter()
                        .filter(|author| workloads.insert((*author).clone()));
                    pending.extend(new.flat_map(|author| &documents_of[author]));
                }
            }
            groups.extend(
                Some((workloads, documents)).filter(|(_, documents)| !documents.is_empty()),
            );
        }
        groups
    }
}
