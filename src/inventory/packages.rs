//! Charts and cdk8s programs, whose limits may be spelled far from the pod that gets them.
//!
//! Their sources report each limit that reaches no pod, and of those that do, one for each workload.
//! So a limit in a package with no finding of its own belongs to one of the package's pods.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use super::feeds::Feeds;
use super::verdicts::Verdict;
use super::written::WrittenLimit;
use crate::migrate::findings::EMBEDDED_LIMIT;
use crate::model::{AcceleratorRequest, Location, RequestStatus};
use crate::repository::{Format, Repository, Topics};

/// Of the requests that a value could feed, so many are compared with it.
const CANDIDATES: usize = 64;

/// The folder of the outermost chart, or of the nearest program, that `file` is part of.
pub fn package_of(repository: &Repository, file: &Path) -> Option<Arc<Path>> {
    let holding =
        |name| file.ancestors().skip(1).filter(move |folder| repository.has(&folder.join(name)));
    let folder = match Format::of(file) {
        Format::TypeScript => holding("package.json").next().or(Some(Path::new(""))),
        Format::Manifest | Format::Template if repository.has_charts() => {
            holding("Chart.yaml").last()
        }
        _ => None,
    };
    folder.map(Arc::from)
}

pub struct Packages<'a, 'c> {
    repository: &'a Repository,
    feeds: &'a Feeds<'c>,
    /// By folder.
    all: BTreeMap<Arc<Path>, Package<'a>>,
    /// The charts outside a values file's own that it feeds.
    fed_by: HashMap<&'a Path, Vec<Arc<Path>>>,
}

/// Its requests are indices into the ledger.
#[derive(Default)]
struct Package<'a> {
    /// By the accelerator and the keys of the value that feeds them.
    by_value: HashMap<(&'a str, &'a [String]), usize>,
    /// By accelerator, those for which no value is known yet.
    unfed: HashMap<String, Vec<usize>>,
    /// The one that has made the least progress.
    worst: Option<(RequestStatus, usize)>,
    /// Where a template prints a limit into a string, such as an operator's settings.
    texts: Vec<&'a Verdict<'a>>,
    has_manual: bool,
    has_helper: Option<bool>,
}

impl<'a, 'c> Packages<'a, 'c> {
    pub fn new(repository: &'a Repository, feeds: &'a Feeds<'c>) -> Self {
        Self { repository, feeds, all: BTreeMap::new(), fed_by: HashMap::new() }
    }

    fn of(&mut self, file: &Path) -> Option<&mut Package<'a>> {
        Some(self.all.entry(package_of(self.repository, file)?).or_default())
    }

    /// A request at a line that spells no limit, with the value that feeds it if that is known.
    pub fn add_rendered(
        &mut self,
        index: usize,
        request: &AcceleratorRequest,
        value: Option<&'a WrittenLimit>,
    ) {
        let Some(package) = self.of(&request.location.path) else { return };
        package.worst = package.worst.max(Some((request.status, index)));
        match (value, &request.resource) {
            (Some(value), _) => {
                _ = package.by_value.entry((&value.resource, &value.keys)).or_insert(index)
            }
            (None, Some(resource)) => {
                package.unfed.entry(resource.clone()).or_default().push(index)
            }
            (None, None) => {}
        }
    }

    /// A request whose limit is spelled in a template or a program.
    pub fn add_spelled(&mut self, index: usize, request: &AcceleratorRequest) {
        if let Some(package) = self.of(&request.location.path) {
            package.worst = package.worst.max(Some((request.status, index)));
        }
    }

    pub fn add_text(&mut self, verdict: &'a Verdict<'a>) {
        let finding = verdict.finding();
        let package = self.of(&finding.location.path).filter(|_| finding.rule == &EMBEDDED_LIMIT);
        package.into_iter().for_each(|package| package.texts.push(verdict));
    }

    pub fn add_manual(&mut self, at: &Location) {
        self.of(&at.path).into_iter().for_each(|package| package.has_manual = true);
    }

    /// The strings with a limit in packages where no manual request can be their source.
    pub fn unexplained_texts(&self) -> Vec<&'a Verdict<'a>> {
        let without_manual = self.all.values().filter(|package| !package.has_manual);
        without_manual.flat_map(|package| package.texts.iter().copied()).collect()
    }

    /// Puts a limit with no finding in the request of the pod that it reaches. False if there is none.
    pub fn take(
        &mut self,
        limit: &'a WrittenLimit,
        requests: &mut Vec<AcceleratorRequest>,
    ) -> bool {
        let path = &*limit.location.path;
        let own = package_of(self.repository, path);
        if own.as_ref().is_some_and(|own| self.take_into(own, limit, requests)) {
            return true;
        }
        if !self.repository.has_charts() || !limit.is_conventional || !limit.is_value() {
            return false;
        }
        let fed = self
            .fed_by
            .entry(path)
            .or_insert_with(|| self.feeds.charts_fed_by(path, own.as_deref()));
        let fed = fed
            .clone()
            .into_iter()
            .filter_map(|chart| package_of(self.repository, &chart.join("values.yaml")));
        let mut charts = Vec::from_iter(fed);
        let value = (limit.resource.as_str(), &limit.keys[..]);
        charts.sort_by_key(|chart| {
            !self.all.get(chart).is_some_and(|it| it.by_value.contains_key(&value))
        });
        charts.iter().any(|chart| self.take_into(chart, limit, requests))
    }

    fn take_into(
        &mut self,
        folder: &Arc<Path>,
        limit: &'a WrittenLimit,
        requests: &mut Vec<AcceleratorRequest>,
    ) -> bool {
        let package = self.all.entry(folder.clone()).or_default();
        let value = (limit.resource.as_str(), &limit.keys[..]);
        if let Some(index) = package.by_value.get(&value).filter(|_| limit.is_value()) {
            requests[*index]
                .other_lines
                .extend(limit.locations().map(|at| (at.path.clone(), at.line)));
            return true;
        }
        let is_for_container = limit.keys.first().is_none_or(|key| key.ends_with("esources"));
        if limit.is_value() && !limit.is_conventional
            || !package.texts.is_empty() && !is_for_container
        {
            return false;
        }
        // Claims that were written by hand convert no limit.
        let (status, worst) = package.worst.unzip();
        let status = status.unwrap_or(RequestStatus::Claim);
        let is_migrated = || has_helper(self.repository, folder);
        if status == RequestStatus::Claim && !*package.has_helper.get_or_insert_with(is_migrated) {
            return false;
        }
        let index = package.unfed_request(limit, requests).unwrap_or_else(|| {
            // Its pod cannot be told, so it is taken to be no further than any other.
            let mut request = AcceleratorRequest::new(limit.location.clone(), status);
            request.hindrances =
                worst.map(|it| requests[it].hindrances.clone()).unwrap_or_default();
            requests.push(request);
            requests.len() - 1
        });
        limit.spell(&mut requests[index]);
        package.by_value.insert(value, index);
        true
    }
}

impl Package<'_> {
    /// A request for this accelerator that has no value yet, with the same count. Values
    /// override each other, so for one of them any count will do.
    fn unfed_request(
        &mut self,
        limit: &WrittenLimit,
        requests: &[AcceleratorRequest],
    ) -> Option<usize> {
        let unfed = self.unfed.get_mut(&limit.resource).filter(|unfed| !unfed.is_empty())?;
        let has_count = |index: &usize| requests[*index].count.as_ref() == Some(&limit.count);
        let same_count = unfed.iter().take(CANDIDATES).position(has_count);
        Some(unfed.swap_remove(same_count.or(limit.is_value().then_some(0))?))
    }
}

/// Whether the package has the generated file that turns its limits into claims.
fn has_helper(repository: &Repository, folder: &Path) -> bool {
    let is_code =
        |path: &&Arc<Path>| matches!(Format::of(path), Format::Template | Format::TypeScript);
    let files = repository.files_under(folder).filter(is_code);
    let mut with_claims = files.filter(|path| repository.mentions(path, Topics::DRA));
    with_claims.any(|path| repository.read(path).is_ok_and(|file| is_helper(&file.text)))
}

pub fn is_helper(text: &str) -> bool {
    text[..text.floor_char_boundary(512)].contains("gpu2dra helper")
}
