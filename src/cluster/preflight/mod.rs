//! What a cluster offers, and whether the workloads of a repository fit on it, alone and together.

mod claims;
mod contents;
mod drawing;
mod examiner;
mod json;
mod live_objects;
mod origins;
mod replicas;
mod report;
mod sets;
mod survey;
mod text;
mod text_together;
mod workloads;

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use contents::{BundleContents, DeclaredWorkload};
use live_objects::LiveObjects;
use report::{Report, Together};
use survey::Survey;
use workloads::Row;

use super::Inventory;
use super::activity::{Activity, BUILT_IN, BuiltIn};
use super::together::{Residents, Spacing, first_few};
use super::topology::Levels;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::model::Plan;
use crate::repository::Repository;

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub enum Format {
    /// Tables, and a drawing of each kind of node
    #[default]
    Text,
    /// One object, with the workloads and the cluster
    Json,
}

impl Format {
    pub fn write(self, report: &Report, out: &mut dyn Write) -> Result<()> {
        match self {
            Self::Text => Ok(text::write(report, out)?),
            Self::Json => Ok(json::write(report, out)?),
        }
    }
}

/// One cluster, and the workloads that have been judged against it one by one.
pub struct Preflight {
    inventory: Inventory,
    rows: Vec<Row>,
    bundles: Vec<BundleContents>,
}

impl Preflight {
    pub fn new(inventory: Inventory) -> Self {
        Self { inventory, rows: Vec::new(), bundles: Vec::new() }
    }

    /// Adds the workloads within PATH, as they would be after `plan`.
    pub fn judge(&mut self, repository: &Repository, config: &Config, plan: &Plan) -> Result<()> {
        let (rows, bundles) = workloads::judge(&self.inventory, repository, config, plan)?;
        self.rows.extend(rows);
        self.bundles.extend(bundles);
        Ok(())
    }

    /// The kinds whose live objects are worth reading.
    pub fn kinds(&self) -> Vec<&'static BuiltIn> {
        let is_used = |kind: &&BuiltIn| self.workloads().any(|it| it.built_in == Some(kind));
        BUILT_IN.iter().filter(is_used).collect()
    }

    /// Places the workloads together, beside what runs. `kubectl_flags` go into the commands shown.
    pub fn conclude(
        mut self,
        activity: &Activity,
        catalog: &Catalog,
        kubectl_flags: &[String],
    ) -> Report {
        let residents = Residents::new(&self.inventory, activity);
        let live = LiveObjects::new(activity, catalog, kubectl_flags);
        let mut notices = BTreeSet::new();
        for workload in self.bundles.iter_mut().flat_map(|bundle| &mut bundle.workloads) {
            notices.extend(live.meet(workload));
            residents.recognize(&mut workload.planned);
        }
        let not_checked = activity.gaps.iter().cloned().chain(self.not_modelled()).collect();
        let Self { inventory, rows, bundles } = self;
        let levels = Levels::new(catalog);
        Report {
            together: Together::forecast(
                &bundles,
                &inventory,
                &residents,
                &activity.quotas,
                &levels,
            ),
            survey: Survey::new(&inventory, &residents.holds(), catalog),
            notices: notices.into_iter().collect(),
            not_checked,
            inventory,
            rows,
        }
    }

    fn workloads(&self) -> impl Iterator<Item = &DeclaredWorkload> {
        self.bundles.iter().flat_map(|bundle| &bundle.workloads)
    }

    fn not_modelled(&self) -> impl Iterator<Item = String> {
        let about = |test: fn(&DeclaredWorkload) -> bool, what: &str| {
            let names = self.workloads().filter(|it| test(it)).map(|it| it.planned.to_string());
            let names = Vec::from_iter(BTreeSet::from_iter(names));
            (!names.is_empty()).then(|| format!("{what} {}", first_few(&names)))
        };
        let is_spaced = |it: &DeclaredWorkload| {
            it.planned.groups.iter().any(|it| it.spacing == Spacing::NotModelled)
        };
        let is_unnamed = |it: &DeclaredWorkload| it.planned.name_parts.is_some();
        let is_custom = |it: &DeclaredWorkload| it.built_in.is_none() && it.planned.kind != "Pod";
        let may_be_scaled = |it: &DeclaredWorkload| {
            ["Deployment", "StatefulSet"].contains(&it.planned.kind.as_str())
                && it.planned.groups.iter().any(|it| it.replicas.follows_live)
        };
        let all = [
            about(may_be_scaled, "the replicas that an autoscaler may give"),
            about(is_spaced, "how anti-affinity or spread keeps apart the pods of"),
            about(is_unnamed, "a live object under another name than"),
            about(is_custom, "the live object, since its kind is not built in, of"),
        ];
        all.into_iter().flatten()
    }
}
