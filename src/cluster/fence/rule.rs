//! The DeviceTaintRule that fences one device.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::effect::Effect;
use super::xid::XIDS;
use crate::cluster::device::DeviceId;
use crate::cluster::objects::TaintSelector;
use crate::cluster::taint::Taint;
use crate::dra::{KubeVersion, is_label_key, is_label_value, is_subdomain};
use crate::text::short_hash;

const DEFAULT_KEY: &str = "gpu2dra/fenced";
/// Lets `fence list` notice that the card behind a device name has been replaced.
pub const UUID_ANNOTATION: &str = "gpu2dra/device-uuid";
/// The first version with the effect `None`, with a status on rules, and with tolerations that
/// delay an eviction.
pub const HAS_DRY_RUN: KubeVersion = KubeVersion(35);

/// What the user says about the rule, apart from its device.
#[derive(clap::Args)]
#[command(next_help_heading = "The taint")]
pub struct Marking {
    /// What the taint does [default: NoSchedule]
    #[arg(long, ignore_case = true)]
    pub effect: Option<Effect>,
    /// Take key, value and effect from what NVIDIA's driver does for this Xid error
    #[arg(long, value_name = "N", conflicts_with_all = ["key", "value"])]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub xid: Option<u16>,
    /// The taint's key, which `--tolerate` names
    #[arg(long, default_value = DEFAULT_KEY)]
    key: String,
    /// The taint's value
    #[arg(long)]
    value: Option<String>,
    /// The rule's name [default: fence-NODE-DEVICE]
    #[arg(long)]
    name: Option<String>,
}

#[derive(Clone)]
pub struct Fence {
    pub(super) name: String,
    pub(super) device: DeviceId,
    uuid: Option<String>,
    pub(super) taint: Taint,
}

impl Fence {
    /// Every part of the selector must be given, so a fence never matches more than one device.
    pub fn new(
        device: DeviceId,
        uuid: Option<String>,
        marking: &Marking,
        version: KubeVersion,
    ) -> Result<Self> {
        let DeviceId { driver, pool, device: own_name } = &device;
        check(is_subdomain(driver), driver, "a driver, such as gpu.nvidia.com")?;
        check(pool.split('/').all(is_subdomain), pool, "a node or pool")?;
        let is_label =
            is_subdomain(own_name) && is_label_value(own_name) && !own_name.contains('.');
        check(is_label, own_name, "a device, such as gpu-5")?;
        let name = marking.name.clone().unwrap_or_else(|| default_name(&device));
        check_name(&name)?;
        Ok(Self { name, taint: marking.taint(driver, version)?, device, uuid })
    }

    pub(super) fn with_effect(&self, effect: Effect) -> Self {
        Self { taint: Taint { effect: effect.name().into(), ..self.taint.clone() }, ..self.clone() }
    }

    pub fn object(&self, api_version: &str) -> Value {
        let Self { name, device: DeviceId { driver, pool, device }, uuid, taint } = self;
        let mut metadata = json!({"name": name});
        if let Some(uuid) = uuid {
            metadata["annotations"] = json!({UUID_ANNOTATION: uuid});
        }
        let Taint { key, value, effect } = taint;
        let taint = match value.as_str() {
            "" => json!({"key": key, "effect": effect}),
            _ => json!({"key": key, "value": value, "effect": effect}),
        };
        json!({
            "apiVersion": api_version,
            "kind": "DeviceTaintRule",
            "metadata": metadata,
            "spec": {
                "deviceSelector": {"driver": driver, "pool": pool, "device": device},
                "taint": taint,
            },
        })
    }
}

impl Marking {
    fn taint(&self, driver: &str, version: KubeVersion) -> Result<Taint> {
        let (key, value, usual) = match self.xid {
            Some(_) if driver != XIDS.driver => {
                bail!(
                    "Xid errors are NVIDIA's, and this device is of {driver}; use --key and --value"
                )
            }
            Some(xid) => (XIDS.key.clone(), xid.to_string(), XIDS.effect(xid)),
            None => (self.key.clone(), self.value.clone().unwrap_or_default(), Effect::NoSchedule),
        };
        check(is_label_key(&key), &key, "a taint key, such as example.com/unhealthy")?;
        ensure!(
            is_label_value(&value),
            "{value:?} is not a taint value; use up to 63 letters, digits, '-', '_' and '.'"
        );
        let effect = self.effect.unwrap_or(usual);
        ensure!(
            effect != Effect::None || version >= HAS_DRY_RUN,
            "{}the effect None needs Kubernetes {HAS_DRY_RUN}, not {version}; to fence the device \
             all the same, pass --effect NoSchedule",
            self.xid.map(|xid| XIDS.guidance(xid) + "; ").unwrap_or_default()
        );
        Ok(Taint { key, value, effect: effect.name().into() })
    }
}

fn check(is_valid: bool, name: &str, what: &str) -> Result<()> {
    ensure!(is_valid, "{name:?} is not the name of {what}");
    Ok(())
}

pub fn check_name(name: &str) -> Result<()> {
    check(is_subdomain(name), name, "a rule; use lower-case letters, digits, '-' and '.'")
}

/// The `apiVersion` of DeviceTaintRule, and what a cluster must switch on to serve it.
pub fn api_version(version: KubeVersion) -> Result<(&'static str, Option<&'static str>)> {
    let api_version = version
        .taint_rule_version()
        .with_context(|| format!("Kubernetes {version} has no DeviceTaintRule; it came in 1.33"))?;
    let gates = match version.0 {
        ..=34 => Some("the DRADeviceTaints gate"),
        35 => Some("the DRADeviceTaints and DRADeviceTaintRules gates"),
        36 => Some("the DRADeviceTaintRules gate"),
        _ => None,
    };
    Ok((api_version, gates))
}

/// Whether the selector names this device and no other.
pub fn names_only(selector: &TaintSelector, id: &DeviceId) -> bool {
    [&selector.driver, &selector.pool, &selector.device].map(Option::as_ref)
        == [&id.driver, &id.pool, &id.device].map(Some)
}

fn default_name(id: &DeviceId) -> String {
    let name = format!("fence-{}-{}", id.pool.replace('/', "."), id.device);
    if is_subdomain(&name) { name } else { format!("fence-{}-{}", short_hash(&name), id.device) }
}
