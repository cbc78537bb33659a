//! What gpu2dra knows about vendors, kinds and charts, as data. `gpu2dra.toml` can add rows.

pub mod accelerators;
pub mod charts;
pub mod drivers;
pub mod hazards;
pub mod kinds;
pub mod nics;
pub mod products;
pub mod sharing;
pub mod xids;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

pub use accelerators::{Accelerator, Device, Resource, Unsupported};
pub use kinds::{Adapter, ControllerCheck, Kind};

use crate::model::Data;

static BUILT_IN: LazyLock<Rows> = LazyLock::new(|| {
    let tables = concat!(
        include_str!("accelerators.toml"),
        include_str!("first_released.toml"),
        include_str!("kinds.toml")
    );
    let mut rows: Rows = toml::from_str(tables).expect("the built-in catalog is valid");
    for row in &mut rows.accelerators {
        let first = rows.first_released.iter().find(|first| first.resource == row.resource);
        row.first_released = first.cloned().map(Box::new);
    }
    rows
});

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Rows {
    vendor_domains: Vec<String>,
    not_accelerators: Vec<String>,
    accelerators: Vec<Accelerator>,
    first_released: Vec<Accelerator>,
    unsupported: Vec<Unsupported>,
    kinds: Vec<Kind>,
}

/// The built-in rows, under those of the configuration.
#[derive(Debug, Default)]
pub struct Catalog {
    own: Rows,
}

impl Catalog {
    pub fn with(accelerators: Vec<Accelerator>, kinds: Vec<Kind>) -> Self {
        Self { own: Rows { accelerators, kinds, ..Rows::default() } }
    }

    pub fn accelerators(&self) -> impl Iterator<Item = &Accelerator> {
        self.own.accelerators.iter().chain(&BUILT_IN.accelerators)
    }

    pub fn unsupported(&self) -> impl Iterator<Item = &Unsupported> {
        BUILT_IN.unsupported.iter()
    }

    pub fn vendor_domains(&self) -> &[String] {
        &BUILT_IN.vendor_domains
    }

    /// Patterns of names in those domains that are something else.
    pub fn not_accelerators(&self) -> &[String] {
        &BUILT_IN.not_accelerators
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.own.kinds.iter().chain(&BUILT_IN.kinds)
    }

    /// What a key of `limits` stands for. `None` if it is no accelerator.
    pub fn resource(&self, name: &str) -> Option<Resource<'_>> {
        let (domain, _) = name.split_once('/')?;
        let is_vendors = || {
            BUILT_IN.vendor_domains.iter().any(|known| known == domain)
                && !BUILT_IN
                    .not_accelerators
                    .iter()
                    .any(|pattern| accelerators::capture(pattern, name).is_some())
        };
        let unsupported =
            || self.unsupported().find(|row| row.matches(name)).map(Resource::Unsupported);
        // Only a row with a `*` can also match a name that is unsupported.
        let exact = || BUILT_IN.accelerators.iter().find(|row| row.resource == name)?.device(name);
        (self.own.device(name).or_else(exact).map(Resource::Device))
            .or_else(unsupported)
            .or_else(|| BUILT_IN.device(name).map(Resource::Device))
            .or_else(|| is_vendors().then_some(Resource::Unknown))
    }

    /// The device that a key of `limits` can be migrated to.
    pub fn device(&self, name: &str) -> Option<Device<'_>> {
        if let Resource::Device(device) = self.resource(name)? { Some(device) } else { None }
    }

    pub fn kind(&self, api_version: &str, kind: &str) -> Option<&Kind> {
        self.kinds().find(|row| row.matches(api_version, kind))
    }

    pub fn kind_of(&self, object: &Value) -> Option<&Kind> {
        self.kind(object.field("apiVersion").text(), object.field("kind").text())
    }

    /// A text that names an accelerator holds one of these, also where the name is escaped for a
    /// JSON pointer or for JSON.
    pub fn needles(&self) -> Vec<String> {
        let patterns = self
            .accelerators()
            .map(|row| &row.resource)
            .chain(self.unsupported().flat_map(|row| &row.resources));
        let mut needles = Vec::new();
        for pattern in patterns.map(|pattern| pattern.split('*').next().unwrap_or_default()) {
            let domain = pattern.split('/').next().unwrap_or_default();
            if !BUILT_IN.vendor_domains.iter().any(|known| known == domain) {
                needles.push(pattern.to_owned());
                let ending = &domain[domain.ceil_char_boundary(domain.len().saturating_sub(3))..];
                needles.extend(["~1", "\\/"].map(|slash| format!("{ending}{slash}")));
            }
        }
        needles.extend(BUILT_IN.vendor_domains.iter().cloned());
        // As `helm --set` wants it.
        needles.push("nvidia\\.com".into());
        needles.sort();
        needles.dedup_by(|longer, shorter| longer.starts_with(&*shorter));
        needles
    }
}

impl Rows {
    fn device(&self, name: &str) -> Option<Device<'_>> {
        self.accelerators.iter().find_map(|row| row.device(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mig_profiles_are_spelled_as_the_driver_publishes_them() {
        let catalog = Catalog::default();
        for (legacy, profile) in [
            ("1g.5gb", "1g.5gb"),
            ("1g.10gb.me", "1g.10gb+me"),
            ("1g.24gb.me.all", "1g.24gb+me.all"),
            ("1g.24gb-me", "1g.24gb-me"),
        ] {
            let device = catalog.device(&format!("nvidia.com/mig-{legacy}")).unwrap();
            assert_eq!(
                device.selectors,
                [format!("device.attributes['gpu.nvidia.com'].profile == '{profile}'")]
            );
        }
    }

    #[test]
    fn only_exact_names_are_migrated() {
        let catalog = Catalog::default();
        for name in
            ["nvidia.com/mig-1g.5gb.shared", "nvidia.com/gpumem", "aws.amazon.com/neuroncore"]
        {
            assert!(matches!(catalog.resource(name), Some(Resource::Unsupported(_))), "{name}");
        }
        for name in ["nvidia.com/A100", "nvidia.com/mig-x'||true||'"] {
            assert!(matches!(catalog.resource(name), Some(Resource::Unknown)), "{name}");
        }
        for name in ["cpu", "vpc.amazonaws.com/efa", "nvidia.com/hostdev", "example.com/gpu"] {
            assert!(catalog.resource(name).is_none(), "{name}");
        }
    }
}
