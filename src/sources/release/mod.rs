//! Releases of charts that live elsewhere, whichever deployer makes them.
//!
//! `examine` finds what each asks for, and `ways` takes the first way that applies: the chart's own
//! values, a patch after rendering, or a refusal. `present` knows the templates that it has already,
//! `companion` gets its templates deployed, and `fixes` writes and confirms the edits. `stale` finds
//! the patches that no longer apply, and `unpatch` removes them. Without a copy of the chart, `tested`
//! and `pod_values` judge a patch by the values alone.

mod advice;
mod bundles;
mod by_patch;
mod by_values;
mod cautions;
mod companion;
mod documents;
mod enclosures;
mod examine;
mod fixes;
mod installation;
mod layers;
mod names;
mod nics;
mod owners;
mod patches;
mod pod_values;
mod present;
mod proposal;
mod rendered;
mod repatch;
mod repeats;
mod report;
mod requests;
mod stale;
mod stand_in;
mod tested;
mod unpatch;
mod unused;
mod values;
mod ways;
mod wrapper;

use std::path::Path;
use std::sync::Arc;

use documents::Documents;
use installation::{ForeignRelease, Installation};
use owners::Owners;
use proposal::Proposal;
use rayon::prelude::*;
use repeats::Accounts;
use serde_json::Value;

use super::Source;
use super::copies::Copies;
use crate::catalog::charts::ChartAdapter;
use crate::config::Config;
use crate::deploy::{ChartSource, Companion, Deployers, Release};
use crate::migrate::Context;
use crate::model::{Data, Fix, Plan};
use crate::render::Bundle;
use crate::repository::{Repository, Topics};

/// A release's values lie in documents of the other sources, beside workloads that are theirs. So it
/// owns no file, and takes over their findings on those values.
struct Releases {
    others: Vec<Box<dyn Source>>,
    deployers: Arc<Deployers>,
    foreign: Vec<ForeignRelease>,
}

/// One source in place of `others`, which plans for them and for the releases.
pub(super) fn around(
    others: Vec<Box<dyn Source>>,
    deployers: &Arc<Deployers>,
    repository: &Repository,
    config: &Config,
) -> Vec<Box<dyn Source>> {
    if deployers.releases.is_empty() {
        return others;
    }
    let (mut copies, mut owners) =
        (Copies::new(repository, config), Owners::of(&deployers.releases));
    let (crowded, mut foreign) = (wrapper::installed_twice(&deployers.releases), Vec::new());
    for (position, release) in deployers.releases.iter().enumerate() {
        if matches!(release.chart, ChartSource::Local(_)) {
            continue;
        }
        let copy = copies.of(release, may_ask(release, repository, config));
        let mut layers = release.values.iter().rev();
        let asking = layers.find(|layer| !requests::paths(&layer.data, &config.catalog).is_empty());
        let owner = owners.name(release, asking);
        let mut kept = ForeignRelease::new(position, copy, copies.passed_over(release), owner);
        kept.keeps_to_its_values = matches!(&release.companion, Companion::Chart(folder)
            if crowded.contains(&**folder)
                && asking.is_some_and(|it| **it.origin.path() != *folder.join("values.yaml")));
        foreign.push(kept);
    }
    vec![Box::new(Releases { others, deployers: deployers.clone(), foreign })]
}

/// Charts name their switches freely, so any mention of a GPU counts.
fn may_ask(release: &Release, repository: &Repository, config: &Config) -> bool {
    let adapter = installation::row(config, release).and_then(|row| row.adapter);
    adapter == Some(ChartAdapter::LlmD)
        || release.values.iter().map(|layer| layer.data.to_string()).any(|text| {
            text.to_ascii_lowercase().contains("gpu")
                || repository.topics_in(&text).any_of(Topics::ACCELERATOR)
        })
}

impl Releases {
    fn installations<'a>(
        &'a self,
        cx: &'a Context<'a>,
        documents: &'a Documents<'a>,
    ) -> Vec<Installation<'a>> {
        let installation = |it: &'a ForeignRelease| {
            Installation::new(cx, documents, &self.deployers.releases[it.position], it)
        };
        self.foreign.iter().map(installation).collect()
    }
}

impl Source for Releases {
    fn owns(&self, path: &Path) -> bool {
        self.others.iter().any(|source| source.owns(path))
    }

    fn plan(&self, cx: &Context) -> Plan {
        let documents = Documents::default();
        let local = Accounts::of_local_releases(cx, &documents, &self.deployers.releases);
        let mut plan = Plan::from_iter(self.others.iter().map(|source| {
            let mut plan = source.plan(cx);
            // Charts report on these values too, and own none of the files that hold them.
            local.drop_from(&mut plan, &|path| source.owns(path));
            plan
        }));
        let releases = self.installations(cx, &documents);
        Accounts::of(&releases).drop_from(&mut plan, &|_| true);
        let examined = releases.par_iter().zip(enclosures::of(&releases));
        let mut verdicts: Vec<_> =
            examined.map(|(release, around)| examine::examine(release, &around)).collect();
        unused::report(cx, &releases, &mut verdicts);
        let groups = fixes::groups(cx, &releases, &verdicts, &self.deployers.releases);
        plan.absorb(report::plan(&releases, verdicts, groups));
        plan
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        let mut all =
            Vec::from_iter(self.others.iter().flat_map(|source| source.bundles(cx, topics)));
        let documents = Documents::default();
        let releases = self.installations(cx, &documents);
        all.par_extend(releases.par_iter().filter_map(|release| bundles::of(release, topics)));
        all
    }

    fn deploy_beside(&self, cx: &Context, bundle: &Path, object: &Value) -> Option<Fix> {
        let documents = Documents::default();
        let release_of = |it: &ForeignRelease| &self.deployers.releases[it.position];
        let mut candidates = self.foreign.iter().filter(|it| {
            let Release { declaration, namespace, .. } = release_of(it);
            *declaration.file.path == *bundle && namespace.as_deref() == object.namespace()
        });
        candidates.find_map(|it| {
            let release = Installation::new(cx, &documents, release_of(it), it);
            let mut proposal = Proposal { templates: vec![object.clone()], ..Proposal::default() };
            companion::deploy(&release, &mut proposal, object.name(), None).ok()?;
            fixes::fix([&proposal].into_iter()).ok()
        })
    }
}
