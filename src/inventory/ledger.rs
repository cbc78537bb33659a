//! Joins the limits in the text with the plan's verdicts, into one record for each request.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tracing::debug;

use super::feeds::Feeds;
use super::manual;
use super::packages::{Packages, package_of};
use super::spelled::{self, FileLimits};
use super::verdicts::{self, Verdict, Verdicts};
use super::written::WrittenLimit;
use crate::migrate::Context;
use crate::model::{AcceleratorRequest, Location, Plan, RequestStatus};
use crate::repository::Topics;
use crate::text::Span;

/// By file and position.
pub fn requests(
    plan: &Plan,
    cx: &Context,
    feeds: &Feeds,
    claims: Vec<AcceleratorRequest>,
) -> Vec<AcceleratorRequest> {
    let ((files, _), verdicts) =
        rayon::join(|| spelled::read_all(cx, |_, _| false), || verdicts::of(plan, cx));
    join(plan, cx, feeds, (&files, &verdicts), claims)
}

/// The manual ones of [`requests`].
pub fn manual_requests(plan: &Plan, cx: &Context, feeds: &Feeds) -> Vec<AcceleratorRequest> {
    let mut verdicts = verdicts::of(plan, cx);
    let findings = plan.all_findings().map(|(finding, _)| finding);
    let related = findings.flat_map(|finding| &finding.related).map(|(place, _)| place);
    let pointed_to: HashSet<&Path> =
        related.chain(&plan.patched_away).map(|it| &*it.path).collect();
    // Most files are manifests whose limits each have a verdict, and explain no other file's.
    let is_settled = |path: &Path, file: &FileLimits| {
        verdicts.get(path).is_some_and(|verdicts| {
            let (assigned, unspelled) = file.assign(verdicts);
            let is_followed = |it: &Verdict| it.status != RequestStatus::Manual;
            unspelled.is_empty() && assigned.iter().all(|it| it.is_some_and(is_followed))
        }) && !pointed_to.contains(path)
            && package_of(cx.repository, path).is_none()
    };
    let (files, settled) = spelled::read_all(cx, is_settled);
    settled.iter().for_each(|path| _ = verdicts.remove(&**path));
    let mut requests = join(plan, cx, feeds, (&files, &verdicts), Vec::new());
    requests.retain(|request| request.status == RequestStatus::Manual);
    requests.shrink_to_fit();
    requests
}

fn join(
    plan: &Plan,
    cx: &Context,
    feeds: &Feeds,
    (files, verdicts): (&HashMap<Arc<Path>, FileLimits>, &Verdicts),
    claims: Vec<AcceleratorRequest>,
) -> Vec<AcceleratorRequest> {
    let (no_limits, no_verdicts) = (FileLimits::default(), BTreeMap::new());
    let with_only_verdicts = verdicts
        .keys()
        .copied()
        .filter(|path| !files.contains_key(*path) && cx.repository.in_scope(path));
    let mut paths = Vec::from_iter(files.keys().map(|path| &**path).chain(with_only_verdicts));
    paths.sort_unstable_by_key(|path| path.as_os_str());
    let assign = |path: &Path| {
        let file = files.get(path).unwrap_or(&no_limits);
        (file, file.assign(verdicts.get(path).unwrap_or(&no_verdicts)))
    };
    let assigned: Vec<_> = paths.into_par_iter().map(assign).collect();

    let packages = Packages::new(cx.repository, feeds);
    let mut ledger = Ledger {
        cx,
        files,
        requests: claims,
        fed: HashSet::new(),
        patched_away: HashSet::new(),
        packages,
    };
    for (index, claim) in ledger.requests.iter().enumerate() {
        ledger.packages.add_rendered(index, claim, None);
    }
    ledger.add_patched_away(&plan.patched_away);
    for verdict in assigned.iter().flat_map(|(_, (_, unspelled))| unspelled) {
        ledger.add_unspelled(verdict);
    }
    // Those with no verdict come last, since they join the requests of the others.
    for has_verdict in [true, false] {
        for (file, (verdicts, _)) in &assigned {
            let limits = file.limits.iter().zip(verdicts);
            for (limit, verdict) in limits.filter(|(_, verdict)| verdict.is_some() == has_verdict) {
                ledger.add_spelled(file, limit, *verdict);
            }
        }
    }
    for verdict in ledger.packages.unexplained_texts() {
        ledger.add_manual(&verdict.finding().location, None, Some(verdict), &[]);
    }
    ledger.requests.sort_by(|a, b| order(a).cmp(&order(b)));
    ledger.requests
}

fn order(request: &AcceleratorRequest) -> impl Ord {
    (request.location.path.as_os_str(), request.location.span.start)
}

struct Ledger<'a, 'c> {
    cx: &'a Context<'a>,
    files: &'a HashMap<Arc<Path>, FileLimits>,
    requests: Vec<AcceleratorRequest>,
    /// The limits that are in the request of the line that they feed.
    fed: HashSet<(&'a Path, Span)>,
    patched_away: HashSet<(&'a Path, Span)>,
    packages: Packages<'a, 'c>,
}

impl<'a> Ledger<'a, '_> {
    /// Such a limit is a line of the claim that took its place, if that is in the same folder.
    fn add_patched_away(&mut self, places: &[Location]) {
        let mut claims = HashMap::new();
        for (index, claim) in self.requests.iter().enumerate().filter(|_| !places.is_empty()) {
            let folder = claim.location.path.parent().map(Path::to_owned);
            claims.entry((folder, claim.resource.clone())).or_insert(index);
        }
        for place in places {
            let Some(file) = self.files.get(&place.path) else { continue };
            for limit in file.within(place.span).map(|index| &file.limits[index]) {
                let key = (place.path.parent().map(Path::to_owned), Some(limit.resource.clone()));
                let is_new = self.patched_away.insert((&limit.location.path, limit.location.span));
                if let Some(index) = claims.get(&key).filter(|_| is_new) {
                    let lines = limit.locations().map(|at| (at.path.clone(), at.line));
                    self.requests[*index].other_lines.extend(lines);
                }
            }
        }
    }

    /// For a line that gets its limit from elsewhere: a value, a variable or an alias.
    fn add_unspelled(&mut self, verdict: &'a Verdict<'a>) {
        let finding = verdict.finding();
        let path = &finding.location.path;
        let is_unread = !self.files.contains_key(path)
            && self.cx.repository.mentions(path, Topics::ACCELERATOR);
        match (verdict.status, verdict.proves_request || is_unread) {
            (RequestStatus::Manual, true) => {
                return self.add_manual(&finding.location, None, Some(verdict), &[]);
            }
            (RequestStatus::Manual, false) => return self.packages.add_text(verdict),
            (_, false) => return,
            _ => {}
        }
        let related = verdict.findings.iter().flat_map(|finding| &finding.related);
        let mut values = Vec::from_iter(related.filter_map(|(place, _)| {
            let file = self.files.get(&place.path)?;
            Some(&file.limits[file.within(place.span).next()?])
        }));
        let mut asked = Vec::from_iter(finding.demands.iter().map(Some));
        asked.resize(asked.len().max(1), None);
        for demand in asked {
            let mut request = judged(&finding.location, verdict);
            request.resource = demand.map(|demand| demand.resource.clone());
            request.count = demand
                .map(|demand| demand.count.to_string())
                .filter(|count| count.contains(char::is_alphanumeric));
            let fits =
                |value: &&WrittenLimit| demand.is_none_or(|it| it.resource == value.resource);
            let value = values.iter().copied().find(fits);
            values.retain(|other| value.is_none_or(|value| value.location != other.location));
            self.packages.add_rendered(self.requests.len(), &request, value);
            if let Some(value) = value {
                self.fed.insert((&value.location.path, value.location.span));
                value.spell(&mut request);
            }
            self.requests.push(request);
        }
    }

    fn add_spelled(
        &mut self,
        file: &FileLimits,
        limit: &'a WrittenLimit,
        verdict: Option<&Verdict>,
    ) {
        let place = (&*limit.location.path, limit.location.span);
        if self.fed.contains(&place) || verdict.is_none() && self.patched_away.contains(&place) {
            return;
        }
        let mut request = match verdict {
            Some(verdict) if verdict.status != RequestStatus::Manual => {
                judged(&limit.location, verdict)
            }
            _ if verdict.is_none() && self.add_to_package(file, limit) => return,
            _ => return self.add_manual(&limit.location, Some(limit), verdict, &file.documents),
        };
        limit.spell(&mut request);
        if !limit.is_value() {
            self.packages.add_spelled(self.requests.len(), &request);
        }
        self.requests.push(request);
    }

    /// False if it is not known to reach a pod of a chart or a program.
    fn add_to_package(&mut self, file: &FileLimits, limit: &'a WrittenLimit) -> bool {
        let is_ignored =
            manual::is_ignored(self.cx, &limit.location, Some(limit), None, &file.documents);
        !is_ignored && self.packages.take(limit, &mut self.requests)
    }

    fn add_manual(
        &mut self,
        at: &Location,
        limit: Option<&WrittenLimit>,
        verdict: Option<&Verdict>,
        documents: &[Span],
    ) {
        let rule = verdict.map(|verdict| verdict.finding().rule);
        let mut request = AcceleratorRequest::new(at.clone(), RequestStatus::Ignored);
        if !manual::is_ignored(self.cx, at, limit, rule, documents) {
            debug!("{}:{}: this limit cannot be followed to a pod", at.path.display(), at.line);
            request.status = RequestStatus::Manual;
            request.hindrances.push(manual::hindrance(at, limit, rule));
        }
        limit.into_iter().for_each(|limit| limit.spell(&mut request));
        self.packages.add_manual(at);
        self.requests.push(request);
    }
}

fn judged(at: &Location, verdict: &Verdict) -> AcceleratorRequest {
    AcceleratorRequest {
        workload: verdict.workload_name(),
        hindrances: verdict.hindrances(),
        ..AcceleratorRequest::new(at.clone(), verdict.status)
    }
}
