//! Brings the workloads of one build to what they should be, by amending and adding patches.
//!
//! Each round builds the target once, and takes one step for every workload that is still wrong.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::draft::Draft;
use crate::model::{Data, DataPath};
use crate::render::kustomize::{
    Address, Build, Lineage, ListedPatch, ObjectOrigin, Resource, StoredValue, Target,
};
use crate::sources::kustomize::decisions::Decision;
use crate::sources::kustomize::patch::{self, Correction};
use crate::sources::kustomize::survey::Survey;
use crate::syntax::yaml;

/// After these, what is still wrong is corrected in the target's own kustomization.
const ROUNDS_FOR_COMPONENTS: usize = 8;
/// How many of a workload's own patches are tried before a new one is added.
const PATCHES_TRIED: usize = 3;

/// What a workload should be once a component, or the target's own kustomization, is done with it.
struct Goal<'s> {
    /// The component's position among the stages; `None` for the target's own kustomization.
    stage: Option<usize>,
    /// The component, or the target.
    owner: Target,
    before: &'s Resource,
    decision: Rc<Decision>,
    attempt: Option<Attempt>,
}

/// The search for a patch that can carry a correction.
struct Attempt {
    /// The workload before any patch was amended.
    actual: Rc<Resource>,
    missing: Vec<Correction>,
    /// The best comes last.
    untried: Vec<Address>,
    /// The patch that was amended in the last round, and what it held before.
    amended: Option<(Address, StoredValue)>,
}

impl Goal<'_> {
    fn origin(&self) -> &ObjectOrigin {
        &self.before.lineage.origin
    }
}

pub fn correct(
    survey: &Survey,
    chosen: &BTreeSet<ObjectOrigin>,
    outside_components: &BTreeSet<ObjectOrigin>,
    draft: &mut Draft,
    position: usize,
) {
    let (target, old) = &survey.builds[position];
    let mut goals = Vec::new();
    let stages =
        old.log.stages.iter().enumerate().map(|(position, stage)| {
            (Some(position), Target::new(&stage.component), &stage.patched)
        });
    for (stage, owner, resources) in stages.chain([(None, target.clone(), &old.resources)]) {
        let changed_here = resources.iter().filter(|copy| !survey.is_handed_on(position, copy));
        for before in changed_here.filter(|resource| chosen.contains(&resource.lineage.origin)) {
            // A component may serve other overlays, so it is changed only if it is for this workload alone.
            let is_dedicated = || {
                let mut patches = patches_from(before, owner.file()).peekable();
                !outside_components.contains(&before.lineage.origin)
                    && patches.peek().is_some()
                    && patches.all(|listed| survey.is_exclusive(&listed.patch))
            };
            if stage.is_none() || is_dedicated() {
                goals.push(Goal {
                    stage,
                    owner: owner.clone(),
                    before,
                    decision: survey.as_built(position, before),
                    attempt: None,
                });
            }
        }
    }

    let mut is_met = vec![false; goals.len()];
    for round in 0.. {
        let build = draft.rebuild(target);
        let index = BuildIndex::of(&build);
        // A workload's later goals wait until the edit for an earlier one has been built.
        let (mut waiting, mut amended) = (HashSet::new(), HashSet::new());
        for (goal, is_met) in goals.iter_mut().zip(&mut is_met).filter(|(_, is_met)| !**is_met) {
            let is_too_late =
                round >= ROUNDS_FOR_COMPONENTS && goal.stage.is_some() && goal.attempt.is_none();
            let lineage = &goal.before.lineage;
            if is_too_late || waiting.contains(lineage) {
                continue;
            }
            let edits = draft.edit_count();
            *is_met = pursue(survey, draft, &index, goal, &mut amended);
            // It holds a copy of the workload from an earlier build.
            goal.attempt.take_if(|_| *is_met);
            if !*is_met || draft.edit_count() != edits {
                waiting.insert(lineage);
            }
        }
        if waiting.is_empty() {
            break;
        }
    }
    add_templates(
        draft,
        target,
        goals.iter().zip(is_met).filter_map(|(goal, is_met)| is_met.then_some(goal)),
    );
}

fn patches_from<'r>(
    resource: &'r Resource,
    kustomization: &Arc<Path>,
) -> impl Iterator<Item = &'r Rc<ListedPatch>> {
    // They are the last that were applied, and the last of them comes first.
    resource.patches.iter().rev().take_while(move |listed| listed.entry.file == *kustomization)
}

/// The objects of a build, by stage and lineage.
struct BuildIndex<'b> {
    resources: HashMap<(Option<usize>, &'b Lineage), &'b Rc<Resource>>,
    /// How many objects have each kind and name.
    namesakes: HashMap<(&'b str, &'b str), usize>,
}

impl<'b> BuildIndex<'b> {
    fn of(build: &'b Build) -> Self {
        let mut index = Self { resources: HashMap::new(), namesakes: HashMap::new() };
        for (position, stage) in build.log.stages.iter().enumerate() {
            index.resources.extend(
                stage
                    .patched
                    .iter()
                    .map(|resource| ((Some(position), &resource.lineage), resource)),
            );
        }
        for resource in &build.resources {
            index.resources.insert((None, &resource.lineage), resource);
            *index.namesakes.entry((&resource.id.kind, &resource.id.name)).or_default() += 1;
        }
        index
    }
}

/// Takes one step, and tells whether that was the last. `amended` holds the patches tried in this round.
fn pursue(
    survey: &Survey,
    draft: &mut Draft,
    index: &BuildIndex,
    goal: &mut Goal,
    amended: &mut HashSet<Address>,
) -> bool {
    let Some(actual) = index.resources.get(&(goal.stage, &goal.before.lineage)) else {
        return true;
    };
    let missing = patch::corrections(&actual.value.read(), &goal.decision.wanted.read());
    let origin = goal.origin().clone();
    let last_try = goal.attempt.as_mut().and_then(|attempt| attempt.amended.take());
    match last_try {
        Some((patch, _)) if missing.is_empty() && actual.wholly_unknown().is_none() => {
            draft.credit(&patch, &origin);
            return true;
        }
        Some((patch, original)) => {
            draft.try_edit(&patch, |amended| *amended = Value::clone(&original.read()))
        }
        None if missing.is_empty() => return true,
        None => {}
    }
    let owner = &goal.owner;
    let attempt = goal.attempt.get_or_insert_with(|| {
        let untried = amendable_patches(survey, actual, owner.file());
        Attempt { actual: Rc::clone(actual), missing, untried, amended: None }
    });
    match attempt.untried.pop().filter(|patch| amended.insert(patch.clone())) {
        Some(address) => {
            let original = draft.workspace.stored(&address);
            draft.try_edit(&address, |own| {
                patch::amend(own, &attempt.actual.value.read(), &attempt.missing)
            });
            attempt.amended = Some((address, original));
            false
        }
        None => {
            add_patch(draft, index, owner, attempt);
            true
        }
    }
}

/// The patches that only this kustomization lists, and only for this workload. The best comes last:
/// the latest of those that had the limit.
fn amendable_patches(
    survey: &Survey,
    resource: &Resource,
    kustomization: &Arc<Path>,
) -> Vec<Address> {
    let is_own =
        |patch: &&Address| survey.is_exclusive(patch) && survey.patches[*patch].entries.len() == 1;
    let mut patches = Vec::from_iter(
        patches_from(resource, kustomization).map(|listed| &listed.patch).filter(is_own),
    );
    let catalog = survey.workspace.catalog;
    let had_limit = |address| {
        !patch::mentions(&survey.workspace.get(address), &|name| catalog.resource(name).is_some())
            .is_empty()
    };
    patches.sort_by_cached_key(|address| !had_limit(address));
    patches.into_iter().take(PATCHES_TRIED).rev().cloned().collect()
}

fn add_patch(draft: &mut Draft, index: &BuildIndex, owner: &Target, attempt: &Attempt) {
    let Some(holder) = owner.patch_holder() else { return };
    let (actual, id) = (&attempt.actual, &attempt.actual.id);
    let settings = owner.settings(&draft.workspace);
    // `patchesJson6902` run last, after the prefix and the suffix are added.
    let late = DataPath::ROOT.key("patchesJson6902");
    let (field, name) = if patches_from(actual, &holder.file)
        .any(|listed| listed.entry.part.starts_with(&late))
    {
        ("patchesJson6902", id.name.as_str())
    } else {
        let unprefixed = id.name.strip_prefix(settings["namePrefix"].text()).unwrap_or(&id.name);
        ("patches", unprefixed.strip_suffix(settings["nameSuffix"].text()).unwrap_or(unprefixed))
    };
    let mut target = json!({"kind": id.kind, "name": name});
    if index.namesakes.get(&(&id.kind, &id.name)).is_some_and(|count| *count > 1) {
        target["namespace"] = id.namespace.as_str().into();
    }
    let operations =
        yaml::emit(&patch::operations(&attempt.missing).into(), &yaml::Style::default());
    draft.append(
        &holder,
        field,
        json!({"target": target, "patch": operations}),
        &actual.lineage.origin,
    );
}

/// Lists each template that a goal names and that is not in the build by then.
fn add_templates<'g>(
    draft: &mut Draft,
    target: &Target,
    goals: impl Iterator<Item = &'g Goal<'g>>,
) {
    let build = draft.rebuild(target);
    let namespaces: HashMap<&Lineage, &str> = build
        .resources
        .iter()
        .map(|resource| (&resource.lineage, &*resource.id.namespace))
        .collect();
    // By namespace and name as written: the template, and how many components were done when it joined.
    let mut present: HashMap<(&str, String), Vec<(&StoredValue, usize)>> = HashMap::new();
    for template in build.resources.iter().filter(|resource| resource.is_template()) {
        let key = (&*template.id.namespace, template.first_id().name.clone());
        present.entry(key).or_default().push((&template.value, template.joined_at));
    }
    for goal in goals {
        let Some(namespace) = namespaces.get(&goal.before.lineage) else {
            continue;
        };
        let stage = goal.stage.unwrap_or(build.log.stages.len());
        for stored in &goal.decision.templates {
            let template = stored.read();
            let namesakes = present.entry((namespace, template.name().to_owned())).or_default();
            if namesakes.iter().any(|(other, joined_at)| {
                other.read()["spec"] == template["spec"] && *joined_at <= stage
            }) {
                continue;
            }
            namesakes.push((stored, stage));
            let mut template = Arc::unwrap_or_clone(template);
            if goal.owner.settings(&draft.workspace)["namespace"].is_string() {
                patch::remove(&mut template, &DataPath::ROOT.keys("metadata.namespace"));
            }
            draft.add_template(&goal.owner, template, goal.origin());
        }
    }
}
