//! What the kustomizations around `helmCharts` do to the output of charts that are not here.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::installation::Installation;
use super::repatch;
use super::requests::{self, Request};
use super::tested::{self, CopiedValue};
use crate::model::Unknown;
use crate::render::kustomize::{Builder, Graph, Workspace};
use crate::text::{Encoding, SourceFile};

#[derive(Default)]
pub struct Enclosure {
    /// What would break if the chart printed claims.
    pub obstacle: Option<Unknown>,
    /// The requests of the other charts in its kustomization, which its patches may be meant for.
    pub other_requests: Vec<Request>,
    /// What their values hold for its patches to test, if one of those gives a claim.
    pub other_values: Vec<CopiedValue>,
}

/// One for each release.
pub fn of(releases: &[Installation]) -> Vec<Enclosure> {
    let asked = Vec::from_iter(releases.iter().map(inflated_requests));
    let is_patched = |it: &Installation| {
        it.shares_patches() && it.patches().unwrap_or_default().iter().any(repatch::gives_claim)
    };
    let tested_values =
        Vec::from_iter(releases.iter().map(|it| is_patched(it).then(|| tested::in_values(it))));
    // With a copy, its default values may hold a limit.
    let is_concerned = |at: usize| {
        releases[at].shares_patches()
            && (!asked[at].is_empty()
                || releases[at].chart().is_some()
                || tested_values[at].is_some())
    };
    let mut by_file: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (at, release) in releases.iter().enumerate().filter(|(at, _)| is_concerned(*at)) {
        by_file.entry(&release.release.declaration.file.path).or_default().push(at);
    }
    let obstacles = obstacles(&Vec::from_iter(by_file.values().flatten().map(|at| &releases[*at])));
    let enclosure = |(at, release): (usize, &Installation)| {
        if !is_concerned(at) {
            return Enclosure::default();
        }
        let declaration = &release.release.declaration;
        let mut others = BTreeMap::new();
        for other in &by_file[&*declaration.file.path] {
            others.insert(&releases[*other].release.declaration.at, *other);
        }
        others.remove(&declaration.at);
        // A render applies the patches of the chart's own kustomization.
        let is_applied = |why: &&Unknown| {
            let is_own = why.location.as_ref().is_some_and(|it| it.path == declaration.file.path);
            is_own && release.chart().is_some() && why.cause.starts_with("this patch may")
        };
        Enclosure {
            obstacle: obstacles.get(&chart_home(release)).filter(|why| !is_applied(why)).cloned(),
            other_requests: others.values().flat_map(|at| &asked[*at]).cloned().collect(),
            other_values: others
                .values()
                .flat_map(|at| &tested_values[*at])
                .flatten()
                .cloned()
                .collect(),
        }
    };
    releases.iter().enumerate().map(enclosure).collect()
}

/// The requests in the values of an entry of `helmCharts`.
fn inflated_requests(release: &Installation) -> Vec<Request> {
    if !release.shares_patches() {
        return Vec::new();
    }
    let values = release.merge(&release.layers());
    requests::in_values(release, &values, &release.stand_ins(&values)).0
}

/// Where Kustomize looks for the chart.
fn chart_home(release: &Installation) -> PathBuf {
    let (kustomization, file) = (release.patch_lister(), &release.release.declaration.file);
    let home = kustomization["helmGlobals"]["chartHome"].as_str().unwrap_or("charts");
    let mut path = file.path.parent().unwrap_or(Path::new("")).to_owned();
    for part in
        home.split('/').chain([release.chart_name()]).filter(|part| !["", "."].contains(part))
    {
        if part == ".." {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// The Kustomize model follows only charts that it finds, so each gets an empty file in its place.
fn obstacles(releases: &[&Installation]) -> HashMap<PathBuf, Unknown> {
    let Some(cx) = releases.first().map(|release| release.cx) else { return HashMap::new() };
    let empty =
        |it: &&Installation| SourceFile::new(chart_home(it).into(), String::new(), Encoding::Utf8);
    let repository = cx.repository.with_files(releases.iter().map(empty));
    let workspace = Workspace::new(&repository, &cx.config.catalog);
    let (mut builder, mut found) = (Builder::default(), HashMap::new());
    for target in Graph::read(&repository, &|_| false).targets_with_charts() {
        for (home, why) in &builder.build(&workspace, &target).inherited.charts {
            found.extend(why.as_deref().map(|why| (home.clone(), why.clone())));
        }
    }
    found
}
