//! Kubernetes objects as JSON values, and paths into them.

use std::fmt;

use compact_str::CompactString;
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    /// Paths are copied often, and short keys then need no allocation.
    Key(CompactString),
    Index(usize),
}

impl Step {
    /// Null where there is nothing.
    pub fn get<'v>(&self, value: &'v Value) -> &'v Value {
        match self {
            Self::Key(key) => value.field(key),
            Self::Index(index) => &value[index],
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataPath(pub Vec<Step>);

impl DataPath {
    pub const ROOT: Self = Self(Vec::new());

    pub fn key(&self, key: &str) -> Self {
        self.then([Step::Key(key.into())])
    }

    pub fn index(&self, index: usize) -> Self {
        self.then([Step::Index(index)])
    }

    /// Appends keys written as `a.b.c`.
    pub fn keys(&self, dotted: &str) -> Self {
        self.then(dotted.split('.').filter(|key| !key.is_empty()).map(|key| Step::Key(key.into())))
    }

    pub fn join(&self, rest: &Self) -> Self {
        self.then(rest.0.iter().cloned())
    }

    fn then(&self, steps: impl IntoIterator<Item = Step>) -> Self {
        let steps = steps.into_iter();
        let mut all = Vec::with_capacity(self.0.len() + steps.size_hint().0.max(1));
        all.extend_from_slice(&self.0);
        all.extend(steps);
        Self(all)
    }

    /// The root is its own parent.
    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].to_vec())
    }

    pub fn last_key(&self) -> Option<&str> {
        match self.0.last()? {
            Step::Key(key) => Some(key),
            Step::Index(_) => None,
        }
    }

    pub fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    /// Null where there is nothing.
    pub fn get<'v>(&self, root: &'v Value) -> &'v Value {
        self.0.iter().fold(root, |value, step| step.get(value))
    }

    pub fn get_mut<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) => value_at_mut(value.as_object_mut()?, key),
            Step::Index(index) => value.get_mut(index),
        })
    }

    /// Creates missing mappings on the way. `None` where something else is in the way.
    pub fn make<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.0.iter().try_fold(root, |value, step| match step {
            Step::Key(key) if !value.field(key).is_null() => {
                value_at_mut(value.as_object_mut()?, key)
            }
            Step::Key(key) if value.is_null() || value.is_object() => {
                Some(&mut value[key.as_str()])
            }
            Step::Key(_) => None,
            Step::Index(index) => value.get_mut(index),
        })
    }

    /// Does nothing where [`Self::make`] finds something in the way.
    pub fn set(&self, root: &mut Value, value: Value) {
        if let Some(slot) = self.make(root) {
            *slot = value;
        }
    }

    /// The values below this path that `pattern` leads to: keys joined by dots, where `*` is
    /// every item or value.
    pub fn expand(&self, root: &Value, pattern: &str) -> Vec<Self> {
        let keys = pattern.split('.').filter(|key| !key.is_empty());
        let mut found = Vec::new();
        let start = self.get(root);
        if start.is_object() || start.is_array() || keys.clone().next().is_none() {
            self.clone().follow(start, keys, &mut found);
        }
        found
    }

    fn follow<'k>(
        &mut self,
        value: &Value,
        mut keys: impl Iterator<Item = &'k str> + Clone,
        found: &mut Vec<Self>,
    ) {
        let Some(key) = keys.next() else { return found.push(self.clone()) };
        let mut enter = |(step, child)| {
            self.0.push(step);
            self.follow(child, keys.clone(), found);
            self.0.pop();
        };
        let child = value.field(key);
        if key == "*" {
            children(value).for_each(enter);
        } else if !child.is_null() {
            enter((Step::Key(key.into()), child));
        }
    }

    /// Calls `visit` for `root` and everything in it, parents first.
    pub fn walk<'v>(root: &'v Value, visit: &mut impl FnMut(&Self, &'v Value)) {
        Self::default().descend(root, visit);
    }

    fn descend<'v>(&mut self, value: &'v Value, visit: &mut impl FnMut(&Self, &'v Value)) {
        visit(self, value);
        for (step, child) in children(value) {
            self.0.push(step);
            self.descend(child, visit);
            self.0.pop();
        }
    }

    /// The shallowest paths at which two values differ.
    pub fn differences(old: &Value, new: &Value) -> Vec<Self> {
        let mut found = Vec::new();
        Self::default().compare(old, new, &mut found);
        found
    }

    fn compare(&mut self, old: &Value, new: &Value, found: &mut Vec<Self>) {
        match (old, new) {
            _ if is_identical(old, new) => {}
            (Value::Object(before), Value::Object(after)) => {
                let mut kept = 0;
                for (key, old) in before {
                    self.0.push(Step::Key(key.into()));
                    match value_at(after, key) {
                        Some(new) => {
                            kept += 1;
                            self.compare(old, new, found);
                        }
                        None => found.push(self.clone()),
                    }
                    self.0.pop();
                }
                if kept < after.len() {
                    let added = after.keys().filter(|key| value_at(before, key).is_none());
                    found.extend(added.map(|key| self.key(key)));
                }
            }
            (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
                for (at, (old, new)) in before.iter().zip(after).enumerate() {
                    self.0.push(Step::Index(at));
                    self.compare(old, new, found);
                    self.0.pop();
                }
            }
            _ => found.push(self.clone()),
        }
    }

    /// As [`Self::expand`] reads it, with `*` for each index.
    pub fn pattern(&self) -> String {
        let steps =
            self.0.iter().map(|step| if let Step::Key(key) = step { key.as_str() } else { "*" });
        steps.collect::<Vec<_>>().join(".")
    }
}

fn children(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let items = value.items().iter().zip(0..).map(|(item, at)| (Step::Index(at), item));
    items.chain(value.entries().map(|(key, value)| (Step::Key(key.into()), value)))
}

/// Most mappings are so small that a look at each key is quicker than a hash.
const FEW_KEYS: usize = 16;

/// As `map.get(key)`, and quicker.
pub fn value_at<'v>(map: &'v Map<String, Value>, key: &str) -> Option<&'v Value> {
    match map.len() {
        ..=FEW_KEYS => map.iter().find(|(own, _)| *own == key).map(|(_, found)| found),
        _ => map.get(key),
    }
}

fn value_at_mut<'v>(map: &'v mut Map<String, Value>, key: &str) -> Option<&'v mut Value> {
    match map.len() {
        ..=FEW_KEYS => map.iter_mut().find(|(own, _)| *own == key).map(|(_, found)| found),
        _ => map.get_mut(key),
    }
}

/// Equal, with keys in the same order, which takes no hashing to see.
pub fn is_identical(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.0 == b.0 && is_identical(a.1, b.1))
        }
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_identical(a, b))
        }
        _ => a == b,
    }
}

impl fmt::Display for DataPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().zip(0..).try_for_each(|(step, at)| match step {
            Step::Key(key) => write!(f, "{}{key}", if at == 0 { "" } else { "." }),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Reads a value of any type as the type that is wanted, which is empty if they differ.
pub trait Data {
    /// As `value[key]`, and quicker.
    fn field(&self, key: &str) -> &Value;
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&String, &Value)>;
    /// An object's API group, which is empty for the core group.
    fn group(&self) -> &str;
    /// An object's `name`, or else its `generateName`.
    fn name(&self) -> &str;
    fn namespace(&self) -> Option<&str>;
}

impl Data for Value {
    fn field(&self, key: &str) -> &Value {
        self.as_object().and_then(|map| value_at(map, key)).unwrap_or(&Value::Null)
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.as_object().into_iter().flat_map(Map::iter)
    }

    fn group(&self) -> &str {
        self.field("apiVersion").text().split_once('/').map_or("", |(group, _)| group)
    }

    fn name(&self) -> &str {
        self.field("metadata")
            .field("name")
            .as_str()
            .unwrap_or_else(|| self.field("metadata").field("generateName").text())
    }

    fn namespace(&self) -> Option<&str> {
        self.field("metadata").field("namespace").as_str().filter(|namespace| !namespace.is_empty())
    }
}
