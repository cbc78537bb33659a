//! Takes one release by the first way that applies: its values, a patch, or a refusal.

use serde_json::Value;
use tracing::debug;

use super::enclosures::Enclosure;
use super::installation::Installation;
use super::patches::{self, Patch};
use super::proposal::{Consequences, Proposal};
use super::rendered::RenderedObject;
use super::requests::{self, Request};
use super::{advice, by_patch, by_values, wrapper};
use crate::deploy::Deployer;
use crate::migrate::findings::LEGACY_LIMIT;
use crate::migrate::proof::{self, Expected};
use crate::migrate::{Migrated, Outcome};
use crate::model::{Assurance, Data, DataPath, Problem};
use crate::render::kustomize::may_touch_devices;
use crate::sources::deployed;

#[derive(Default)]
pub struct Verdict {
    pub requests: Vec<Request>,
    /// In workloads that are switched off.
    pub idle: Vec<Request>,
    /// In the values, and removed by a patch.
    pub patched_away: Vec<Request>,
    pub proposal: Option<Proposal>,
    /// Their paths are in the values.
    pub blockers: Vec<Problem>,
}

pub fn examine(release: &Installation, enclosure: &Enclosure) -> Verdict {
    let (cx, layers) = (release.cx, release.layers());
    let values = release.merge(&layers);
    let (mut requests, idle) = requests::in_values(release, &values, &release.stand_ins(&values));
    let (rendered, patches) = (release.rendering(), release.patches().unwrap_or_default());
    let added = requests::in_patches(release, patches);
    let patched_away = match are_removed(release, &requests, patches, enclosure) {
        true => requests.clone(),
        false => Vec::new(),
    };
    if let Ok(Some(objects)) = &rendered {
        requests.extend(added);
        requests = requests::in_objects(release, objects, requests);
    } else {
        if !patched_away.is_empty() {
            requests.clear();
        }
        requests.extend(added);
    }

    let is_ignored =
        |it: &Request| cx.ignores.silences(&LEGACY_LIMIT, &it.location.path, it.extent);
    let ignored = requests.iter().filter(|request| is_ignored(request)).count();
    let is_in_scope = requests.iter().any(|it| cx.repository.in_scope(&it.location.path));
    let name = &release.release.name;
    if !is_in_scope || ignored == requests.len() {
        debug!("release `{name}`: no limit reaches its pods, or none in PATH that is not ignored");
        return Verdict { idle, patched_away, ..Verdict::default() };
    }
    let unknowns =
        release.release.unknown_values.iter().chain(rendered.as_ref().err().map(Box::as_ref));
    let mut blockers = Vec::from_iter(unknowns.chain(&enclosure.obstacle).map(advice::unknown));
    if ignored > 0 {
        let message = "another limit of this release has an ignore comment".into();
        blockers.push(advice::external(message, "ignore all of its limits, or none"));
    }
    let proposal = match &rendered {
        Ok(Some(objects)) => with_copy(release, &requests, objects),
        Ok(None) => without_copy(release, &requests),
        Err(_) => Err(Vec::new()),
    };
    let mut proposal = proposal.map_err(|found| blockers.extend(found)).ok();
    if let Some(proposal) = &mut proposal {
        blockers.extend(unadmitted(release, proposal));
        blockers.extend(wrapper::patch_in_the_way(release));
        proposal.consequences.notes.extend(wrapper::version_warning(release));
    }
    let proposal = proposal.filter(|_| blockers.is_empty());
    debug!(
        "release `{name}` {}",
        match &proposal {
            Some(Proposal { patches: Some(_), .. }) => "can be migrated with a patch",
            Some(_) => "can be migrated through its values",
            None => "is refused",
        }
    );
    Verdict { requests, idle, patched_away, proposal, blockers }
}

/// An AppProject also judges what a chart prints, so no place for a template gets around it.
fn unadmitted(release: &Installation, proposal: &Proposal) -> Option<Problem> {
    let is_deployed = |kind: &str| proposal.templates.iter().any(|it| it["kind"] == kind);
    release.release.barred.as_ref()?.reason_for(is_deployed).map(deployed::not_admitted)
}

/// Whether there is a sure removal for each request.
fn are_removed(
    release: &Installation,
    requests: &[Request],
    patches: &[Patch],
    enclosure: &Enclosure,
) -> bool {
    let mut removals = patches::removals(patches, &release.cx.config.catalog);
    requests.iter().chain(&enclosure.other_requests).all(|request| {
        let found = removals.iter().position(|it| it.takes(&request.resource, &request.count));
        found.map(|at| removals.swap_remove(at)).is_some()
    })
}

fn without_copy(release: &Installation, requests: &[Request]) -> Result<Proposal, Vec<Problem>> {
    let (proposal, _) = by_values::propose(release, requests)?;
    let patches = release.patches().map_err(|why| vec![advice::unknown(why)])?;
    // A kustomization's patches are judged with its overlays.
    let mut own = patches.iter().filter(|_| release.release.deployer != Deployer::Kustomize);
    let Some(patch) = own.find(|patch| may_touch_devices(&patch.body)) else { return Ok(proposal) };
    let problem = advice::external(
        "a patch of this release may change what a migration changes".into(),
        format!(
            "pass `--fetch-charts` or `--chart {}=PATH`, so that it can be applied",
            release.chart_name()
        ),
    );
    let place = release.documents.locate(&release.release.declaration, &patch.at);
    Err(vec![problem.caused_by(&place, "this one")])
}

fn with_copy(
    release: &Installation,
    requests: &[Request],
    objects: &[RenderedObject],
) -> Result<Proposal, Vec<Problem>> {
    let (mut decisions, mut blockers) = (Vec::new(), Vec::new());
    for object in objects {
        decisions.push(match release.decide(&object.value, &object.unknowns) {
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

    let through_values = by_values::propose(release, requests).and_then(|(proposal, beside)| {
        prove(release, objects, &decisions, &proposal, &beside).map_err(|problem| vec![problem])?;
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
    let proposal = by_patch::propose(release, &Vec::from_iter(decided)).map_err(|it| vec![it])?;
    prove(release, objects, &decisions, &proposal, &proposal.templates).map_err(|it| vec![it])?;
    Ok(proposal)
}

/// Renders the release as the proposal leaves it. `beside` are the templates that the chart does not print.
fn prove(
    release: &Installation,
    before: &[RenderedObject],
    decisions: &[Option<Migrated>],
    proposal: &Proposal,
    beside: &[Value],
) -> Result<(), Problem> {
    let after = release.render(&proposal.layers, proposal.patches.as_deref());
    let after = after.map_err(|why| advice::unsafe_edit(why.cause))?.unwrap_or_default();
    let is_broken = |it: &&RenderedObject| it.unknowns.at(&it.value, &DataPath::ROOT).is_some();
    if after.iter().filter(is_broken).count() > before.iter().filter(is_broken).count() {
        let name = after.iter().find(is_broken).map_or("", |it| it.value.name());
        return Err(advice::unsafe_edit(format!("a patch would no longer apply to `{name}`")));
    }
    let expected = before.iter().zip(decisions);
    let expected = Vec::from_iter(
        expected.map(|(it, migrated)| Expected { before: &it.value, migrated: migrated.as_ref() }),
    );
    let after = Vec::from_iter(after.iter().map(|it| &it.value).chain(beside));
    match proof::prove(&expected, &after, &release.cx.config.catalog).first() {
        Some(mismatch) => Err(advice::unsafe_edit(mismatch)),
        None => Ok(()),
    }
}
