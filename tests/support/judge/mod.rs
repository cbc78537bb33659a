//! An independent judge of a migration. It shares no code and no catalog with gpu2dra.
//!
//! A migration is right when each container reaches, through its claims, the devices that its
//! limit asked for, each pod holds as many as before, and nothing else has changed. Topology
//! selectors and constraints are left to the tests with a real scheduler.
//!
//! A share of a device is another kind of thing than the device, and so is each size of HAMi's.

mod demand;
mod pod;
mod portion;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::objects::{self, text};

/// What a migration may add so that something that read the limit behaves as before.
static COMPENSATION: LazyLock<Regex> = LazyLock::new(|| {
    let ray = r"\.rayStartParams\.num-gpus|\.resources\.GPU";
    let quota = r"\.deviceclass\.resource\.k8s\.io/devices";
    Regex::new(&format!(r"({ray}|\.numProcPerNode|{quota})$")).unwrap()
});

/// Fields that a migration fills or empties, where an empty value means the same as none.
const OPTIONAL: [&str; 8] = [
    "resources",
    "resourcesPerNode",
    "limits",
    "requests",
    "claims",
    "resourceClaims",
    "draResources",
    "tolerations",
];

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Judge {
    /// The device class of each resource name beyond the well-known ones.
    pub resources: BTreeMap<String, String>,
    /// The same for single objects, by name. That is how a test says that a plain limit is a share
    /// (`gpu.nvidia.com share`), a slice, or HAMi's.
    pub resources_of: BTreeMap<String, BTreeMap<String, String>>,
    /// Whether NVIDIA's driver shares its GPUs, so that a plain claim gets only a share.
    pub driver_shares: bool,
    /// Patterns for further paths that may differ, such as `\.nodeSelector\.pool$`.
    pub may_change: Vec<String>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// Containers whose limit became a claim.
    pub migrated: usize,
    /// Containers that still have their limit.
    pub left: usize,
    /// New claims, templates and device classes.
    pub generated: usize,
    pub wrong: Vec<String>,
}

/// Judges two manifest streams and panics on anything wrong.
#[track_caller]
pub fn assert_equivalent(before: &str, after: &str) -> Verdict {
    Judge::default().assert_equivalent(before, after)
}

/// The same, and expects that this many containers were migrated and none was left.
#[track_caller]
pub fn assert_migrated(before: &str, after: &str, containers: usize) {
    let verdict = assert_equivalent(before, after);
    assert_eq!((verdict.migrated, verdict.left), (containers, 0), "(migrated, left) in\n{after}");
}

impl Judge {
    pub fn allowing(mut self, path_pattern: &str) -> Self {
        self.may_change.push(path_pattern.to_owned());
        self
    }

    #[track_caller]
    pub fn assert_equivalent(&self, before: &str, after: &str) -> Verdict {
        let verdict = self.judge(&objects::parse(before), &objects::parse(after));
        let wrong = verdict.wrong.join("\n");
        assert!(wrong.is_empty(), "{wrong}\n--- before\n{before}\n--- after\n{after}");
        verdict
    }

    pub fn judge(&self, before: &[Value], after: &[Value]) -> Verdict {
        let known: BTreeSet<_> = before.iter().map(identity).collect();
        let (generated, mut kept): (Vec<_>, Vec<_>) = after.iter().partition(|object| {
            ["ResourceClaimTemplate", "ResourceClaim", "DeviceClass"]
                .iter()
                .any(|kind| object["kind"] == *kind)
                && !known.contains(&identity(object))
        });
        let wrong = clashes(&generated);
        let mut verdict = Verdict { generated: generated.len(), wrong, ..Verdict::default() };

        let mut originals: Vec<_> = before.iter().collect();
        originals.sort_by_cached_key(|object| identity(object));
        kept.sort_by_cached_key(|object| identity(object));
        let [was, is] = [&originals, &kept]
            .map(|objects| objects.iter().map(|object| identity(object)).collect::<Vec<_>>());
        if was != is {
            verdict.wrong.push(format!("objects were added, lost or renamed: {was:?} to {is:?}"));
            return verdict;
        }
        for (old, new) in originals.into_iter().zip(kept).filter(|(old, new)| !upgraded(old, new)) {
            let faults = self.judge_object(old, new, after, &mut verdict);
            verdict.wrong.extend(faults.iter().map(|fault| format!("{}: {fault}", identity(old))));
        }
        verdict
    }

    fn judge_object(
        &self,
        old: &Value,
        new: &Value,
        stream: &[Value],
        verdict: &mut Verdict,
    ) -> Vec<String> {
        let mut templates = objects::of_kind(stream, "ResourceClaimTemplate");
        templates.extend(objects::of_kind(stream, "ResourceClaim"));
        templates.retain(|template| namespace(template) == namespace(old));
        let mut judge = self.clone();
        let own = self.resources_of.get(&text(&old["metadata"]["name"]));
        judge.resources.extend(own.cloned().unwrap_or_default());
        let mut pair = pod::Pair { judge: &judge, templates, old: old.clone(), new: new.clone() };
        for pod in pod::find(old) {
            if let Err(fault) = pair.undo_migration(&pod, verdict) {
                return vec![fault];
            }
        }
        let mut paths = Vec::new();
        differences(&pruned(&pair.old), &pruned(&pair.new), "", &mut paths);
        let allowed = regex::RegexSet::new(&self.may_change).unwrap();
        paths.retain(|path| !allowed.is_match(path));
        paths.iter().map(|path| format!("{path} changed")).collect()
    }
}

fn namespace(object: &Value) -> &str {
    object["metadata"]["namespace"].as_str().unwrap_or_default()
}

fn identity(object: &Value) -> String {
    let metadata = &object["metadata"];
    let name = metadata.get("name").unwrap_or(&metadata["generateName"]);
    format!("{}/{}/{}", text(&object["kind"]), namespace(object), text(name))
}

fn clashes(generated: &[&Value]) -> Vec<String> {
    let mut earlier = BTreeMap::new();
    let clash = |object: &&Value| {
        let fault = match earlier.insert(identity(object), Value::clone(object))? {
            other if other != **object => ", with different contents",
            _ if object["kind"] == "ResourceClaim" => "",
            _ => return None,
        };
        Some(format!("{} is generated twice{fault}", identity(object)))
    };
    generated.iter().filter_map(clash).collect()
}

/// A DRA object that moved to another API version has another shape; the API server judges it.
fn upgraded(old: &Value, new: &Value) -> bool {
    text(&old["apiVersion"]).starts_with("resource.k8s.io/")
        && old["apiVersion"] != new["apiVersion"]
}

fn pruned(value: &Value) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(list) => list.is_empty(),
        _ => false,
    };
    match value {
        Value::Object(map) => map
            .iter()
            .map(|(key, value)| (key.as_str(), pruned(value)))
            .filter(|(key, value)| !(value.is_null() || OPTIONAL.contains(key) && is_empty(value)))
            .collect(),
        Value::Array(list) => list.iter().map(pruned).collect(),
        scalar => scalar.clone(),
    }
}

fn differences(old: &Value, new: &Value, path: &str, found: &mut Vec<String>) {
    let keys: BTreeSet<_> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    match (old, new) {
        _ if old == new => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) if !keys.is_empty() => {
            for key in keys {
                differences(&old[key], &new[key], &format!("{path}.{key}"), found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                differences(old, new, &format!("{path}[{index}]"), found);
            }
        }
        _ if COMPENSATION.is_match(path) && (old.is_null() || old == "auto" || old == "gpu") => {}
        _ => found.push(path.to_owned()),
    }
}
