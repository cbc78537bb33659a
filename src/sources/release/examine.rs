//! Finds what one release asks for, and what can be done about it.

use std::cell::OnceCell;

use serde_json::Value;
use tracing::debug;

use super::enclosures::Enclosure;
use super::installation::{Installation, Rendering};
use super::patches::{self, Patch};
use super::present::PresentTemplates;
use super::proposal::Proposal;
use super::requests::{self, Request};
use super::stale::{self, StalePatch};
use super::{advice, cautions, nics, repatch, tested, unpatch, ways, wrapper};
use crate::dra::Generated;
use crate::migrate::Outcome;
use crate::migrate::claim_rules::{NOT_REFRESHED, STALE_CLAIM};
use crate::migrate::findings::{LEGACY_LIMIT, SHARED_CLAIM};
use crate::model::{DataPath, Finding, Problem, Replan, Unknowns};
use crate::sources::deployed;

#[derive(Default)]
pub struct Verdict {
    /// A refresh has no limit to be reported at, and gets one empty request that points to the claim.
    pub requests: Vec<Request>,
    /// In workloads that are switched off.
    pub idle: Vec<Request>,
    /// In the values, and removed by a patch.
    pub patched_away: Vec<Request>,
    pub proposal: Option<Proposal>,
    /// Their paths are in the values.
    pub blockers: Vec<Problem>,
    /// The fixable ones go with the proposal.
    pub warnings: Vec<Finding>,
}

impl Verdict {
    /// Gives up its proposal.
    pub fn refuse(&mut self, problem: Problem) {
        for warning in &mut self.warnings {
            if std::mem::take(&mut warning.fixable) && warning.rule == &deployed::STALE_PATCH {
                warning.help =
                    format!("undo that change, or remove the patch by hand ({})", problem.message)
                        .into();
            }
        }
        let replan = self.proposal.take().and_then(|proposal| proposal.consequences.replan);
        match self.requests.first().filter(|_| replan == Some(Replan::Refresh)) {
            Some(Request { location, extent, .. }) => self
                .warnings
                .push(not_refreshed(problem).found_at(location.clone()).within(*extent)),
            None => self.blockers.push(problem),
        }
    }
}

struct Examination<'e, 'a> {
    release: &'e Installation<'a>,
    enclosure: &'e Enclosure,
    values: &'e Value,
    rendering: &'e Rendering,
    present: OnceCell<PresentTemplates>,
}

pub fn examine(release: &Installation, enclosure: &Enclosure) -> Verdict {
    let (values, patches) =
        (release.merge(&release.layers()), release.patches().unwrap_or_default());
    let (mut requests, idle) = requests::in_values(release, &values, &release.stand_ins(&values));
    let mut verdict = Verdict { idle, ..Verdict::default() };
    if are_removed(release, &requests, patches, enclosure) {
        verdict.patched_away = requests.clone();
    }
    let has_patched_claim = patches.iter().any(repatch::gives_claim);
    let may_be_resized = has_patched_claim && verdict.patched_away.is_empty();
    let resized = may_be_resized.then(|| repatch::render_with_new_limits(release, patches));
    let rendering = resized.as_ref().unwrap_or_else(|| release.rendering());
    if !verdict.patched_away.is_empty() && !matches!(rendering, Ok(Some(_))) {
        requests.clear();
    }
    requests.extend(requests::in_patches(release, patches));
    if let Ok(Some(objects)) = rendering {
        requests = requests::in_objects(release, objects, requests);
    }
    if has_patched_claim {
        let given = [tested::in_values(release), enclosure.other_values.clone()].concat();
        let mut stale = stale::find(release, patches, given);
        // Without a render, a limit that is left may be the patch's with a new count.
        stale.retain(|it| it.is_rendered() || requests.is_empty());
        if !stale.is_empty() {
            return with_stale_patches(release, &stale, Verdict { requests, ..verdict });
        }
    }
    let present = OnceCell::new();
    let examination = Examination { release, enclosure, values: &values, rendering, present };
    if requests.is_empty() && verdict.patched_away.is_empty() {
        verdict.warnings.extend(cautions::of(release, &values, examination.present()));
    }
    if requests.is_empty() {
        verdict.warnings.extend(nics::unaligned(release, &values));
    }
    match requests.is_empty() {
        true => examination.replan(&mut verdict),
        false => examination.migrate(requests, &mut verdict),
    }
    verdict
}

/// Nothing else is changed in a release until these are mended.
fn with_stale_patches(
    release: &Installation,
    stale: &[StalePatch],
    mut verdict: Verdict,
) -> Verdict {
    if !verdict.requests.is_empty() {
        verdict.blockers.extend(stale.iter().map(|it| unpatch::problem(release, it, false)));
    } else if release.cx.repository.in_scope(&release.release.declaration.file.path) {
        verdict.proposal = unpatch::propose(release, stale);
        let fixable = verdict.proposal.is_some();
        verdict.warnings.extend(stale.iter().map(|it| {
            let Request { location, extent, .. } = Request::of_patch(release, &it.patch.at);
            let finding = unpatch::problem(release, it, fixable).found_at(location);
            Finding { fixable, ..finding.within(extent) }
        }));
    }
    verdict
}

impl Examination<'_, '_> {
    fn present(&self) -> &PresentTemplates {
        self.present.get_or_init(|| PresentTemplates::of(self.release, self.values))
    }

    fn migrate(&self, requests: Vec<Request>, verdict: &mut Verdict) {
        let (cx, name) = (self.release.cx, &self.release.release.name);
        let is_ignored =
            |it: &&Request| cx.ignores.silences(&LEGACY_LIMIT, &it.location.path, it.extent);
        let ignored = requests.iter().filter(is_ignored).count();
        let is_in_scope = requests.iter().any(|it| cx.repository.in_scope(&it.location.path));
        if !is_in_scope || ignored == requests.len() {
            return debug!("release `{name}`: its limits are outside PATH, or ignored");
        }
        let proposal = self.propose(self.present(), &requests);
        verdict.proposal = proposal.map_err(|found| verdict.blockers = found).ok();
        if ignored > 0 {
            let message = "another limit of this release has an ignore comment".into();
            verdict.blockers.push(advice::external(message, "ignore all of its limits, or none"));
            verdict.proposal = None;
        }
        verdict.requests = requests;
    }

    /// Without a limit, claims change only for `--refresh` or for a count of 0.
    fn replan(&self, verdict: &mut Verdict) {
        let (release, cx) = (self.release, self.release.cx);
        let is_refreshed = cx.config.settings(&release.release.declaration.file.path).refresh;
        let zeros = if verdict.patched_away.is_empty() { release.own_zeros() } else { Vec::new() };
        if !is_refreshed && zeros.is_empty() {
            return debug!("release `{}`: no limit reaches its pods", release.release.name);
        }
        let present = self.present();
        let named = present.all().into_iter().filter(|template| present.is_named(template));
        let generated =
            Vec::from_iter(named.filter_map(|it| Generated::read(it, &cx.config.catalog)));
        let is_claimed =
            |at: &DataPath| generated.iter().any(|it| at.last_key() == Some(&it.device.resource));
        let zero = zeros.into_iter().find(is_claimed);
        let is_asked = zero.is_some() || is_refreshed && !generated.is_empty();
        let Some(reference) = present.references.first().filter(|_| is_asked) else { return };
        let (anchor, rule) = match &zero {
            Some(at) => (Request::of_value(release, at, self.values), &LEGACY_LIMIT),
            None => (Request::of_claim(release, reference), &STALE_CLAIM),
        };
        let Request { location, extent, .. } = &anchor;
        if !cx.repository.in_scope(&location.path)
            || cx.ignores.silences(rule, &location.path, *extent)
        {
            return;
        }
        let (would_change, mut warnings) = self.preview(present);
        match would_change.then(|| self.propose(present, &[])) {
            Some(Ok(proposal)) => {
                let is_new = |it: &Problem| {
                    proposal.consequences.notes.iter().all(|note| note.message != it.message)
                };
                warnings.retain(is_new);
                verdict.proposal = Some(proposal);
            }
            Some(Err(blockers)) if zero.is_some() => verdict.blockers = blockers,
            Some(Err(blockers)) => warnings.extend(blockers.into_iter().map(not_refreshed)),
            None => {}
        }
        let located = warnings.into_iter().map(|it| it.found_at(location.clone()).within(*extent));
        verdict.warnings.extend(located);
        verdict.requests = vec![anchor];
    }

    /// Whether any workload would get other claims, and why others are not refreshed.
    fn preview(&self, present: &PresentTemplates) -> (bool, Vec<Problem>) {
        let release = self.release;
        let outcomes = match self.rendering {
            Ok(Some(objects)) => {
                let applied = ways::templates(present, objects);
                Vec::from_iter(
                    objects.iter().map(|it| release.decide(&it.value, &it.unknowns, &applied)),
                )
            }
            // The values do not show the workload of a patch.
            _ if release.patches().unwrap_or_default().iter().any(repatch::gives_claim) => {
                return (true, Vec::new());
            }
            _ => {
                let (stand_ins, applied) = (release.stand_ins(self.values), present.all());
                stand_ins
                    .iter()
                    .map(|it| release.decide(&it.object, Unknowns::NONE, &applied))
                    .collect()
            }
        };
        let (mut would_change, mut warnings) = (false, Vec::new());
        for outcome in outcomes {
            match outcome {
                Outcome::Untouched(problems) => warnings.extend(problems),
                _ => would_change = true,
            }
        }
        warnings.retain(|problem| problem.rule == &NOT_REFRESHED);
        (would_change, warnings)
    }

    fn propose(
        &self,
        present: &PresentTemplates,
        requests: &[Request],
    ) -> Result<Proposal, Vec<Problem>> {
        let Self { release, enclosure, rendering, .. } = *self;
        let unknowns = release.release.unknown_values.iter();
        let unknowns = unknowns.chain(rendering.as_ref().err().map(Box::as_ref));
        let mut blockers = Vec::from_iter(unknowns.chain(&enclosure.obstacle).map(advice::unknown));
        let proposal = match rendering {
            Ok(Some(objects)) => ways::with_copy(release, present, requests, objects),
            Ok(None) => ways::without_copy(release, present, requests),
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
            "release `{}` {}",
            release.release.name,
            match &proposal {
                Some(Proposal { patches: Some(_), .. }) => "can be migrated with a patch",
                Some(_) => "can be migrated through its values",
                None => "is refused",
            }
        );
        proposal.ok_or(blockers)
    }
}

/// A release that has no limit works as it is, so what stops its refresh is only a warning.
fn not_refreshed(Problem { message, help, cause, .. }: Problem) -> Problem {
    let message = format!("not refreshed: {message}");
    Problem { cause, ..Problem::new(&NOT_REFRESHED, DataPath::ROOT, message, help) }
}

/// An AppProject also judges what a chart prints, so no place for a template gets around it.
fn unadmitted(release: &Installation, proposal: &Proposal) -> Option<Problem> {
    let is_deployed = |kind: &str| match kind {
        "ResourceClaim" => proposal.consequences.notes.iter().any(|it| it.rule == &SHARED_CLAIM),
        _ => !proposal.templates.is_empty(),
    };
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
