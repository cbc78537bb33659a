//! Takes one release by the first way that applies: its values, a patch, or a refusal.

use serde_json::Value;
use tracing::debug;

use super::installation::Installation;
use super::present::PresentTemplates;
use super::proposal::{Consequences, Proposal};
use super::rendered::RenderedObject;
use super::requests::Request;
use super::{advice, by_patch, by_values, repatch};
use crate::migrate::proof::{self, Expected};
use crate::migrate::{Migrated, Outcome};
use crate::model::{Assurance, Data, DataPath, Problem};
use crate::render::kustomize::may_touch_devices;

pub fn without_copy(
    release: &Installation,
    present: &PresentTemplates,
    requests: &[Request],
) -> Result<Proposal, Vec<Problem>> {
    let patches = release.patches().unwrap_or_default();
    if patches.iter().any(repatch::gives_claim) {
        let message = "a patch gives this release its claim, and cannot be changed without a copy of the chart".into();
        return Err(vec![advice::external(message, advice::ask_for_copy(release))]);
    }
    let (proposal, _) = by_values::propose(release, present, requests)?;
    release.patches().map_err(|why| vec![advice::unknown(why)])?;
    // A kustomization's patches are judged with its overlays.
    let mut own = patches.iter().filter(|_| !release.shares_patches());
    let Some(patch) = own.find(|patch| may_touch_devices(&patch.body)) else { return Ok(proposal) };
    let problem = advice::external(
        "a patch of this release may change what a migration changes".into(),
        format!("{}, so that it can be applied", advice::ask_for_copy(release)),
    );
    let place = release.locate_patch(&patch.at);
    Err(vec![problem.caused_by(&place, "this one")])
}

pub fn with_copy(
    release: &Installation,
    present: &PresentTemplates,
    requests: &[Request],
    objects: &[RenderedObject],
) -> Result<Proposal, Vec<Problem>> {
    let (mut decisions, mut blockers) = (Vec::new(), Vec::new());
    let applied = templates(present, objects);
    for object in objects {
        decisions.push(match release.decide(&object.value, &object.unknowns, &applied) {
            Outcome::Migrated(migrated) => Some(*migrated),
            Outcome::Untouched(_) => None,
            Outcome::Refused(_, found) => {
                blockers.extend(found.into_iter().map(|it| Problem { at: DataPath::ROOT, ..it }));
                None
            }
        });
    }
    if blockers.is_empty() && decisions.iter().all(Option::is_none) {
        let message = "the chart prints this limit outside any pod".into();
        blockers.push(advice::external(message, "migrate this release by hand"));
    }
    if !blockers.is_empty() {
        return Err(blockers);
    }

    let through_values =
        by_values::propose(release, present, requests).and_then(|(proposal, beside)| {
            prove(release, present, objects, &decisions, &proposal, &beside)
                .map_err(|problem| vec![problem])?;
            // The render shows more of the workloads than their values do.
            let consequences = Consequences::of(decisions.iter().flatten());
            Ok(Proposal { assurance: Assurance::Evaluated, consequences, ..proposal })
        });
    match &through_values {
        Err(why) if advice::takes_patches(release.release.deployer) => {
            why.iter().for_each(|it| debug!("release `{}`: {}", release.release.name, it.message))
        }
        _ => return through_values,
    }
    let decided = objects.iter().zip(&decisions).filter_map(|(it, new)| Some((it, new.as_ref()?)));
    let proposal =
        by_patch::propose(release, present, &Vec::from_iter(decided)).map_err(|it| vec![it])?;
    prove(release, present, objects, &decisions, &proposal, &proposal.templates)
        .map_err(|it| vec![it])?;
    Ok(proposal)
}

/// Renders the release as the proposal leaves it. `beside` are the new templates that the chart does not print.
fn prove(
    release: &Installation,
    present: &PresentTemplates,
    before: &[RenderedObject],
    decisions: &[Option<Migrated>],
    proposal: &Proposal,
    beside: &[Value],
) -> Result<(), Problem> {
    let after = release.render(&proposal.layers, proposal.patches.as_deref());
    let after = after.map_err(|why| advice::unsafe_edit(why.cause))?.unwrap_or_default();
    let is_broken = |it: &&RenderedObject| it.is_broken();
    if after.iter().filter(is_broken).count() > before.iter().filter(is_broken).count() {
        let name = after.iter().find(is_broken).map_or("", |it| it.value.name());
        return Err(advice::unsafe_edit(format!("a patch would no longer apply to `{name}`")));
    }
    let expected = before.iter().zip(decisions);
    let expected =
        expected.map(|(it, migrated)| Expected { before: &it.value, migrated: migrated.as_ref() });
    let unchanged = present.in_files().map(|before| Expected { before, migrated: None });
    let expected = Vec::from_iter(expected.chain(unchanged));
    let after =
        Vec::from_iter(after.iter().map(|it| &it.value).chain(present.in_files()).chain(beside));
    match proof::prove(&expected, &after, &release.cx.config.catalog).first() {
        Some(mismatch) => Err(advice::unsafe_edit(mismatch)),
        None => Ok(()),
    }
}

/// Those that a pod of the release can name.
pub fn templates<'t>(
    present: &'t PresentTemplates,
    printed: &'t [RenderedObject],
) -> Vec<&'t Value> {
    printed.iter().map(|it| &it.value).chain(present.in_files()).collect()
}
