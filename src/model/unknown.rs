//! What a renderer could not tell about an object. It is never read as absent.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::{DataPath, Location};

/// Why something is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    /// A clause, such as "the template `common.labels` is not defined".
    pub cause: Cow<'static, str>,
    /// The step that makes it known.
    pub help: Cow<'static, str>,
    pub location: Option<Location>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The value is a stand-in, fit only to be shown. A string keeps its known parts.
    Value,
    /// The mapping or list may have more entries than it shows.
    Entries,
    /// Its entries come from branches, and may never stand together.
    Alternatives,
}

#[derive(Clone, Debug)]
pub struct Doubt {
    pub at: DataPath,
    pub gap: Gap,
    pub why: Arc<Unknown>,
}

/// The doubts about one object.
#[derive(Clone, Debug, Default)]
pub struct Unknowns(Vec<Doubt>);

impl Unknowns {
    pub const NONE: &'static Self = &Self(Vec::new());

    pub fn add(&mut self, at: DataPath, gap: Gap, why: Arc<Unknown>) {
        self.0.push(Doubt { at, gap, why });
    }

    pub fn iter(&self) -> impl Iterator<Item = &Doubt> {
        self.0.iter()
    }

    /// Why the value at `at` may not be what `object` shows, if it is a scalar or absent.
    pub fn at(&self, object: &Value, at: &DataPath) -> Option<&Doubt> {
        self.iter().filter(|doubt| at.starts_with(&doubt.at)).find(|doubt| match doubt.gap {
            Gap::Value => true,
            Gap::Entries => {
                let entry = DataPath(at.0[..at.0.len().min(doubt.at.0.len() + 1)].to_vec());
                entry.get(object).is_null()
            }
            Gap::Alternatives => false,
        })
    }

    /// The same, also for anything inside the value.
    pub fn within(&self, object: &Value, at: &DataPath) -> Option<&Doubt> {
        self.at(object, at).or_else(|| self.iter().find(|doubt| doubt.at.starts_with(at)))
    }
}
