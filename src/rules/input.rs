//! What a rule is given.

use super::definitions::Definitions;
use crate::catalog::{Accelerator, Catalog};
use crate::config::Settings;
use crate::dra::Field;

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
