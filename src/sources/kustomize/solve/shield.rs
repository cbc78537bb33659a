//! Keeps new templates intact and within reach on their way through a build.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Solver;
use crate::migrate;
use crate::model::{Data, Step};
use crate::render::kustomize::build::{Build, Builder, Resource};
use crate::render::kustomize::site::{Listed, Origin};
use crate::sources::kustomize::compare;

const REFERENCES_FILE: &str = "claim-references";

impl Solver<'_, '_> {
    /// Keeps patches with a wide target off the new templates, but for their metadata.
    pub(super) fn shield_templates(&mut self, root: &Arc<Path>) {
        let build = self.builder.build(&self.solution.workspace, root);
        let harmed: BTreeSet<(&Listed, &Origin)> = (build.applied.iter())
            .filter(|(listed, origin, _)| {
                !build.has_unseen && self.is_added(origin) && self.harms(listed, origin, &build)
            })
            .map(|(listed, origin, _)| (listed, origin))
            .collect();
        for (listed, template) in &harmed {
            self.narrow(listed, template);
        }
        if !harmed.is_empty() {
            self.builder.forget(root);
        }
    }

    fn harms(&self, listed: &Listed, origin: &Origin, build: &Build) -> bool {
        let patch = self.solution.workspace.get(&listed.patch);
        let is_metadata = |operation: &Value| {
            operation["path"].text().starts_with("/metadata/")
                && operation["path"] != "/metadata/name"
        };
        let fails = build
            .resources
            .iter()
            .any(|resource| resource.lineage.origin == *origin && resource.obstacle.is_some());
        fails
            || !patch.items().iter().all(is_metadata)
            || patch
                .entries()
                .any(|(key, _)| !["apiVersion", "kind", "metadata"].contains(&key.as_str()))
    }

    /// Makes references follow the new templates that the build renames.
    pub(super) fn link_templates(&mut self, root: &Arc<Path>) {
        let (build, edits_before) =
            (self.builder.build(&self.solution.workspace, root), self.edits);
        let templates: Vec<&Resource> = build
            .resources
            .iter()
            .filter(|resource| self.is_added(&resource.lineage.origin))
            .collect();
        for resource in
            build.output().iter().filter(|resource| self.chosen.contains(&resource.lineage.origin))
        {
            self.follow_renaming(resource, &templates);
        }
        // Such an edit may be in a base that is already built.
        if self.edits != edits_before {
            self.builder = Builder::new(&self.survey.cx.config.catalog);
        }
    }

    /// Limits a patch's target to the kinds that it selected before there were templates.
    fn narrow(&mut self, listed: &Listed, template: &Origin) {
        let kinds: BTreeSet<&str> = self
            .survey
            .targets
            .get(&listed.patch)
            .into_iter()
            .flatten()
            .map(|(_, kind)| kind.as_str())
            .collect();
        let pattern = Vec::from_iter(kinds).join("|");
        for author in self.culprits(template, &[]).iter().filter(|_| !pattern.is_empty()) {
            if let Some(kind) =
                listed.entry.keys("target.kind").make(self.edit(&listed.kustomization, author))
            {
                *kind = pattern.as_str().into();
            }
        }
    }

    /// Kustomize renames a template without its references, unless a configuration tells it where they are.
    fn follow_renaming(&mut self, owner: &Resource, templates: &[&Resource]) {
        let resolved =
            compare::inlined(&owner.value, templates.iter().map(|template| &*template.value));
        for site in migrate::sites(&owner.value, &self.survey.cx.config.catalog) {
            for at in site.claims().expand(&resolved, "*.resourceClaimTemplateName") {
                let Some(template) = templates
                    .iter()
                    .find(|template| template.first_name() == at.get(&resolved).text())
                else {
                    continue;
                };
                let keys: Vec<String> = at
                    .0
                    .iter()
                    .filter_map(|step| {
                        if let Step::Key(key) = step { Some(key.replace('/', "\\/")) } else { None }
                    })
                    .collect();
                let spec = json!({"kind": owner.value["kind"], "path": keys.join("/")});
                let file = self.new_file(
                    &template.lineage.route[0],
                    "configurations",
                    REFERENCES_FILE,
                    &owner.lineage.origin,
                );
                if file.is_empty() {
                    file.push(json!({"nameReference": [{"kind": "ResourceClaimTemplate", "group": "resource.k8s.io", "fieldSpecs": []}]}));
                }
                if let Some(specs) = file[0]["nameReference"][0]["fieldSpecs"]
                    .as_array_mut()
                    .filter(|specs| !specs.contains(&spec))
                {
                    specs.push(spec);
                }
            }
        }
    }
}
