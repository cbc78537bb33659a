//! One published device.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use super::amount::Amount;
use super::capacity::{Capacity, Hold};
use super::taint::Taint;
use crate::text::printable;

/// What names a device in the whole cluster.
#[derive(Clone, Debug, Default, Deserialize, Hash, PartialEq, Eq)]
pub struct DeviceId {
    pub driver: String,
    pub pool: String,
    pub device: String,
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&printable(&format!("{}/{}/{}", self.driver, self.pool, self.device)))
    }
}

#[derive(Clone, Debug, Deserialize, Hash, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "lowercase")]
pub enum Attribute {
    String(String),
    Int(i64),
    Bool(bool),
    Version(String),
    /// Lists are an alpha feature, and what depends on one is reported as unknown.
    #[serde(alias = "strings", alias = "ints", alias = "bools", alias = "versions")]
    List(#[serde(deserialize_with = "ignore")] ()),
}

fn ignore<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<(), D::Error> {
    serde::de::IgnoredAny::deserialize(deserializer).map(drop)
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::String(text) | Self::Version(text) => text.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::List(()) => f.write_str("(list)"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Hash, PartialEq, Eq)]
pub enum PoolState {
    #[default]
    Complete,
    /// Some slices of its newest generation are missing.
    Incomplete,
    /// It names one device twice.
    Invalid,
}

/// What a device takes from a counter that it shares with others of its pool.
#[derive(Clone, Debug, Hash)]
pub struct Draw {
    pub counter: String,
    pub amount: Amount,
    pub available: Amount,
}

#[derive(Debug, Default)]
pub struct Device {
    pub id: DeviceId,
    /// Set when it belongs to one node.
    pub node: Option<String>,
    pub pool_state: PoolState,
    /// Keyed by `domain/name`.
    pub attributes: BTreeMap<String, Attribute>,
    /// Named as its slice spells them, which is how a request must.
    pub capacity: Vec<(String, Capacity)>,
    pub draws: Vec<Draw>,
    /// From its slice and from DeviceTaintRules.
    pub taints: Vec<Taint>,
    /// Whether several claims may hold it at once.
    pub shareable: bool,
    /// Whether it restricts which others may draw on its counters with it.
    pub has_compatibility_groups: bool,
}

impl Device {
    /// An attribute in the driver's own domain.
    pub fn own(&self, name: &str) -> Option<&Attribute> {
        self.attributes.get(&qualify(&self.id.driver, name))
    }

    /// What a request for these amounts takes. `None` if the device cannot serve it even when idle.
    pub fn hold_for(&self, asked: &[(String, Amount)]) -> Option<Hold> {
        if !asked.iter().all(|(name, _)| self.capacity.iter().any(|(own, _)| own == name)) {
            return None;
        }
        let mut granted = self.capacity.iter().map(|(own, capacity)| {
            capacity.granted(asked.iter().find(|(name, _)| name == own).map(|(_, amount)| *amount))
        });
        match self.shareable {
            true => granted.collect::<Option<_>>().map(Hold::Part),
            false => granted.all(|amount| amount.is_some()).then_some(Hold::Whole),
        }
    }

    /// How many more holds like `wanted` it can take beside `held`.
    pub fn room_for(&self, wanted: &Hold, held: &Hold) -> usize {
        match (wanted, held) {
            (Hold::Nothing, _) => usize::MAX,
            (Hold::Whole, Hold::Nothing) => 1,
            (Hold::Whole, _) | (_, Hold::Whole) => 0,
            (Hold::Part(amounts), _) => {
                let room = |(at, (_, capacity)): (usize, &(_, Capacity))| {
                    (capacity.value - held.share_of(at, capacity)).parts_of(amounts[at])
                };
                self.capacity.iter().enumerate().map(room).min().unwrap_or(usize::MAX)
            }
        }
    }

    pub fn shares_pool_with(&self, other: &Self) -> bool {
        self.id.pool == other.id.pool && self.id.driver == other.id.driver
    }
}

/// A name without a domain belongs to the driver's.
pub fn qualify(driver: &str, name: &str) -> String {
    if name.contains('/') { name.to_owned() } else { [driver, "/", name].concat() }
}

/// The domain and the name of a qualified name.
pub fn split(qualified: &str) -> (&str, &str) {
    qualified.split_once('/').unwrap_or(("", qualified))
}
