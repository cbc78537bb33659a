//! Charts of this repository that a kustomization inflates with `helmCharts`.

use std::collections::BTreeMap;
use std::path::Path;

use super::rules::uncertain;
use crate::migrate::Context;
use crate::model::{Migration, Plan};
use crate::render::kustomize::{Builder, Graph, Workspace};

/// Gives up the migration of each chart whose output a kustomization goes on to rename, or to patch
/// where the migration changes it.
pub fn protect_inflated_charts(cx: &Context, plan: &mut Plan) {
    let is_in_chart = |migration: &Migration| {
        let mut folders = migration.fix.changes.iter().flat_map(|change| change.path.ancestors());
        folders.any(|folder| cx.repository.has(&folder.join("Chart.yaml")))
    };
    if !plan.migrations.iter().any(is_in_chart) {
        return;
    }
    let workspace = Workspace::new(cx.repository, &cx.config.catalog);
    let (mut builder, mut obstacles) = (Builder::default(), BTreeMap::new());
    for target in Graph::read(cx.repository, &|_| false).targets_with_charts() {
        let build = builder.build(&workspace, &target);
        let charts = build.inherited.charts.iter();
        obstacles.extend(charts.filter_map(|(folder, why)| Some((folder.clone(), why.clone()?))));
    }
    for migration in std::mem::take(&mut plan.migrations) {
        let mut folders = migration.fix.changes.iter().flat_map(|change| change.path.ancestors());
        match folders.find_map(|folder: &Path| obstacles.get(folder)) {
            Some(why) => plan.refuse(migration, |limit| uncertain(why).found_at(limit)),
            None => plan.migrations.push(migration),
        }
    }
}
