//! The taint that NVIDIA gives a GPU for an Xid error, from `xids.toml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::effect::Effect;

pub static XIDS: LazyLock<Xids> =
    LazyLock::new(|| toml::from_str(include_str!("xids.toml")).expect("xids.toml is valid"));

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Xids {
    pub driver: String,
    /// The key of the taint.
    pub key: String,
    of_applications: Vec<u16>,
    meanings: BTreeMap<String, String>,
}

impl Xids {
    pub fn effect(&self, xid: u16) -> Effect {
        if self.of_applications.contains(&xid) { Effect::None } else { Effect::NoSchedule }
    }

    pub fn guidance(&self, xid: u16) -> String {
        let meaning = self.meanings.get(&xid.to_string()).map(|meaning| format!(" ({meaning})"));
        let advice = match self.effect(xid) {
            Effect::None => "as a fault of the application, and keeps the GPU in service",
            _ => "as a fault of the GPU, and keeps new pods off it",
        };
        format!("NVIDIA's driver treats Xid {xid}{} {advice}", meaning.unwrap_or_default())
    }
}
