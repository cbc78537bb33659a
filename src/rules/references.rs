//! Every place where a pod names a claim or a template.

use crate::catalog::Catalog;
use crate::dra::ClaimReference;
use crate::migrate::sites;
use crate::model::Data;
use crate::render::{Bundle, Object};

/// An entry of a pod's `resourceClaims`.
pub struct PodReference<'a> {
    pub workload: &'a Object,
    pub bundle: usize,
    pub to: ClaimReference<'a>,
}

impl<'a> PodReference<'a> {
    pub fn all_in(bundles: &'a [Bundle], catalog: &Catalog) -> Vec<Self> {
        let mut all = Vec::new();
        for (bundle, Bundle { objects, .. }) in bundles.iter().enumerate() {
            for workload in objects {
                for site in sites(&workload.value, catalog) {
                    let entries = workload.root().descend(&site.claims()).items();
                    let named = entries.iter().filter_map(ClaimReference::of);
                    all.extend(named.map(|to| Self { workload, bundle, to }));
                }
            }
        }
        all
    }

    /// It may be a stand-in.
    pub fn name(&self) -> &'a str {
        self.to.name.value.text()
    }
}
