//! Helm charts. Each is rendered with every set of values that it is known to get. Its values may
//! live anywhere, so its templates gain a few lines that turn a limit into a claim while they render.

mod audit;
mod bundles;
mod change;
mod compare;
mod converted;
mod deployment;
mod draft;
mod edit;
mod finder;
mod helper;
mod hypothetical;
mod index;
mod libraries;
mod locate;
mod mentions;
mod needs;
mod plain;
mod plan;
mod prove;
mod refresh;
mod refusals;
mod releases;
mod report;
mod rules;
mod shared_claim;
mod source;
mod strays;
mod strip;
mod survey;
mod surveyed;
mod tailoring;
mod task;
mod upkeep;
mod verify;
mod witness;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use deployment::Deployed;
use finder::Finder;
use helper::{FORMAT, Stored};
use index::Index;
use libraries::Completed;
use rayon::prelude::*;
use releases::Releases;
pub use rules::{CHART_VERSION, RULES, STALE_HELPER};
use surveyed::Surveyed;

use super::Source;
use crate::config::Config;
use crate::deploy::Deployers;
use crate::migrate::Context;
use crate::model::Plan;
use crate::render::Bundle;
use crate::render::helm::Library;
use crate::repository::{Repository, Topics};

pub(super) struct Helm {
    index: Index,
    library: Library,
    completed: Completed,
    releases: Releases,
    /// Of the files that mention an accelerator or DRA, those that are a chart's own or values for one.
    owned: HashSet<Arc<Path>>,
}

impl Helm {
    pub(super) fn discover(
        repository: &Repository,
        config: &Config,
        deployers: &Deployers,
    ) -> Self {
        let (mut index, releases) = (Index::of(repository), Releases::of(deployers));
        let relevant = repository
            .files_with(Topics::ACCELERATOR | Topics::DRA)
            .filter(|path| index.owns(path, repository));
        let given = config
            .base()
            .values_files(repository.root())
            .into_iter()
            .filter(|_| !index.0.is_empty());
        let mut owned =
            HashSet::from_iter(relevant.cloned().chain(given).chain(releases.local_values_files()));
        // Where a deployer says which chart a file is for, its keys need not tell.
        for chart in &mut index.0 {
            chart.outside_values.retain(|path| !releases.values_files.contains(path));
            owned.extend(chart.outside_values.iter().cloned());
        }
        Self {
            index,
            library: Library::default(),
            completed: Completed::default(),
            releases,
            owned,
        }
    }

    fn finder<'f>(&'f self, repository: &'f Repository, config: &'f Config) -> Finder<'f> {
        Finder {
            index: &self.index,
            library: &self.library,
            completed: &self.completed,
            releases: &self.releases,
            repository,
            config,
        }
    }

    fn rendered(&self, repository: &Repository, config: &Config, topics: Topics) -> Vec<Bundle> {
        let (charts, _) = self.finder(repository, config).find(topics);
        charts
            .par_iter()
            .flat_map_iter(|deployed| bundles::of(deployed, repository, config, topics))
            .collect()
    }
}

impl Source for Helm {
    fn owns(&self, path: &Path) -> bool {
        self.owned.contains(path) || self.index.is_template(path)
    }

    fn renders(&self, path: &Path) -> bool {
        self.index.is_template(path)
    }

    fn surroundings(&self, repository: &Repository, config: &Config) -> Vec<Bundle> {
        let has_any =
            repository.files_with(Topics::SURROUNDINGS).any(|path| self.index.is_template(path));
        if has_any { self.rendered(repository, config, Topics::SURROUNDINGS) } else { Vec::new() }
    }

    fn plan(&self, cx: &Context) -> Plan {
        let (charts, findings) = self.finder(cx.repository, cx.config).find(Topics::ACCELERATOR);
        let mut plans: Vec<Plan> =
            charts.par_iter().map(|deployed| plan_chart(cx, deployed)).collect();
        for (deployed, plan) in charts.iter().zip(&mut plans) {
            let warning = || {
                deployed
                    .deployments
                    .iter()
                    .find_map(|deployment| self.releases.version_warning(&deployment.root.folder))
            };
            plan.migrations.iter_mut().for_each(|migration| migration.findings.extend(warning()));
        }
        plans.into_iter().chain([Plan { findings, ..Plan::default() }]).collect()
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        self.rendered(cx.repository, cx.config, topics)
    }
}

fn plan_chart(cx: &Context, deployed: &Deployed) -> Plan {
    let (settings, folder) = (deployed.settings(cx.config), &deployed.chart.folder);
    let in_scope = |path: &Path| cx.repository.in_scope(path);
    let values = deployed
        .deployments
        .iter()
        .flat_map(|deployment| deployment.release.values.iter().chain(&deployment.root.defaults));
    let is_asked = deployed.chart.archive.as_deref().is_some_and(in_scope)
        || cx.repository.files_under(folder).any(|path| in_scope(path))
        || values
            .filter_map(|values| values.file.as_ref())
            .any(|file| cx.repository.has(&file.path) && in_scope(&file.path));
    if !is_asked
        || !surveyed::is_concerned(cx, deployed, &mentions::find(deployed, &cx.config.catalog))
    {
        tracing::debug!(
            "skipped the chart {}: it is outside PATH, or nothing gives it an accelerator",
            folder.display()
        );
        return Plan::default();
    }
    let is_asked_anew = settings.refresh;
    let editable = Stored::of(&deployed.chart).filter(|_| deployed.chart.archive.is_none());
    if let Some(helper) = editable.as_ref().filter(|it| is_asked_anew && it.format < FORMAT) {
        return refresh::from_format_1(cx, deployed, helper);
    }
    let mut surveyed = Surveyed::new(cx, deployed, settings);
    match editable.filter(|it| it.format == FORMAT && (is_asked_anew || surveyed.is_resized)) {
        Some(helper) => refresh::from_format_2(surveyed, &helper),
        None => surveyed.plan(None, &[]),
    }
}
