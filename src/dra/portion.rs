//! How much of a device a claim takes, where that is not simply the device.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::spec::Alternative;
use crate::catalog::Device;
use crate::catalog::sharing::{Meter, SHARING};

/// Where the DRAConsumableCapacity gate is off, the API server drops `capacity` without a word and
/// the claim takes a whole device. It rejects this selector there, which makes that a visible failure.
const SHAREABLE: &str = "device.allowMultipleAllocations";
const EXCLUSIVE: &str = "!device.allowMultipleAllocations";

/// What one unit of a limit stands for. The default is one device of the limit's own row.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Allotment {
    /// The profile that the limit means under MIG's `single` strategy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slice: Option<String>,
    pub portion: Portion,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Portion {
    /// All of a device whose driver shares nothing.
    #[default]
    Device,
    /// All of a device that its driver offers as this many shares.
    AllShares(u64),
    /// All of a device, where some are shared in a way that no request can fill.
    Unshared,
    OneShare,
    /// A place on a device that admits any number of claims.
    Uncounted,
    /// A part that HAMi enforces.
    Metered(Metered),
    /// Access to a device, whoever holds it.
    AdminAccess,
    /// The device of the one ResourceClaim that the workloads of a namespace name.
    SharedClaim,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct Metered {
    /// In MiB. `None` is all of it.
    pub memory: Option<u64>,
    /// In percent. `None` is all of them.
    pub cores: Option<u64>,
    /// Which GPUs will do.
    pub selectors: Vec<String>,
}

/// The setting `consumableShares` of NVIDIA's driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DriverShares {
    Count(u64),
    /// A claim takes the memory that it asks for, or else all of it.
    Memory,
    Unlimited,
}

impl Allotment {
    /// The device to claim for a limit on `named`.
    pub fn device<'c>(&self, named: &Device<'c>) -> Device<'c> {
        if matches!(self.portion, Portion::Metered(_)) {
            return SHARING.hami.device();
        }
        self.slice.as_ref().and_then(|profile| SHARING.mig.slice(profile)).unwrap_or_else(|| {
            // The configuration may have a row for the renamed resource itself.
            let is_renamed = |_: &&str| SHARING.shares.original(&named.row.resource).is_none();
            let original = SHARING.shares.original(&named.resource).filter(is_renamed);
            let resource = original.unwrap_or(&named.resource);
            Device { resource: resource.to_owned(), ..named.clone() }
        })
    }
}

impl Portion {
    /// Whether other pods may use the device at the same time.
    pub fn is_shared(&self) -> bool {
        !matches!(self, Self::Device | Self::AllShares(_) | Self::Unshared)
    }

    /// Whether it stands for a device plugin's replica. Several of those may or may not have been
    /// of one GPU, so only a count of 1 has a claim.
    pub fn is_replica(&self) -> bool {
        self.is_shared() && !matches!(self, Self::Metered(_))
    }

    pub(super) fn selectors(&self) -> Vec<String> {
        match self {
            Self::Device | Self::AdminAccess | Self::SharedClaim => Vec::new(),
            // On a device with more shares, the same request would be for a part.
            Self::AllShares(all) => {
                let shares = &SHARING.shares;
                let read = format!("device.capacity['{}'].{}", shares.driver, shares.capacity);
                vec![format!("has({read}) && {read} == quantity('{all}')")]
            }
            Self::Unshared => vec![EXCLUSIVE.into()],
            Self::OneShare | Self::Uncounted => vec![SHAREABLE.into()],
            Self::Metered(part) => [&[SHAREABLE.to_owned()], &part.selectors[..]].concat(),
        }
    }

    /// The quantity of each capacity that it asks for.
    pub(super) fn capacity(&self) -> Vec<(&'static str, String)> {
        let shares = |count: u64| vec![(SHARING.shares.capacity.as_str(), count.to_string())];
        match self {
            Self::AllShares(all) => shares(*all),
            Self::OneShare => shares(1),
            Self::Metered(Metered { memory, cores, .. }) => {
                let amounts = SHARING.hami.meters().into_iter().zip([memory, cores]);
                let quantity = |(meter, amount): (&'static Meter, &Option<u64>)| {
                    Some((meter.capacity.as_str(), format!("{}{}", (*amount)?, meter.unit)))
                };
                amounts.filter_map(quantity).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What a generated request takes. `None` for capacity that gpu2dra would not ask for.
    pub(super) fn of(request: &Alternative) -> Option<Self> {
        let selectors = Vec::from_iter(request.selectors.iter().map(|it| it.expression.shown()));
        let amount = |capacity: &str, unit: &str| {
            let (_, quantity) = request.capacity.iter().find(|(name, _)| name == capacity)?;
            quantity.shown().strip_suffix(unit)?.parse().ok()
        };
        let shares = amount(&SHARING.shares.capacity, "");
        let is_guarded = selectors.contains(&SHAREABLE);
        let portion = match shares {
            _ if request.admin_access.known() == Some(&true) => Self::AdminAccess,
            Some(_) if is_guarded => Self::OneShare,
            Some(all) => Self::AllShares(all),
            None if selectors.contains(&EXCLUSIVE) => Self::Unshared,
            None if !is_guarded => Self::Device,
            None if request.capacity.is_empty()
                && request.class.shown() != SHARING.hami.device().row.class =>
            {
                Self::Uncounted
            }
            None => {
                let [memory, cores] =
                    SHARING.hami.meters().map(|it| amount(&it.capacity, &it.unit));
                let own = selectors.iter().filter(|it| **it != SHAREABLE).map(|it| it.to_string());
                Self::Metered(Metered { memory, cores, selectors: own.collect() })
            }
        };
        let is_asked = |(name, quantity): &(&str, String)| {
            request.capacity.iter().any(|asked| asked.0 == *name && asked.1.shown() == quantity)
        };
        let capacity = portion.capacity();
        let is_ours = capacity.len() == request.capacity.len()
            && capacity.iter().all(is_asked)
            && portion.selectors().iter().all(|own| selectors.contains(&own.as_str()));
        is_ours.then_some(portion)
    }
}

impl FromStr for DriverShares {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.parse()) {
            ("memory", _) => Ok(Self::Memory),
            ("unlimited", _) => Ok(Self::Unlimited),
            (_, Ok(count @ 1..)) => Ok(Self::Count(count)),
            _ => Err("expected a number of shares, `memory` or `unlimited`".into()),
        }
    }
}

impl<'de> Deserialize<'de> for DriverShares {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let parsed = value.as_str().map_or_else(|| value.to_string().parse(), str::parse);
        parsed.map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for DriverShares {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Memory => f.write_str("memory"),
            Self::Unlimited => f.write_str("unlimited"),
        }
    }
}
