//! What `fence` does about each Xid: the table in `xids.toml`, and what the user changes in it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

pub static XIDS: LazyLock<XidTable> =
    LazyLock::new(|| toml::from_str(include_str!("xids.toml")).expect("xids.toml is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct XidTable {
    pub driver: String,
    /// The key of the driver's taint for an Xid.
    pub key: String,
    /// The key of its taint for a GPU that no longer answers.
    pub lost_key: String,
    mark: Vec<u16>,
    evict: Vec<u16>,
    meanings: BTreeMap<Xid, String>,
}

/// The number of one of NVIDIA's errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Xid(pub u16);

impl TryFrom<String> for Xid {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.parse().ok().filter(|number| *number > 0);
        number
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not an Xid; write a number, such as 79"))
    }
}

impl Xid {
    /// "Xid 79 (the GPU has fallen off the bus)".
    pub fn described(self) -> String {
        match XIDS.meanings.get(&self) {
            Some(meaning) => format!("Xid {} ({meaning})", self.0),
            None => format!("Xid {}", self.0),
        }
    }
}

/// What a fault calls for, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    Ignore,
    Mark,
    NoSchedule,
    Evict,
}

/// The `[fence]` table of `gpu2dra.toml`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct FencePolicy {
    /// How many cards one run may take out of service.
    pub max_cards: usize,
    /// For the driver's taint on a lost GPU. It sets that on the healthy GPUs of the node too, so
    /// the default evicts nothing.
    pub gpu_lost: Remedy,
    xids: BTreeMap<Xid, Remedy>,
}

impl Default for FencePolicy {
    fn default() -> Self {
        Self { max_cards: 4, gpu_lost: Remedy::NoSchedule, xids: BTreeMap::new() }
    }
}

impl FencePolicy {
    pub fn remedy(&self, xid: Xid) -> Remedy {
        match self.xids.get(&xid) {
            Some(configured) => *configured,
            None if XIDS.mark.contains(&xid.0) => Remedy::Mark,
            None if XIDS.evict.contains(&xid.0) => Remedy::Evict,
            None => Remedy::NoSchedule,
        }
    }

    /// Who decides what about this Xid, as a sentence.
    pub fn guidance(&self, xid: Xid) -> String {
        let (remedy, fault) = (self.remedy(xid), xid.described());
        if !self.xids.contains_key(&xid) {
            let verdict = match remedy {
                Remedy::Mark => "the application, and keeps the GPU in service",
                _ => "the GPU, and keeps new pods off it",
            };
            return format!("NVIDIA's driver treats {fault} as a fault of {verdict}");
        }
        let verdict = match remedy {
            Remedy::Ignore => "does nothing",
            Remedy::Mark => "only marks the GPU",
            Remedy::NoSchedule => "keeps new pods off the GPU",
            Remedy::Evict => "calls for eviction",
        };
        format!("For {fault}, the configuration {verdict}")
    }
}
