//! The selectors that options or replaced node labels once gave a helper's claims.

use serde_json::Value;

use super::source::Helper;
use super::stored::StoredHelper;
use super::table::{device_of, nic_of_class, spec_of};
use crate::config::Config;
use crate::dra::{Claim, ClaimForm, Options};
use crate::model::Count;

/// Those that `stored` has and `wanted` lacks. Every claim of one class has them, so one of each is compared.
pub fn lost_selectors(wanted: &Helper, stored: &StoredHelper, config: &Config) -> Vec<String> {
    let old = Vec::from_iter(stored.devices().into_iter().filter_map(|it| accelerator(it, config)));
    let mut new = wanted.claims().into_iter().filter_map(|it| accelerator(it, config));
    let lost = new.find_map(|(class, kept)| {
        let (_, had) = old.iter().find(|(other, _)| *other == class)?;
        Some(Vec::from_iter(had.iter().filter(|it| !kept.contains(it)).cloned()))
    });
    let of_topology = of_topology(&wanted.stamp.resource, config).unwrap_or_default();
    lost.into_iter().flatten().filter(|it| !of_topology.contains(it)).collect()
}

/// The class of a claim's accelerators, and the selectors that all of its tiers have.
fn accelerator(devices: &Value, config: &Config) -> Option<(String, Vec<String>)> {
    let spec = spec_of(devices);
    let is_nic = |class: &str| nic_of_class(config, class).is_some();
    let request = spec
        .requests
        .iter()
        .find(|it| it.alternatives.iter().all(|tier| !is_nic(tier.class.shown())))?;
    let first = request.alternatives.iter().next()?;
    let is_common = |selector: &&str| {
        let mut tiers = request.alternatives.iter();
        tiers.all(|tier| tier.selectors.iter().any(|it| it.expression.shown() == *selector))
    };
    let common = first.selectors.iter().map(|it| it.expression.shown()).filter(is_common);
    Some((first.class.shown().to_owned(), common.map(str::to_owned).collect()))
}

/// Those that come and go with the count.
fn of_topology(resource: &str, config: &Config) -> Option<Vec<String>> {
    let device = device_of(&config.catalog, resource)?;
    let ladder =
        Claim::new(&device, &Count::Exact(2), &Options::default(), ClaimForm::Ladder).ok()?;
    Some(ladder.tiers.into_iter().flat_map(|tier| tier.selectors).collect())
}
