//! Which templates a build has, and which of its layers has the last word on a count.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::patch;
use crate::migrate::{self, AppliedTemplates, ClaimOutline, ClaimOutlines, SIDES};
use crate::model::{Count, Data, DataPath};
use crate::render::kustomize::{Build, ListedPatch, Resource, Target, Workspace};

/// An object in a build, with that build's position in the family.
pub type BuiltCopy = (usize, Rc<Resource>);

/// The templates of a family, by the position of a build and each name that they have had in it.
#[derive(Default)]
pub struct FamilyTemplates(HashMap<(usize, String), Vec<Rc<Resource>>>);

impl FamilyTemplates {
    pub fn of(builds: &[(Target, Rc<Build>)]) -> Self {
        let mut all = Self::default();
        for (position, (_, build)) in builds.iter().enumerate() {
            for template in build.resources.iter().filter(|resource| resource.is_template()) {
                for id in template.ids() {
                    all.0.entry((position, id.name.clone())).or_default().push(template.clone());
                }
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn named(&self, build: usize, name: &str) -> &[Rc<Resource>] {
        self.0.get(&(build, name.to_owned())).map_or(&[], Vec::as_slice)
    }
}

/// One copy of a workload, among the others.
#[derive(Clone, Copy)]
pub struct Layered<'s> {
    pub workspace: &'s Workspace<'s>,
    pub builds: &'s [(Target, Rc<Build>)],
    pub templates: &'s FamilyTemplates,
    /// All copies of the workload, bases first.
    pub copies: &'s [BuiltCopy],
    pub build: usize,
    pub copy: &'s Resource,
}

impl AppliedTemplates for Layered<'_> {
    /// Under the name with which it is written.
    fn named(&self, name: &str, _: Option<&str>) -> Option<Arc<Value>> {
        let named = self.templates.named(self.build, name).iter();
        let beside = named.filter(|template| template.id.namespace == self.copy.id.namespace);
        let affixes = |resource: &Resource| (resource.prefixes.clone(), resource.suffixes.clone());
        let template = beside.min_by_key(|template| affixes(template) != affixes(self.copy))?;
        let spec = DataPath::ROOT.key("spec");
        let mut value = Arc::unwrap_or_clone(template.value.read());
        if template.unknowns.within(&value, &spec).is_some() && template.wholly_unknown().is_none()
        {
            return None;
        }
        DataPath::ROOT
            .keys("metadata.name")
            .set(&mut value, template.first_id().name.clone().into());
        Some(value.into())
    }

    /// Sibling overlays may each have a template of one name.
    fn is_kept_apart(&self, name: &str) -> bool {
        let mut patches = self.copy.patches.iter().rev();
        let Some(own) = patches.find(|listed| {
            let patch = self.workspace.get(&listed.patch);
            patch::sets_claims(&patch)
                || !patch::mentions(&patch, &|name| self.workspace.catalog.device(name).is_some())
                    .is_empty()
        }) else {
            return false;
        };
        let has_name = |(build, _): &&BuiltCopy| !self.templates.named(*build, name).is_empty();
        let mut holders = self.copies.iter().filter(has_name).peekable();
        holders.peek().is_some() && holders.all(|(_, copy)| !copy.patches.contains(own))
    }
}

impl<'s> Layered<'s> {
    /// The limits of `object` after which a later layer gives the container a count of its
    /// own. That layer wins, as it did when it had a limit too.
    pub fn overridden_limits(&self, object: &Value) -> Vec<DataPath> {
        let catalog = self.workspace.catalog;
        let (mut overridden, mut now) = (Vec::new(), None);
        for site in migrate::sites(object, catalog) {
            for (container, side) in site.containers.iter().flat_map(|it| SIDES.map(|s| (it, s))) {
                let amounts = container.resources.key(side);
                let limits = amounts.get(object).entries();
                for (resource, count) in limits.filter(|(name, _)| catalog.device(name).is_some()) {
                    let key = (site.spec.clone(), container.name.to_owned(), resource.clone());
                    let now =
                        now.get_or_insert_with(|| ClaimOutline::all_in(object, self, catalog));
                    let Some((then, patches_then)) = self.claims_where_written(resource, count)
                    else {
                        continue;
                    };
                    let counts = |all: &ClaimOutlines| {
                        Vec::from_iter(
                            all.get(&key).into_iter().flatten().map(|it| it.count.clone()),
                        )
                    };
                    // A patch that only restates the claims is left from an overlay's own, equal count.
                    let is_restated = || {
                        let own = now.get(&key).map_or(&[][..], Vec::as_slice);
                        then == *now
                            && own.iter().any(|it| self.is_named_after(patches_then, &it.template))
                    };
                    if counts(&then) != counts(now) || is_restated() {
                        overridden.push(amounts.key(resource));
                    }
                }
            }
        }
        overridden
    }

    /// Whether a patch after the first `earlier` names the template, and not for a renamed workload.
    fn is_named_after(&self, earlier: usize, template: &str) -> bool {
        let quoted = Value::from(template).to_string();
        let names_it = |listed: &Rc<ListedPatch>| {
            self.workspace.get(&listed.patch).to_string().contains(&quoted)
        };
        self.copy.patched_name.is_none() && self.copy.patches.iter().skip(earlier).any(names_it)
    }

    /// What the workload claims in the last layer that writes this limit, and how many patches it has had by then.
    fn claims_where_written(
        &self,
        resource: &str,
        count: &Value,
    ) -> Option<(ClaimOutlines, usize)> {
        let catalog = self.workspace.catalog;
        let writes_it = |listed: &&Rc<ListedPatch>| {
            let patch = self.workspace.get(&listed.patch);
            patch::mentions(&patch, &|name| name == resource).into_iter().any(|(at, _)| {
                let at = if at.last_key() == Some("path") { at.parent().key("value") } else { at };
                Count::of(at.get(&patch)) == Count::of(count)
            })
        };
        let Some(patch) = self.copy.patches.iter().rev().find(writes_it) else {
            let (build, copy) = self.earlier_forms().next()?;
            let written = self.workspace.get(&copy.lineage.origin.address);
            return Some((
                ClaimOutline::all_in(&written, &Self { build, copy, ..*self }, catalog),
                0,
            ));
        };
        let (build, copy) = self.earlier_forms().find(|(_, copy)| copy.patches.contains(patch))?;
        let claims =
            ClaimOutline::all_in(&copy.value.read(), &Self { build, copy, ..*self }, catalog);
        Some((claims, copy.patches.len()))
    }

    /// The workload as each base and component on the way to this copy leaves it.
    fn earlier_forms(self) -> impl Iterator<Item = (usize, &'s Resource)> {
        let own = self.copy;
        let on_the_way =
            move |(_, other): &&BuiltCopy| own.lineage.route.starts_with(&other.lineage.route);
        self.copies.iter().filter(on_the_way).flat_map(move |(build, copy)| {
            let staged = self.builds[*build].1.log.stages.iter().flat_map(|stage| &stage.patched);
            let forms = staged.filter(move |form| form.lineage == copy.lineage).chain([copy]);
            forms.map(move |form| (*build, &**form))
        })
    }
}
