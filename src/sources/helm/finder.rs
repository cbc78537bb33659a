//! Finds every deployment of every chart that is worth rendering.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::deployment::{ANY_NAMESPACE, Cause, Deployed, Deployment, Mount};
use super::helper::{Naming, Stored};
use super::index::{ChartFolder, Index};
use super::libraries::{Completed, Libraries};
use super::releases::{self, Releases};
use crate::config::Config;
use crate::migrate::findings::unparsable;
use crate::model::{DataPath, Finding};
use crate::render::helm::{Chart, Library, Release, Values};
use crate::repository::{Repository, Topics};

/// Helm's limit on the name of a release.
const MAX_RELEASE_NAME: usize = 53;

pub struct Finder<'f> {
    pub index: &'f Index,
    pub library: &'f Library,
    pub completed: &'f Completed,
    pub releases: &'f Releases,
    pub repository: &'f Repository,
    pub config: &'f Config,
}

impl Finder<'_> {
    /// Every chart below a top chart that may mention `topics`, and the values files that cannot be read.
    pub fn find(&self, topics: Topics) -> (Vec<Deployed>, Vec<Finding>) {
        let tops: Vec<_> =
            self.index.0.par_iter().filter_map(|top| self.installations(top, topics)).collect();
        let (mut found, mut findings) = (BTreeMap::<PathBuf, Deployed>::new(), Vec::new());
        for (installations, unreadable) in tops {
            findings.extend(unreadable);
            let mut members = BTreeMap::new();
            mount(&installations[0].root, Mount::default(), &mut members);
            let mut by_name: HashMap<&str, Vec<&Chart>> = HashMap::new();
            members
                .values()
                .for_each(|(chart, _)| by_name.entry(&chart.name).or_default().push(chart));
            for (folder, (chart, mounts)) in
                members.iter().filter(|(_, (chart, _))| !chart.is_library)
            {
                let deployed = found.entry(folder.clone()).or_insert_with(|| Deployed {
                    chart: chart.clone(),
                    deployments: Vec::new(),
                    has_namesake: false,
                    shares_names: false,
                    bars_post_renderers: false,
                    would_repeat_claim: false,
                    is_wrapper: chart
                        .missing
                        .iter()
                        .any(|missing| self.releases.covers_dependencies(&missing.location.path)),
                });
                let namesakes = &by_name[chart.name.as_str()];
                deployed.has_namesake |= namesakes.len() > 1;
                deployed.shares_names |= shares_names(chart, namesakes);
                deployed.bars_post_renderers |=
                    self.releases.bars_post_renderers(&installations[0].root.folder);
                deployed.would_repeat_claim |=
                    self.releases.would_repeat_claim(&installations[0].root.folder);
                let (mounts, kube_version) =
                    (Arc::new(mounts.clone()), deployed.settings(self.config).claims.version);
                deployed.deployments.extend(installations.iter().map(|whole| Deployment {
                    release: Release {
                        kube_version,
                        only: Some(folder.clone()),
                        ..whole.release.clone()
                    },
                    mounts: mounts.clone(),
                    ..whole.clone()
                }));
            }
        }
        let mut found = Vec::from_iter(found.into_values());
        found.iter_mut().for_each(|deployed| {
            deployed.deployments.sort_by_key(|deployment| deployment.cause != Cause::Defaults)
        });
        (found, findings)
    }

    /// The deployments of a top chart as a whole; never none.
    fn installations(
        &self,
        top: &ChartFolder,
        topics: Topics,
    ) -> Option<(Vec<Deployment>, Vec<Finding>)> {
        let Self { index, repository, .. } = *self;
        let (settings, holder, released) = (
            self.config.settings(&top.defaults()),
            index.holder(top),
            self.releases.of_chart(&top.path),
        );
        let is_asked =
            holder.is_none_or(|holder| !repository.in_scope(&holder.path.join("Chart.yaml")));
        let given = if is_asked { settings.values_files(repository.root()) } else { Vec::new() };
        let is_forced =
            topics.any_of(Topics::ACCELERATOR) && (settings.all_charts || !given.is_empty());
        let mut layers = released.iter().flat_map(|release| &release.values);
        if !is_forced
            && !index.may_mention(top, topics, repository)
            && !layers.any(|layer| repository.topics_in(&layer.data.to_string()).any_of(topics))
        {
            tracing::debug!(
                "skipped the chart {}: nothing in it mentions what is looked for",
                top.path.display()
            );
            return None;
        }
        let mut files = index.own_values(top, repository);
        files.extend(top.outside_values.iter().cloned());
        files.retain(|path| !given.contains(path) && !self.releases.values_files.contains(path));
        // A subchart is rendered with its parent, and alone only where it has values for that.
        if holder.is_some() && files.is_empty() && given.is_empty() && released.is_empty() {
            return None;
        }

        let Self { library, config, completed, .. } = *self;
        let root = Libraries { index, library, repository, config, completed }
            .complete(&library.load(repository, &top.path));
        let with = |values: Vec<Arc<Values>>| Deployment {
            cause: if values.is_empty() { Cause::Defaults } else { Cause::Given },
            release: Release {
                name: root.name[..root.name.floor_char_boundary(MAX_RELEASE_NAME)]
                    .to_ascii_lowercase()
                    .replace('_', "-"),
                namespace: ANY_NAMESPACE.into(),
                kube_version: settings.claims.version,
                values,
                only: None,
            },
            root: root.clone(),
            obstacle: None,
            serves_apis: None,
            mounts: Arc::default(),
        };
        let (sets, findings) = value_sets(repository, &files, &given);
        let of_deployers = released.iter().map(|release| {
            let plain = with(
                release.values.iter().map(|layer| releases::values(layer, repository)).collect(),
            );
            let namespace = release.namespace.clone().unwrap_or_else(|| ANY_NAMESPACE.into());
            Deployment {
                release: Release { name: release.name.clone(), namespace, ..plain.release.clone() },
                cause: Cause::Given,
                obstacle: releases::obstacle(release),
                ..plain
            }
        });
        Some((sets.into_iter().map(with).chain(of_deployers).collect(), findings))
    }
}

/// Whether one of `namesakes` gives the names of the chart's helper to other text.
fn shares_names(chart: &Chart, namesakes: &[&Chart]) -> bool {
    let Some(helper) = (namesakes.len() > 1).then(|| Stored::of(chart)).flatten() else {
        return false;
    };
    let definition = format!("define {}", Naming::of_stored(&helper).opening());
    let definers = |chart: &Chart| {
        let files = chart.templates.iter().map(|template| &template.file);
        Vec::from_iter(files.filter(|file| file.text.contains(&definition)).map(|it| it.digest()))
    };
    let own = definers(chart);
    namesakes.iter().map(|other| definers(other)).any(|other| !other.is_empty() && other != own)
}

fn mount(chart: &Arc<Chart>, at: Mount, members: &mut BTreeMap<PathBuf, (Arc<Chart>, Vec<Mount>)>) {
    for subchart in &chart.subcharts {
        let own = chart.defaults.iter().map(|values| (values.clone(), DataPath::ROOT));
        let inherited = at
            .inherited
            .iter()
            .cloned()
            .chain(own)
            .map(|(values, path)| (values, path.key(&subchart.key)));
        let conditions = at
            .conditions
            .iter()
            .cloned()
            .chain(subchart.conditions.first().map(|path| at.scope.join(path)));
        let below = Mount {
            scope: at.scope.key(&subchart.key),
            conditions: conditions.collect(),
            inherited: inherited.collect(),
        };
        mount(&subchart.chart, below, members);
    }
    members.entry(chart.folder.clone()).or_insert_with(|| (chart.clone(), Vec::new())).1.push(at);
}

/// None, each file alone, and those of `--values` together.
fn value_sets(
    repository: &Repository,
    found: &[Arc<Path>],
    given: &[Arc<Path>],
) -> (Vec<Vec<Arc<Values>>>, Vec<Finding>) {
    let mut findings = Vec::new();
    let mut read = |paths: &[Arc<Path>]| {
        let parse = |path: &Arc<Path>| {
            let file = repository.read(path)?;
            Values::parse(file.clone())
                .map(Arc::new)
                .map_err(|error| Box::new(unparsable(&file, &error)))
        };
        Vec::from_iter(paths.iter().filter_map(|path| {
            parse(path).map_err(|finding: Box<Finding>| findings.push(*finding)).ok()
        }))
    };
    let (found, given) = (read(found), read(given));
    let alone = found.into_iter().chain(given.iter().cloned()).map(|values| vec![values]);
    let sets =
        [Vec::new()].into_iter().chain(alone).chain((given.len() > 1).then(|| given.clone()));
    (sets.collect(), findings)
}
