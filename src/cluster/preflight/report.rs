//! All that preflight has found, ready to be printed.

use serde::Serialize;

use super::contents::BundleContents;
use super::live_objects::Notice;
use super::sets;
use super::survey::Survey;
use super::workloads::Row;
use crate::cluster::Inventory;
use crate::cluster::activity::Quota;
use crate::cluster::fit::Verdict;
use crate::cluster::together::{Forecast, Forecaster, Outlook, Residents};
use crate::cluster::topology::Levels;

pub struct Report {
    pub(super) inventory: Inventory,
    pub(super) survey: Survey,
    pub(super) rows: Vec<Row>,
    pub(super) together: Together,
    pub(super) notices: Vec<Notice>,
    pub(super) not_checked: Vec<String>,
}

#[derive(Serialize)]
pub struct Together {
    /// The worst of any set.
    pub verdict: Outlook,
    pub sets: Vec<Forecast>,
}

impl Report {
    pub fn has_misfits(&self) -> bool {
        self.rows.iter().any(|row| matches!(row.verdict, Verdict::Never(_)))
    }

    pub fn has_shortfall(&self) -> bool {
        self.together.verdict == Outlook::Shortfall
    }
}

impl Together {
    /// The parts of a sum that fits need no forecast of their own.
    pub fn forecast(
        bundles: &[BundleContents],
        inventory: &Inventory,
        residents: &Residents,
        live_quotas: &[Quota],
        levels: &Levels,
    ) -> Self {
        let sets::Sets { units, sums } = sets::of(bundles);
        let mut forecaster = Forecaster::new(inventory, residents, live_quotas, levels);
        let (mut sets, mut is_covered) = (Vec::new(), vec![false; units.len()]);
        for (sum, parts) in &sums {
            let forecast = forecaster.forecast(sum, sums.len());
            parts.iter().for_each(|unit| is_covered[*unit] |= forecast.verdict == Outlook::Fits);
            sets.push(forecast);
        }
        let rest =
            Vec::from_iter(units.iter().zip(is_covered).filter(|(_, is_covered)| !is_covered));
        sets.splice(..0, rest.iter().map(|(unit, _)| forecaster.forecast(unit, rest.len())));
        Self { verdict: sets.iter().map(|set| set.verdict).max().unwrap_or_default(), sets }
    }
}
