//! The changes that need no build: manifests get their claims, and patches lose their limits.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use super::draft::Draft;
use crate::migrate::{Outcome, SIDES};
use crate::model::{Data, DataPath, Problem};
use crate::render::kustomize::ObjectOrigin;
use crate::sources::kustomize::patch;
use crate::sources::kustomize::survey::Survey;

/// Returns the blockers of workloads that cannot be migrated as they are written.
pub fn rewrite(
    survey: &Survey,
    chosen: &BTreeSet<ObjectOrigin>,
    draft: &mut Draft,
) -> Vec<(ObjectOrigin, Problem)> {
    let Survey { workspace, candidates, .. } = survey;
    let (mut objections, mut stripped) = (Vec::new(), HashSet::new());
    for origin in chosen {
        let candidate = &candidates[origin];
        let keep_sides = candidate
            .patches
            .iter()
            .any(|listed| patch::needs_sides(&workspace.get(&listed.patch), workspace.catalog));
        for mention in candidate.mentions.iter().filter(|mention| mention.address != origin.address)
        {
            draft.credit(&mention.address, origin);
            if stripped.insert(&mention.address) {
                draft.try_edit(&mention.address, |patch| {
                    patch::strip(patch, workspace.catalog, keep_sides)
                });
            }
        }
        let decision = survey.as_written(origin);
        match &decision.outcome {
            Outcome::Untouched(_) => {}
            Outcome::Refused(_, blockers) => {
                objections.extend(blockers.iter().map(|problem| (origin.clone(), problem.clone())))
            }
            Outcome::Migrated(_) => {
                draft.replace(origin, &decision.wanted);
                if keep_sides {
                    let written = workspace.get(&origin.address);
                    draft.try_edit(&origin.address, |object| restore_sides(&written, object));
                }
                draft
                    .workspace
                    .templates
                    .insert(origin.address.clone(), decision.templates.clone());
            }
        }
    }
    objections
}

/// Puts back, empty, each `limits` or `requests` that the migration removed.
fn restore_sides(old: &Value, new: &mut Value) {
    DataPath::walk(old, &mut |at, value| {
        if at.last_key().is_some_and(|side| SIDES.contains(&side))
            && value.entries().next().is_some()
            && at.get(new).is_null()
        {
            at.set(new, json!({}));
        }
    });
}

/// Kustomize rejects a JSON patch that has no operation left.
pub fn drop_emptied_patches(survey: &Survey, chosen: &BTreeSet<ObjectOrigin>, draft: &mut Draft) {
    for origin in chosen {
        for mention in &survey.candidates[origin].mentions {
            if draft.workspace.get(&mention.address).as_array().is_some_and(Vec::is_empty) {
                for entry in
                    survey.patches.get(&mention.address).into_iter().flat_map(|used| &used.entries)
                {
                    draft.dropped.insert(entry.clone());
                    draft.credit(entry, origin);
                }
            }
        }
    }
}
