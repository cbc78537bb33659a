//! Reads back the limits that a template with NICs stands for.

use serde_json::Value;

use crate::catalog::nics::{self, Nic};
use crate::dra::{ClaimSpec, Request};
use crate::model::Data;

/// A template named `OWNER[-DEVICE-COUNT]-NIC-COUNT-HASH` whose spec is still the one that was written.
#[derive(Debug)]
pub struct GeneratedNics<'a> {
    pub row: &'a Nic,
    pub nics: u64,
    /// 0 where the GPUs have a template of their own.
    pub gpus: u64,
}

impl<'a> GeneratedNics<'a> {
    /// `configured` are the rows of `[[nics]]`. The name may have gained a Kustomize prefix or suffix.
    pub fn read(template: &Value, configured: &'a [Nic]) -> Option<Self> {
        let spec = ClaimSpec::of_written(template)?;
        let count = |request: &Request| request.alternatives[0].device_count();
        let all = spec.requests.iter().map(count).try_fold(0, |sum, n| n?.checked_add(sum))?;
        nics::rows(configured).find_map(|row| {
            let class = row.class.as_ref()?;
            let own = spec.requests.iter().filter(|it| it.alternatives[0].class.shown() == class);
            let nics: u64 = own.filter_map(count).sum();
            let ending = format!("-{}-{nics}-{}", row.name(), spec.name_hash());
            template.name().contains(&ending).then_some(Self { row, nics, gpus: all - nics })
        })
    }
}
