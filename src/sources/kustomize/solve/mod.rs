//! Changes the manifests and patches of a family of kustomizations, so that each of them builds to
//! the migration of what it built before.
//!
//! Manifests are migrated as plain ones are, and patches lose their limits. Then each target, from
//! the bases outward, is built and corrected where it differs from what it should be.

mod correct;
mod draft;
mod manifests;
mod prove;
mod templates;

use std::collections::BTreeSet;

pub use draft::Draft;

use super::survey::Survey;
use crate::model::Problem;
use crate::render::kustomize::ObjectOrigin;

/// A proved draft that migrates all of `chosen`, or what speaks against some of them. For those in
/// `outside_components`, no correction goes into a component.
pub fn solve<'a>(
    survey: &Survey<'a>,
    chosen: &BTreeSet<ObjectOrigin>,
    outside_components: &BTreeSet<ObjectOrigin>,
) -> Result<Draft<'a>, Vec<(ObjectOrigin, Problem)>> {
    let mut draft = Draft::new(survey.workspace.clone(), survey.builder());
    let objections = manifests::rewrite(survey, chosen, &mut draft);
    if !objections.is_empty() {
        return Err(objections);
    }
    let edits_of_manifests = draft.edit_count();
    let affected = Vec::from_iter(survey.builds.iter().enumerate().filter(|(_, (_, old))| {
        old.resources.iter().any(|resource| chosen.contains(&resource.lineage.origin))
    }));
    for &(position, (target, _)) in &affected {
        templates::drop_superseded(survey, &mut draft, target);
        templates::keep_patches_off(survey, &mut draft, target);
        correct::correct(survey, chosen, outside_components, &mut draft, position);
        templates::keep_patches_off(survey, &mut draft, target);
    }
    templates::link_renamed(
        survey.graph,
        chosen,
        &mut draft,
        affected.iter().map(|(_, (target, _))| target),
    );

    // An edit for one target may be in a base or a component that another has already built.
    if draft.edit_count() != edits_of_manifests {
        draft.forget_builds(survey.builder());
    }
    let objections =
        Vec::from_iter(survey.builds.iter().enumerate().flat_map(|(position, (target, _))| {
            let new = draft.build(target);
            prove::prove(survey, chosen, &draft, position, &new)
        }));
    if !objections.is_empty() {
        return Err(objections);
    }
    manifests::drop_emptied_patches(survey, chosen, &mut draft);
    Ok(draft)
}
