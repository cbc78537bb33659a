//! What a refusal is worth when only values that gpu2dra made up give rise to it.

use super::deployment::Cause;
use super::survey::{Sighting, View};
use crate::migrate::findings::{INVALID_COUNT, UNKNOWN_KIND, UNSUPPORTED_KIND};
use crate::migrate::{Context, Outcome};
use crate::model::Problem;
use crate::render::helm::PrintedObject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Weight {
    Full,
    /// An optional object of a kind that takes no claims. Nothing can be done about it, so it fails
    /// the gate only once real values give it a limit.
    Warning,
    /// Values that are sound in another render make no sense in this one, as when a switch drops the
    /// limits and leaves the requests.
    Void,
}

/// `views` are all renders of the chart, and `view` the one that has the `sighting`.
pub fn weight(cx: &Context, views: &[View], view: &View, sighting: &Sighting) -> Weight {
    let (Outcome::Refused(limit, blockers), Cause::Witness) =
        (&sighting.outcome, view.deployment.cause)
    else {
        return Weight::Full;
    };
    let locator = view.locator(sighting, cx);
    let is_own_file = |view: &View, file: usize| {
        view.before.files[file].template.file.path == locator.printed.template.file.path
    };
    let migrates_file = |view: &View| {
        let mut own = view.sightings.iter().filter(|other| is_own_file(view, other.file));
        own.any(|other| matches!(other.outcome, Outcome::Migrated(_)))
    };
    let is_alike = |object: &PrintedObject| {
        ["apiVersion", "kind"].iter().all(|key| object.value[key] == locator.object.value[key])
    };
    let needs_kind = |view: &View| match view.deployment.cause {
        Cause::Defaults => (0..view.before.files.len())
            .filter(|file| is_own_file(view, *file))
            .any(|file| view.before.files[file].objects(&cx.config.catalog).iter().any(is_alike)),
        Cause::Given => (view.sightings.iter())
            .any(|it| is_own_file(view, it.file) && is_alike(view.locator(it, cx).object)),
        Cause::Witness => false,
    };
    let takes_no_claims =
        |problem: &Problem| [&UNKNOWN_KIND, &UNSUPPORTED_KIND].contains(&problem.rule);

    if blockers.iter().all(|problem| problem.rule == &INVALID_COUNT)
        && locator.value(limit).is_some()
        && views.iter().any(migrates_file)
    {
        Weight::Void
    } else if blockers.iter().any(takes_no_claims) && !views.iter().any(needs_kind) {
        Weight::Warning
    } else {
        Weight::Full
    }
}
