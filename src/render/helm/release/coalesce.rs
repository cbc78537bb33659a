//! Merges given values with the defaults of a chart and of its subcharts, as Helm does.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::layers::Layers;
use crate::model::{Data, DataPath, Step, Unknown};
use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::chart::{MissingDependency, Values};
use crate::render::helm::value::{Dict, Flavor, Reads, Value};

pub struct Coalescer<'a> {
    pub layers: &'a Layers,
    pub budget: &'a Budget,
    /// Members of which only the values on the way to these children are needed.
    pub passed_through: Vec<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Nulls {
    /// A null removes the default, and itself.
    Delete,
    Keep,
}

impl Coalescer<'_> {
    /// The root's values, which hold those of each enabled subchart.
    pub fn values(&self) -> Bounded<Value> {
        let values = table(&DataPath::ROOT);
        for given in self.layers.given.iter().rev() {
            fill(&values, &self.convert(given, 0), Nulls::Keep);
        }
        self.coalesce(0, &values, Nulls::Delete)?;
        Ok(values)
    }

    /// The enabled subcharts that are needed.
    pub fn children(&self, member: usize) -> Vec<usize> {
        let mut children = self.on_the_way(member).unwrap_or_else(|| {
            self.layers.index.members[member].children.values().copied().collect()
        });
        children.retain(|child| self.layers.is_enabled(*child));
        children.sort_unstable();
        children.dedup();
        children
    }

    fn on_the_way(&self, member: usize) -> Option<Vec<usize>> {
        let children = self.passed_through.iter().filter(|(parent, _)| *parent == member);
        Some(Vec::from_iter(children.map(|(_, child)| *child)))
            .filter(|children| !children.is_empty())
    }

    fn convert(&self, values: &Values, member: usize) -> Value {
        let members = &self.layers.index.members;
        let reads = Reads::at(&members[member].scope);
        let Some(children) = self.on_the_way(member) else {
            return Value::from_json(&values.data, reads, Flavor::Values);
        };
        let keys: HashSet<&str> =
            children.iter().map(|child| members[*child].key.as_str()).chain(["global"]).collect();
        let entries = keys.into_iter().filter_map(|key| {
            Some((
                key,
                Value::from_json(
                    values.data.get(key)?,
                    reads.then(Step::Key(key.into())),
                    Flavor::Values,
                ),
            ))
        });
        Value::dict(entries, Flavor::Values).fed_by(&reads)
    }

    fn coalesce(&self, member: usize, values: &Value, nulls: Nulls) -> Bounded<()> {
        let own = &self.layers.index.members[member];
        let (Some(dict), Some(defaults)) =
            (values.as_dict(), self.defaults(member)?.as_dict().cloned())
        else {
            return Ok(());
        };
        for (key, default) in defaults.snapshot() {
            // A subchart's nulls stay until they meet that chart's own defaults.
            let inner = if own.children.contains_key(key.as_str()) { Nulls::Keep } else { nulls };
            fill_entry(dict, &key, default, nulls, inner);
        }
        self.coalesce_subcharts(member, values, nulls)?;
        for missing in &own.chart.missing {
            if self.layers.wants(member, &missing.requirement) {
                let why = Arc::new(missing_defaults(missing));
                let imported = missing.requirement.imports().map(|(_, target)| target);
                for at in imported.chain([DataPath::ROOT.key(&missing.key)]) {
                    open(&table_at(values, &at), &why);
                }
            }
        }
        Ok(())
    }

    fn coalesce_subcharts(&self, member: usize, values: &Value, nulls: Nulls) -> Bounded<()> {
        for child in self.children(member) {
            let inner = self.pass_globals(values, child)?;
            self.coalesce(child, &inner, nulls)?;
        }
        Ok(())
    }

    /// Returns the child's values.
    fn pass_globals(&self, values: &Value, child: usize) -> Bounded<Value> {
        let inner = table_at(values, &DataPath::ROOT.key(&self.layers.index.members[child].key));
        let own = table_at(&inner, &DataPath::ROOT.key("global"));
        let inherited = values.entry("global").deep_copy(self.budget, 0)?;
        if let Some(dict) = inner.as_dict().filter(|_| inherited.as_dict().is_some()) {
            fill(&inherited, &own, Nulls::Keep);
            dict.put("global", Some(inherited));
        }
        Ok(inner)
    }

    /// A chart's values.yaml, and below that what it imports from its subcharts' defaults.
    fn defaults(&self, member: usize) -> Bounded<Value> {
        let members = &self.layers.index.members;
        let defaults = match &members[member].chart.defaults {
            Some(values) if values.data.entries().next().is_some() => {
                self.budget.bytes(values.file.as_ref().map_or(0, |file| file.text.len()))?;
                self.convert(values, member)
            }
            _ => table(&members[member].scope),
        };
        // Helm does this ahead, so that a null given for a global does not reach the subcharts.
        if members[member].chart.metadata["dependencies"].is_array() {
            for child in self.children(member) {
                self.pass_globals(&defaults, child)?;
            }
        }
        let children = self.children(member).into_iter().map(|child| &members[child]);
        let imports = Vec::from_iter(children.flat_map(|child| {
            child
                .requirement
                .imports()
                .map(|(source, target)| (DataPath::ROOT.key(&child.key).join(&source), target))
        }));
        if imports.is_empty() {
            return Ok(defaults);
        }
        let merged = defaults.deep_copy(self.budget, 0)?;
        self.coalesce_subcharts(member, &merged, Nulls::Keep)?;
        for (source, target) in imports {
            let imported = keys(&source).fold(merged.clone(), |value, key| value.entry(key));
            if imported.as_dict().is_some() {
                let nest = |inner, key| Value::dict([(key, inner)], Flavor::Values);
                fill(
                    &defaults,
                    &keys(&target).rev().fold(imported.deep_copy(self.budget, 0)?, nest),
                    Nulls::Keep,
                );
            }
        }
        Ok(defaults)
    }
}

fn keys(path: &DataPath) -> impl DoubleEndedIterator<Item = &str> {
    path.0
        .iter()
        .filter_map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None })
}

fn table(at: &DataPath) -> Value {
    Value::dict::<&str>([], Flavor::Values).fed_by(&Reads::at(at))
}

/// The mapping at `at`, which is made if something else is there.
fn table_at(values: &Value, at: &DataPath) -> Value {
    keys(at).fold(values.clone(), |parent, key| {
        let found = parent.entry(key);
        let (None, Some(dict)) = (found.as_dict(), parent.as_dict()) else { return found };
        let made = Value::dict::<&str>([], Flavor::Values).fed_by(&found.reads);
        dict.put(key, Some(made.clone()));
        made
    })
}

/// Adds to `strong` what only `weak` has.
fn fill(strong: &Value, weak: &Value, nulls: Nulls) {
    if let (Some(strong), Some(weak)) = (strong.as_dict(), weak.as_dict()) {
        weak.snapshot()
            .into_iter()
            .for_each(|(key, value)| fill_entry(strong, &key, value, nulls, nulls));
    }
}

fn fill_entry(strong: &Rc<Dict>, key: &str, weak: Value, nulls: Nulls, inner: Nulls) {
    match strong.get(key) {
        None if nulls == Nulls::Keep => drop(strong.put(key, Some(weak))),
        None => drop(strong.put(key, without_nulls(weak))),
        Some(own) if own.is_nil() && nulls == Nulls::Delete => drop(strong.put(key, None)),
        Some(own) => fill(&own, &weak, inner),
    }
}

/// Helm 4 drops the nulls in a chart's defaults. Helm 3 keeps those of the root chart.
fn without_nulls(value: Value) -> Option<Value> {
    if let Some(dict) = value.as_dict() {
        dict.entries.borrow_mut().retain(|_, inner| without_nulls(inner.clone()).is_some());
    }
    (!value.is_nil()).then_some(value)
}

/// Records that each mapping in `values` may have more keys.
fn open(values: &Value, why: &Arc<Unknown>) {
    if let Some(dict) = values.as_dict() {
        dict.open.replace(Some(why.clone()));
        dict.entries.borrow().values().for_each(|value| open(value, why));
    }
}

fn missing_defaults(dependency: &MissingDependency) -> Unknown {
    Unknown {
        cause: format!(
            "the dependency `{}` is not in `charts/`, and its values are read",
            dependency.name
        )
        .into(),
        help: "run `helm dependency build`".into(),
        location: Some(dependency.location.clone()),
    }
}
