//! Helm charts. Their limits come from values that may live anywhere, so a chart gains a helper
//! that decides while it renders, and its templates gain the few lines that call it.

mod bundle;
mod chart;
mod edit;
mod effects;
mod flow;
mod helper;
mod loaded;
mod object;
mod outline;
mod page;
mod plan;
mod review;
mod rules;
mod schema;
mod sketch;
mod strays;
mod trace;
mod trial;
mod values;
mod verify;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use chart::Charts;
use rayon::prelude::*;
pub use rules::RULES;

use super::Source;
use crate::config::Config;
use crate::migrate::Context;
use crate::model::Plan;
use crate::render::Bundle;
use crate::repository::{Repository, Topics};

struct Helm {
    charts: Charts,
    /// The values files that name an accelerator.
    values: HashSet<Arc<Path>>,
}

pub(super) fn discover(
    repository: &Repository,
    config: &Config,
    _: &(dyn Fn(&Path) -> bool + Sync),
) -> Box<dyn Source> {
    let charts = Charts::find(repository);
    let mut values: HashSet<_> =
        (0..charts.0.len()).flat_map(|at| charts.values_files(at, repository)).collect();
    values.extend(
        loaded::given_files(repository, config.base()).into_iter().filter(|_| !charts.0.is_empty()),
    );
    Box::new(Helm { charts, values })
}

impl Source for Helm {
    fn owns(&self, path: &Path) -> bool {
        let is_part = |at: usize| {
            let parts = ["templates", "tests", "Chart.yaml", "values.schema.json"];
            parts.iter().any(|part| path.starts_with(self.charts.0[at].folder.join(part)))
        };
        self.charts.around(path).is_some_and(is_part) || self.values.contains(path)
    }

    fn plan(&self, cx: &Context) -> Plan {
        let is_concerned = |at: &usize| {
            let chart = &self.charts.0[*at];
            let settings = cx.config.settings(&chart.defaults());
            let mut files = cx.repository.files_under(&chart.folder).chain(&chart.outside_values);
            files.any(|path| cx.repository.in_scope(path))
                && (settings.all_charts
                    || !settings.values.is_empty()
                    || loaded::mentions(cx, &self.charts, *at, Topics::ACCELERATOR))
        };
        let charts = (0..self.charts.0.len()).into_par_iter().filter(is_concerned);
        let plans: Vec<Plan> = charts.map(|at| plan::plan(cx, &self.charts, at)).collect();
        plans.into_iter().collect()
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        let charts = (0..self.charts.0.len()).into_par_iter();
        let concerned = charts.filter(|at| loaded::mentions(cx, &self.charts, *at, topics));
        concerned.map(|at| bundle::bundle(cx, &self.charts, at, topics)).collect()
    }
}
