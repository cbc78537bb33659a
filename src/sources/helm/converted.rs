//! What the converter must be able to do for the objects of one file.

use super::edit::written;
use super::helper::{Coverage, Feature};
use super::task::FileTask;
use crate::config::Settings;
use crate::dra::Role;
use crate::migrate::{self, Context};
use crate::model::Data;

pub fn cover(cx: &Context, settings: &Settings, task: &FileTask, coverage: &mut Coverage) {
    let catalog = &cx.config.catalog;
    coverage.features.extend([Feature::NodeName, Feature::SchedulerName, Feature::Plain]);
    for (view, sighting, migrated) in &task.wanted {
        let object = view.locator(sighting, cx).object;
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
                settings.all_charts
                    || inits.any(|init| limits.iter().any(|limit| limit.starts_with(&init.at))),
            ),
            (
                Feature::Hooks,
                written::is_hook(migrated) || matches!(value["kind"].text(), "Job" | "Pod"),
            ),
            (Feature::Lists, !object.prefix.0.is_empty()),
        ];
        coverage.features.extend(
            features.into_iter().filter(|(_, is_needed)| *is_needed).map(|(feature, _)| feature),
        );
    }
}
