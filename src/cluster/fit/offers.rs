//! Which devices each alternative of a request may take, judged one device at a time.

use std::collections::{BTreeSet, HashMap};

use super::demand::Alternative;
use crate::cluster::device::{PoolState, split};
use crate::cluster::inventory::Inventory;
use crate::cluster::selector::{Fault, Selector};
use crate::dra::KubeVersion;

/// Earlier schedulers allocate from an incomplete pool, and fail on an invalid one.
const SKIPS_UNSOUND_POOLS: KubeVersion = KubeVersion(35);
/// Before it, a feature gate that is off by default decides whether `capacity` is dropped.
const HAS_CONSUMABLE_CAPACITY: KubeVersion = KubeVersion(36);

/// How far a device gets through an alternative's tests, in the scheduler's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    OutsideClass,
    InUnusablePool,
    /// The index of the request's selector that rejects it.
    Deselected(usize),
    LacksCapacity,
    Tainted,
    Eligible,
}

impl Standing {
    /// Whether the device is of the kind that is asked for, tainted or not.
    pub fn is_selected(offer: &Offer) -> bool {
        matches!(offer, Ok(Self::Tainted | Self::Eligible))
    }
}

pub type Offer = Result<Standing, Fault>;
/// For one node: by request, alternative and device.
pub type OfferTable = Vec<Vec<Vec<Offer>>>;

struct CachedSelector {
    selector: Selector,
    by_device: HashMap<usize, Result<bool, Fault>>,
}

/// Compiles each selector once and evaluates it once for each device.
pub struct Offers<'a> {
    inventory: &'a Inventory,
    /// Every attribute that some device has.
    attributes: BTreeSet<String>,
    memos: HashMap<String, CachedSelector>,
    honours_capacity: bool,
}

impl<'a> Offers<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let attributes = inventory.published().into_values().flatten().collect();
        let honours_capacity = inventory.api.version >= HAS_CONSUMABLE_CAPACITY
            || inventory.devices.iter().any(|device| device.shareable);
        Self { inventory, attributes, memos: HashMap::new(), honours_capacity }
    }

    /// The attributes whose values its selectors and its class's can depend on.
    pub fn attributes_read(&mut self, alternative: &Alternative) -> Result<Vec<String>, Fault> {
        let mut read = Vec::new();
        for text in self.class(alternative)?.iter().chain(&alternative.selectors) {
            let reads = self.memo(text).selector.reads()?.clone();
            read.extend(
                self.attributes.iter().filter(|name| reads.includes(split(name).1)).cloned(),
            );
        }
        Ok(read)
    }

    pub fn offer(&mut self, alternative: &Alternative, index: usize) -> Offer {
        let (device, class) = (&self.inventory.devices[index], self.class(alternative)?);
        let pool = &device.id.pool;
        match device.pool_state {
            PoolState::Complete => {}
            _ if alternative.count.is_none() => {
                return Err(Fault::Aborts(format!(
                    "it asks for all of the unfinished pool {pool}"
                )));
            }
            _ if self.inventory.api.version >= SKIPS_UNSOUND_POOLS => {
                let in_class = self.rejection(class, index) == Ok(None);
                return Ok(if in_class {
                    Standing::InUnusablePool
                } else {
                    Standing::OutsideClass
                });
            }
            PoolState::Invalid => {
                return Err(Fault::Aborts(format!("the pool {pool} names a device twice")));
            }
            PoolState::Incomplete => {}
        }
        if self.rejection(class, index)?.is_some() {
            return Ok(Standing::OutsideClass);
        }
        let tainted = device.taints.iter().any(|taint| taint.repels(&alternative.tolerations));
        let lacks_capacity = device.hold_for(&alternative.capacity).is_none();
        Ok(match self.rejection(&alternative.selectors, index)? {
            Some(selector) => Standing::Deselected(selector),
            None if lacks_capacity && self.honours_capacity => Standing::LacksCapacity,
            None if lacks_capacity => {
                let doubt = "whether `capacity` counts depends on the DRAConsumableCapacity gate";
                return Err(Fault::Unknown(doubt.into()));
            }
            None if tainted => Standing::Tainted,
            None => Standing::Eligible,
        })
    }

    fn class(&self, Alternative { class, .. }: &Alternative) -> Result<&'a [String], Fault> {
        let found = self.inventory.classes.get(class).map(|class| class.selectors.as_slice());
        found.ok_or_else(|| Fault::Aborts(format!("the cluster has no DeviceClass {class}")))
    }

    /// The first of these selectors that the device does not match.
    fn rejection(&mut self, selectors: &[String], index: usize) -> Result<Option<usize>, Fault> {
        let device = &self.inventory.devices[index];
        for (position, text) in selectors.iter().enumerate() {
            let CachedSelector { selector, by_device } = self.memo(text);
            if !by_device.entry(index).or_insert_with(|| selector.matches(device)).clone()? {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    fn memo(&mut self, text: &str) -> &mut CachedSelector {
        let compile =
            || CachedSelector { selector: Selector::compile(text), by_device: HashMap::new() };
        self.memos.entry(text.to_owned()).or_insert_with(compile)
    }
}
