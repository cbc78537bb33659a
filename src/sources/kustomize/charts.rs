//! Charts of this repository that a kustomization inflates with `helmCharts`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::rules::uncertain;
use crate::migrate::Context;
use crate::model::{Migration, Plan};
use crate::render::kustomize::{Builder, Graph, Overlay, Workspace};

/// Gives up the migration of each chart whose output a kustomization goes on to rename, or to patch
/// where the migration changes it.
pub fn protect_inflated_charts(cx: &Context, overlays: &[Arc<Overlay>], plan: &mut Plan) {
    let is_in_chart = |migration: &Migration| {
        let mut folders = migration.fix.changes.iter().flat_map(|change| change.path.ancestors());
        folders.any(|folder| cx.repository.has(&folder.join("Chart.yaml")))
    };
    if !cx.repository.has_charts() || !plan.migrations.iter().any(is_in_chart) {
        return;
    }
    let workspace = Workspace::new(cx.repository, &cx.config.catalog);
    let (mut builder, mut obstacles) = (Builder::default(), BTreeMap::new());
    let mut graph = Graph::read(cx.repository, &|_| false);
    graph.add_overlays(cx.repository, overlays.iter().cloned());
    for target in graph.targets_with_charts() {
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::config::Config;
    use crate::migrate::describe;
    use crate::model::{Change, Location};
    use crate::repository::{self, Repository, Scanner, Topics};
    use crate::text::Span;

    /// Whether a chart's migration survives a kustomization that inflates it and goes on with `rest`.
    fn is_kept(rest: &str) -> bool {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir_all(folder.path().join("charts/app")).unwrap();
        fs::write(folder.path().join("charts/app/Chart.yaml"), "name: app\n").unwrap();
        fs::write(
            folder.path().join("kustomization.yaml"),
            format!("helmCharts: [{{name: app}}]\n{rest}"),
        )
        .unwrap();
        let place = repository::locate(&[folder.path().to_owned()]).unwrap().remove(0);
        let scanner = Scanner::new(&[("gpu".into(), Topics::ACCELERATOR)]).unwrap();
        let (repository, config) =
            (Repository::open(place, Default::default(), scanner), Config::default());

        let template = Path::new("charts/app/templates/app.yaml");
        let workload =
            describe(&Default::default(), Location::of_file(template.into()), Span::at(0));
        let fix = [Change::create(template, "text".into())].into_iter().collect();
        let mut plan = Plan::default();
        plan.migrations.push(Migration { fix, workloads: vec![workload], ..Migration::default() });
        protect_inflated_charts(
            &Context::new(&repository, &config, Default::default(), None),
            &[],
            &mut plan,
        );
        assert_eq!(plan.migrations.len() + plan.refused.len(), 1);
        plan.refused.is_empty()
    }

    #[test]
    fn only_what_reaches_claims_or_templates_holds_a_chart_back() {
        let patch = |path| {
            format!(
                "patches:\n- target: {{kind: Deployment}}\n  patch: '[{{op: remove, path: {path}}}]'"
            )
        };
        assert!(is_kept("namespace: prod") && is_kept(&patch("/spec/replicas")));
        assert!(
            !is_kept("namePrefix: prod-") && !is_kept(&patch("/spec/template/spec/tolerations"))
        );
    }
}
