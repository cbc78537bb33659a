//! A site's object as data, and the limits in it.

use serde_json::Value;

use super::Site;
use crate::catalog::Catalog;
use crate::migrate::SIDES;
use crate::model::{Count, DataPath, Location, UNKNOWN};
use crate::syntax::typescript::{Kind, Node, Shape};

/// Lists and maps that are left out where nothing is known of them.
const STRUCTURES: [&str; 9] = [
    "claims",
    "limits",
    "metadata",
    "nodeSelector",
    "rayStartParams",
    "requests",
    "resourceClaims",
    "resources",
    "tolerations",
];

/// An accelerator under `limits` or `requests`.
pub struct Limit<'s, 'p> {
    pub path: DataPath,
    pub resource: String,
    pub shape: &'s Shape<'p>,
}

impl<'s, 'p> Limit<'s, 'p> {
    /// What is inside its `Quantity`, if it has one.
    pub fn count(&self) -> &'s Shape<'p> {
        self.shape.get("value").unwrap_or(self.shape)
    }

    /// The counts that the program is known to give it, without 0.
    pub fn known_counts(&self) -> Vec<Value> {
        let Kind::Scalar(values) = &self.count().kind else { return Vec::new() };
        let is_known = |value: &&Value| {
            !value.is_boolean()
                && !value.as_str().is_some_and(|text| text.is_empty() || text.contains(UNKNOWN))
        };
        values
            .iter()
            .filter(is_known)
            .filter(|value| Count::of(value) != Some(Count::ZERO))
            .cloned()
            .collect()
    }

    /// The path of its container.
    pub fn container(&self) -> DataPath {
        self.path.parent().parent().parent()
    }

    /// The path of its pod spec.
    pub fn pod(&self) -> DataPath {
        self.container().parent().parent()
    }
}

/// Limits come before requests. One that is 0 or absent on every run is none.
pub(super) fn limits_in<'s, 'p>(shape: &'s Shape<'p>, catalog: &Catalog) -> Vec<Limit<'s, 'p>> {
    let limit = |(path, shape): (DataPath, &'s Shape<'p>)| {
        let resource = path.last_key().filter(|key| catalog.resource(key).is_some())?.to_owned();
        SIDES.contains(&path.parent().last_key()?).then_some(Limit { path, resource, shape })
    };
    let mut limits: Vec<Limit> = shape.walk().into_iter().filter_map(limit).collect();
    limits.retain(|limit| !limit.shape.is_constant() || !limit.known_counts().is_empty());
    limits.sort_by_key(|limit| limit.path.parent().last_key() != Some("limits"));
    limits
}

impl<'p> Site<'p> {
    pub fn limits(&self, catalog: &Catalog) -> Vec<Limit<'_, 'p>> {
        limits_in(&self.shape, catalog)
    }

    /// What it synthesizes, without its accelerator limits.
    pub fn object(&self, catalog: &Catalog) -> Value {
        let mut object = self.shape.to_value();
        if !object.is_object() {
            return Value::Object(Default::default());
        }
        for (path, part) in self.shape.walk().into_iter().rev() {
            let is_structure = path.last_key().is_some_and(|key| STRUCTURES.contains(&key));
            let is_boxed = self.class.kind.is_some()
                && part.literals.is_empty()
                && matches!(&part.kind, Kind::Map { entries, .. } if entries.len() == 1);
            match (path.get_mut(&mut object), part.get("value")) {
                (Some(slot), Some(inner)) if is_boxed => *slot = inner.to_value(),
                _ if is_structure && matches!(part.kind, Kind::Scalar(_)) => {
                    remove(&mut object, &path)
                }
                _ => {}
            }
        }
        self.limits(catalog).iter().for_each(|limit| remove(&mut object, &limit.path));
        object
    }

    /// One API version and kind to stand for all that it may have, if their pods are alike.
    pub fn representative_kind(&self, catalog: &Catalog) -> Option<(&str, &str)> {
        let texts = |key: &str| match &self.shape.get(key)?.kind {
            Kind::Scalar(values) => values
                .iter()
                .map(|value| value.as_str().filter(|text| !text.contains(UNKNOWN)))
                .collect::<Option<Vec<_>>>(),
            _ => None,
        };
        let (versions, kinds) = (texts("apiVersion")?, texts("kind")?);
        let row = |kind| {
            versions.iter().find_map(|version| Some((*version, kind, catalog.kind(version, kind)?)))
        };
        let rows: Vec<_> = kinds.into_iter().map(row).collect::<Option<_>>()?;
        let &(version, kind, first) = rows.first()?;
        let is_built_in = |version: &str| !version.contains('.');
        rows.iter()
            .all(|(version, _, row)| is_built_in(version) && row.pods == first.pods)
            .then_some((version, kind))
    }

    /// What sets the value at `path`, or the nearest one that holds it.
    pub fn setter(&self, path: &DataPath) -> Node<'p> {
        self.shape
            .along(path)
            .filter_map(|part| part.setters.first().copied())
            .last()
            .unwrap_or(self.call)
    }

    pub fn locate(&self, path: &DataPath) -> Location {
        let setter = self.setter(path);
        setter.field("key").unwrap_or(setter).location()
    }
}

fn remove(object: &mut Value, path: &DataPath) {
    if let Some((Value::Object(map), key)) = path.parent().get_mut(object).zip(path.last_key()) {
        map.shift_remove(key);
    }
}
