//! Joins the limits in the text with the plan's verdicts, into one record for each request.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use tracing::debug;

use super::manual;
use super::packages::Packages;
use super::verdicts::{self, Verdict};
use super::written::{LimitFinder, WrittenLimit};
use crate::migrate::Context;
use crate::model::{AcceleratorRequest, Location, Plan, RequestStatus};
use crate::render::cdk8s::is_generated;
use crate::repository::{Format, Topics};
use crate::text::Span;

/// The limits of one file.
#[derive(Default)]
struct FileLimits {
    limits: Vec<WrittenLimit>,
    /// Every place that spells one, in order, with its index.
    places: Vec<(Span, usize)>,
    /// Only in a manifest with an ignore comment.
    documents: Vec<Span>,
}

impl FileLimits {
    /// The limits that are spelled in `span`, or around it.
    fn within(&self, span: Span) -> impl Iterator<Item = usize> {
        let first = self.places.partition_point(|(place, _)| place.end <= span.start);
        let end = span.end.max(span.start + 1);
        self.places[first..].iter().take_while(move |(place, _)| place.start < end).map(|it| it.1)
    }
}

pub fn requests(
    plan: &Plan,
    cx: &Context,
    claims: Vec<AcceleratorRequest>,
) -> Vec<AcceleratorRequest> {
    let (files, verdicts) = (read_files(cx), verdicts::of(plan, cx));
    let (no_limits, no_verdicts) = (FileLimits::default(), BTreeMap::new());
    let mut ledger = Ledger {
        cx,
        files: &files,
        requests: Vec::new(),
        fed: HashSet::new(),
        packages: Packages::new(cx),
    };
    for claim in claims {
        ledger.packages.add_rendered(ledger.requests.len(), &claim, None);
        ledger.requests.push(claim);
    }

    let paths =
        BTreeSet::from_iter(files.keys().map(|path| &**path).chain(verdicts.keys().copied()));
    let mut judged = Vec::new();
    for path in paths.into_iter().filter(|path| cx.repository.in_scope(path)) {
        let file = files.get(path).unwrap_or(&no_limits);
        let (of_limits, elsewhere) = assign(file, verdicts.get(path).unwrap_or(&no_verdicts));
        elsewhere.into_iter().for_each(|verdict| ledger.add_unspelled(verdict));
        judged.push((file, of_limits));
    }
    for (file, verdicts) in judged {
        for (limit, verdict) in file.limits.iter().zip(verdicts) {
            ledger.add_written(file, limit, verdict);
        }
    }
    let unexplained = Vec::from_iter(ledger.packages.unexplained_texts());
    unexplained.into_iter().for_each(|verdict| {
        ledger.add_manual(&verdict.finding().location, None, Some(verdict), &[])
    });

    let mut requests = ledger.requests;
    requests.sort_by(|a, b| order(a).cmp(&order(b)));
    requests
}

fn order(request: &AcceleratorRequest) -> impl Ord {
    (request.location.path.as_os_str().as_encoded_bytes(), request.location.span.start)
}

fn read_files(cx: &Context) -> HashMap<Arc<Path>, FileLimits> {
    let (repository, finder) = (cx.repository, LimitFinder::new(&cx.config.catalog));
    let paths = Vec::from_iter(
        repository.files_with(Topics::ACCELERATOR).filter(|it| repository.in_scope(it)),
    );
    let read = |path: &Arc<Path>| {
        // One that cannot be read is reported by its source.
        let file = repository
            .read(path)
            .ok()
            .filter(|file| !is_generated(file) && !is_helper(&file.text))?;
        let limits = finder.find(&file);
        let places = limits
            .iter()
            .enumerate()
            .flat_map(|(index, it)| it.locations().map(move |at| (at.span, index)));
        let mut places = Vec::from_iter(places);
        places.sort_unstable();
        let has_documents = repository.mentions(path, Topics::IGNORE_COMMENT)
            && Format::of(path) == Format::Manifest;
        let documents = if has_documents { manual::documents(&file.text) } else { Vec::new() };
        Some((path.clone(), FileLimits { limits, places, documents }))
    };
    paths.into_par_iter().filter_map(read).collect()
}

/// The helpers of a migrated chart or program name accelerators, and ask for none.
fn is_helper(text: &str) -> bool {
    let head = &text[..text.floor_char_boundary(512)];
    head.contains("gpu2dra") && head.contains(", format ")
}

/// The verdict on each limit: the one that stands at it, or else the one whose object holds it.
/// Also the verdicts on objects in which no limit is spelled.
fn assign<'v, 'p>(
    file: &FileLimits,
    verdicts: &'v BTreeMap<Span, Verdict<'p>>,
) -> (Vec<Option<&'v Verdict<'p>>>, Vec<&'v Verdict<'p>>) {
    let (mut assigned, mut elsewhere) = (vec![None; file.limits.len()], Vec::new());
    let mut by_extent: BTreeMap<(usize, Span), Vec<&Verdict>> = BTreeMap::new();
    for (span, verdict) in verdicts {
        let mut is_spelled = false;
        for index in file.within(*span) {
            let known: &mut Option<&Verdict> = &mut assigned[index];
            *known = known.filter(|known| known.status >= verdict.status).or(Some(verdict));
            is_spelled = true;
        }
        let extent = verdict.finding().extent;
        by_extent.entry((extent.len(), extent)).or_default().push(verdict);
        elsewhere.extend(Some(verdict).filter(|_| !is_spelled));
    }
    // The innermost object comes first.
    let mut with_own_limit = HashSet::new();
    for ((_, extent), verdicts) in by_extent {
        let is_manual = |it: &&&Verdict| it.status == RequestStatus::Manual;
        let of_text = verdicts.iter().find(is_manual);
        let of_pods = verdicts.iter().filter(|it| !is_manual(it)).max_by_key(|it| it.status);
        for index in file.within(extent) {
            let limit = &file.limits[index];
            let is_converted = limit.is_conventional && !(limit.is_in_string && of_text.is_some());
            let of_pods =
                of_pods.filter(|it| is_converted || it.status != RequestStatus::Migratable);
            if let (None, Some(verdict)) = (assigned[index], of_pods.or(of_text)) {
                assigned[index] = Some(*verdict);
                with_own_limit.insert(verdict.finding().location.span);
            }
        }
    }
    // A line that a value feeds is a request of its own, even beside one that is spelled out.
    elsewhere.retain(|it| {
        let finding = it.finding();
        let is_fed = finding.related.iter().any(|(other, _)| other.path != finding.location.path);
        !with_own_limit.contains(&finding.location.span)
            || is_fed && finding.location.excerpt.contains("{{")
    });
    (assigned, elsewhere)
}

struct Ledger<'a> {
    cx: &'a Context<'a>,
    files: &'a HashMap<Arc<Path>, FileLimits>,
    requests: Vec<AcceleratorRequest>,
    /// The limits that are in the request of the line that they feed.
    fed: HashSet<(&'a Path, Span)>,
    packages: Packages<'a>,
}

impl<'a> Ledger<'a> {
    /// For a line that gets its limit from elsewhere: a value, a variable or an alias.
    fn add_unspelled(&mut self, verdict: &'a Verdict<'a>) {
        let finding = verdict.finding();
        match (verdict.status, verdict.proves_request) {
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
            request.count =
                demand.map(|demand| demand.count.to_string()).filter(|count| !count.is_empty());
            let fits =
                |value: &&WrittenLimit| demand.is_none_or(|it| it.resource == value.resource);
            let value = values.iter().copied().find(fits);
            values.retain(|other| value.is_none_or(|value| value.location != other.location));
            self.packages.add_rendered(self.requests.len(), &request, value);
            if let Some(value) = value {
                self.fed.insert((&value.location.path, value.location.span));
                spell(&mut request, value);
            }
            self.requests.push(request);
        }
    }

    fn add_written(
        &mut self,
        file: &FileLimits,
        limit: &'a WrittenLimit,
        verdict: Option<&Verdict>,
    ) {
        if self.fed.contains(&(&*limit.location.path, limit.location.span)) {
            return;
        }
        let mut request = match verdict {
            Some(verdict) if verdict.status != RequestStatus::Manual => {
                judged(&limit.location, verdict)
            }
            _ if verdict.is_none() && self.add_to_package(file, limit) => return,
            _ => return self.add_manual(&limit.location, Some(limit), verdict, &file.documents),
        };
        spell(&mut request, limit);
        self.packages.add_judged(self.requests.len(), &request);
        self.requests.push(request);
    }

    /// False if it is not known to reach a pod of a chart or a program.
    fn add_to_package(&mut self, file: &FileLimits, limit: &'a WrittenLimit) -> bool {
        let is_ignored =
            manual::is_ignored(self.cx, &limit.location, Some(limit), None, &file.documents);
        !is_ignored && self.packages.take(limit, &mut self.requests, spell)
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
        limit.into_iter().for_each(|limit| spell(&mut request, limit));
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

/// Makes `limit` the place at which the request stands.
fn spell(request: &mut AcceleratorRequest, limit: &WrittenLimit) {
    let earlier = Some(&request.location).filter(|at| **at != limit.location);
    let lines = earlier.into_iter().chain(&limit.repeats).map(|at| (at.path.clone(), at.line));
    request.other_lines.extend(lines);
    request.location.clone_from(&limit.location);
    request.resource = Some(limit.resource.clone());
    request.count = Some(limit.count.clone());
    request.workload = request.workload.take().or_else(|| limit.object.clone());
}
