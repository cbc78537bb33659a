//! The claims, templates and classes of the whole repository, by name.

use std::collections::HashMap;

use serde_json::Value;

use super::{is_dra, unknown};
use crate::catalog::{Accelerator, Catalog};
use crate::config::Settings;
use crate::dra::cel::Selection;
use crate::model::{Data, UNKNOWN};
use crate::render::Bundle;

pub struct Definitions<'a> {
    bundles: &'a [Bundle],
    by_name: HashMap<(&'a str, &'a str), Vec<Definition<'a>>>,
}

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub object: &'a Value,
    pub bundle: usize,
}

impl<'a> Definitions<'a> {
    pub fn of(bundles: &'a [Bundle]) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, bundle) in bundles.iter().enumerate() {
            let objects = bundle.objects.iter().map(|object| &object.value);
            for object in objects.filter(|object| is_dra(object)) {
                let key = (object["kind"].text(), object.name());
                by_name.entry(key).or_default().push(Definition { object, bundle: index });
            }
        }
        Self { bundles, by_name }
    }

    /// In the order of their bundles.
    pub fn named(&self, kind: &'a str, name: &'a str) -> &[Definition<'a>] {
        self.by_name.get(&(kind, name)).map_or(&[], Vec::as_slice)
    }

    /// Those of one bundle, where it has any with that name.
    pub fn nearest(&self, kind: &'a str, name: &'a str, bundle: usize) -> &[Definition<'a>] {
        let all = if name.trim_matches(UNKNOWN).is_empty() { &[] } else { self.named(kind, name) };
        let from = &all[all.partition_point(|found| found.bundle < bundle)..];
        let own = &from[..from.partition_point(|found| found.bundle == bundle)];
        // What a template computes in one bundle says nothing of another.
        if own.is_empty() && !name.contains(UNKNOWN) { all } else { own }
    }

    pub fn in_bundle(&self, bundle: usize, kind: &str) -> impl Iterator<Item = &'a Value> {
        let objects = self.bundles[bundle].objects.iter().map(|object| &object.value);
        objects.filter(move |object| object["kind"] == kind && is_dra(object))
    }

    /// What is known of the devices of a class: one that a driver installs, or one of the repository.
    pub fn selection(&self, class: &'a str, bundle: usize) -> Option<Selection> {
        Selection::of_class(class).or_else(|| {
            let [only] = self.nearest("DeviceClass", class, bundle) else { return None };
            let mut selection = Selection::default();
            for selector in only.object["spec"]["selectors"].items() {
                let expression = selector["cel"]["expression"].as_str();
                selection.narrow(expression.filter(|text| !unknown::is_in_text(text))?).ok()?;
            }
            Some(selection)
        })
    }

    /// The catalog's row for the devices of a class.
    pub fn accelerator<'c>(
        &self,
        class: &'a str,
        bundle: usize,
        catalog: &'c Catalog,
        settings: &Settings,
    ) -> Option<&'c Accelerator> {
        let configured = || {
            let (resource, _) = settings.claims.classes.iter().find(|(_, own)| *own == class)?;
            Some(catalog.device(resource)?.row)
        };
        let of_driver = || {
            let selection = self.selection(class, bundle)?;
            catalog.accelerators().find(|row| Some(row.driver()) == selection.driver())
        };
        catalog.accelerators().find(|row| row.class == class).or_else(configured).or_else(of_driver)
    }
}
