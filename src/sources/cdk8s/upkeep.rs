//! Compares each helper of an earlier run with what its workloads need now, and with `--refresh` rewrites it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::called_helper::CalledHelper;
use super::candidate::Candidate;
use super::helper::{
    self, Helper, Listing, RefreshedHelpers, StoredHelper, StoredHelpers, spec_of,
};
use super::rules::{OUTDATED_HELPER, dropped_template};
use crate::catalog::sharing::SHARING;
use crate::migrate::Context;
use crate::migrate::claim_rules::{DROPPED_OPTION, NOT_REFRESHED};
use crate::model::{Change, Count, Finding, Fix, Location, Migration, Plan, Severity};
use crate::render::cdk8s::{Analysis, Construct, Stamp};
use crate::syntax::typescript::{Module, Style};
use crate::text::{Edit, Span, listing};

/// Adds the findings and fixes to `plan`.
pub(super) fn review(
    cx: &Context,
    analysis: &Analysis,
    stored: &StoredHelpers,
    plan: &mut Plan,
) -> RefreshedHelpers {
    let mut users: BTreeMap<&str, Vec<&Construct>> = BTreeMap::new();
    for construct in &analysis.constructs {
        construct
            .claims
            .iter()
            .for_each(|call| users.entry(call.stem).or_default().push(construct));
    }
    let mut refreshed = RefreshedHelpers::new();
    for (stem, users) in users {
        let file = &analysis.project.helpers[stem];
        if cx.repository.in_scope(&file.file.path) {
            let called = CalledHelper { cx, analysis, file, stored: stored.get(stem), users };
            refreshed.extend(called.review(plan).map(|fix| (stem.to_owned(), fix)));
        }
    }
    refreshed
}

/// Why a helper stays as it is, and the next step.
type Obstacle = (String, &'static str);

impl<'a, 'p> CalledHelper<'a, 'p> {
    fn review(&self, plan: &mut Plan) -> Option<(Helper, Change)> {
        let (path, stamp) = (&self.file.file.path, &self.file.stamp);
        let is_asked = self.cx.config.settings(path).refresh;
        // One workload tells whether a warning is due. A rewrite must suit them all, as must a listing.
        let asks_all = is_asked || self.listing().is_some();
        let wanted = self.wanted(if asks_all { self.users.len() } else { 1 });
        let is_outdated = wanted.as_ref().is_ok_and(|it| {
            it.stamp.digest != stamp.digest && !it.is_part_of(stamp, self.listing())
        });
        let outdated = Finding::new(
            &OUTDATED_HELPER,
            self.location(),
            "this helper is not what the current options and release would write",
            "run `gpu2dra --write --refresh`, or put the options of the first run in gpu2dra.toml",
        );
        if let Some(finding) = self.disputed() {
            plan.findings.push(finding);
            return None;
        }
        if !is_asked {
            plan.findings.extend(self.unserved().or(is_outdated.then_some(outdated)));
            return None;
        }
        let (mut wanted, stored) = match wanted.and_then(|it| Ok((it, self.unedited()?))) {
            Ok(both) => both,
            Err((why, help)) => {
                let message = format!("not refreshed: {why}");
                plan.findings.push(Finding::new(&NOT_REFRESHED, self.location(), message, help));
                plan.findings.extend(self.unserved());
                return None;
            }
        };
        plan.findings.extend(self.unclaimable().filter(|_| wanted.stamp == *stamp));
        if wanted.stamp == *stamp
            || self.cx.ignores.silences(&OUTDATED_HELPER, path, outdated.extent)
        {
            return None;
        }
        let renamed = wanted.keep_names_of(stored);
        let mut findings = vec![Finding { severity: Severity::Error, ..outdated }.fixable()];
        findings.extend(self.consequences(&wanted, stored, &renamed));
        let change = self.rewrite(&wanted);
        let fix = Fix::from_iter([change.clone()]);
        plan.migrations.push(Migration { fix, findings, ..Migration::default() });
        Some((wanted, change))
    }

    fn unedited(&self) -> Result<&'a StoredHelper, Obstacle> {
        let help = "restore it from history, and express the change as options in gpu2dra.toml";
        self.stored.filter(|it| !it.is_edited).ok_or(("this helper has been edited".into(), help))
    }

    /// The one helper that the first `users` workloads need.
    fn wanted(&self, users: usize) -> Result<Helper, Obstacle> {
        let each = |listed: Option<&[String]>| -> Result<Vec<Helper>, Obstacle> {
            let users = self.users.iter().take(users);
            users.filter_map(|user| self.wanted_by(user, listed).transpose()).collect()
        };
        let mut all = each(self.listing().map(|_| &*self.file.stamp.companions))?;
        // If one workload needs a listing, they all go into it.
        let companions = Vec::from_iter(all.iter().flat_map(|it| it.stamp.companions.clone()));
        let is_alike = |a: &Stamp, b: &Stamp| a.format == b.format && a.companions == b.companions;
        if !all.iter().all(|it| is_alike(&it.stamp, &all[0].stamp)) {
            all = each(Some(&companions))?;
        }
        let help = "give each container its limit again, remove the calls of this helper, and run `gpu2dra --write`";
        let mut all = all.into_iter();
        let mut wanted =
            all.next().ok_or(("no count that it is given can be seen".into(), help))?;
        if !all.all(|other| wanted.absorb(&other)) {
            return Err(("the workloads that use it now need different claims".into(), help));
        }
        let had_parts =
            self.stored.is_some_and(|it| self.has_parts(it.listing.as_ref(), it.devices()));
        // A workload that drops HAMi's amounts means to get whole GPUs.
        let is_meant = self.file.stamp.companions.iter().any(|it| SHARING.hami.is_meter(it))
            && self.cx.config.settings(&self.file.file.path).claims.sharing.is_some();
        if had_parts && !is_meant && !self.has_parts(wanted.listing(), wanted.claims()) {
            let why = "it claims shares or slices, and the current options would claim whole GPUs";
            return Err((why.into(), "pass `--sharing` as in the first run"));
        }
        Ok(wanted)
    }

    fn has_parts(&self, listing: Option<&Listing>, claims: Vec<&Value>) -> bool {
        listing.is_some_and(Listing::is_shared)
            || claims.iter().any(|devices| self.is_part_of_gpu(devices))
    }

    fn is_part_of_gpu(&self, devices: &Value) -> bool {
        let catalog = self.analysis.catalog;
        let whole =
            helper::device_of(catalog, &self.file.stamp.resource).map(|device| &device.row.class);
        spec_of(devices).alternatives().any(|(_, each)| {
            let is_slice = |class: &String| Some(class) != whole && class == each.class.shown();
            !each.capacity.is_empty()
                || each.admin_access.known().is_some()
                || catalog.accelerators().any(|row| is_slice(&row.class))
        })
    }

    /// `None` if the workload asks this helper for nothing.
    fn wanted_by(
        &self,
        user: &'a Construct<'p>,
        listed: Option<&[String]>,
    ) -> Result<Option<Helper>, Obstacle> {
        let mut candidate = self.candidate(user);
        let paths = Vec::from_iter(candidate.limits.iter().map(|limit| limit.path.clone()));
        let of = |candidate: &Candidate| {
            let help =
                "pass the options of the first run, or give that workload a helper of its own";
            let refusal = |message: &str| {
                let Location { path, line, .. } = user.call.location();
                (format!("for {}:{line}, {message}", path.display()), help)
            };
            candidate
                .migrate_afresh(&candidate.sample)
                .map_err(|it| refusal(&it.first().message))?;
            let helpers = helper::helpers(candidate, &candidate.bare, paths.clone(), listed);
            match helpers.map_err(|problem| refusal(&problem.message))?.pop() {
                Some(helper) if helper.claims().is_empty() => {
                    Err(refusal("no count can be given a claim"))
                }
                helper => Ok(helper),
            }
        };
        let wanted = of(&candidate)?;
        // A node label that was replaced lives on only in the helper.
        let lost = wanted
            .iter()
            .zip(self.stored)
            .flat_map(|(new, old)| helper::lost_selectors(new, old, self.cx.config));
        let lost = Vec::from_iter(lost.filter(|_| candidate.settings.replace_node_selectors));
        if lost.is_empty() {
            return Ok(wanted);
        }
        candidate.settings.to_mut().claims.selectors.extend(lost);
        of(&candidate)
    }

    /// `renamed` are the counts whose templates get another spec.
    fn consequences(
        &self,
        wanted: &Helper,
        stored: &StoredHelper,
        renamed: &[u64],
    ) -> Vec<Finding> {
        let mut limits = self.users.iter().flat_map(|user| self.analysis.handed_to_helpers(user));
        let is_renamed = |count: &Value| {
            Count::of(count).and_then(|it| it.exact()).is_none_or(|it| renamed.contains(&it))
        };
        let is_dropped =
            |id: &String| wanted.listing().is_none_or(|it| it.claims().all(|it| it.id != *id));
        let drops = !renamed.is_empty()
            && limits.any(|it| it.count().is_open() || it.known_counts().iter().any(is_renamed))
            || stored.listing.iter().flat_map(Listing::claims).any(|claim| is_dropped(&claim.id));
        let dropped = drops.then(|| dropped_template("each claim that this changes"));
        let mut findings = Vec::from_iter(dropped.map(|it| it.found_at(self.location())));
        let lost = helper::lost_selectors(wanted, stored, self.cx.config);
        if !lost.is_empty() {
            let options = listing(lost.iter().map(|it| format!("`--selector {it:?}`")), "and");
            let message = format!("the refreshed claims no longer have {options}");
            let help =
                "if the workloads need that, give the option again, or set it in gpu2dra.toml";
            let finding = Finding::new(&DROPPED_OPTION, self.location(), message, help);
            findings.push(Finding { severity: Severity::Warning, ..finding });
        }
        findings
    }

    /// Keeps a licence header above the stamp, and the style of the file.
    fn rewrite(&self, wanted: &Helper) -> Change {
        let file = &self.file.file;
        let text = wanted.text(&Style::of(&Module::parse(file.clone())));
        let old = Span::new(self.location().span.start, file.text.len());
        Change::edit(file, vec![Edit::replace(old, text)])
    }
}
