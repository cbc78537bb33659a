//! What else read the limit, and what a rewrite would therefore break.

mod advisories;
mod pod;
mod quota;
mod quota_patch;
mod rules;
mod scheduling;
mod sharing;
mod surroundings;

use std::path::Path;

pub use rules::*;
pub use scheduling::SCHEDULERS;
use serde_json::Value;
pub use surroundings::{Rendered, Surroundings, needles};

use crate::catalog::{Device, Kind};
use crate::config::Settings;
use crate::dra::Shape;
use crate::model::{Change, Count, Data, DataPath, Problem};

/// One pod spec that asks for accelerators, with what is known around it.
pub struct AssessedPod<'a> {
    /// The object that is applied; all paths start here.
    pub object: &'a Value,
    pub kind: &'a Kind,
    pub spec: &'a DataPath,
    /// The containers with a limit.
    pub containers: Vec<&'a DataPath>,
    pub devices: Vec<(&'a Device<'a>, &'a Count)>,
    /// The namespaces that it may end up in; empty if that could be any.
    pub namespaces: &'a [String],
    pub file: &'a Path,
    pub settings: &'a Settings,
}

#[derive(Debug, Default)]
pub struct Assessment {
    /// Errors, which forbid the migration, and warnings and notes that go with it.
    pub problems: Vec<Problem>,
    /// What it is that cannot take a ladder, such as "Kueue".
    pub plain_for: Option<String>,
    /// Edits of other objects that belong to the same fix.
    pub changes: Vec<Change>,
    /// Each completes "the cluster needs".
    pub needs: Vec<String>,
}

impl Assessment {
    pub fn shape(&self) -> Shape {
        if self.plain_for.is_some() { Shape::Plain } else { Shape::Ladder }
    }

    /// Records a problem, unless the user allows it.
    fn raise(&mut self, pod: &AssessedPod, problem: Problem) {
        self.problems.extend(unless_allowed(problem, pod.settings));
    }
}

/// A hazard's help gains the flag that allows it.
pub fn unless_allowed(mut problem: Problem, settings: &Settings) -> Option<Problem> {
    if problem.rule.allowable {
        problem.help = format!(
            "{}; to migrate all the same, pass `--allow {}`",
            problem.help, problem.rule.id
        )
        .into();
    }
    (!settings.allows(problem.rule)).then_some(problem)
}

pub(super) fn assess(pod: &AssessedPod, surroundings: &Surroundings) -> Assessment {
    let mut review = Assessment::default();
    pod::review(pod, &mut review);
    scheduling::review(pod, &mut review);
    sharing::review(pod, &surroundings.sharing, &mut review);
    quota::review(pod, &surroundings.budgets, &mut review);
    review
}

/// The fields of a pod spec that can forbid its migration, or change its claims.
pub(super) fn deciding_fields() -> impl Iterator<Item = &'static str> {
    let affinity = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
    ["nodeName", "schedulerName", "runtimeClassName", "os.name", "nodeSelector", affinity]
        .into_iter()
}

/// A node label that a pod asks for.
struct Wish<'a> {
    key: &'a str,
    /// Empty if any value will do.
    values: Vec<&'a str>,
    at: DataPath,
}

impl<'a> AssessedPod<'a> {
    fn field(&self, dotted: &str) -> (&'a Value, DataPath) {
        let at = self.spec.keys(dotted);
        (at.get(self.object), at)
    }

    fn uses(&self, resource: &str) -> bool {
        self.devices.iter().any(|(device, _)| device.resource == resource)
    }

    /// From the node selector and the required node affinity.
    fn wishes(&self) -> Vec<Wish<'a>> {
        let (selector, at) = self.field("nodeSelector");
        let mut wishes: Vec<Wish> = selector
            .entries()
            .map(|(key, value)| Wish { key, values: vec![value.text()], at: at.key(key) })
            .collect();
        let required = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.*.matchExpressions.*";
        for at in self.spec.expand(self.object, required) {
            let expression = at.get(self.object);
            if !["NotIn", "DoesNotExist"].contains(&expression["operator"].text()) {
                wishes.push(Wish {
                    key: expression["key"].text(),
                    values: expression["values"].items().iter().map(Data::text).collect(),
                    at,
                });
            }
        }
        wishes
    }

    /// The labels or annotations of the pod and of everything that holds it.
    fn metadata(&self, field: &str) -> Vec<(&'a str, DataPath)> {
        let holders = (0..=self.spec.0.len()).map(|depth| DataPath(self.spec.0[..depth].to_vec()));
        let maps = holders
            .filter(|holder| !holder.get(self.object)["metadata"][field].is_null())
            .map(|holder| holder.key("metadata").key(field));
        maps.flat_map(|map| {
            map.get(self.object).entries().map(move |(key, _)| (key.as_str(), map.key(key)))
        })
        .collect()
    }
}
