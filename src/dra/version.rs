//! What each Kubernetes version serves.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

pub const GROUP: &str = "resource.k8s.io";

/// Whether a request's fields stand beside its name. `None` for a version with other fields altogether.
pub fn has_flat_requests(api_version: &str) -> Option<bool> {
    match api_version.strip_prefix(GROUP)? {
        "/v1alpha3" | "/v1beta1" => Some(true),
        "/v1beta2" | "/v1" => Some(false),
        _ => None,
    }
}

/// The minor version of Kubernetes 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KubeVersion(pub u8);

impl KubeVersion {
    pub const OLDEST: Self = Self(32);
    pub const NEWEST: Self = Self(37);
    /// The first in which DRAAdminAccess is on by default.
    pub const ADMIN_ACCESS: Self = Self(34);
    /// The first in which DRAConsumableCapacity is on by default.
    pub const SHARES: Self = Self(36);

    /// The version of claims, templates and classes to write.
    pub fn api_version(self) -> &'static str {
        match self.0 {
            ..=32 => "resource.k8s.io/v1beta1",
            33 => "resource.k8s.io/v1beta2",
            _ => "resource.k8s.io/v1",
        }
    }

    /// Whether a request's fields go under `exactly`.
    pub fn nests_requests(self) -> bool {
        self.0 >= 33
    }

    /// Whether `firstAvailable` is on by default.
    pub fn has_alternatives(self) -> bool {
        self.0 >= 34
    }

    pub fn has_device_taints(self) -> bool {
        self.0 >= 33
    }

    /// `None` before there were any.
    pub fn taint_rule_version(self) -> Option<&'static str> {
        match self.0 {
            ..=32 => None,
            33..=35 => Some("resource.k8s.io/v1alpha3"),
            36 => Some("resource.k8s.io/v1beta2"),
            _ => Some(self.api_version()),
        }
    }

    /// Completes "the cluster needs".
    pub fn needs(self) -> String {
        match self.0 {
            ..=33 => format!(
                "Kubernetes {self} with the DynamicResourceAllocation gate and {} switched on",
                self.api_version()
            ),
            _ => format!("Kubernetes {self} or later"),
        }
    }
}

impl Default for KubeVersion {
    fn default() -> Self {
        Self(34)
    }
}

impl FromStr for KubeVersion {
    type Err = String;

    /// Also takes what `kubectl version` prints, such as `v1.34.3`.
    fn from_str(text: &str) -> Result<Self, String> {
        let minor = text
            .strip_prefix('v')
            .unwrap_or(text)
            .strip_prefix("1.")
            .and_then(|rest| rest.split('.').next()?.parse().ok());
        minor
            .map(Self)
            .filter(|version| (Self::OLDEST..=Self::NEWEST).contains(version))
            .ok_or_else(|| {
                format!("expected a Kubernetes version from {} to {}", Self::OLDEST, Self::NEWEST)
            })
    }
}

impl<'de> Deserialize<'de> for KubeVersion {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        value
            .as_str()
            .map_or_else(|| value.to_string().parse(), str::parse)
            .map_err(de::Error::custom)
    }
}

impl fmt::Display for KubeVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.0)
    }
}
