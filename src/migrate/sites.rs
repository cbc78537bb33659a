//! Finds the places in an object that become pods.

use serde_json::Value;

use super::adapters;
use super::doubts::Doubts;
use super::site::{Site, holders};
use crate::catalog::Catalog;

/// Those of the kinds in the catalog, also of kinds that it refuses.
pub fn sites<'a>(object: &'a Value, catalog: &'a Catalog) -> Vec<Site<'a>> {
    let mut sites = Vec::new();
    for (holder, kind) in holders(object, catalog) {
        let Some(kind) = kind else { continue };
        let adapter = adapters::of(kind);
        for spec in kind.pods.iter().flat_map(|pattern| holder.expand(object, pattern)) {
            let containers = adapter.containers(&mut Doubts::none(object), &spec);
            let own_claims_field = adapter.own_claims_field();
            sites.push(Site { kind, holder: holder.clone(), spec, containers, own_claims_field });
        }
    }
    sites
}
