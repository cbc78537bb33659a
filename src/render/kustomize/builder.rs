//! Builds a target in Kustomize's order: resources, generators, components, transformers.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::accumulation::Accumulation;
use super::address::{Address, ObjectOrigin};
use super::build::{Build, ComponentStage};
use super::files::{self, Referent};
use super::overlay::Overlay;
use super::resource::Resource;
use super::stored::StoredValue;
use super::target::Target;
use super::workspace::Workspace;
use super::{generators, keys, transform};
use crate::catalog::Catalog;
use crate::model::{Data, DataPath};
use crate::render::bundle;

const MAX_DEPTH: usize = 100;
const TOO_DEEP: &str = "kustomizations are nested deeper than the limit of 100 levels";
const MAX_COMPONENT_USES: usize = 100;
const TOO_OFTEN: &str = "a component is applied more often than the limit of 100 times";
const CIRCLE: &str = "this kustomization includes itself";

/// The keys of a file under `configurations`.
const CONFIGURABLE: [&str; 10] = [
    "nameReference",
    "varReference",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonLabels",
    "templateLabels",
    "commonAnnotations",
    "images",
    "replicas",
];

/// Builds each kustomization once, until it is told to forget it.
#[derive(Default)]
pub struct Builder {
    built: HashMap<Arc<Path>, Rc<Build>>,
    /// The kustomizations that are being built, outermost first.
    open: Vec<Arc<Path>>,
    watched: Rc<HashSet<Arc<Path>>>,
}

impl Builder {
    /// One whose builds also show the objects as each of these components leaves them.
    pub fn watching(components: Rc<HashSet<Arc<Path>>>) -> Self {
        Self { watched: components, ..Self::default() }
    }

    pub fn forget(&mut self, target: &Target) {
        self.built.remove(&target.key);
    }

    pub fn build(&mut self, workspace: &Workspace, target: &Target) -> Rc<Build> {
        let path = &target.kustomization;
        if let Some(build) = self.built.get(&target.key) {
            return build.clone();
        }
        let mut build = Accumulation::new(workspace);
        match target.overlay.as_deref() {
            Some(scan) if scan.contents.kustomization().is_none() => self.follow(
                &mut build,
                &scan.declaration,
                &scan.kustomization(workspace),
                Some(scan),
            ),
            overlay => self.accumulate(&mut build, path, overlay),
        }
        if build.inherited.depth > MAX_DEPTH {
            build.pass_limit(&Address::new(path, 0), TOO_DEEP);
        }
        transform::doubt_variables(&mut build);
        let build = Rc::new(build.finish());
        self.built.insert(target.key.clone(), build.clone());
        build
    }

    fn accumulate(
        &mut self,
        build: &mut Accumulation,
        path: &Arc<Path>,
        overlay: Option<&Overlay>,
    ) {
        let (workspace, here) = (build.workspace, Address::new(path, 0));
        if self.open.len() > MAX_DEPTH + 1 {
            return build.pass_limit(&here, TOO_DEEP);
        }
        self.open.push(path.clone());
        if workspace.documents(path).is_some() {
            let edited = overlay.map(|overlay| overlay.kustomization(workspace).into());
            self.follow(build, &here, &edited.unwrap_or_else(|| workspace.get(&here)), overlay);
        } else {
            for used in files::guess_uses(workspace.repository, path) {
                self.include(build, Some(used), here.clone());
            }
            build.doubt_all(
                &here,
                "this kustomization cannot be read, so what it changes is unknown",
            );
        }
        self.open.pop();
    }

    fn follow(
        &mut self,
        build: &mut Accumulation,
        here: &Address,
        kustomization: &Value,
        overlay: Option<&Overlay>,
    ) {
        let workspace = build.workspace;
        let entries = |pattern| DataPath::ROOT.expand(kustomization, pattern);
        let referent = |at: &DataPath| workspace.referent(here, at.get(kustomization).text());
        let mut in_circle = false;
        for at in entries("resources.*").into_iter().chain(entries("bases.*")) {
            in_circle |= !self.include(build, referent(&at), here.join(&at));
        }
        for found in overlay.into_iter().flat_map(|overlay| overlay.scanned(workspace)) {
            self.include(build, Some(found), here.clone());
        }
        if in_circle {
            build.doubt_all(here, CIRCLE);
        }
        generators::run(build, here, kustomization);
        for at in entries("configurations.*") {
            if configure(build, workspace.file(here, at.get(kustomization))).is_none() {
                build.doubt_all(&here.join(&at), "gpu2dra cannot follow this configuration");
            }
        }
        if kustomization["openapi"].entries().any(|(key, _)| key != "version") {
            let cause = "`openapi` changes how patches merge lists, and its schema is not read";
            let why = workspace.unknown(&here.join(&DataPath::ROOT.key("openapi")), cause);
            build.inherited.custom_schema.get_or_insert(why);
        }
        for at in entries("components.*") {
            self.apply_component(build, referent(&at), &here.join(&at));
        }
        for (component, entry) in
            overlay.into_iter().flat_map(|it| it.components(workspace.repository))
        {
            self.apply_component(build, component, &entry);
        }
        transform::apply(build, here, kustomization, overlay);
        if let Some(why) = overlay.and_then(|overlay| overlay.doubt.as_ref()) {
            build.doubt_all_for(why);
        }
        if let Some(at) = keys::unmodelled(kustomization) {
            let key = at.last_key().unwrap_or_default();
            build.doubt_all(&here.join(&at), format!("gpu2dra does not know the key `{key}`"));
        }
    }

    /// False for a base that is itself being built.
    fn include(
        &mut self,
        build: &mut Accumulation,
        used: Option<Referent>,
        entry: Address,
    ) -> bool {
        match used {
            Some(Referent::File(file)) => load(build, &file, &Rc::new(entry)),
            Some(Referent::Kustomization(base)) if self.open.contains(&base) => return false,
            Some(Referent::Kustomization(base)) => {
                build.include(&self.build(build.workspace, &Target::new(&base)), &Rc::new(entry))
            }
            None => {
                tracing::debug!(
                    "{}: `{}` is not in the repository",
                    entry.file.display(),
                    entry.part
                );
                build.inherited.has_unseen = true;
            }
        }
        true
    }

    fn apply_component(
        &mut self,
        build: &mut Accumulation,
        used: Option<Referent>,
        entry: &Address,
    ) {
        let Some(Referent::Kustomization(component)) = used else {
            let cause = "this component is not in the repository, so what it changes is unknown";
            return build.doubt_all(entry, cause);
        };
        let uses = build.components.entry(component.clone()).or_default();
        *uses += 1;
        if *uses > MAX_COMPONENT_USES {
            return build.pass_limit(entry, TOO_OFTEN);
        }
        if self.open.contains(&component) {
            return build.doubt_all(entry, CIRCLE);
        }
        self.accumulate(build, &component, None);
        let patched = std::mem::take(&mut build.patched).into_iter();
        let patched = patched
            .filter(|_| self.watched.contains(&component))
            .filter_map(|slot| build.resources.get(slot).cloned().map(Resource::finish))
            .collect();
        build.log.stages.push(ComponentStage { component, patched });
    }
}

/// `None` if the file cannot be read, or has a key that is not modelled.
fn configure(build: &mut Accumulation, file: Option<Arc<Path>>) -> Option<()> {
    for document in build.workspace.documents(&file?)? {
        for (key, entries) in keys::normalized(&build.workspace.get(&document)).entries() {
            CONFIGURABLE
                .contains(&key.as_str())
                .then(|| build.inherited.configure(key, entries.items()))?;
        }
    }
    Some(())
}

fn load(build: &mut Accumulation, file: &Arc<Path>, entry: &Rc<Address>) {
    let workspace = build.workspace;
    let documents = workspace.documents(file);
    build.inherited.has_unseen |= documents.is_none();
    for document in documents.unwrap_or_default() {
        for member in bundle::members(&workspace.get(&document), workspace.catalog) {
            let address = document.join(&member);
            let templates = workspace.templates.get(&address).into_iter().flatten().cloned();
            let objects =
                templates.zip((0..).map(Some)).chain([(workspace.stored(&address), None)]);
            for (object, template) in objects.filter(|(object, _)| object["kind"].is_string()) {
                let origin = ObjectOrigin { address: address.clone(), template };
                let mut resource = Resource::new(without_schema(object), origin, entry.clone());
                resource.may_hold_pods = may_hold_pods(&resource.value, workspace.catalog);
                build.add(resource);
            }
        }
    }
}

/// The schema of a CRD is large, and each overlay that labels the CRD would copy it.
fn without_schema(object: StoredValue) -> StoredValue {
    if object["kind"] != "CustomResourceDefinition" {
        return object;
    }
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": object["metadata"]}).into()
}

fn may_hold_pods(object: &Value, catalog: &Catalog) -> bool {
    let is_plain = ["", "rbac.authorization.k8s.io", "networking.k8s.io", "policy", "autoscaling"]
        .contains(&object.group());
    catalog.kind_of(object).map_or(!is_plain || object["kind"] == "ConfigMap", |kind| !kind.inert)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::repository::{self, Repository, Scanner, Topics};

    /// Builds the last of `levels` pairs of kustomizations, in each of which `field` lists the pair before.
    fn diamonds(field: &str, levels: usize) -> Rc<Build> {
        let folder = tempfile::tempdir().unwrap();
        for (level, side) in (0..levels).flat_map(|level| [(level, "a"), (level, "b")]) {
            let text = match level.checked_sub(1) {
                Some(below) => format!("{field}: [../{below}a, ../{below}b]"),
                None => "configMapGenerator: [{name: settings}]".into(),
            };
            let kustomization = folder.path().join(format!("{level}{side}/kustomization.yaml"));
            fs::create_dir_all(kustomization.parent().unwrap()).unwrap();
            fs::write(kustomization, text).unwrap();
        }
        let place = repository::locate(&[folder.path().to_owned()]).unwrap().remove(0);
        let scanner = Scanner::new(&[("gpu".into(), Topics::ACCELERATOR)]).unwrap();
        let repository = Repository::open(place, Default::default(), scanner);
        let top = Path::new(&format!("{}a/kustomization.yaml", levels - 1)).into();
        Builder::default()
            .build(&Workspace::new(&repository, &Catalog::default()), &Target::new(&top))
    }

    #[test]
    fn diamonds_are_followed_up_to_a_limit() {
        for field in ["resources", "components"] {
            let (small, large) = (diamonds(field, 5), diamonds(field, 40));
            assert_eq!((small.resources.len(), small.is_too_large()), (16, false));
            assert!(large.is_too_large() && large.resources.len() < 1_000);
            assert!(large.resources.iter().all(|resource| resource.wholly_unknown().is_some()));
        }
    }
}
