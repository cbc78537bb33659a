//! Asks `migrate` about each object, once for each form in which it is built.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::layers::Layered;
use super::patch;
use crate::migrate::{self, Context, Migrated, Outcome, Subject};
use crate::model::{Count, Data, DataPath, Replan, Unknowns};
use crate::render::kustomize::{Graph, ObjectOrigin, Resource, StoredValue};
use crate::sources::deployed;

pub struct Decisions<'a> {
    cx: &'a Context<'a>,
    graph: &'a Graph,
    /// For workloads that share their name with one of another kind.
    pub salts: HashMap<ObjectOrigin, String>,
    /// Workloads whose templates would be in one build twice, unless they take the name that a patch gives.
    pub named_by_patch: HashSet<ObjectOrigin>,
    namespaces: RefCell<HashMap<Arc<Path>, Namespaces>>,
    answers: RefCell<HashMap<Question, Answer>>,
}

/// An outcome whose objects are kept beside it, so that they can be packed.
pub struct Decision {
    /// If it is a migration, its own object and templates are empty.
    pub outcome: Outcome,
    /// What the object should be, which is what it was unless it is migrated.
    pub wanted: StoredValue,
    pub templates: Vec<StoredValue>,
    reused: Vec<StoredValue>,
}

impl Decision {
    fn new(mut outcome: Outcome, object: &StoredValue) -> Self {
        let store = |all: &mut Vec<Value>| Vec::from_iter(take(all).into_iter().map(Into::into));
        let (wanted, templates, reused) = match &mut outcome {
            Outcome::Migrated(it) => {
                (it.object.take().into(), store(&mut it.templates), store(&mut it.reused))
            }
            _ => (object.clone(), Vec::new(), Vec::new()),
        };
        Self { outcome, wanted, templates, reused }
    }

    /// The objects of a migration, as a proof reads them.
    pub fn to_prove(&self) -> Option<Migrated> {
        let copy = |stored: &StoredValue| Value::clone(&stored.read());
        matches!(self.outcome, Outcome::Migrated(_)).then(|| Migrated {
            object: copy(&self.wanted),
            templates: self.templates.iter().map(copy).collect(),
            reused: self.reused.iter().map(copy).collect(),
            ..Migrated::default()
        })
    }
}

/// An object as it is written or built.
struct ObjectForm<'f> {
    origin: &'f ObjectOrigin,
    object: &'f StoredValue,
    unknowns: &'f Unknowns,
    /// `None` where there are no templates.
    layered: Option<Layered<'f>>,
    is_built: bool,
}

type Namespaces = Option<Rc<[String]>>;

/// With its object, so that no other can take its id.
type Answer = (StoredValue, Rc<Decision>);

#[derive(PartialEq, Eq, Hash)]
struct Question {
    object: *const (),
    origin: ObjectOrigin,
    settings_of: Arc<Path>,
    doubts: usize,
    /// The build whose templates it may name, and whether the object is taken from that build.
    build: Option<(usize, bool)>,
}

impl<'a> Decisions<'a> {
    pub fn new(cx: &'a Context<'a>, graph: &'a Graph) -> Self {
        let (salts, named_by_patch, namespaces, answers) = Default::default();
        Self { cx, graph, salts, named_by_patch, namespaces, answers }
    }

    /// `first` is its copy in the build that lists it, if that has templates.
    pub fn as_written(
        &self,
        origin: &ObjectOrigin,
        object: &StoredValue,
        first: Option<Layered>,
    ) -> Rc<Decision> {
        let form = ObjectForm {
            origin,
            object,
            unknowns: Unknowns::NONE,
            layered: first,
            is_built: false,
        };
        self.ask(form, &origin.address.file, object.read().name())
    }

    /// `object` is the copy's value, or what the real Kustomize prints in its place.
    pub fn as_built(
        &self,
        layered: Layered,
        object: &StoredValue,
        unknowns: &Unknowns,
    ) -> Rc<Decision> {
        let resource = layered.copy;
        let origin = &resource.lineage.origin;
        // Templates are named as in the base, so that an overlay that changes nothing needs no others.
        let patched =
            resource.patched_name.as_ref().filter(|_| self.named_by_patch.contains(origin));
        let name = patched.map_or(&resource.first_id().name, |(name, _)| name);
        let layered = Some(layered).filter(|layered| !layered.templates.is_empty());
        let form = ObjectForm { origin, object, unknowns, layered, is_built: true };
        self.ask(form, self.settings_file(resource), name)
    }

    /// The outermost kustomization or patch that an override matches, or else the manifest.
    fn settings_file<'r>(&self, resource: &'r Resource) -> &'r Arc<Path> {
        let route = resource.lineage.route.iter().rev().map(|entry| &entry.file);
        let mut files = route.chain(resource.patches.iter().rev().map(|listed| &listed.patch.file));
        let overridden = files.find(|file| matches!(self.cx.config.settings(file), Cow::Owned(_)));
        overridden.unwrap_or(&resource.lineage.origin.address.file)
    }

    fn ask(&self, form: ObjectForm, settings_of: &Arc<Path>, name: &str) -> Rc<Decision> {
        let ObjectForm { origin, object: stored, unknowns, layered, is_built } = form;
        let question = Question {
            object: stored.id(),
            origin: origin.clone(),
            settings_of: settings_of.clone(),
            doubts: unknowns.iter().count(),
            build: layered.map(|layered| (layered.build, is_built)),
        };
        if let Some((_, decision)) = self.answers.borrow().get(&question) {
            return decision.clone();
        }
        let object = &*stored.read();
        let (name_field, mut named) = (DataPath::ROOT.keys("metadata.name"), Cow::Borrowed(object));
        let is_renamed = name_field.get(object).as_str().is_some_and(|own| own != name);
        if is_renamed {
            name_field.set(named.to_mut(), name.into());
        }
        let overridden = layered.filter(|_| is_built).map(|it| it.overridden_limits(object));
        overridden.iter().flatten().for_each(|at| patch::remove(named.to_mut(), at));
        let file = &origin.address.file;
        let subject = Subject {
            object: &named,
            unknowns,
            file,
            settings: &self.cx.config.settings(settings_of),
            namespaces: &self.namespaces(file, object),
            salt: self.salts.get(origin).map(String::as_str),
        };
        let mut outcome = match &layered {
            Some(applied) => migrate::replan(self.cx, subject, applied),
            None => migrate::decide(self.cx, subject),
        };
        let loses_limit = |at: &DataPath| Count::of(at.get(object)) != Some(Count::ZERO);
        if matches!(outcome, Outcome::Untouched(_)) && overridden.iter().flatten().any(loses_limit)
        {
            let (object, replan) = (named.into_owned(), Some(Replan::Resize));
            outcome =
                Outcome::Migrated(Box::new(Migrated { object, replan, ..Migrated::default() }));
        }
        if let Outcome::Migrated(migrated) = &mut outcome {
            deployed::label_templates(migrated);
            if is_renamed {
                name_field.set(&mut migrated.object, name_field.get(object).clone());
            }
        }
        let decision = Rc::new(Decision::new(outcome, stored));
        self.answers.borrow_mut().insert(question, (stored.clone(), decision.clone()));
        decision
    }

    /// Those of all overlays, so that a base and its overlays come to the same claims.
    fn namespaces(&self, file: &Arc<Path>, object: &Value) -> Rc<[String]> {
        let find = || self.graph.namespaces(file).map(Rc::from);
        let set_by_overlays =
            self.namespaces.borrow_mut().entry(file.clone()).or_insert_with(find).clone();
        set_by_overlays
            .unwrap_or_else(|| object.namespace().map(str::to_owned).into_iter().collect())
    }
}
