//! Which devices a claim selects, and how close together it wants them.

use super::cel;
use super::options::{Options, Topology};
use crate::catalog::Device;
use crate::model::Count;
use crate::text::listing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tier {
    pub name: String,
    pub selectors: Vec<String>,
    /// The attribute that its devices share.
    pub attribute: Option<String>,
}

/// The attributes of one device that a claim may name.
pub(super) struct Attributes<'a> {
    pub device: &'a Device<'a>,
    pub options: &'a Options,
}

impl Attributes<'_> {
    fn published(&self, attribute: Option<&String>) -> Option<String> {
        let is_published = |attribute: &&String| {
            let in_cluster = self
                .options
                .published
                .as_ref()
                .map(|published| published.get(self.device.row.driver()));
            in_cluster.is_none_or(|names| names.is_some_and(|names| names.contains(*attribute)))
        };
        attribute.filter(is_published).cloned()
    }

    /// The tier of directly linked groups of this size.
    fn link(&self, size: u64) -> Option<Tier> {
        let link = self.device.row.link.as_ref().filter(|link| link.counts.contains(&size))?;
        let attribute =
            self.published(Some(&link.attribute.replace("{count}", &size.to_string())))?;
        Some(Tier {
            name: link.name.clone(),
            selectors: vec![has(&attribute)],
            attribute: Some(attribute),
        })
    }

    /// Whether it is the device's PCIe root or NUMA node.
    pub fn publishes(&self, attribute: &str) -> bool {
        let row = self.device.row;
        self.published(row.pcie.iter().chain(&row.numa).find(|own| *own == attribute)).is_some()
    }

    /// A selector against devices that can only be prepared as a whole group, which the scheduler
    /// does not know.
    pub fn outside_partitions(&self) -> Option<String> {
        let only_whole = self.published(self.device.row.link.as_ref()?.only_whole.as_ref())?;
        Some(format!("!{}", has(&only_whole)))
    }

    pub fn tiers(&self, size: u64) -> Vec<Tier> {
        let row = self.device.row;
        let guard = self.outside_partitions();
        let tier = |name: &str, attribute: Option<String>| Tier {
            name: name.to_owned(),
            selectors: attribute.as_deref().map(has).into_iter().chain(guard.clone()).collect(),
            attribute,
        };
        let mut tiers = Vec::from_iter(self.link(size));
        match self.options.topology {
            Topology::Prefer => {
                let fits_one_root = row.most_per_pcie_root.is_none_or(|most| size <= most);
                let pcie = row.pcie.as_ref().filter(|_| fits_one_root);
                let shared = [("pcie", pcie), ("numa", row.numa.as_ref())];
                tiers.extend(shared.into_iter().filter_map(|(name, attribute)| {
                    Some(tier(name, Some(self.published(attribute)?)))
                }));
                if !tiers.is_empty() || guard.is_some() {
                    tiers.push(tier("any", None));
                }
            }
            required @ (Topology::Pcie | Topology::Numa) if guard.is_some() => {
                tiers.push(tier(required.name(), None))
            }
            _ => tiers.clear(),
        }
        tiers
    }

    pub fn required(&self, count: &Count) -> Result<Option<String>, String> {
        let row = self.device.row;
        let (attribute, what) = match self.options.topology {
            Topology::Prefer | Topology::None => return Ok(None),
            Topology::Pcie => (self.published(row.pcie.as_ref()), "PCIe root"),
            Topology::Numa => (self.published(row.numa.as_ref()), "NUMA node"),
            Topology::Nvlink => match row
                .link
                .as_ref()
                .filter(|link| count.exact().is_none_or(|size| !link.counts.contains(&size)))
            {
                Some(link) => {
                    let sizes = listing(&link.counts, "or");
                    return Err(format!(
                        "`topology` is nvlink, but linked groups of {} have {sizes} devices, not {count}",
                        self.device.resource
                    ));
                }
                None => {
                    (count.exact().and_then(|size| self.link(size)?.attribute), "NVLink partition")
                }
            },
        };
        attribute.map(Some).ok_or_else(|| {
            self.unpublished(&format!("`topology` is {}", self.options.topology.name()), what)
        })
    }

    fn unpublished(&self, wish: &str, what: &str) -> String {
        let place = if self.options.published.is_some() { " in this cluster" } else { "" };
        format!(
            "{wish}, but the driver {} publishes no {what} for {}{place}",
            self.device.row.driver(),
            self.device.resource
        )
    }

    pub fn selectors(&self) -> Result<Vec<String>, String> {
        let mut selectors = self.device.selectors.clone();
        if let Some(node) = self.options.numa_node {
            let attribute = self.published(self.device.row.numa.as_ref());
            let attribute =
                attribute.ok_or_else(|| self.unpublished("`numa-node` is set", "NUMA node"))?;
            selectors.push(format!("{} && {} == {node}", has(&attribute), read(&attribute)));
        }
        for selector in &self.options.selectors {
            let driver = self.device.row.driver();
            cel::vet(selector, Some(driver)).map_err(|why| {
                format!("a selector does not suit {}: {why}", self.device.resource)
            })?;
            let guards: Vec<String> = cel::guards(selector, driver)
                .into_iter()
                .filter(|guard| !selectors.contains(guard))
                .collect();
            selectors.extend(guards);
            selectors.push(selector.clone());
        }
        Ok(selectors)
    }
}

fn read(attribute: &str) -> String {
    let (domain, name) = attribute.split_once('/').unwrap_or_default();
    format!("device.attributes[{}].{name}", cel::quote(domain))
}

pub(super) fn has(attribute: &str) -> String {
    format!("has({})", read(attribute))
}
