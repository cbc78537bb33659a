//! Makes one consistent plan of what the sources and rules propose.

mod obstacles;

use std::collections::HashSet;

use crate::inventory;
use crate::migrate::Context;
use crate::migrate::findings::LEGACY_LIMIT;
use crate::model::{Finding, Migration, Plan, Refusal, Rule};
use crate::sources::Sources;

/// The plan with only the fixes that may be applied. The workloads of the others are refused.
pub(super) fn applicable(mut plan: Plan, cx: &Context) -> Plan {
    obstacles::refuse_obstructed(&mut plan, cx);
    plan
}

pub(super) fn settle(plan: Plan, sources: &Sources, rules: &[&Rule]) -> Plan {
    let cx = &sources.context;
    let mut plan = applicable(plan, cx);
    // Before any finding is dropped: a rule that is switched off still explains a request.
    plan.requests = inventory::manual_requests(&plan, sources);
    if plan.migrations.iter().any(|migration| migration.workloads.len() > migration.replans.len()) {
        plan.findings.extend(cx.surroundings.advisories());
    }

    let is_silenced = |finding: &Finding| {
        cx.ignores.silences(finding.rule, &finding.location.path, finding.extent)
    };
    let is_wanted = |finding: &mut Finding| !is_silenced(finding) && apply_severity(finding, cx);
    plan.refused.retain_mut(|Refusal { findings, .. }| {
        findings.retain_mut(|finding| {
            !cx.ignores.silences(&LEGACY_LIMIT, &finding.location.path, finding.extent)
                && is_wanted(finding)
        });
        !findings.is_empty()
    });
    plan.findings.retain_mut(is_wanted);
    plan.migrations.retain_mut(|migration| {
        migration.findings.retain_mut(is_wanted);
        !migration.workloads.is_empty() || !migration.findings.is_empty()
    });

    let mut unused = cx.ignores.unused(rules);
    unused.retain_mut(|finding| {
        cx.repository.in_scope(&finding.location.path) && apply_severity(finding, cx)
    });
    plan.findings.extend(unused);
    drop_repeats(&mut plan);
    join_sharing_fixes(&mut plan);
    plan
}

/// False if the rule is off for the finding's file.
fn apply_severity(finding: &mut Finding, cx: &Context) -> bool {
    let severity =
        cx.config.settings(&finding.location.path).severity(finding.rule, finding.severity);
    severity.map(|severity| finding.severity = severity).is_some()
}

/// A file that several overlays or charts use is found once through each.
fn drop_repeats(plan: &mut Plan) {
    let place =
        |finding: &Finding| (finding.rule.id, finding.location.path.clone(), finding.location.span);
    let refusals: HashSet<_> =
        plan.refused.iter().flat_map(|refusal| &refusal.findings).map(place).collect();
    let mut seen = HashSet::new();
    plan.findings.retain(|finding| {
        !refusals.contains(&place(finding))
            && seen.insert((place(finding), finding.message.clone()))
    });
}

/// Makes one fix of all that point to shared changes, and puts those changes in it, once.
fn join_sharing_fixes(plan: &mut Plan) {
    let mut sharing =
        plan.migrations.extract_if(.., |migration| migration.fix.shared().next().is_some());
    let Some(mut joined): Option<Migration> = sharing.next() else { return };
    let mut lists = Vec::new();
    let mut take_lists = |migration: &mut Migration| {
        lists.extend(migration.fix.changes.iter_mut().flat_map(|change| change.shared.drain(..)));
    };
    take_lists(&mut joined);
    for mut migration in sharing {
        take_lists(&mut migration);
        joined.assurance = joined.assurance.max(migration.assurance);
        joined.renders.append(&mut migration.renders);
        joined.absorb(migration);
    }
    let mut seen = HashSet::new();
    for list in lists.iter().filter(|list| seen.insert(list.as_ptr())) {
        list.iter().for_each(|change| joined.fix.add(change.clone()));
    }
    plan.migrations.push(joined);
}
