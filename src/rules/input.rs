//! What a rule is given.

use super::definitions::Definitions;
use crate::catalog::{Accelerator, Catalog};
use crate::config::Settings;
use crate::dra::Field;
use crate::migrate::existing::is_named_for;

const NETWORK_WORDS: [&str; 8] =
    ["nic", "multinic", "rdma", "efa", "net", "network", "dranet", "interface"];

/// One object, with what a rule may consult about it.
pub struct RuleInput<'a> {
    pub object: Field<'a>,
    /// Which of the bundles it is applied with.
    pub bundle: usize,
    pub settings: &'a Settings,
    pub catalog: &'a Catalog,
    pub definitions: &'a Definitions<'a>,
}

impl<'a> RuleInput<'a> {
    /// Whether a name alone suggests an accelerator. `gpu-nics` may as well be the NICs beside one.
    pub fn suggests_accelerator(&self, name: &str) -> bool {
        self.catalog.accelerators().any(|row| is_named_for(name, &row.request))
            && !NETWORK_WORDS.iter().any(|word| is_named_for(name, word))
    }

    /// The catalog's row for the devices of a class.
    pub fn accelerator(&self, class: &str) -> Option<&'a Accelerator> {
        let catalog = self.catalog;
        let configured = || {
            let (resource, _) =
                self.settings.claims.classes.iter().find(|(_, own)| *own == class)?;
            Some(catalog.device(resource)?.row)
        };
        let of_driver = || {
            let selection = self.definitions.selection(class, self.bundle)?;
            catalog.accelerators().find(|row| Some(row.driver()) == selection.driver())
        };
        catalog.accelerators().find(|row| row.class == class).or_else(configured).or_else(of_driver)
    }
}
