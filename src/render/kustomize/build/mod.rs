//! As much of `kustomize build` as decides which devices a pod gets and which template it names.

mod fields;
pub mod json_patch;
pub mod merge;
pub mod patches;
mod references;
mod resource;
mod select;
mod transform;

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

pub use resource::{Id, Lineage, Resource};
use serde_json::{Value, json};

use super::graph::{self, Target};
use super::site::{Listed, Origin, Site};
use super::workspace::Workspace;
use crate::catalog::Catalog;
use crate::model::{Data, DataPath};
use crate::render::bundle;

const MAX_NESTING: usize = 32;
/// Bases that include each other twice can double a build at every level.
const MAX_WORK: usize = 200_000;

#[derive(Clone, Debug, Default)]
pub struct Build {
    pub resources: Vec<Resource>,
    /// The entries of `nameReference`.
    pub references: Vec<Value>,
    /// After each of its components, and last after the kustomization itself.
    pub stages: Vec<Stage>,
    /// Its own patches and its components', each with an object that it was applied to.
    pub applied: Vec<(Listed, Origin, String)>,
    /// Whether it holds objects that cannot be seen, such as a remote base's.
    pub has_unseen: bool,
}

#[derive(Clone, Debug)]
pub struct Stage {
    pub kustomization: Site,
    pub resources: Vec<Resource>,
}

impl Build {
    /// As Kustomize prints it, with references following the objects that were renamed.
    pub fn output(&self) -> Vec<Resource> {
        let mut resources = self.resources.clone();
        references::follow(&mut resources, &self.references);
        resources
    }
}

/// Remembers the builds that no change has touched since.
#[derive(Clone)]
pub struct Builder<'a> {
    catalog: &'a Catalog,
    built: HashMap<Arc<Path>, Rc<Build>>,
    open: Vec<Arc<Path>>,
    components: usize,
}

impl<'a> Builder<'a> {
    pub fn new(catalog: &'a Catalog) -> Self {
        Self { catalog, built: HashMap::new(), open: Vec::new(), components: 0 }
    }

    pub fn forget(&mut self, kustomization: &Path) {
        self.built.remove(kustomization);
    }

    pub fn build(&mut self, workspace: &Workspace, kustomization: &Arc<Path>) -> Rc<Build> {
        if let Some(build) = self.built.get(kustomization) {
            return build.clone();
        }
        if self.open.is_empty() {
            self.components = 0;
        }
        let mut build = Build::default();
        self.accumulate(workspace, kustomization, &mut build);
        let build = Rc::new(build);
        self.built.insert(kustomization.clone(), build.clone());
        build
    }

    fn accumulate(&mut self, workspace: &Workspace, path: &Arc<Path>, build: &mut Build) {
        let site = Site::new(path, 0);
        let kustomization = workspace.get(&site);
        if self.open.contains(path)
            || self.open.len() > MAX_NESTING
            || build.resources.len().max(self.components * 100) > MAX_WORK
        {
            return build.obstruct(
                &site,
                DataPath::ROOT,
                "this kustomization includes itself, or is too large to follow",
            );
        }
        self.open.push(path.clone());
        build.has_unseen |= !kustomization.is_object()
            || ["helmCharts", "generators"]
                .iter()
                .any(|field| !kustomization[field].items().is_empty());
        for reference in
            ["resources", "bases"].iter().flat_map(|field| kustomization[field].items())
        {
            match graph::target(workspace.repository, site.folder(), reference.text())
                .or_else(|| created(workspace, &site, reference))
            {
                Some(Target::File(file)) => self.load(workspace, &file, &site, build),
                Some(Target::Kustomization(base)) if self.open.contains(&base) => {
                    build.obstruct(&site, DataPath::ROOT, "this kustomization includes itself");
                }
                Some(Target::Kustomization(base)) => {
                    build.include(&self.build(workspace, &base), &site)
                }
                None => build.has_unseen = true,
            }
        }
        for reference in kustomization["configurations"].items() {
            let configuration = file(workspace, &site, reference)
                .map(|file| workspace.get(&Site::new(&file, 0)))
                .unwrap_or_default();
            build.references.extend(
                configuration["nameReference"]
                    .items()
                    .iter()
                    .filter(|entry| entry["kind"] == "ResourceClaimTemplate")
                    .cloned(),
            );
        }
        for at in DataPath::ROOT.expand(&kustomization, "components.*") {
            self.components += 1;
            match graph::target(workspace.repository, site.folder(), at.get(&kustomization).text())
            {
                Some(Target::Kustomization(component)) => {
                    self.accumulate(workspace, &component, build)
                }
                _ => build.obstruct(
                    &site,
                    at,
                    "this component is not in the repository, so what it changes is unknown",
                ),
            }
        }
        transform::apply(workspace, &site, build);
        build.stages.push(Stage {
            kustomization: site,
            resources: build
                .resources
                .iter()
                .filter(|resource| resource.is_whole)
                .cloned()
                .collect(),
        });
        self.open.pop();
    }

    fn load(&self, workspace: &Workspace, file: &Arc<Path>, listed_by: &Site, build: &mut Build) {
        let documents = workspace.documents(file);
        build.has_unseen |= documents.is_none();
        for site in documents.unwrap_or_default() {
            let document = workspace.get(&site);
            for member in bundle::members(&document, self.catalog) {
                let origin = Origin { site: site.clone(), member, template: None };
                let templates = workspace.templates.get(&origin).into_iter().flatten().zip(0..);
                let added = templates.map(|(template, index)| {
                    (template, Origin { template: Some(index), ..origin.clone() })
                });
                for (object, origin) in added
                    .chain([(origin.member.get(&document), origin.clone())])
                    .filter(|(object, _)| object["kind"].is_string())
                {
                    // Of the rest, only what a selector looks at is kept.
                    let is_whole = self.matters(object);
                    let value = if is_whole {
                        object.clone()
                    } else {
                        json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]})
                    };
                    build.resources.push(Resource::new(value.into(), is_whole, origin, listed_by));
                }
            }
        }
    }

    fn matters(&self, object: &Value) -> bool {
        let is_plain =
            ["", "rbac.authorization.k8s.io", "networking.k8s.io", "policy", "autoscaling"]
                .contains(&object.group());
        self.catalog
            .kind_of(object)
            .map_or(!is_plain || object["kind"] == "ConfigMap", |kind| !kind.inert)
    }
}

fn created(workspace: &Workspace, kustomization: &Site, reference: &Value) -> Option<Target> {
    workspace
        .created
        .get_key_value(&*kustomization.folder().join(reference.text()))
        .map(|(path, _)| Target::File(path.clone()))
}

fn file(workspace: &Workspace, kustomization: &Site, reference: &Value) -> Option<Arc<Path>> {
    match created(workspace, kustomization, reference).or_else(|| {
        graph::target(workspace.repository, kustomization.folder(), reference.as_str()?)
    })? {
        Target::File(file) => Some(file),
        Target::Kustomization(_) => None,
    }
}

impl Build {
    fn include(&mut self, base: &Self, listed_by: &Site) {
        self.resources.extend(base.resources.iter().cloned().map(|mut resource| {
            resource.lineage.route.push(listed_by.clone());
            resource
        }));
        let new: Vec<Value> = base
            .references
            .iter()
            .filter(|entry| !self.references.contains(entry))
            .cloned()
            .collect();
        self.references.extend(new);
        self.has_unseen |= base.has_unseen;
    }

    /// Marks every object so far as changed in a way that cannot be followed.
    fn obstruct(&mut self, site: &Site, at: DataPath, why: &str) {
        self.has_unseen = true;
        self.resources.iter_mut().for_each(|resource| resource.obstruct(site, &at, why));
    }
}

fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
