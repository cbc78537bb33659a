//! Gives a ResourceQuota the twin of each legacy key: the key that counts claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;

use super::quota_patch;
use crate::model::{Change, Count, DataPath};
use crate::repository::is_sops_file;
use crate::syntax::yaml;
use crate::text::{SourceFile, Span};

/// DeviceClasses by the name of a resource.
pub(super) type Classes = BTreeMap<String, String>;

/// The edit, which is empty if the twins are there already.
pub(super) type Twins = Result<Arc<[Change]>, Escape>;

/// Why claims would escape a quota.
#[derive(Clone, Debug)]
pub(super) struct Escape {
    /// A clause about the quota.
    pub why: String,
    pub help: String,
}

/// The part of a document that changes as one.
#[derive(Debug)]
pub(super) struct Quota {
    file: Arc<SourceFile>,
    document: Span,
    in_scope: bool,
    tables: Vec<QuotaTable>,
    /// By the classes that the options choose.
    twins: Mutex<BTreeMap<Classes, Twins>>,
}

#[derive(Debug)]
pub(super) struct QuotaTable {
    /// `None` for the patches of quotas that a document holds.
    pub hard: Option<DataPath>,
    /// Each accelerator in it, with its usual class.
    pub classes: Classes,
}

pub(super) fn twin_key(class: &str) -> String {
    format!("{class}.deviceclass.resource.k8s.io/devices")
}

impl Quota {
    pub fn new(
        file: Arc<SourceFile>,
        document: Span,
        in_scope: bool,
        tables: Vec<QuotaTable>,
    ) -> Self {
        Self { file, document, in_scope, tables, twins: Mutex::default() }
    }

    pub fn is_patch(&self) -> bool {
        self.tables.first().is_some_and(|table| table.hard.is_none())
    }

    /// Adds the keys for all of its accelerators at once, so that every workload asks for the same edit.
    pub fn twins(&self, chosen: &Classes) -> Twins {
        let mut known = self.twins.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(chosen.clone()).or_insert_with(|| self.edit(chosen)).clone()
    }

    fn edit(&self, chosen: &Classes) -> Twins {
        let keys = self.tables.iter().flat_map(|table| table.twin_keys(chosen).into_keys());
        let keys = Vec::from_iter(BTreeSet::from_iter(keys));
        let by_hand = format!("add `{}` to it", keys.join("` and `"));
        let failure = |why: &str| Escape {
            why: format!("which cannot be edited: {why}"),
            help: by_hand.clone(),
        };
        let documents = yaml::parse_section(&self.file.text, self.document)
            .map_err(|error| failure(&error.message))?;
        let document = documents.first().ok_or_else(|| failure("it is empty"))?;
        let original = document.value().map_err(|error| failure(&error.message))?;
        let mut desired = original.clone();
        for table in &self.tables {
            let added = table.add_twins(&mut desired, chosen);
            added.ok_or_else(|| failure("its values cannot be carried over"))?;
        }
        if desired == original {
            return Ok(Arc::default());
        }
        if !self.in_scope {
            let help = format!("add the quota to PATH, or {by_hand}");
            return Err(Escape { why: "which is outside PATH".into(), help });
        }
        if is_sops_file(self.document.of(&self.file.text)) {
            return Err(failure("SOPS has signed it"));
        }
        let edits = document.edit(&desired).map_err(|error| failure(&error.message))?;
        Ok([Change::edit(&self.file, edits)].into())
    }
}

impl QuotaTable {
    /// Each new key, with the legacy keys whose sum it takes.
    fn twin_keys(&self, chosen: &Classes) -> BTreeMap<String, Vec<String>> {
        let mut twins: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (resource, usual) in &self.classes {
            let key = twin_key(chosen.get(resource).unwrap_or(usual));
            twins.entry(key).or_default().push(format!("requests.{resource}"));
        }
        twins
    }

    /// `None` if a value cannot be carried over.
    fn add_twins(&self, document: &mut Value, chosen: &Classes) -> Option<()> {
        let mut twins = self.twin_keys(chosen);
        let Some(hard) = &self.hard else {
            return quota_patch::add_twins(document, &|legacy| {
                let (twin, _) =
                    twins.iter().find(|(_, keys)| keys.iter().any(|key| key == legacy))?;
                Some(twin.clone())
            });
        };
        let hard = hard.get_mut(document)?;
        twins.retain(|key, _| hard.get(key).is_none());
        for (key, legacy) in twins {
            let counts = legacy.iter().map(|key| Count::of(&hard[key])?.exact());
            hard[key] = match &legacy[..] {
                [only] => hard[only].clone(),
                _ => counts.sum::<Option<u64>>()?.into(),
            };
        }
        Some(())
    }
}
