//! The options that shape a helper's claims. Its header records them, so that no later run drops
//! one unnoticed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::coverage::{Coverage, Feature};
use crate::catalog::Catalog;
use crate::config::Settings;
use crate::dra::Topology;
use crate::text::short_hash;

/// Comes before the hash of a value, whose own text might not fit into a comment.
const HASHED: char = '#';

/// One word for each value that `settings` give, such as `--topology=numa` or `--selector#5c1f0e`.
pub fn words(settings: &Settings, coverage: &Coverage, catalog: &Catalog) -> BTreeSet<String> {
    let Settings { claims, node_selector, schedulers, .. } = settings;
    let (mut words, claimed) = (BTreeSet::new(), coverage.claimed_resources());
    let mut add =
        |name: &str, value: &str| words.insert(format!("{name}{HASHED}{}", short_hash(value)));
    for selector in &claims.selectors {
        add("--selector", selector);
    }
    for toleration in &claims.tolerations {
        add("--tolerate", &Value::from(toleration.to_values()).to_string());
    }
    for (key, value) in node_selector {
        add("--node-selector", &format!("{key}={value}"));
    }
    for (resource, class) in &claims.classes {
        if catalog.device(resource).is_some_and(|it| claimed.contains(&it.row.resource)) {
            add("device-classes", &format!("{resource}={class}"));
        }
    }
    for scheduler in schedulers.iter().filter(|_| coverage.has(Feature::SchedulerName)) {
        add("schedulers", scheduler);
    }

    let topology = Some(claims.topology).filter(|topology| *topology != Topology::default());
    words.extend(topology.map(|topology| format!("--topology={}", topology.name())));
    words.extend(claims.numa_node.map(|node| format!("--numa-node={node}")));
    let switches = [
        ("--no-toleration", settings.no_toleration),
        ("--devices", claims.published.is_some()),
        ("consumable-shares", claims.driver_shares.is_some()),
    ];
    words.extend(switches.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| (*name).to_owned()));
    words
}

/// The option that a word stands for, as the user writes it.
pub fn name(word: &str) -> &str {
    word.split_once(HASHED).map_or(word, |(name, _)| name)
}
