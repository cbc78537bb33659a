//! Follows Flux Kustomizations and Argo CD Applications from the roots down, since a parent can
//! patch its children and gives them their cluster.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::applied::Applied;
use super::delivery::Delivery;
use super::inventory::Inventory;
use super::reach::Reach;
use super::reader::{Reader, has_extension};
use super::release::Release;
use super::rollout::Assignment;
use super::source_ignore::SourceIgnore;
use super::{argo, flux, folders, registry};
use crate::model::Data;
use crate::render::kustomize::{Address, Builder, Contents, Overlay, Target};

/// Deployers that apply each other with other variables each time would never end.
const MAX_DEPTH: usize = 16;
const MAX_VARIANTS: usize = 1_000;

/// A form in which a deployer has been applied, with its cluster.
type Variant = (Value, Option<Arc<str>>);

pub struct Traversal<'r> {
    pub releases: Vec<Release>,
    pub overlays: Vec<Arc<Overlay>>,
    pub reach: Reach,
    /// In the order in which they were followed.
    pub assignments: Vec<Assignment>,
    reader: &'r Reader<'r>,
    builder: Builder,
    inventory: Inventory,
    /// Deployers, each with how many lie above it.
    queue: VecDeque<(Rc<Applied>, usize)>,
    /// Kustomizations whose variables may be in a ConfigMap that another has yet to apply.
    deferred: VecDeque<(Rc<Applied>, usize)>,
    variants: HashMap<Address, HashSet<Variant>>,
    /// Objects that install a chart, such as HelmReleases. They are read once all that they refer to is known.
    installs: Vec<Rc<Applied>>,
    /// The objects of builds that no deployer asks for, by their file.
    undeclared: HashMap<Arc<Path>, Vec<Rc<Applied>>>,
    /// The kustomizations and folders of those builds.
    built_undeclared: HashSet<PathBuf>,
    /// The templates of app-of-apps charts whose Applications have been followed.
    rendered_templates: HashSet<Arc<Path>>,
}

impl<'r> Traversal<'r> {
    pub fn run(reader: &'r Reader<'r>) -> Self {
        let mut traversal = Self {
            releases: Vec::new(),
            overlays: Vec::new(),
            reach: Reach::default(),
            assignments: Vec::new(),
            reader,
            builder: Builder::default(),
            inventory: Inventory::new(registry::extending_kinds(reader.workspace.catalog)),
            queue: VecDeque::new(),
            deferred: VecDeque::new(),
            variants: HashMap::new(),
            installs: Vec::new(),
            undeclared: HashMap::new(),
            built_undeclared: HashSet::new(),
            rendered_templates: HashSet::new(),
        };

        for file in files_with_deployers(reader) {
            // A bootstrap may apply the rest of its own file.
            traversal.follow_roots(file, flux::is_bootstrap);
            traversal.follow_roots(file, is_deployer);
        }
        let is_unread = |file| !traversal.rendered_templates.contains(file);
        traversal.reach.is_incomplete |= reader.hidden_deployers.iter().any(is_unread);
        traversal.read_installs();
        traversal.add_undeclared_builds();
        traversal.keep_overlays_that_matter();
        traversal
    }

    fn follow_roots(&mut self, file: &Arc<Path>, is_root: fn(&Value) -> bool) {
        if !self.reach.has(file) {
            let objects = self.undeclared_in(file).into_iter();
            let roots = objects.filter(|object| is_root(&object.resource.value));
            self.queue.extend(roots.map(|root| (root, 0)));
            self.follow_queue();
        }
    }

    fn follow_queue(&mut self) {
        loop {
            if let Some((object, depth)) = self.queue.pop_front() {
                match flux::lacks_variables(&self.inventory, &object) {
                    true => self.deferred.push_back((object, depth)),
                    false => self.follow(&object, depth),
                }
            } else if let Some((object, depth)) = self.deferred.pop_front() {
                self.follow(&object, depth);
            } else {
                return;
            }
        }
    }

    fn follow(&mut self, deployer: &Rc<Applied>, depth: usize) {
        let cluster = flux::bootstrapped_cluster(deployer).or(deployer.delivery.cluster.clone());
        let variants = self.variants.entry(deployer.address().clone()).or_default();
        if depth > MAX_DEPTH || variants.len() >= MAX_VARIANTS {
            let file = deployer.address().file.display();
            tracing::debug!("{file}: past the limit of {MAX_DEPTH} levels or {MAX_VARIANTS} forms");
            self.reach.is_incomplete = true;
            return;
        }
        if !variants.insert((deployer.value().clone(), cluster.clone())) {
            return;
        }
        let deliveries = if deployer.value().group() == argo::GROUP {
            let read = argo::read(self.reader, deployer);
            self.releases.extend(read.releases);
            self.reach.barred.extend(read.barred_charts);
            self.rendered_templates.extend(read.rendered_templates);
            self.reach.is_incomplete |= read.is_incomplete;
            read.deliveries
        } else {
            flux::deliveries(self.reader, &self.inventory, deployer, cluster)
        };
        for delivery in deliveries.into_iter().map(Rc::new) {
            let (file, folder) = (&deployer.address().file, &delivery.overlay.folder);
            tracing::debug!(
                "{} deploys ./{} to {:?}",
                file.display(),
                folder.display(),
                delivery.cluster
            );
            self.reach.add_delivery(self.reader, &delivery);
            self.overlays.push(delivery.overlay.clone());
            let deployer = Some(deployer.clone());
            self.assignments.push(Assignment { deployer, delivery: delivery.clone() });
            for object in self.build(delivery) {
                if is_deployer(&object.resource.value) {
                    self.queue.push_back((object.clone(), depth + 1));
                }
                self.add_install(object);
            }
        }
    }

    fn build(&mut self, delivery: Rc<Delivery>) -> Vec<Rc<Applied>> {
        let target = Target::of(&delivery.overlay);
        let build = self.builder.build(&self.reader.workspace, &target);
        self.builder.forget(&target);
        let applied =
            |resource: &Rc<_>| Rc::new(Applied::new(Rc::clone(resource), delivery.clone()));
        let objects = Vec::from_iter(build.output().iter().map(applied));
        objects.iter().for_each(|object| self.inventory.add(object));
        objects
    }

    /// The objects of a file that no deployer is seen to reach: as the outermost kustomizations
    /// build them, or else as they are written.
    fn undeclared_in(&mut self, file: &Arc<Path>) -> Vec<Rc<Applied>> {
        let reader = self.reader;
        let (tops, folder) = (reader.graph.tops_above(file), file.parent().unwrap_or(file));
        let mut builds = Vec::new();
        if tops.is_empty() && self.built_undeclared.insert(folder.into()) {
            let is_loose = |path: &&Arc<Path>| {
                path.parent() == Some(folder)
                    && has_extension(path, &["yaml", "yml", "json"])
                    && !reader.graph.has(path)
            };
            let files = reader.repository.files_under(folder).filter(is_loose);
            builds.push((file.clone(), Contents::Scan(files.cloned().collect())));
        }
        for top in tops.into_iter().filter(|top| self.built_undeclared.insert(top.to_path_buf())) {
            builds.push((top.clone(), Contents::Kustomization(top)));
        }
        for (file, contents) in builds {
            for object in self.build(undeclared(&file, contents)) {
                self.undeclared.entry(object.address().file.clone()).or_default().push(object);
            }
        }
        self.undeclared.get(file).cloned().unwrap_or_default()
    }

    fn add_install(&mut self, object: Rc<Applied>) {
        if registry::installs_chart(self.reader.workspace.catalog, &object) {
            self.installs.push(object);
        }
    }

    fn read_installs(&mut self) {
        let (reader, catalog) = (self.reader, self.reader.workspace.catalog);
        let declared = reader.declared.iter();
        let declared = declared.filter(|(_, object)| registry::concerns_charts(catalog, object));
        for file in BTreeSet::from_iter(declared.map(|(address, _)| &address.file)) {
            if !self.reach.has(file) {
                self.undeclared_in(file).into_iter().for_each(|object| self.add_install(object));
            }
        }
        for object in &self.installs {
            self.releases.extend(registry::release(reader, &self.inventory, object));
        }
    }

    /// Someone may apply any other overlay by hand, to any cluster.
    fn add_undeclared_builds(&mut self) {
        let tops = self.reader.graph.tops().filter(|top| !self.reach.has(top));
        for top in Vec::from_iter(tops) {
            let delivery = undeclared(top, Contents::Kustomization(top.clone()));
            self.reach.add_delivery(self.reader, &delivery);
            self.assignments.push(Assignment { deployer: None, delivery });
        }
    }

    fn keep_overlays_that_matter(&mut self) {
        let changing = self.overlays.iter().filter(|overlay| overlay.changes_anything());
        let changed = HashSet::<PathBuf>::from_iter(changing.map(|overlay| overlay.folder.clone()));
        let mut seen = HashSet::new();
        self.overlays
            .retain(|overlay| changed.contains(&overlay.folder) && seen.insert(overlay.key()));
    }
}

fn undeclared(file: &Arc<Path>, contents: Contents) -> Rc<Delivery> {
    let address = Address::new(file, 0);
    let overlay = Overlay::new(address.clone(), address.folder().into(), contents);
    Rc::new(Delivery { is_declared: false, ..Delivery::new(overlay, None) })
}

fn is_deployer(object: &Value) -> bool {
    flux::sync_path(object).is_some() || argo::is_application(object)
}

/// Roots first: Flux's bootstrap, then what no other deployer's folder holds, then the rest.
fn files_with_deployers<'r>(reader: &'r Reader) -> Vec<&'r Arc<Path>> {
    let deployers =
        Vec::from_iter(reader.declared.iter().filter(|(_, object)| is_deployer(object)));
    let (mut pending, mut folders_seen) = (Vec::new(), HashSet::new());
    for (address, object) in &deployers {
        let spec = &object["spec"];
        let sources = spec["sources"].items().iter().chain([&spec["source"], spec]);
        for path in sources.filter_map(|source| source["path"].as_str()) {
            let folder = reader.checkout.relative(path.trim_end_matches('/'));
            if !address.file.starts_with(folder) && folders_seen.insert(folder) {
                let ignore = SourceIgnore::read(reader.repository, folder, "");
                pending.extend_from_slice(folders::as_flux_reads(reader, folder, &ignore).paths());
            }
        }
    }
    let mut held = HashSet::new();
    while let Some(path) = pending.pop() {
        if held.insert(path.clone()) {
            pending.extend_from_slice(reader.graph.uses(&path));
        }
    }
    let mut ranked = Vec::from_iter(deployers.iter().map(|(Address { file, .. }, object)| {
        (!flux::is_bootstrap(object), held.contains(file), file.components().count(), file)
    }));
    ranked.sort();
    let mut seen = HashSet::new();
    ranked.into_iter().map(|(.., file)| file).filter(|file| seen.insert(*file)).collect()
}
