//! Fabric NICs: their legacy resource names, and the devices that they stand for.

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Nic {
    pub resource: String,
}

impl Nic {
    /// Why a row of `gpu2dra.toml` cannot be used.
    pub fn validate(&self) -> Result<(), String> {
        Ok(())
    }
}
