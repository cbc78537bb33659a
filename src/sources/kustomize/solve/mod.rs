//! Changes the manifests and patches of a family of kustomizations, so that each of them builds to
//! the migration of what it built before.
//!
//! Manifests are migrated as plain ones are, and patches lose their limits. Then each kustomization,
//! from the bases outward, is built and corrected where it differs from what it should be.

mod correct;
mod shield;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
pub use survey::{Candidate, Survey};

use super::{UNFOLLOWED, compare, patch};
use crate::migrate::{Migrated, Outcome, SIDES};
use crate::model::{Data, DataPath, Location, Problem};
use crate::render::kustomize::build::{Builder, Resource};
use crate::render::kustomize::site::{Listed, Origin, Site};
use crate::render::kustomize::workspace::Workspace;

/// Why an object cannot be migrated. The problem's path is in the object.
pub struct Objection {
    pub origin: Origin,
    pub problem: Problem,
}

pub struct Solver<'s, 'a> {
    survey: &'s Survey<'a>,
    /// The objects being migrated.
    chosen: &'s BTreeSet<Origin>,
    /// Those whose corrections must not go into a component.
    root_only: &'s BTreeSet<Origin>,
    builder: Builder<'a>,
    solution: Solution<'a>,
    objections: Vec<Objection>,
    /// How many edits have been made.
    edits: usize,
}

pub struct Solution<'a> {
    pub workspace: Workspace<'a>,
    /// The objects for whose sake each document or new file was changed.
    pub authors: BTreeMap<Site, BTreeSet<Origin>>,
    /// Each object's migrations, one for each stage.
    pub migrations: BTreeMap<Origin, Vec<Migrated>>,
}

impl<'s, 'a> Solver<'s, 'a> {
    pub fn solve(
        survey: &'s Survey<'a>,
        chosen: &'s BTreeSet<Origin>,
        root_only: &'s BTreeSet<Origin>,
    ) -> Result<Solution<'a>, Vec<Objection>> {
        let solution = Solution {
            workspace: survey.workspace.clone(),
            authors: BTreeMap::new(),
            migrations: BTreeMap::new(),
        };
        let mut solver = Self {
            survey,
            chosen,
            root_only,
            builder: Builder::new(&survey.cx.config.catalog),
            solution,
            objections: Vec::new(),
            edits: 0,
        };
        chosen.iter().for_each(|origin| solver.rewrite_sources(origin));
        for root in survey.roots() {
            if solver.objections.is_empty() {
                solver.shield_templates(root);
                solver.correct(root);
                solver.shield_templates(root);
                solver.link_templates(root);
            }
        }
        solver.builder = Builder::new(&survey.cx.config.catalog);
        if solver.objections.is_empty() {
            survey.roots().for_each(|root| solver.check(root));
        }
        if solver.objections.is_empty() { Ok(solver.solution) } else { Err(solver.objections) }
    }

    fn edit(&mut self, site: &Site, author: &Origin) -> &mut Value {
        self.edits += 1;
        self.credit(site, author);
        self.solution.workspace.edit(site)
    }

    fn credit(&mut self, site: &Site, author: &Origin) {
        self.solution.authors.entry(site.outer()).or_default().insert(author.clone());
    }

    fn object(&mut self, origin: &Origin, problem: Problem) {
        self.objections.push(Objection { origin: origin.clone(), problem });
    }

    fn rewrite_sources(&mut self, origin: &Origin) {
        let Survey { cx, workspace, candidates, .. } = self.survey;
        let (catalog, candidate) = (&cx.config.catalog, &candidates[origin]);
        let keep_sides = candidate
            .patches
            .iter()
            .any(|listed| patch::needs_sides(&workspace.get(&listed.patch), catalog));
        for listed in candidate
            .patches
            .iter()
            .filter(|listed| candidate.sites.iter().any(|(site, _)| *site == listed.patch))
        {
            patch::strip(self.edit(&listed.patch, origin), catalog, keep_sides);
        }
        let document = workspace.get(&origin.site);
        let written = origin.member.get(&document);
        match self.survey.migrate(origin, written, &cx.config.settings(&origin.site.file)) {
            Outcome::Untouched(_) => {}
            Outcome::Refused(_, problem) => self.object(origin, problem.first().clone()),
            Outcome::Migrated(mut migrated) => {
                if keep_sides {
                    restore_sides(written, &mut migrated.object);
                }
                origin
                    .member
                    .get_mut(self.edit(&origin.site, origin))
                    .into_iter()
                    .for_each(|slot| *slot = migrated.object.take());
                self.solution
                    .workspace
                    .templates
                    .insert(origin.clone(), std::mem::take(&mut migrated.templates));
            }
        }
    }

    /// What `old` should become, and the templates that it then names.
    fn wanted(&mut self, old: &Resource) -> Option<(Value, Vec<Value>)> {
        let origin = &old.lineage.origin;
        match self.survey.migrate_built(old) {
            Outcome::Untouched(_) => Some((Value::clone(&old.value), Vec::new())),
            Outcome::Refused(_, problem) => {
                self.object(origin, problem.first().clone());
                None
            }
            Outcome::Migrated(mut migrated) => {
                let wanted = (migrated.object.take(), std::mem::take(&mut migrated.templates));
                self.solution.migrations.entry(origin.clone()).or_default().push(*migrated);
                Some(wanted)
            }
        }
    }

    /// The check that guards the whole fix: every object of the new build against the old one.
    fn check(&mut self, root: &Arc<Path>) {
        let (old, new) = (
            self.survey.builds[root].output(),
            self.builder.build(&self.solution.workspace, root).output(),
        );
        let by_lineage: BTreeMap<_, _> =
            new.iter().map(|resource| (&resource.lineage, resource)).collect();
        let templates = |build: &[Resource]| -> Vec<Arc<Value>> {
            build
                .iter()
                .filter(|resource| resource.value["kind"] == "ResourceClaimTemplate")
                .map(|resource| resource.value.clone())
                .collect()
        };
        let (old_templates, new_templates) = (templates(&old), templates(&new));
        for before in old.iter().filter(|resource| resource.is_whole) {
            let origin = &before.lineage.origin;
            let after = by_lineage
                .get(&before.lineage)
                .filter(|after| after.obstacle.is_none() || before.obstacle.is_some());
            let is_right = match (after, self.chosen.contains(origin)) {
                (Some(after), true) => {
                    let Some((wanted, own)) = self.wanted(before) else { continue };
                    let wanted = compare::inlined(
                        &wanted,
                        own.iter().chain(old_templates.iter().map(|template| &**template)),
                    );
                    compare::corrections(
                        &compare::inlined(
                            &after.value,
                            new_templates.iter().map(|template| &**template),
                        ),
                        &wanted,
                    )
                    .is_empty()
                }
                (Some(after), false) => after.value == before.value,
                (None, _) => false,
            };
            if !is_right {
                self.blame(
                    root,
                    before,
                    &format!("{} would not build to the same pods", before.id()),
                );
            }
        }
        for added in new
            .iter()
            .filter(|resource| self.is_added(&resource.lineage.origin))
            .collect::<Vec<_>>()
        {
            if let Some((.., why)) = &added.obstacle {
                self.blame(root, added, &format!("{} would not build: {why}", added.id()));
            } else if new
                .iter()
                .filter(|other| {
                    other.value["kind"] == added.value["kind"] && other.id() == added.id()
                })
                .count()
                > 1
            {
                self.blame(root, added, &format!("{} would be in the build twice", added.id()));
            }
        }
    }

    fn is_added(&self, origin: &Origin) -> bool {
        origin.template.is_some() || self.solution.workspace.created.contains_key(&origin.site.file)
    }

    /// The migrated objects that account for an object being as it is after `patches`.
    fn culprits(&self, origin: &Origin, patches: &[Listed]) -> BTreeSet<Origin> {
        let own = Origin { template: None, ..origin.clone() };
        if self.chosen.contains(&own) {
            return [own].into();
        }
        let sites = [own.site].into_iter().chain(patches.iter().map(|listed| listed.patch.outer()));
        let authors: BTreeSet<Origin> =
            sites.filter_map(|site| self.solution.authors.get(&site)).flatten().cloned().collect();
        if authors.is_empty() { self.chosen.clone() } else { authors }
    }

    fn blame(&mut self, root: &Arc<Path>, resource: &Resource, fault: &str) {
        let location = Location::of_file(root.clone());
        for origin in self.culprits(&resource.lineage.origin, &resource.patches) {
            let help =
                "migrate this workload by hand, or pipe `kustomize build` through `gpu2dra -`";
            self.object(
                &origin,
                Problem::new(
                    &UNFOLLOWED,
                    DataPath::ROOT,
                    format!("after the migration, {fault}"),
                    help,
                )
                .caused_by(&location, "in this build"),
            );
        }
    }
}

/// Puts back, empty, each `limits` or `requests` that the migration removed.
fn restore_sides(old: &Value, new: &mut Value) {
    DataPath::walk(old, &mut |at, value| {
        if at.last_key().is_some_and(|side| SIDES.contains(&side))
            && value.entries().next().is_some()
            && at.get(new).is_null()
        {
            at.set(new, serde_json::json!({}));
        }
    });
}
