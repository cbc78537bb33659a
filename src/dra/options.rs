//! The user's wishes that shape a claim.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::portion::{Allotment, DriverShares};
use super::{KubeVersion, is_label_key};
use crate::catalog::Device;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub version: KubeVersion,
    pub topology: Topology,
    pub numa_node: Option<u32>,
    pub selectors: Vec<String>,
    pub tolerations: Vec<DeviceToleration>,
    /// How a shared GPU is claimed. Without it, such a pod is refused.
    pub sharing: Option<Sharing>,
    /// How NVIDIA's driver is set to share GPUs. Unless this says, the repository's files do.
    pub driver_shares: Option<DriverShares>,
    /// What a limit stands for, by resource name, where that is not one whole device of its row.
    pub allotments: BTreeMap<String, Allotment>,
    /// DeviceClasses to use instead of the catalog's, by resource name.
    pub classes: BTreeMap<String, String>,
    /// Where the cluster is known, what its drivers publish.
    pub published: Option<Arc<Published>>,
}

/// Domain-qualified attribute names, by driver.
pub type Published = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Topology {
    /// The closest devices that are free: NVLink (with the NVIDIA driver's alpha gate FabricManagerPartitioning), else PCIe, else NUMA, else any
    #[default]
    Prefer,
    /// Require one NVLink partition; without that gate, which is off by default, the pod stays Pending
    Nvlink,
    /// Require one PCIe root
    Pcie,
    /// Require one NUMA node
    Numa,
    /// Any devices
    None,
}

impl Topology {
    pub fn name(self) -> &'static str {
        match self {
            Self::Prefer => "prefer",
            Self::Nvlink => "nvlink",
            Self::Pcie => "pcie",
            Self::Numa => "numa",
            Self::None => "none",
        }
    }

    pub fn is_required(self) -> bool {
        !matches!(self, Self::Prefer | Self::None)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Sharing {
    /// Each pod claims a share of a GPU's capacity; needs Kubernetes 1.36
    Shares,
    /// The workloads of a namespace name one ResourceClaim
    Claim,
    /// Each pod gets privileged access to a GPU, whoever else holds it
    AdminAccess,
}

impl Sharing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Shares => "shares",
            Self::Claim => "claim",
            Self::AdminAccess => "admin-access",
        }
    }
}

/// `KEY[:EFFECT][:SECONDS]`
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct DeviceToleration {
    key: String,
    effect: Option<String>,
    seconds: Option<u32>,
}

impl DeviceToleration {
    pub fn to_values(&self) -> Vec<Value> {
        let mut toleration = json!({"key": self.key, "operator": "Exists"});
        if let Some(effect) = &self.effect {
            toleration["effect"] = effect.as_str().into();
        }
        if let Some(seconds) = self.seconds {
            toleration["tolerationSeconds"] = seconds.into();
        }
        // No effect means every effect to the scheduler, but not to the controller that evicts.
        let for_eviction = json!({"key": self.key, "operator": "Exists", "effect": "NoExecute"});
        [toleration].into_iter().chain(self.effect.is_none().then_some(for_eviction)).collect()
    }

    pub fn covers_eviction(&self) -> bool {
        self.effect.as_deref() != Some("NoSchedule")
    }
}

impl FromStr for DeviceToleration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Vec<&str> = text.split(':').collect();
        let (effect, seconds) = match parts[1..] {
            [] => (None, None),
            [effect @ ("NoSchedule" | "NoExecute")] => (Some(effect), None),
            ["NoSchedule", _] => {
                return Err("seconds delay an eviction, so they go with NoExecute only".into());
            }
            [seconds] | ["NoExecute" | "", seconds] if seconds.parse::<u32>().is_ok() => {
                (Some("NoExecute"), seconds.parse().ok())
            }
            _ => {
                return Err(
                    "expected KEY[:EFFECT][:SECONDS], where EFFECT is NoSchedule or NoExecute"
                        .into(),
                );
            }
        };
        if !is_label_key(parts[0]) {
            return Err(format!(
                "{:?} is not a taint key, such as example.com/unhealthy",
                parts[0]
            ));
        }
        Ok(Self { key: parts[0].to_owned(), effect: effect.map(str::to_owned), seconds })
    }
}

impl TryFrom<String> for DeviceToleration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl Options {
    pub fn class<'a>(&'a self, device: &'a Device) -> &'a str {
        self.classes.get(&device.resource).unwrap_or(&device.row.class)
    }

    /// Rejects what the target version cannot express.
    pub fn validate(&self) -> Result<(), String> {
        if !self.tolerations.is_empty() && !self.version.has_device_taints() {
            return Err(format!(
                "`tolerate` needs Kubernetes 1.33 or later: {} has no device taints",
                self.version
            ));
        }
        let (mode, oldest) = match self.sharing {
            Some(mode @ Sharing::Shares) => (mode, KubeVersion::SHARES),
            Some(mode @ Sharing::AdminAccess) => (mode, KubeVersion::ADMIN_ACCESS),
            _ => return Ok(()),
        };
        if self.version < oldest {
            return Err(format!(
                "`--sharing {}` needs Kubernetes {oldest} or later, and the claims are written for {}: if your cluster is that new, pass `--kube-version {oldest}`",
                mode.name(),
                self.version
            ));
        }
        Ok(())
    }

    /// Each completes "the cluster needs".
    pub fn needs(&self) -> Vec<String> {
        let mut needs = vec![self.version.needs()];
        if !self.tolerations.is_empty() && self.version < KubeVersion(36) {
            needs.push(
                "the DRADeviceTaints gate, without which device tolerations are dropped".into(),
            );
        }
        if self.tolerations.iter().any(DeviceToleration::covers_eviction)
            && self.version < KubeVersion(35)
        {
            needs.push("Kubernetes 1.35 for a tolerated NoExecute taint: earlier versions evict all the same".into());
        }
        needs
    }
}
