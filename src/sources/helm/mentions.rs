//! The values that name an accelerator.

use std::sync::Arc;

use super::deployment::{Deployed, Deployment};
use crate::catalog::{Catalog, Resource};
use crate::migrate::SIDES;
use crate::model::{Count, Data, DataPath, Location, Step};
use crate::render::helm::Values;

/// Under these keys, and keys that end like them, a resource's name asks for nothing.
const BYSTANDERS: [&str; 14] = [
    "tolerations",
    "taints",
    "selector",
    "selectors",
    "affinity",
    "labels",
    "annotations",
    "metadata",
    "env",
    "args",
    "command",
    "volumes",
    "hard",
    "rules",
];

pub struct Mention {
    /// As the chart's templates see it.
    pub at: DataPath,
    /// As the values of the top chart have it.
    pub in_root: DataPath,
    pub location: Location,
    /// Whether it is a key under `limits` or `requests`, and not just a name.
    pub is_limit: bool,
    /// The first deployment that has it.
    pub deployment: usize,
}

/// Each once, without those that are for a subchart that is at hand.
pub fn find(deployed: &Deployed, catalog: &Catalog) -> Vec<Mention> {
    let mut found: Vec<Mention> = Vec::new();
    let mut seen = std::collections::HashSet::new();
    let for_subcharts = std::collections::HashSet::<&str>::from_iter(
        deployed
            .chart
            .subcharts
            .iter()
            .filter(|subchart| !subchart.chart.is_library)
            .map(|subchart| subchart.key.as_str()),
    );
    for (number, deployment) in deployed.deployments.iter().enumerate() {
        for (values, prefix, scope) in layers(deployed, deployment) {
            if !seen.insert((Arc::as_ptr(&values), prefix.clone())) {
                continue;
            }
            DataPath::walk(prefix.get(&values.data), &mut |at, value| {
                let key = at.last_key().filter(|key| is_accelerator(key, catalog));
                let is_named = key.map_or_else(
                    || accelerators_in(value.text(), catalog).next().is_some(),
                    |_| Count::of(value) != Some(Count::ZERO),
                );
                let is_idle = |step: &Step| matches!(step, Step::Key(key) if is_bystander(key));
                let is_passed_on = matches!(at.0.first(), Some(Step::Key(key)) if for_subcharts.contains(key.as_str()));
                if is_named && !is_passed_on && !at.0.iter().any(is_idle) {
                    found.extend(values.locate(&prefix.join(at)).map(|location| Mention {
                        is_limit: key.is_some()
                            && at.parent().last_key().is_some_and(|side| SIDES.contains(&side)),
                        at: at.clone(),
                        in_root: scope.join(at),
                        location,
                        deployment: number,
                    }));
                }
            });
        }
    }
    found
}

/// Each set of values with the path of the chart's part in it, and that part's path in the top chart's.
pub fn layers(
    deployed: &Deployed,
    deployment: &Deployment,
) -> Vec<(Arc<Values>, DataPath, DataPath)> {
    let mut layers = Vec::new();
    for mount in deployment.mounts.iter() {
        let own = deployed.chart.defaults.iter().map(|values| (values.clone(), DataPath::ROOT));
        let given =
            deployment.release.values.iter().map(|values| (values.clone(), mount.scope.clone()));
        let all = own.chain(mount.inherited.iter().rev().cloned()).chain(given);
        layers.extend(all.map(|(values, prefix)| (values, prefix, mount.scope.clone())));
    }
    layers
}

pub fn is_bystander(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    BYSTANDERS.iter().any(|ending| key.ends_with(ending))
}

pub fn is_accelerator(name: &str, catalog: &Catalog) -> bool {
    match catalog.resource(name) {
        // The others are node labels, such as `nvidia.com/gpu.product`.
        Some(Resource::Unknown) => !name.rsplit('/').next().unwrap_or_default().contains('.'),
        known => known.is_some(),
    }
}

/// A name that a template completes, such as `nvidia.com/mig-`, counts too.
pub fn accelerators_in<'t>(text: &'t str, catalog: &'t Catalog) -> impl Iterator<Item = &'t str> {
    let text = if text.contains("://") { "" } else { text };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c));
    words.filter(|word| word.contains('.')).filter(|word| {
        let is_unfinished = word.ends_with(['/', '-'])
            || catalog.vendor_domains().iter().any(|domain| domain == word);
        match is_unfinished {
            true => catalog.accelerators().any(|row| row.resource.starts_with(word)),
            false => is_accelerator(word, catalog),
        }
    })
}
