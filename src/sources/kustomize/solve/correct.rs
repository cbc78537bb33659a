//! Brings each stage of one build to what it should be.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Solver;
use crate::model::{Data, DataPath};
use crate::render::kustomize::build::{Lineage, Resource};
use crate::render::kustomize::site::{Listed, Origin, Site};
use crate::sources::kustomize::compare::corrections;
use crate::sources::kustomize::patch::{self, Correction};
use crate::syntax::yaml;

const TEMPLATES_FILE: &str = "claim-templates";

/// One kustomization or component, in the build of one root.
#[derive(Clone, Copy)]
struct Place<'p> {
    root: &'p Arc<Path>,
    stage: usize,
    kustomization: &'p Site,
}

impl Solver<'_, '_> {
    pub(super) fn correct(&mut self, root: &Arc<Path>) {
        let old = &self.survey.builds[root];
        for (index, stage) in old.stages.iter().enumerate() {
            let place = Place { root, stage: index, kustomization: &stage.kustomization };
            for before in stage
                .resources
                .iter()
                .filter(|resource| self.chosen.contains(&resource.lineage.origin))
            {
                if index + 1 == old.stages.len() || self.belongs_to(before, &stage.kustomization) {
                    self.correct_object(place, before);
                }
            }
        }
    }

    /// Whether a component has a patch for this object, and serves no other that has limits.
    fn belongs_to(&self, resource: &Resource, component: &Site) -> bool {
        let origin = &resource.lineage.origin;
        let mut own =
            resource.patches.iter().filter(|listed| listed.kustomization == *component).peekable();
        !self.root_only.contains(origin)
            && own.peek().is_some()
            && own.all(|listed| self.is_exclusive(listed))
    }

    fn is_exclusive(&self, listed: &Listed) -> bool {
        self.survey.targets.get(&listed.patch).is_some_and(|targets| targets.len() == 1)
    }

    fn stage(&mut self, place: Place) -> Vec<Resource> {
        self.builder
            .build(&self.solution.workspace, place.root)
            .stages
            .get(place.stage)
            .map(|stage| stage.resources.clone())
            .unwrap_or_default()
    }

    fn missing(
        &mut self,
        place: Place,
        lineage: &Lineage,
        wanted: &Value,
    ) -> Option<(Resource, Vec<Correction>)> {
        let actual = self.stage(place).into_iter().find(|resource| resource.lineage == *lineage)?;
        let missing = corrections(&actual.value, wanted);
        (!missing.is_empty()).then_some((actual, missing))
    }

    fn correct_object(&mut self, place: Place, before: &Resource) {
        let Some((wanted, templates)) = self.wanted(before) else { return };
        if let Some((actual, missing)) = self.missing(place, &before.lineage, &wanted)
            && !self.amend_own_patch(place, &actual, &missing, &wanted)
        {
            self.add_patch(place, &actual, &missing);
        }
        let present = self.stage(place);
        for template in templates {
            let is_it = |other: &Resource| {
                other.value["spec"] == template["spec"]
                    && other.first_name() == template.name()
                    && other.id().namespace == before.id().namespace
            };
            if !present.iter().any(is_it) {
                self.add_template(place, template, &before.lineage.origin);
            }
        }
    }

    /// Tries the patches of this kustomization that are for this object alone; first those that had the limit.
    fn amend_own_patch(
        &mut self,
        place: Place,
        actual: &Resource,
        missing: &[Correction],
        wanted: &Value,
    ) -> bool {
        let origin = &actual.lineage.origin;
        let mut own: Vec<&Listed> = actual
            .patches
            .iter()
            .rev()
            .filter(|listed| {
                listed.kustomization == *place.kustomization && self.is_exclusive(listed)
            })
            .collect();
        own.sort_by_key(|listed| !self.solution.workspace.changed.contains_key(&listed.patch));
        // A patch that several kustomizations list is left as it is.
        own.retain(|listed| {
            self.survey.candidates[origin]
                .patches
                .iter()
                .filter(|other| other.patch == listed.patch)
                .count()
                <= 1
        });
        for Listed { patch: site, .. } in own {
            let untried = self.solution.workspace.changed.get(site).cloned();
            patch::amend(self.solution.workspace.edit(site), &actual.value, missing);
            self.builder.forget(place.root);
            if self.missing(place, &actual.lineage, wanted).is_none() {
                self.credit(site, origin);
                return true;
            }
            self.solution.workspace.changed.remove(site);
            self.solution.workspace.changed.extend(untried.map(|value| (site.clone(), value)));
            self.builder.forget(place.root);
        }
        false
    }

    fn add_patch(&mut self, place: Place, actual: &Resource, missing: &[Correction]) {
        let is_late = |listed: &Listed| {
            listed.kustomization == *place.kustomization
                && listed.entry.starts_with(&DataPath::ROOT.key("patchesJson6902"))
        };
        let kustomization = self.solution.workspace.get(place.kustomization);
        let id = actual.id();
        let (field, name) = match actual.patches.iter().any(is_late) {
            true => ("patchesJson6902", id.name.as_str()),
            false => {
                let unprefixed =
                    id.name.strip_prefix(kustomization["namePrefix"].text()).unwrap_or(&id.name);
                (
                    "patches",
                    unprefixed
                        .strip_suffix(kustomization["nameSuffix"].text())
                        .unwrap_or(unprefixed),
                )
            }
        };
        let mut target = json!({"kind": id.kind, "name": name});
        let namesakes = self
            .stage(place)
            .iter()
            .filter(|other| other.id().kind == id.kind && other.id().name == id.name)
            .count();
        if namesakes > 1 {
            target["namespace"] = id.namespace.as_str().into();
        }
        let operations = yaml::emit(&patch::operations(missing).into(), &yaml::Style::default());
        self.list(
            place.kustomization,
            field,
            json!({"target": target, "patch": operations}),
            &actual.lineage.origin,
        );
        self.builder.forget(place.root);
    }

    fn add_template(&mut self, place: Place, mut template: Value, author: &Origin) {
        if self.solution.workspace.get(place.kustomization)["namespace"].is_string() {
            patch::remove(&mut template, &DataPath::ROOT.keys("metadata.namespace"));
        }
        let templates = self.new_file(place.kustomization, "resources", TEMPLATES_FILE, author);
        templates.extend(Some(template).filter(|template| !templates.contains(template)));
        self.builder.forget(place.root);
    }

    /// The documents of a file beside `kustomization`, which lists it under `field`.
    pub(super) fn new_file(
        &mut self,
        kustomization: &Site,
        field: &str,
        stem: &str,
        author: &Origin,
    ) -> &mut Vec<Value> {
        let names = (1..).map(|number| {
            if number == 1 { format!("{stem}.yaml") } else { format!("{stem}-{number}.yaml") }
        });
        let name = names
            .into_iter()
            .find(|name| !self.survey.cx.repository.exists(&kustomization.folder().join(name)))
            .unwrap_or_default();
        let path: Arc<Path> = kustomization.folder().join(&name).into();
        self.list(kustomization, field, name.into(), author);
        self.credit(&Site::new(&path, 0), author);
        self.solution.workspace.created.entry(path).or_default()
    }

    fn list(&mut self, kustomization: &Site, field: &str, entry: Value, author: &Origin) {
        if let Some(list) = DataPath::ROOT
            .key(field)
            .make(self.edit(kustomization, author))
            .filter(|list| !list.items().contains(&entry))
        {
            *list = list.items().iter().cloned().chain([entry]).collect();
        }
    }
}
