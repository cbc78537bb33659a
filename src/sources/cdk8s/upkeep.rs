//! Compares each helper of an earlier run with what its workloads need now, and with `--refresh` rewrites it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::candidate::Candidate;
use super::helper::{self, Helper, RefreshedHelpers, StoredHelper, StoredHelpers, spec_of};
use super::rules::{OUTDATED_HELPER, dropped_template};
use crate::migrate::Context;
use crate::migrate::claim_rules::{DROPPED_OPTION, NOT_REFRESHED};
use crate::model::{Change, Count, Finding, Fix, Location, Migration, Plan, Severity};
use crate::render::cdk8s::{Analysis, Construct, HelperFile};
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
            let upkeep = Upkeep { cx, analysis, file, stored: stored.get(stem), users };
            refreshed.extend(upkeep.review(plan).map(|fix| (stem.to_owned(), fix)));
        }
    }
    refreshed
}

struct Upkeep<'a, 'p> {
    cx: &'a Context<'a>,
    analysis: &'a Analysis<'p>,
    file: &'a HelperFile,
    stored: Option<&'a StoredHelper>,
    users: Vec<&'a Construct<'p>>,
}

/// Why a helper stays as it is, and the next step.
type Obstacle = (String, &'static str);

impl<'a, 'p> Upkeep<'a, 'p> {
    fn review(&self, plan: &mut Plan) -> Option<(Helper, Change)> {
        let (path, stamp) = (&self.file.file.path, &self.file.stamp);
        let is_asked = self.cx.config.settings(path).refresh;
        // One workload tells whether a warning is due. A rewrite must suit them all.
        let wanted = self.wanted(if is_asked { self.users.len() } else { 1 });
        let is_outdated = wanted.as_ref().is_ok_and(|it| it.stamp.digest != stamp.digest);
        let outdated = Finding::new(
            &OUTDATED_HELPER,
            self.location(),
            "this helper is not what the current options and release would write",
            "run `gpu2dra --write --refresh`, or put the options of the first run in gpu2dra.toml",
        );
        if !is_asked {
            plan.findings.extend(is_outdated.then_some(outdated));
            return None;
        }
        let (mut wanted, stored) = match wanted.and_then(|it| Ok((it, self.unedited()?))) {
            Ok(both) => both,
            Err((why, help)) => {
                let message = format!("not refreshed: {why}");
                plan.findings.push(Finding::new(&NOT_REFRESHED, self.location(), message, help));
                return None;
            }
        };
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
        let mut all = self.users.iter().take(users).map(|user| self.wanted_by(user));
        let help = "give each container its limit again, remove the calls of this helper, and run `gpu2dra --write`";
        let first = all.find_map(Result::transpose);
        let first = first.ok_or(("no count that it is given can be seen".into(), help))??;
        for other in all {
            if other?.is_some_and(|other| other.stamp != first.stamp) {
                return Err(("the workloads that use it now need different claims".into(), help));
            }
        }
        let is_part = |devices| self.is_part_of_gpu(devices);
        let had_parts =
            self.stored.iter().flat_map(|it| it.claims.values()).any(|it| is_part(&it.devices));
        if had_parts && !first.claims().any(|(_, devices)| is_part(devices)) {
            let why = "it claims shares or slices, and the current options would claim whole GPUs";
            return Err((why.into(), "pass `--sharing` as in the first run"));
        }
        Ok(first)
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
    fn wanted_by(&self, user: &'a Construct<'p>) -> Result<Option<Helper>, Obstacle> {
        let mut limits = self.analysis.handed_to_helpers(user);
        limits.retain(|limit| limit.resource == self.file.stamp.resource);
        let paths = Vec::from_iter(limits.iter().map(|limit| limit.path.clone()));
        let mut candidate = Candidate::new(self.cx, self.analysis, user, limits).already_migrated();
        let of = |candidate: &Candidate| {
            let help = "see that workload's options, or give it a helper of its own";
            let refusal = |message: &str| {
                let Location { path, line, .. } = user.call.location();
                (format!("for {}:{line}, {message}", path.display()), help)
            };
            candidate
                .migrate_afresh(&candidate.sample)
                .map_err(|it| refusal(&it.first().message))?;
            let helpers = helper::helpers(candidate, &candidate.bare, paths.clone());
            match helpers.map_err(|problem| refusal(&problem.message))?.pop() {
                Some(helper) if helper.claims().next().is_none() => {
                    Err(refusal("no count can be given a claim"))
                }
                helper => Ok(helper),
            }
        };
        let wanted = of(&candidate)?;
        // A node label that was replaced lives on only in the helper.
        let lost = wanted.iter().zip(self.stored).flat_map(|(new, old)| lost_selectors(new, old));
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
        let drops = !renamed.is_empty()
            && limits.any(|it| it.count().is_open() || it.known_counts().iter().any(is_renamed));
        let dropped = drops.then(|| dropped_template("each claim that this changes"));
        let mut findings = Vec::from_iter(dropped.map(|it| it.found_at(self.location())));
        let lost = lost_selectors(wanted, stored);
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

    /// The line of the stamp.
    fn location(&self) -> Location {
        let (file, line) = (&self.file.file, self.file.stamp.line());
        let start = file.text.find(&line).unwrap_or(0);
        Location::new(file, Span::new(start, start + line.len()))
    }
}

/// Those that a claim for one device had. No tier adds to them.
fn lost_selectors(wanted: &Helper, stored: &StoredHelper) -> Vec<String> {
    let selectors = |devices: &Value| {
        let spec = spec_of(devices);
        let all = spec.alternatives().flat_map(|(_, each)| each.selectors.iter());
        Vec::from_iter(all.map(|selector| selector.expression.shown().to_owned()))
    };
    let kept = wanted.claims().find(|(count, _)| *count == 1).map(|(_, it)| selectors(it));
    let mut lost = stored.claims.get(&1).map(|it| selectors(&it.devices)).unwrap_or_default();
    lost.retain(|selector| kept.as_ref().is_some_and(|kept| !kept.contains(selector)));
    lost
}
