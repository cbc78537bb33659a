//! Collects the values of one release, each layer with the place where it can be edited.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::reader::{Reader, has_placeholder};
use super::release::{ValuesLayer, ValuesOrigin};
use crate::migrate::{limits_in, written_limits};
use crate::model::{Data, DataPath, Location, Step, Unknown};
use crate::render::kustomize::Address;
use crate::repository::is_sops_file;
use crate::syntax::yaml;

const BY_HAND: &str = "migrate this release by hand";
const DEVICE_WORDS: [&str; 5] = ["gpu", "resource", "limits", "claim", "toleration"];
const MAX_INDEX: usize = 1_000;

#[derive(Clone)]
pub struct LayerStack<'r> {
    reader: &'r Reader<'r>,
    pub layers: Vec<ValuesLayer>,
    pub unknown: Vec<Unknown>,
}

impl<'r> LayerStack<'r> {
    pub fn new(reader: &'r Reader<'r>) -> Self {
        Self { reader, layers: Vec::new(), unknown: Vec::new() }
    }

    pub fn doubt(&mut self, at: &Address, cause: impl Into<String>) {
        self.unknown.push(self.reader.unknown(at, cause.into(), BY_HAND));
    }

    pub fn add_computed(&mut self, at: &Address, data: Value) {
        let place = self.limit_in_template(at, &data);
        let place = place.unwrap_or_else(|| self.reader.workspace.location(at));
        self.layers.push(ValuesLayer { data, origin: ValuesOrigin::Computed(place) });
    }

    /// A file that does not parse has no keys to point at, but it may spell the limit.
    fn limit_in_template(&self, at: &Address, data: &Value) -> Option<Location> {
        let Reader { workspace, repository, .. } = self.reader;
        if workspace.original(&at.file).is_some() || limits_in(data, workspace.catalog).is_empty() {
            return None;
        }
        let file = repository.read(&at.file).ok()?;
        let limit = written_limits(&file.text, workspace.catalog).next()?;
        Some(Location::new(&file, limit))
    }

    /// `applied` is what has become of the mapping that is written at `at`.
    pub fn add_mapping(&mut self, at: &Address, applied: &Value) {
        if applied.is_null() {
            return;
        }
        if !applied.is_object() {
            return self.doubt(at, "these values are not a mapping");
        }
        let written = self.reader.workspace.get(at);
        let place = self.reader.written(at);
        let Some(place) = place.filter(|_| written.is_object() && is_filled_in(&written, applied))
        else {
            return self.add_computed(at, applied.clone());
        };
        let origin = match at.inline {
            Some(_) => ValuesOrigin::Text { string: place, within: at.part.clone() },
            None => ValuesOrigin::Mapping(place),
        };
        self.layers.push(ValuesLayer { data: applied.clone(), origin });
    }

    /// `applied` is what has become of the string that is written at `at`.
    pub fn add_text(&mut self, at: &Address, applied: &str) {
        let inside = Address { inline: Some((at.part.clone(), 0)), ..at.outermost() };
        match yaml::values(applied).as_deref() {
            Ok([]) => {}
            Ok([values]) => self.add_mapping(&inside, values),
            _ => self.doubt(at, "these values are not one YAML document"),
        }
    }

    /// A values file that `referrer` names. `applied` is its text after substitution, if any.
    pub fn add_file(&mut self, referrer: &Address, file: &Arc<Path>, applied: Option<&str>) {
        let name = self.reader.repository.display(file);
        let Ok(source) = self.reader.repository.read(file) else {
            return self.doubt(referrer, format!("{} cannot be read", name.display()));
        };
        if is_sops_file(&source.text) {
            return self.doubt(referrer, format!("{} is encrypted", name.display()));
        }
        match yaml::values(applied.unwrap_or(&source.text)) {
            Ok(documents) => (documents.iter().enumerate())
                .for_each(|(at, values)| self.add_mapping(&Address::new(file, at), values)),
            Err(_) => self.doubt(referrer, format!("{} is not plain YAML", name.display())),
        }
    }

    /// The values file that `reference` leads to from `folder`.
    pub fn add_path(&mut self, referrer: &Address, folder: &Path, reference: &str) {
        match self.reader.repository.resolve(folder, reference) {
            Some(file) => self.add_file(referrer, &file.into(), None),
            None => self.doubt(referrer, format!("`{reference}` is not in the repository")),
        }
    }

    /// As `--set path=value`. A value that cannot be had gets a placeholder, unless it may concern devices.
    pub fn add_setting(&mut self, at: &Address, path: &str, value: Option<Value>) {
        let lowercase = path.to_lowercase();
        if value.is_none() && DEVICE_WORDS.iter().any(|word| lowercase.contains(word)) {
            return self.doubt(at, format!("the value of `{path}` cannot be told"));
        }
        let Some(path) = steps(path) else {
            return self.doubt(at, format!("gpu2dra cannot follow the path `{path}`"));
        };
        // A layer replaces a list, so one that changes an item must hold the others too.
        let keys = path.0.iter().take_while(|step| matches!(step, Step::Key(_)));
        let (list, mut data) = (DataPath(keys.cloned().collect()), Value::Null);
        let mut earlier = self.layers.iter().rev().map(|layer| list.get(&layer.data));
        list.set(&mut data, earlier.find(|value| value.is_array()).cloned().unwrap_or_default());
        *path.0.iter().fold(&mut data, make) = value.unwrap_or("${unknown}".into());
        self.add_computed(at, data);
    }
}

/// Reads `a.b\.c[0]`.
fn steps(path: &str) -> Option<DataPath> {
    let mut steps = Vec::new();
    for part in path.replace("\\.", "\0").split('.') {
        let mut pieces = part.split('[');
        steps.push(Step::Key(pieces.next()?.replace('\0', ".").into()));
        for index in pieces {
            let index = index.strip_suffix(']')?.parse().ok().filter(|it| *it <= MAX_INDEX)?;
            steps.push(Step::Index(index));
        }
    }
    (steps.len() <= yaml::MAX_DEPTH).then_some(DataPath(steps))
}

fn make<'v>(holder: &'v mut Value, step: &Step) -> &'v mut Value {
    match step {
        Step::Key(key) => {
            if !holder.is_object() {
                *holder = Map::new().into();
            }
            &mut holder[key.as_str()]
        }
        Step::Index(index) => {
            let mut items = holder.items().to_vec();
            items.resize(items.len().max(index + 1), Value::Null);
            *holder = items.into();
            &mut holder[index]
        }
    }
}

/// The type that `--set` gives a value.
pub fn typed(value: &Value) -> Value {
    match value.as_str().and_then(|text| text.parse::<Value>().ok()) {
        Some(typed) if typed.is_i64() || typed.is_boolean() || typed.is_null() => typed,
        _ => value.clone(),
    }
}

/// Whether the two differ only where `written` has placeholders.
pub fn is_filled_in(written: &Value, applied: &Value) -> bool {
    match (written, applied) {
        (Value::String(text), _) if has_placeholder(text) => true,
        (Value::Array(written), Value::Array(applied)) => {
            written.len() == applied.len()
                && written.iter().zip(applied).all(|(old, new)| is_filled_in(old, new))
        }
        (Value::Object(written), Value::Object(applied)) => {
            written.len() == applied.len()
                && written.iter().all(|(key, old)| match applied.get(key) {
                    Some(new) => is_filled_in(old, new),
                    None => has_placeholder(key),
                })
        }
        _ => written == applied,
    }
}

/// Mappings merge, and anything else is replaced.
pub fn merge(weaker: &mut Value, stronger: &Value) {
    match (weaker, stronger) {
        (Value::Object(weaker), Value::Object(stronger)) => {
            for (key, value) in stronger {
                merge(weaker.entry(key).or_insert(Value::Null), value);
            }
        }
        (weaker, stronger) => weaker.clone_from(stronger),
    }
}

/// The least that must be merged into `old` to give `new`. `None` if `new` lacks a key.
pub fn additions(old: &Value, new: &Value) -> Option<Value> {
    if !old.is_object() || !new.is_object() {
        return Some(new.clone());
    }
    old.entries().try_for_each(|(key, _)| new.get(key).map(drop))?;
    let changed = new.entries().filter(|(key, value)| old.get(key) != Some(value));
    let entries = changed.map(|(key, value)| Some((key.clone(), additions(&old[key], value)?)));
    entries.collect::<Option<Map<_, _>>>().map(Value::Object)
}
