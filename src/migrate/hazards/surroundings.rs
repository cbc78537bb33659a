//! Gathers, from the whole repository, what bears on workloads in other files.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use rayon::prelude::*;
use regex::Regex;
use serde_json::Value;

use super::quota::{self, Budget};
use super::sharing::{self, Sharing};
use super::{UNCOUNTED_QUOTA, advisories};
use crate::config::Config;
use crate::model::{Data, DataPath, Finding, Location};
use crate::render::Object;
use crate::repository::{Format, Repository, Topics};
use crate::syntax::yaml::{self, Document};
use crate::text::{Encoding, SourceFile, Span, lines};

/// A file with none of these is no part of the surroundings.
pub fn needles() -> impl Iterator<Item = &'static str> {
    let of_signs = advisories::SIGNS.iter().flat_map(|sign| sign.needles).copied();
    quota::NEEDLES.into_iter().chain(sharing::NEEDLES).chain(of_signs)
}

#[derive(Debug, Default)]
pub struct Surroundings {
    pub(super) budgets: Vec<Budget>,
    pub(super) sharing: Sharing,
    /// Each with whether it is reported beside others with its message.
    advisories: Vec<(Finding, bool)>,
}

/// The namespaces that something other than a file puts its objects in, such as a kustomization.
pub type Placement<'a> = dyn Fn(&Path) -> Option<Vec<String>> + Sync + 'a;

/// Objects that templates print, which count in place of the templates' text.
#[derive(Clone, Copy)]
pub struct Rendered<'a> {
    pub bundles: &'a [crate::render::Bundle],
    /// Whether a file is such a template, or values for one.
    pub covers: &'a (dyn Fn(&Path) -> bool + Sync),
}

impl Surroundings {
    pub fn gather(
        repository: &Repository,
        config: &Config,
        placement: &Placement,
        rendered: Rendered,
    ) -> Self {
        let paths: Vec<_> = repository
            .files_with(Topics::SURROUNDINGS)
            .filter(|path| Format::of(path) != Format::Program)
            .collect();
        let files = paths.into_par_iter().filter_map(|path| repository.read(path).ok());
        let of_file = |file: Arc<SourceFile>| {
            if (rendered.covers)(&file.path) {
                Self { advisories: advisories::find(&file, config.base()), ..Self::default() }
            } else {
                Self::of(&file, repository, config, placement)
            }
        };
        let mut all = files.map(of_file).reduce(Self::default, Self::join);
        let objects = rendered.bundles.par_iter().flat_map(|bundle| &bundle.objects);
        let printed = objects
            .map(|object| Self::of_rendered(object, repository, config))
            .reduce(Self::default, Self::join);
        // A template's text stands in only for quotas that nothing renders.
        let warned: HashSet<&Path> =
            printed.advisories.iter().map(|(finding, _)| &*finding.location.path).collect();
        all.advisories.retain(|(finding, _)| {
            finding.rule != &UNCOUNTED_QUOTA || !warned.contains(&*finding.location.path)
        });
        all.join(printed)
    }

    fn join(mut self, other: Self) -> Self {
        self.budgets.extend(other.budgets);
        self.sharing.absorb(other.sharing);
        self.advisories.extend(other.advisories);
        self
    }

    fn of_rendered(object: &Object, repository: &Repository, config: &Config) -> Self {
        // A template inside an archive cannot be read by its path; its origins locate it.
        let file = LazyCell::new(|| {
            let empty = || SourceFile::new(object.path.clone(), String::new(), Encoding::Utf8);
            repository.read(&object.path).unwrap_or_else(|_| Arc::new(empty()))
        });
        let locate = |at: &DataPath| object.locate(&file, at);
        let (budgets, uncounted) = quota::read_rendered(object, &config.catalog, &locate);
        Self {
            budgets,
            sharing: Sharing::of_rendered(&object.value, &locate),
            advisories: uncounted.into_iter().map(|finding| (finding, true)).collect(),
        }
    }

    fn of(
        file: &Arc<SourceFile>,
        repository: &Repository,
        config: &Config,
        placement: &Placement,
    ) -> Self {
        let documents = relevant_documents(file);
        let mut advisories = advisories::find(file, config.base());
        advisories.retain(|(finding, _)| finding.rule != &UNCOUNTED_QUOTA || documents.is_none());
        let (mut budgets, mut scoped) = (Vec::new(), Vec::new());
        for (document, value) in documents.iter().flatten() {
            let reader = |object: &Value| quota::Reader {
                file,
                document,
                catalog: &config.catalog,
                namespaces: placement(&file.path)
                    .unwrap_or_else(|| Vec::from_iter(object.namespace().map(str::to_owned))),
                in_scope: repository.in_scope(&file.path),
            };
            let objects = ["", "items.*", "objects.*"]
                .into_iter()
                .flat_map(|list| DataPath::ROOT.expand(value, list));
            for at in objects.filter(|at| quota::KINDS.contains(&at.get(value)["kind"].text())) {
                reader(at.get(value)).read(&at, at.get(value), &mut budgets, &mut scoped);
            }
            budgets.extend(reader(value).read_patches(value));
        }
        advisories.extend(scoped.into_iter().map(|finding| (finding, true)));
        Self { budgets, sharing: Sharing::of(file, documents.as_deref()), advisories }
    }

    /// Warnings that hold once anything is migrated.
    pub fn advisories(&self) -> impl Iterator<Item = Finding> {
        let mut said = HashSet::new();
        let wanted = self
            .advisories
            .iter()
            .filter(move |(finding, each_use)| *each_use || said.insert(&finding.message));
        wanted.map(|(finding, _)| finding.clone())
    }
}

/// `None` if one of them does not parse.
fn relevant_documents(file: &SourceFile) -> Option<Vec<(Document<'_>, Value)>> {
    if Format::of(&file.path) != Format::Manifest {
        return None;
    }
    let is_relevant = |text: &str| {
        quota::NEEDLES.iter().chain(&sharing::NEEDLES).any(|needle| text.contains(needle))
    };
    let mut documents = Vec::new();
    for section in
        yaml::sections(&file.text).into_iter().filter(|section| is_relevant(section.of(&file.text)))
    {
        for document in yaml::parse_section(&file.text, section).ok()? {
            let value = document.value().ok()?;
            documents.push((document, value));
        }
    }
    Some(documents)
}

/// Where `regex`, or its first group, matches on a line that is not commented out there.
pub(super) fn outside_comments<'a>(
    file: &'a SourceFile,
    part: Span,
    regex: &'a Regex,
) -> impl Iterator<Item = Location> + 'a {
    let text = &file.text;
    let found = regex
        .captures_iter(part.of(text))
        .filter_map(|captures| captures.get(1).or(captures.get(0)));
    let spans =
        found.map(move |found| Span::new(part.start + found.start(), part.start + found.end()));
    let is_live = |span: &Span| {
        let before = &text[lines::start(text, span.start)..span.start];
        !before.contains("# ") && !before.trim_start().starts_with('#')
    };
    spans.filter(is_live).map(|span| Location::new(file, span))
}
