//! Supplies the library charts that a chart depends on and does not hold.
//!
//! Other dependencies stay missing: what is deployed is their published copy, which no edit here reaches.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::index::Index;
use crate::config::Config;
use crate::render::helm::{Chart, Library, MissingDependency};
use crate::repository::Repository;
use crate::sources::copies::{ChartCopy, Copies};

/// The completed charts, by folder.
pub type Completed = Mutex<HashMap<PathBuf, Arc<Chart>>>;

pub struct Libraries<'l> {
    pub index: &'l Index,
    pub library: &'l Library,
    pub repository: &'l Repository,
    pub config: &'l Config,
    pub completed: &'l Completed,
}

impl Libraries<'_> {
    /// The chart and its subcharts, with each missing library that can be found.
    pub fn complete(&self, chart: &Arc<Chart>) -> Arc<Chart> {
        let completed = || self.completed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = completed().get(&chart.folder) {
            return known.clone();
        }
        let (mut whole, mut is_changed) = (Chart::clone(chart), false);
        for subchart in &mut whole.subcharts {
            let new = self.complete(&subchart.chart);
            is_changed |= !Arc::ptr_eq(&new, &subchart.chart);
            subchart.chart = new;
        }
        for mut missing in std::mem::take(&mut whole.missing) {
            let found = self.copy(chart, &missing).unwrap_or_else(|why| {
                (missing.failure, is_changed) = (Some(why.cause.to_string()), true);
                None
            });
            let Some(library) = found.or_else(|| self.in_repository(chart, &missing)) else {
                whole.missing.push(missing);
                continue;
            };
            let (folder, name, version) = (chart.folder.display(), &library.name, &library.version);
            tracing::debug!("the chart {folder} is rendered with the library `{name}` {version}");
            whole.supply(missing, library);
            is_changed = true;
        }
        let whole = if is_changed { Arc::new(whole) } else { chart.clone() };
        completed().entry(chart.folder.clone()).or_insert(whole).clone()
    }

    /// From `--chart` or `--fetch-charts`.
    fn copy(&self, chart: &Chart, missing: &MissingDependency) -> ChartCopy {
        if !self.config.chart_copies.contains_key(&missing.name)
            && self.config.fetch_charts.is_none()
        {
            return Ok(None);
        }
        let version = Some(missing.version.as_str()).filter(|version| !version.is_empty());
        let address = missing.requirement.0["repository"].as_str().filter(|it| it.contains("://"));
        let copy = Copies::new(self.repository, self.config).named(
            &missing.name,
            version,
            address,
            true,
        )?;
        let folder = chart.folder.join("charts").join(&missing.name);
        Ok(copy.filter(|copy| copy.is_library).map(|copy| Arc::new(copy.placed_at(&folder))))
    }

    /// The only library of the repository that has the name and a version that Helm would take.
    fn in_repository(&self, chart: &Chart, missing: &MissingDependency) -> Option<Arc<Chart>> {
        let named =
            self.index.0.iter().filter(|it| it.library_name.as_ref() == Some(&missing.name));
        let mut fitting = (named.filter(|it| it.path != chart.folder))
            .map(|it| self.library.load(self.repository, &it.path))
            .filter(|library| missing.admits(library) && library.faults.is_empty());
        fitting.next().filter(|_| fitting.next().is_none())
    }
}
