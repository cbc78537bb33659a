//! Charts and cdk8s programs, whose limits may be spelled far from the pod that gets them.
//!
//! Their sources report each limit that reaches no pod, and of those that do, one for each workload.
//! So a limit in a package with no finding of its own belongs to one of the package's pods.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::verdicts::Verdict;
use super::written::WrittenLimit;
use crate::migrate::Context;
use crate::migrate::findings::EMBEDDED_LIMIT;
use crate::model::{AcceleratorRequest, Location, RequestStatus};
use crate::repository::{Format, Topics};

pub struct Packages<'a> {
    cx: &'a Context<'a>,
    /// By folder.
    all: BTreeMap<Box<Path>, Package<'a>>,
    /// The chart that a values file outside it is known to feed.
    fed_by: HashMap<&'a Path, Box<Path>>,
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
    has_claims: Option<bool>,
}

impl<'a> Packages<'a> {
    pub fn new(cx: &'a Context<'a>) -> Self {
        Self { cx, all: BTreeMap::new(), fed_by: HashMap::new() }
    }

    /// The folder of the outermost chart, or of the nearest program, that a file is part of.
    fn folder_of(&self, file: &Path) -> Option<Box<Path>> {
        let holding = |name| {
            let folders = file.ancestors().skip(1);
            folders.filter(move |folder| self.cx.repository.has(&folder.join(name)))
        };
        let folder = match Format::of(file) {
            Format::TypeScript => holding("package.json").next().or(Some(Path::new(""))),
            Format::Manifest | Format::Template => holding("Chart.yaml").last(),
            _ => None,
        };
        folder.map(Box::from).or_else(|| self.fed_by.get(file).cloned())
    }

    fn of(&mut self, file: &Path) -> Option<&mut Package<'a>> {
        Some(self.all.entry(self.folder_of(file)?).or_default())
    }

    /// A request at a line that spells no limit, with the value that feeds it if that is known.
    pub fn add_rendered(
        &mut self,
        index: usize,
        request: &AcceleratorRequest,
        value: Option<&'a WrittenLimit>,
    ) {
        self.add_judged(index, request);
        let Some(folder) = self.folder_of(&request.location.path) else { return };
        let package = self.all.entry(folder.clone()).or_default();
        match (value, &request.resource) {
            (Some(value), _) => {
                package.by_value.entry((&value.resource, &value.keys)).or_insert(index);
                self.fed_by.insert(&value.location.path, folder);
            }
            (None, Some(resource)) => {
                package.unfed.entry(resource.clone()).or_default().push(index)
            }
            (None, None) => {}
        }
    }

    pub fn add_judged(&mut self, index: usize, request: &AcceleratorRequest) {
        if let Some(package) = self.of(&request.location.path) {
            package.worst = package.worst.max(Some((request.status, index)));
        }
    }

    pub fn add_text(&mut self, verdict: &'a Verdict<'a>) {
        let finding = verdict.finding();
        if let Some(package) =
            self.of(&finding.location.path).filter(|_| finding.rule == &EMBEDDED_LIMIT)
        {
            package.texts.push(verdict);
        }
    }

    pub fn add_manual(&mut self, at: &Location) {
        self.of(&at.path).into_iter().for_each(|package| package.has_manual = true);
    }

    /// The strings with a limit in packages where no manual request can be their source.
    pub fn unexplained_texts(&self) -> impl Iterator<Item = &'a Verdict<'a>> {
        let without_manual = self.all.values().filter(|package| !package.has_manual);
        without_manual.flat_map(|package| package.texts.iter().copied())
    }

    /// Puts a limit with no finding in the request of the pod that it reaches. False if there is none.
    pub fn take(
        &mut self,
        limit: &'a WrittenLimit,
        requests: &mut Vec<AcceleratorRequest>,
        spell: fn(&mut AcceleratorRequest, &WrittenLimit),
    ) -> bool {
        let (repository, path) = (self.cx.repository, &limit.location.path);
        let Some(folder) = self.folder_of(path) else { return false };
        let package = self.all.entry(folder.clone()).or_default();
        let value = (limit.resource.as_str(), &limit.keys[..]);
        let is_value = Format::of(path) == Format::Manifest && limit.object.is_none();
        if let Some(index) = package.by_value.get(&value).filter(|_| is_value) {
            requests[*index]
                .other_lines
                .extend(limit.locations().map(|at| (at.path.clone(), at.line)));
            return true;
        }
        let is_for_container = limit.keys.first().is_none_or(|key| key.ends_with("esources"));
        if !package.texts.is_empty() && !is_for_container || is_value && !limit.is_conventional {
            return false;
        }
        let has_claims = || {
            let is_code =
                |file: &Path| matches!(Format::of(file), Format::Template | Format::TypeScript);
            repository
                .files_under(&folder)
                .any(|it| is_code(it) && repository.mentions(it, Topics::DRA))
        };
        let unfed = package.unfed.get_mut(&limit.resource).and_then(|unfed| {
            let has_count = |index: &usize| requests[*index].count.as_ref() == Some(&limit.count);
            let likeliest = unfed.iter().take(CANDIDATES).position(has_count).unwrap_or(0);
            (!unfed.is_empty()).then(|| unfed.swap_remove(likeliest))
        });
        let index = match (unfed, package.worst) {
            (Some(index), _) => index,
            (None, worst) => {
                let mut request = match worst {
                    Some((status, _)) => AcceleratorRequest::new(limit.location.clone(), status),
                    None if *package.has_claims.get_or_insert_with(has_claims) => {
                        AcceleratorRequest::new(limit.location.clone(), RequestStatus::Claim)
                    }
                    None => return false,
                };
                request
                    .hindrances
                    .extend(worst.iter().flat_map(|(_, it)| requests[*it].hindrances.clone()));
                requests.push(request);
                requests.len() - 1
            }
        };
        spell(&mut requests[index], limit);
        package.by_value.insert(value, index);
        true
    }
}

/// Of the requests that a value could feed, so many are compared with it.
const CANDIDATES: usize = 64;
