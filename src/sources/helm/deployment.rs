//! The ways in which a chart is deployed: under which top chart, and with which values.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::edit::switch;
use super::index::{ChartFolder, Index};
use crate::config::{Config, Settings};
use crate::migrate::findings::unparsable;
use crate::model::{DataPath, Finding};
use crate::render::helm::{self, Chart, Library, Release, Rendering, Values};
use crate::repository::{Repository, Topics};

/// Helm's limit on the name of a release.
const MAX_RELEASE_NAME: usize = 53;
/// The namespace of a release that could be installed in any.
pub const ANY_NAMESPACE: &str = "default";

/// A chart with all of its deployments.
#[derive(Clone)]
pub struct Deployed {
    pub chart: Arc<Chart>,
    /// Those with only the defaults come first.
    pub deployments: Vec<Deployment>,
    /// Whether another chart of one of its releases has its name.
    pub has_namesake: bool,
}

#[derive(Clone)]
pub struct Deployment {
    /// The chart that is installed, which is this one or has it as a subchart.
    pub root: Arc<Chart>,
    /// Renders only this chart.
    pub release: Release,
    pub cause: Cause,
    /// One for each alias.
    pub mounts: Arc<Vec<Mount>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Defaults,
    /// Values from the repository or from `--values`.
    Given,
    /// Values that gpu2dra made up, to take a branch that no others take.
    Witness,
}

/// Where a chart hangs in the tree of its top chart.
#[derive(Clone, Default)]
pub struct Mount {
    /// The path of its values in the top chart's.
    pub scope: DataPath,
    /// The values, in the top chart's, that switch it and its parents on.
    pub conditions: Vec<DataPath>,
    /// The defaults of its parents, each with the path of its values there.
    pub inherited: Vec<(Arc<Values>, DataPath)>,
}

impl Deployment {
    pub fn render(&self) -> Rendering {
        helm::render(&self.root, &self.release)
    }

    /// With these values of the top chart above all others.
    pub fn with(&self, values: Value) -> Self {
        let mut changed = self.clone();
        changed.release.values.push(Arc::new(Values::of(values)));
        changed
    }

    /// With claims on or off, whatever its values say.
    pub fn switched(&self, is_on: bool) -> Self {
        let mut values = json!({"global": {switch::KEY: {"enabled": is_on}}});
        for mount in self.mounts.iter() {
            mount.scope.key(switch::KEY).key("enabled").set(&mut values, is_on.into());
        }
        self.with(values)
    }

    /// The files of its values, for a message.
    pub fn describe(&self, repository: &Repository) -> String {
        let files = self.release.values.iter().map(|values| match &values.file {
            Some(file) => repository.display(&file.path).display().to_string(),
            None => format!("the values {}", values.data),
        });
        let files = Vec::from_iter(files);
        if files.is_empty() { "its defaults".into() } else { files.join(" and ") }
    }
}

impl Deployed {
    /// The same, as if these files had been written.
    pub fn with_files(&self, files: &[Arc<crate::text::SourceFile>]) -> Self {
        let mut roots: HashMap<&Path, Arc<Chart>> = HashMap::new();
        let deployments = self.deployments.iter().map(|deployment| {
            let root = roots
                .entry(&deployment.root.folder)
                .or_insert_with(|| Arc::new(deployment.root.with_files(files)));
            Deployment { root: root.clone(), ..deployment.clone() }
        });
        Self {
            deployments: deployments.collect(),
            chart: Arc::new(self.chart.with_files(files)),
            has_namesake: self.has_namesake,
        }
    }

    pub fn settings<'c>(&self, config: &'c Config) -> std::borrow::Cow<'c, Settings> {
        config.settings(&self.chart.folder.join("values.yaml"))
    }
}

/// Every chart below a top chart that may mention `topics`, and the values files that cannot be read.
pub fn find(
    index: &Index,
    library: &Library,
    repository: &Repository,
    config: &Config,
    topics: Topics,
) -> (Vec<Deployed>, Vec<Finding>) {
    let of_top = |top: &ChartFolder| {
        let settings = config.settings(&top.defaults());
        let holder = index.holder(top);
        let is_asked =
            holder.is_none_or(|holder| !repository.in_scope(&holder.path.join("Chart.yaml")));
        let given = if is_asked { given_files(repository, &settings) } else { Vec::new() };
        let is_forced =
            topics.any_of(Topics::ACCELERATOR) && (settings.all_charts || !given.is_empty());
        if !is_forced && !index.may_mention(top, topics, repository) {
            tracing::debug!(
                "skipped the chart {}: nothing in it mentions what is looked for",
                top.path.display()
            );
            return None;
        }
        let mut files = index.own_values(top, repository);
        files.extend(top.outside_values.iter().cloned());
        files.retain(|path| !given.contains(path));
        // A subchart is rendered with its parent, and alone only where it has values for that.
        (holder.is_none() || !files.is_empty() || !given.is_empty())
            .then(|| (library.load(repository, &top.path), value_sets(repository, &files, &given)))
    };
    let tops: Vec<_> = index.0.par_iter().filter_map(of_top).collect();

    let (mut found, mut findings) = (BTreeMap::<PathBuf, Deployed>::new(), Vec::new());
    for (root, (sets, unreadable)) in tops {
        findings.extend(unreadable);
        let mut members = BTreeMap::new();
        mount(&root, Mount::default(), &mut members);
        let mut names: HashMap<&str, usize> = HashMap::new();
        members.values().for_each(|(chart, _)| *names.entry(&chart.name).or_default() += 1);
        for (folder, (chart, mounts)) in &members {
            let deployed = found.entry(folder.clone()).or_insert_with(|| Deployed {
                chart: chart.clone(),
                deployments: Vec::new(),
                has_namesake: false,
            });
            deployed.has_namesake |= names[chart.name.as_str()] > 1;
            let (mounts, kube_version) =
                (Arc::new(mounts.clone()), deployed.settings(config).claims.version);
            deployed.deployments.extend(sets.iter().map(|values| {
                Deployment {
                    root: root.clone(),
                    release: Release {
                        name: root.name[..root.name.floor_char_boundary(MAX_RELEASE_NAME)]
                            .to_ascii_lowercase(),
                        namespace: ANY_NAMESPACE.into(),
                        kube_version,
                        values: values.clone(),
                        only: Some(folder.clone()),
                    },
                    cause: if values.is_empty() { Cause::Defaults } else { Cause::Given },
                    mounts: mounts.clone(),
                }
            }));
        }
    }
    let mut found =
        Vec::from_iter(found.into_values().filter(|deployed| !deployed.chart.is_library));
    found.iter_mut().for_each(|deployed| {
        deployed.deployments.sort_by_key(|deployment| deployment.cause != Cause::Defaults)
    });
    (found, findings)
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
            let file = repository.read(path).map_err(|finding| *finding)?;
            Values::parse(file.clone()).map(Arc::new).map_err(|error| unparsable(&file, &error))
        };
        Vec::from_iter(
            paths
                .iter()
                .filter_map(|path| parse(path).map_err(|finding| findings.push(finding)).ok()),
        )
    };
    let (found, given) = (read(found), read(given));
    let alone = found.into_iter().chain(given.iter().cloned()).map(|values| vec![values]);
    let sets =
        [Vec::new()].into_iter().chain(alone).chain((given.len() > 1).then(|| given.clone()));
    (sets.collect(), findings)
}

/// The files of `--values`: from the repository's root if they are in it, and else absolute.
pub fn given_files(repository: &Repository, settings: &Settings) -> Vec<Arc<Path>> {
    let resolve = |path: &PathBuf| {
        let absolute =
            path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.clone());
        absolute.strip_prefix(repository.root()).unwrap_or(&absolute).into()
    };
    settings.values.iter().map(resolve).collect()
}
