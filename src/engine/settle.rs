//! Makes one consistent plan of what the sources and rules propose.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use crate::migrate::Context;
use crate::migrate::findings::{LEGACY_LIMIT, OUTSIDE_PATH, unsafe_edit};
use crate::model::{Change, Finding, Location, Migration, Plan, Refusal, Rule};
use crate::text::{Edit, Span};

pub(super) fn settle(mut plan: Plan, cx: &Context, rules: &[&Rule]) -> Plan {
    keep_applicable_fixes(&mut plan, cx);
    if plan.migrations.iter().any(|migration| !migration.workloads.is_empty()) {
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

fn keep_applicable_fixes(plan: &mut Plan, cx: &Context) {
    let mut taken = Taken::for_plan(plan);
    let obstacles: Vec<Option<Obstacle>> =
        plan.migrations.iter().map(|migration| taken.admit(migration, cx)).collect();
    let mut obstacles = obstacles.into_iter();
    let mut reasons = Vec::new();
    let dropped: Vec<Migration> = plan
        .migrations
        .extract_if(.., |_| {
            obstacles.next().flatten().map(|obstacle| reasons.push(obstacle)).is_some()
        })
        .collect();
    for (migration, obstacle) in dropped.into_iter().zip(reasons) {
        plan.refuse(migration, |location| obstacle.finding(location, cx));
    }
}

enum Obstacle {
    OutsidePath(Arc<Path>),
    Overlap(Arc<Path>),
}

impl Obstacle {
    fn finding(&self, location: Location, cx: &Context) -> Finding {
        let name = |path| cx.repository.display(path).display().to_string();
        match self {
            Self::OutsidePath(path) => {
                let message = format!(
                    "the fix must also change {}, which is outside PATH or excluded",
                    name(path)
                );
                Finding::new(
                    &OUTSIDE_PATH,
                    location,
                    message,
                    "add it to PATH, so that all files of the fix change together",
                )
            }
            Self::Overlap(path) => Finding {
                help: "apply the other fixes with `--write`, and run gpu2dra again".into(),
                ..unsafe_edit(
                    location,
                    &format!("another fix changes the same text in {}", name(path)),
                )
            },
        }
    }
}

/// The edits of the fixes admitted so far, for each file that several changes want.
struct Taken<'p>(HashMap<&'p OsStr, BTreeMap<Span, &'p Edit>>);

impl<'p> Taken<'p> {
    fn for_plan(plan: &'p Plan) -> Self {
        let changes = plan.migrations.iter().flat_map(|migration| &migration.fix.changes);
        let mut paths: Vec<&OsStr> = changes.map(|change| change.path.as_os_str()).collect();
        paths.sort_unstable();
        let repeated = paths.windows(2).filter(|pair| pair[0] == pair[1]);
        Self(repeated.map(|pair| (pair[0], BTreeMap::new())).collect())
    }

    fn admit(&mut self, migration: &'p Migration, cx: &Context) -> Option<Obstacle> {
        let changes = &migration.fix.changes;
        if let Some(outside) = changes.iter().find(|change| !cx.repository.in_scope(&change.path)) {
            return Some(Obstacle::OutsidePath(outside.path.clone()));
        }
        if let Some(contested) = changes.iter().find(|change| self.overlaps(change)) {
            return Some(Obstacle::Overlap(contested.path.clone()));
        }
        for change in changes {
            if let Some(taken) = self.0.get_mut(change.path.as_os_str()) {
                taken.extend(change.edits.iter().map(|edit| (edit.span, edit)));
            }
        }
        None
    }

    fn overlaps(&self, change: &Change) -> bool {
        let mut spans: Vec<Span> = change.edits.iter().map(|edit| edit.span).collect();
        spans.sort();
        if spans.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return true;
        }
        let Some(taken) = self.0.get(change.path.as_os_str()) else { return false };
        change.edits.iter().any(|edit| match taken.get(&edit.span) {
            // Insertions at one offset follow each other, but a new file has one text.
            Some(same_place) => {
                *same_place != edit && (!edit.span.is_empty() || change.base.is_none())
            }
            None => {
                let (before, after) =
                    (taken.range(..edit.span).next_back(), taken.range(edit.span..).next());
                before.is_some_and(|(span, _)| span.end > edit.span.start)
                    || after.is_some_and(|(span, _)| span.start < edit.span.end)
            }
        })
    }
}
