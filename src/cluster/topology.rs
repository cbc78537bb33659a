//! The attributes that say how close two devices are, as the catalog knows them.

use serde::Serialize;

use crate::catalog::{Accelerator, Catalog};

/// Closest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// Any vendor's direct link.
    Nvlink,
    Pcie,
    Numa,
    Any,
}

impl Tier {
    pub fn name(self) -> &'static str {
        match self {
            Self::Nvlink => "nvlink",
            Self::Pcie => "pcie",
            Self::Numa => "numa",
            Self::Any => "any",
        }
    }
}

/// An attribute that the devices of one group share.
#[derive(Clone, PartialEq)]
pub struct Level {
    pub driver: String,
    pub attribute: String,
    pub tier: Tier,
    /// What a group is called, such as "NUMA node".
    pub group: String,
}

pub struct Levels(Vec<Level>);

impl Levels {
    pub fn new(catalog: &Catalog) -> Self {
        let mut levels = Vec::new();
        for level in catalog.accelerators().flat_map(levels_of) {
            if !levels.contains(&level) {
                levels.push(level);
            }
        }
        Self(levels)
    }

    pub fn named(&self, attribute: &str) -> Option<&Level> {
        self.0.iter().find(|level| level.attribute == attribute)
    }

    /// Each kind of group from the largest to the smallest: NUMA nodes, links, PCIe roots.
    pub fn of_driver<'a>(&'a self, driver: &'a str) -> impl Iterator<Item = &'a Level> {
        self.0.iter().filter(move |level| level.driver == driver)
    }
}

fn levels_of(row: &Accelerator) -> Vec<Level> {
    let level =
        |attribute, tier, group| Level { driver: row.driver().into(), attribute, tier, group };
    let numa = row.numa.clone().map(|name| level(name, Tier::Numa, "NUMA node".into()));
    let pcie = row.pcie.clone().map(|name| level(name, Tier::Pcie, "PCIe root".into()));
    let links = row.link.iter().flat_map(|link| {
        let group = match link.name.as_str() {
            "nvlink" => "NVLink partition".into(),
            other => format!("{other} group"),
        };
        link.counts.iter().rev().map(move |size| {
            let attribute = link.attribute.replace("{count}", &size.to_string());
            level(attribute, Tier::Nvlink, format!("{group} of {size}"))
        })
    });
    numa.into_iter().chain(links).chain(pcie).collect()
}
