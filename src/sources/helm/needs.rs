//! What a chart's helper must cover.

use serde_json::json;

use super::deployment::Deployed;
use super::edit::written;
use super::helper::{Coverage, Feature, Stored, USUAL};
use super::task::FileTask;
use crate::config::Settings;
use crate::dra::Role;
use crate::migrate::{self, Context, Outcome, Subject};
use crate::model::{Data, Unknowns};

#[derive(Clone, Copy)]
pub struct Needs<'n> {
    pub cx: &'n Context<'n>,
    pub deployed: &'n Deployed,
    pub settings: &'n Settings,
    pub stored: Option<&'n Stored>,
}

impl Needs<'_> {
    /// What it covers already, and what the tasks that still have a form ask for.
    pub fn coverage(&self, tasks: &[FileTask]) -> Coverage {
        let catalog = &self.cx.config.catalog;
        let mut coverage = self.stored.map(|stored| stored.coverage.clone()).unwrap_or_default();
        // Values elsewhere may ask for an accelerator that none here do.
        let unasked = catalog.accelerators().map(|row| &row.resource).filter(|resource| {
            (self.settings.all_charts || *resource == USUAL)
                && self.may_migrate(&resource.replace('*', "1g.10gb"))
        });
        coverage.accelerators.extend(unasked.cloned());
        for task in tasks.iter().filter(|task| task.form.is_some()) {
            coverage.allowed.extend(self.settings.allow.iter().cloned());
            let demands = task.wanted.iter().flat_map(|(_, _, migrated)| &migrated.demands);
            let devices = demands.filter_map(|demand| catalog.device(&demand.resource));
            coverage.accelerators.extend(devices.map(|device| device.row.resource.clone()));
        }
        coverage
    }

    /// Whether nothing in the repository, such as time-slicing, stands against any claim for a resource.
    fn may_migrate(&self, resource: &str) -> bool {
        let container = json!({"name": "main", "resources": {"limits": {resource: 1}}});
        let object =
            &json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}});
        let subject = Subject {
            object,
            unknowns: Unknowns::NONE,
            file: &self.deployed.chart.folder,
            settings: self.settings,
            namespaces: &[],
            salt: None,
        };
        matches!(migrate::decide(self.cx, subject), Outcome::Migrated(_))
    }

    pub fn for_converter(&self, task: &FileTask, coverage: &mut Coverage) {
        let catalog = &self.cx.config.catalog;
        coverage.features.extend([Feature::NodeName, Feature::SchedulerName, Feature::Plain]);
        for (view, sighting, migrated) in &task.wanted {
            let object = view.locator(sighting, self.cx).object;
            let (value, sites) = (&object.value, migrate::sites(&object.value, catalog));
            for holder in sites.iter().map(|site| site.holder.get(value)).chain([value]) {
                // A library chart lets values choose among these.
                let kinds = if holder["apiVersion"] == "apps/v1" {
                    vec!["Deployment", "StatefulSet", "DaemonSet"]
                } else {
                    vec![holder["kind"].text()]
                };
                coverage.kinds.extend(
                    kinds
                        .into_iter()
                        .map(|kind| (holder["apiVersion"].text().to_owned(), kind.to_owned())),
                );
            }
            let limits = migrate::limits_in(value, catalog);
            let mut inits = sites
                .iter()
                .flat_map(|site| &site.containers)
                .filter(|container| container.role == Role::Init);
            let features = [
                (
                    Feature::InitContainers,
                    self.settings.all_charts
                        || inits.any(|init| limits.iter().any(|limit| limit.starts_with(&init.at))),
                ),
                (
                    Feature::Hooks,
                    written::is_hook(migrated) || matches!(value["kind"].text(), "Job" | "Pod"),
                ),
                (Feature::Lists, !object.prefix.0.is_empty()),
            ];
            coverage.features.extend(
                features
                    .into_iter()
                    .filter(|(_, is_needed)| *is_needed)
                    .map(|(feature, _)| feature),
            );
        }
    }
}
