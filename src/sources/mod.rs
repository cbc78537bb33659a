//! The ways of writing manifests. A source finds workloads and turns the claims that `migrate` decides
//! on into edits.

mod cdk8s;
mod contested;
mod copies;
mod deployed;
mod helm;
mod kustomize;
mod manifest;
mod plain;
mod release;

use std::path::Path;
use std::sync::Arc;

pub use cdk8s::OUTDATED_HELPER;
pub use contested::{ContestedClaim, contested_claims};
pub use deployed::{FOR_TEMPLATES, is_template};
pub use helm::STALE_HELPER;
use serde_json::Value;

use crate::config::Config;
use crate::deploy::Deployers;
use crate::migrate::hazards::{Rendered, Surroundings};
use crate::migrate::{Context, Gate, findings, sharing};
use crate::model::{Fix, Plan, Rule};
use crate::render::Bundle;
use crate::repository::{Repository, Topics};

/// A file with none of these says nothing of DRA.
pub const DRA_NEEDLES: [&str; 6] = [
    "resource.k8s.io",
    "esourceClaim",
    "claims:",
    "\"claims\"",
    "draResources",
    "draExistingClaimTemplate",
];

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    [findings::RULES, kustomize::RULES, helm::RULES, cdk8s::RULES, deployed::RULES]
        .into_iter()
        .flatten()
        .copied()
}

trait Source: Sync {
    /// Whether the file is its own, and so is hidden from the sources after it.
    fn owns(&self, path: &Path) -> bool;

    /// The namespaces that it puts the objects of a file in, if it overrides theirs.
    fn namespaces(&self, _path: &Path) -> Option<Vec<String>> {
        None
    }

    /// Whether the file's text says nothing by itself, because only what it renders is applied.
    fn renders(&self, _path: &Path) -> bool {
        false
    }

    /// What such files render, where that may bear on other workloads.
    fn surroundings(&self, _: &Repository, _: &Config) -> Vec<Bundle> {
        Vec::new()
    }

    /// Reports only on files in scope. The engine refuses a fix that edits others.
    fn plan(&self, cx: &Context) -> Plan;

    /// The objects that it would apply, of those that mention `topics`.
    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle>;

    /// The fix that gets a further object applied with the bundle of this path, if that takes a new file.
    fn deploy_beside(&self, _: &Context, _bundle: &Path, _object: &Value) -> Option<Fix> {
        None
    }
}

/// Every source of one repository.
pub struct Sources<'a> {
    pub context: Context<'a>,
    pub deployers: Arc<Deployers>,
    all: Vec<Box<dyn Source>>,
}

impl<'a> Sources<'a> {
    pub fn discover(
        repository: &'a Repository,
        config: &'a Config,
        gate: Option<&'a Gate<'a>>,
    ) -> Self {
        type Discover<'d> = &'d dyn Fn(&(dyn Fn(&Path) -> bool + Sync)) -> Box<dyn Source>;
        let deployers = Arc::new(Deployers::read(repository, config));
        let in_order: &[Discover] = &[
            &|is_taken| cdk8s::discover(repository, config, is_taken),
            &|_| Box::new(helm::Helm::discover(repository, config, &deployers)),
            &|is_taken| kustomize::discover(repository, config, &deployers, is_taken),
            &|is_taken| plain::discover(repository, config, is_taken),
        ];
        let mut all: Vec<Box<dyn Source>> = Vec::new();
        for discover in in_order {
            let source = discover(&|path| all.iter().any(|earlier| earlier.owns(path)));

            all.push(source);
        }
        let placement = |path: &Path| all.iter().find_map(|source| source.namespaces(path));
        let rendered =
            Vec::from_iter(all.iter().flat_map(|source| source.surroundings(repository, config)));
        let is_rendered = |path: &Path| all.iter().any(|source| source.renders(path));
        let surroundings = match repository.files_with(Topics::ACCELERATOR).next() {
            Some(_) => {
                let rendered = Rendered { bundles: &rendered, covers: &is_rendered };
                Surroundings::gather(repository, config, &placement, rendered)
                    .in_clusters(deployers.clusters.clone())
            }
            None => Surroundings::default(),
        };
        let all = release::around(all, &deployers, repository, config);
        Self { context: Context::new(repository, config, surroundings, gate), deployers, all }
    }

    pub fn plan(&self) -> Plan {
        let mut plan = self.all.iter().map(|source| source.plan(&self.context)).collect();
        kustomize::protect_inflated_charts(&self.context, &self.deployers.overlays, &mut plan);
        deployed::refuse_unadmitted(&self.deployers, &mut plan);
        let render = |migrated: &Repository| {
            let sources = Sources::discover(migrated, self.context.config, None);
            let (bundles, rollout) =
                (sources.bundles(Topics::DRA), sources.deployers.rollout.clone());
            let contested = contested_claims(&sources, &bundles).into_iter();
            let contested_files = contested.flat_map(|claim| claim.files).collect();
            sharing::RenderedRepository { bundles, rollout, contested_files }
        };
        let beside_release = |bundle: &Path, claim: &Value| {
            self.all.iter().find_map(|source| source.deploy_beside(&self.context, bundle, claim))
        };
        sharing::provide_claims(
            &self.context,
            &mut plan,
            manifest::LAYOUT,
            &render,
            &beside_release,
        );
        deployed::excuse_templated_releases(&mut plan);
        plan.findings.extend(deployed::broken_releases(&self.context));
        deployed::drop_findings_in_patches(&self.context, &self.deployers, &mut plan);
        plan
    }

    /// From the whole repository, also outside PATH.
    pub fn bundles(&self, topics: Topics) -> Vec<Bundle> {
        self.all.iter().flat_map(|source| source.bundles(&self.context, topics)).collect()
    }
}
