//! The one comparer: after an edit, a target must render what was decided and nothing else.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::ops::Deref;

use compact_str::CompactString;
use serde_json::Value;

use super::{Migrated, SIDES, sites};
use crate::catalog::Catalog;
use crate::model::{Count, Data, DataPath, Step};

const TEMPLATE: &str = "ResourceClaimTemplate";
const REFERENCE: &str = "resourceClaimTemplateName";
/// Lists that a migration adds to, in which order means nothing.
const UNORDERED: [&str; 4] = ["tolerations", "resourceClaims", "claims", "draResources"];
/// Mappings that a migration may empty or create.
const OPTIONAL: [&str; 5] = ["limits", "requests", "resources", "rayStartParams", "nodeSelector"];

/// An object as it was rendered before the edit, and the decision on it.
#[derive(Clone, Copy)]
pub struct Expected<'a> {
    pub before: &'a Value,
    /// `None` if it is to stay as it is.
    pub migrated: Option<&'a Migrated>,
}

#[derive(Debug)]
pub struct Mismatch {
    /// Which of the expected objects it is about; `None` for an object that is new.
    pub expected: Option<usize>,
    /// The object's kind and name.
    object: String,
    pub fault: Fault,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fault {
    Lost,
    Added,
    Repeated,
    Differs(DataPath),
}

impl Mismatch {
    fn new(expected: Option<usize>, object: &Value, fault: Fault) -> Self {
        Self { expected, object: format!("{} `{}`", object["kind"].text(), object.name()), fault }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.fault {
            Fault::Lost => write!(f, "{} would be lost", self.object),
            Fault::Added => write!(f, "{} would be added", self.object),
            Fault::Repeated => write!(f, "{} would be there twice", self.object),
            Fault::Differs(at) => write!(f, "{} would be wrong at `{at}`", self.object),
        }
    }
}

/// Every way in which `after` is not what was decided. The names of new claims and templates are free.
pub fn prove(expected: &[Expected], after: &[&Value], catalog: &Catalog) -> Vec<Mismatch> {
    let templates =
        [Templates::of(expected.iter().map(|it| it.before)), Templates::of(after.iter().copied())];
    let mut proof = Proof::new(templates, after.len(), |at| after[at], catalog);
    expected.iter().for_each(|expected| proof.check(*expected));
    proof.finish()
}

/// [`prove`], for a caller that holds only the templates and one pair of objects at a time.
pub struct Proof<'a, F> {
    catalog: &'a Catalog,
    old: Templates<'a>,
    new: Templates<'a>,
    /// Gives the object at a position of the render after the edit.
    after: F,
    /// Positions in that render.
    unmatched: HashMap<Identity, VecDeque<usize>>,
    checked: usize,
    mismatches: Vec<Mismatch>,
}

impl<'a, V: Deref<Target = Value>, F: Fn(usize) -> V> Proof<'a, F> {
    /// With the templates before and after the edit, and the `count` objects after it.
    pub fn new(
        [old, new]: [Templates<'a>; 2],
        count: usize,
        after: F,
        catalog: &'a Catalog,
    ) -> Self {
        let mut unmatched: HashMap<Identity, VecDeque<usize>> = HashMap::new();
        for at in 0..count {
            unmatched.entry(identity(&after(at))).or_default().push_back(at);
        }
        Self { catalog, old, new, after, unmatched, checked: 0, mismatches: Vec::new() }
    }

    pub fn check(&mut self, expected: Expected) {
        let found = self.unmatched.get_mut(&identity(expected.before));
        let fault = match found.and_then(VecDeque::pop_front) {
            Some(at) => self.difference(expected, &(self.after)(at)).map(Fault::Differs),
            None => Some(Fault::Lost),
        };
        let at = Some(self.checked);
        self.mismatches.extend(fault.map(|fault| Mismatch::new(at, expected.before, fault)));
        self.checked += 1;
    }

    pub fn finish(mut self) -> Vec<Mismatch> {
        let mut added = Vec::from_iter(self.unmatched.into_values().filter(|it| !it.is_empty()));
        added.sort();
        for copies in added {
            let object = &*(self.after)(copies[0]);
            let was_there = || self.old.0.contains_key(&template_key(object, object.name()));
            if object["kind"] != TEMPLATE {
                self.mismatches.push(Mismatch::new(None, object, Fault::Added));
            } else if copies.len() > 1 || was_there() {
                self.mismatches.push(Mismatch::new(None, object, Fault::Repeated));
            }
        }
        self.mismatches
    }

    fn difference(&self, expected: Expected, found: &Value) -> Option<DataPath> {
        let Expected { before, migrated } = expected;
        let Some(migrated) = migrated else {
            return differences(before, found).into_iter().find(|at| !is_quota_twin(at, before));
        };
        let own = Templates::of(migrated.templates.iter().chain(&migrated.reused));
        let wanted = meaning(&migrated.object, &[&own, &self.old], self.catalog);
        differences(&wanted, &meaning(found, &[&self.new], self.catalog)).into_iter().next()
    }
}

/// The shallowest paths at which two objects mean something else to the API server.
pub fn differences(a: &Value, b: &Value) -> Vec<DataPath> {
    let is_unordered = |step: &Step| matches!(step, Step::Key(key) if UNORDERED.contains(&&**key));
    let whole_list = |at: DataPath| match at.0.iter().position(is_unordered) {
        Some(depth) => DataPath(at.0[..=depth].to_vec()),
        None => at,
    };
    let mut places = Vec::from_iter(DataPath::differences(a, b).into_iter().map(whole_list));
    places.dedup();
    places.retain(|at| {
        let (a, b) = (at.get(a), at.get(b));
        let is_reordered = at.0.last().is_some_and(is_unordered) && has_same_items(a, b);
        !(is_reordered || says_nothing(at, a) && says_nothing(at, b))
    });
    places
}

fn has_same_items(a: &Value, b: &Value) -> bool {
    let times = |list: &Value, item| list.items().iter().filter(|other| *other == item).count();
    a.is_array() && a.items().iter().chain(b.items()).all(|item| times(a, item) == times(b, item))
}

/// A null, an empty list or mapping and a count of 0 are the same as none.
fn says_nothing(at: &DataPath, value: &Value) -> bool {
    let key = at.last_key().unwrap_or_default();
    match value {
        Value::Array(items) => items.is_empty() && UNORDERED.contains(&key),
        Value::Object(entries) => {
            OPTIONAL.contains(&key)
                && entries.iter().all(|(key, value)| says_nothing(&at.key(key), value))
        }
        _ if at.parent().last_key().is_some_and(|side| SIDES.contains(&side)) => {
            Count::of(value) == Some(Count::ZERO)
        }
        _ => value.is_null() && (UNORDERED.contains(&key) || OPTIONAL.contains(&key)),
    }
}

fn is_quota_twin(at: &DataPath, before: &Value) -> bool {
    at.get(before).is_null()
        && at.last_key().is_some_and(|key| key.ends_with(".deviceclass.resource.k8s.io/devices"))
}

/// The object with each template's spec in place of its name, and its claims numbered in the order of use.
fn meaning(object: &Value, templates: &[&Templates], catalog: &Catalog) -> Value {
    let mut result = object.clone();
    for site in sites(object, catalog) {
        let uses = site
            .containers
            .iter()
            .flat_map(|container| container.resources.expand(object, "claims.*"));
        let uses = Vec::from_iter(uses);
        let entries = site.claims().expand(object, "*");
        let spec_of = |entry: &DataPath| {
            let key = template_key(object, entry.get(object)[REFERENCE].as_str()?);
            templates.iter().find_map(|templates| templates.0.get(&key).copied())
        };
        let users = |entry: &DataPath| {
            let named =
                uses.iter().filter(|used| used.get(object)["name"] == entry.get(object)["name"]);
            Vec::from_iter(named)
        };
        // Claims with the same users are told apart by what they ask for.
        let mut ordered =
            Vec::from_iter(entries.iter().filter_map(|entry| Some((entry, spec_of(entry)?))));
        ordered.sort_by_cached_key(|(entry, spec)| {
            let mut spec = Value::clone(spec);
            spec.sort_all_objects();
            (Vec::from_iter(users(entry).into_iter().map(DataPath::parent)), spec.to_string())
        });
        for (number, (entry, spec)) in ordered.into_iter().enumerate() {
            entry.key(REFERENCE).set(&mut result, spec.clone());
            for named in users(entry).into_iter().chain([entry]) {
                let name = named.key("name").get_mut(&mut result);
                name.into_iter().for_each(|name| *name = number.into());
            }
        }
    }
    result
}

/// The specs of ResourceClaimTemplates, by namespace and name.
pub struct Templates<'a>(HashMap<(&'a str, &'a str), &'a Value>);

impl<'a> Templates<'a> {
    pub fn of(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let templates = objects.into_iter().filter(|object| object["kind"] == TEMPLATE);
        Self(
            templates
                .map(|template| (template_key(template, template.name()), &template["spec"]))
                .collect(),
        )
    }
}

fn template_key<'a>(beside: &'a Value, name: &'a str) -> (&'a str, &'a str) {
    (beside.namespace().unwrap_or("default"), name)
}

/// Group, kind, namespace and name.
type Identity = [CompactString; 4];

fn identity(object: &Value) -> Identity {
    let namespace = object.namespace().unwrap_or_default();
    [object.group(), object["kind"].text(), namespace, object.name()].map(Into::into)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod(resources: Value, claims: Value) -> Value {
        let spec = json!({"containers": [{"name": "c", "resources": resources}], "resourceClaims": claims});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec})
    }

    fn claiming(claim: &str, template: &str) -> Value {
        pod(json!({"claims": [{"name": claim}]}), json!([{"name": claim, REFERENCE: template}]))
    }

    fn template(name: &str, count: u8) -> Value {
        json!({"kind": TEMPLATE, "metadata": {"name": name}, "spec": {"count": count}})
    }

    fn faults(after: &[Value]) -> Vec<String> {
        let before = pod(json!({"limits": {"nvidia.com/gpu": 2}}), Value::Null);
        let migrated = Migrated {
            object: claiming("gpu", "p-gpu-2"),
            templates: vec![template("p-gpu-2", 2)],
            ..Migrated::default()
        };
        let expected = [Expected { before: &before, migrated: Some(&migrated) }];
        let found = prove(&expected, &Vec::from_iter(after), &Catalog::default());
        found.iter().map(Mismatch::to_string).collect()
    }

    #[test]
    fn names_are_free_and_specs_are_not() {
        assert_eq!(faults(&[claiming("a", "b"), template("b", 2)]), [""; 0]);
        let wrong = ["Pod `p` would be wrong at `spec.resourceClaims`"];
        assert_eq!(faults(&[claiming("a", "b"), template("b", 4)]), wrong);
        assert_eq!(faults(&[claiming("a", "b"), template("c", 2)]).len(), 1);
    }

    #[test]
    fn a_limit_that_survives_and_a_repeated_template_are_found() {
        let mut both = claiming("a", "b");
        both["spec"]["containers"][0]["resources"]["limits"] = json!({"nvidia.com/gpu": 2});
        assert_eq!(
            faults(&[both, template("b", 2)]),
            ["Pod `p` would be wrong at `spec.containers[0].resources.limits`"]
        );
        assert_eq!(
            faults(&[claiming("a", "b"), template("b", 2), template("b", 2)]),
            ["ResourceClaimTemplate `b` would be there twice"]
        );
        assert_eq!(faults(&[template("b", 2)]), ["Pod `p` would be lost"]);
    }
}
