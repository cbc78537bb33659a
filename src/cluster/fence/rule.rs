//! The DeviceTaintRule that fences one device.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::effect::Effect;
use super::record::{FenceRecord, Hardware};
use crate::catalog::xids::XIDS;
use crate::cluster::device::{Device, DeviceId};
use crate::cluster::objects::{TaintRule, TaintSelector};
use crate::cluster::taint::Taint;
use crate::dra::{KubeVersion, is_label_value, is_subdomain};
use crate::text::short_hash;

pub const DEFAULT_KEY: &str = "gpu2dra/fenced";

/// A device to fence.
#[derive(Clone)]
pub struct Suspect {
    pub(super) device: DeviceId,
    pub(super) hardware: Hardware,
}

impl Suspect {
    pub(super) fn published(device: &Device) -> Self {
        Self { device: device.id.clone(), hardware: Hardware::of(device) }
    }

    /// Checks names that no API server has. An empty one would widen the selector.
    pub(super) fn unpublished(device: DeviceId, uuid: Option<String>) -> Result<Self> {
        let DeviceId { driver, pool, device: name } = &device;
        check(is_subdomain(driver), driver, "a driver, such as gpu.nvidia.com")?;
        check(pool.split('/').all(is_subdomain), pool, "a node or pool")?;
        let is_label = is_subdomain(name) && is_label_value(name) && !name.contains('.');
        check(is_label, name, "a device, such as gpu-5")?;
        Ok(Self { device, hardware: Hardware { uuid, parent_uuid: None } })
    }
}

/// Every part of its selector is given, so it never matches more than one device.
#[derive(Clone, PartialEq)]
pub struct Fence {
    pub name: String,
    pub device: DeviceId,
    pub taint: Taint,
    pub record: FenceRecord,
}

impl Fence {
    /// Any rule that names one device, whoever wrote it.
    pub fn read(rule: &TaintRule) -> Option<Self> {
        let TaintSelector { driver, pool, device, .. } = rule.spec.device_selector.clone();
        Some(Self {
            name: rule.metadata.name.clone(),
            device: DeviceId { driver: driver?, pool: pool?, device: device? },
            taint: rule.spec.taint.clone(),
            record: FenceRecord::read(&rule.metadata.annotations),
        })
    }

    /// A rule that gpu2dra wrote. One that was printed without a lookup may have no annotation,
    /// and is known by its name and key.
    pub fn read_ours(rule: &TaintRule) -> Option<Self> {
        let fence = Self::read(rule).filter(|_| !has_cel(&rule.spec.device_selector))?;
        let has_our_key = [DEFAULT_KEY, &XIDS.key].contains(&fence.taint.key.as_str());
        let is_annotated = fence.record != FenceRecord::default();
        (is_annotated || (has_our_key && fence.name == default_name(&fence.device)))
            .then_some(fence)
    }

    pub fn suspect(&self) -> Suspect {
        Suspect { device: self.device.clone(), hardware: self.record.hardware.clone() }
    }

    pub fn effect(&self) -> Effect {
        Effect::of(&self.taint)
    }

    pub fn with_effect(&self, effect: Effect) -> Self {
        Self { taint: Taint { effect: effect.name().into(), ..self.taint.clone() }, ..self.clone() }
    }

    /// Whether its name is the default one or one of its [`numbered_name`]s, not a person's choice.
    pub fn is_named_after_device(&self) -> bool {
        let number = self.name.rsplit_once('.').and_then(|(_, number)| number.parse().ok());
        self.name == numbered_name(&self.device, number.unwrap_or(1))
    }

    pub fn object(&self, api_version: &str) -> Value {
        let Self { name, device: DeviceId { driver, pool, device }, taint, record } = self;
        let mut metadata = json!({"name": name});
        for (key, value) in record.annotations() {
            metadata["annotations"][key] = value.into();
        }
        json!({
            "apiVersion": api_version,
            "kind": "DeviceTaintRule",
            "metadata": metadata,
            "spec": {
                "deviceSelector": {"driver": driver, "pool": pool, "device": device},
                "taint": taint_object(taint),
            },
        })
    }
}

pub fn taint_object(Taint { key, value, effect }: &Taint) -> Value {
    match value.as_str() {
        "" => json!({"key": key, "effect": effect}),
        _ => json!({"key": key, "value": value, "effect": effect}),
    }
}

/// Whether it selects by class or by expression, as only 1.33 and 1.34 can.
pub fn has_cel(selector: &TaintSelector) -> bool {
    selector.device_class_name.is_some() || !selector.cel.expressions().is_empty()
}

pub fn check(is_valid: bool, name: &str, what: &str) -> Result<()> {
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

pub fn default_name(id: &DeviceId) -> String {
    numbered_name(id, 1)
}

/// `fence-a-gpu-5`, then `fence-a-gpu-5.2`. A device's name has no dot, so that is no other's.
pub fn numbered_name(id: &DeviceId, number: usize) -> String {
    let end = if number == 1 { id.device.clone() } else { format!("{}.{number}", id.device) };
    let name = format!("fence-{}-{end}", id.pool.replace('/', "."));
    if is_subdomain(&name) { name } else { format!("fence-{}-{end}", short_hash(&name)) }
}
