//! The patches that a deployer applies to what a chart prints.

use std::path::Path;

use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::deploy::{Deployer, Release};
use crate::model::{Count, Data, DataPath, Unknown};
use crate::render::kustomize::json_patch;
use crate::repository::Repository;
use crate::syntax::yaml;

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    /// Null for a merge patch that names its object, and fails without it.
    pub target: Value,
    /// A list of JSON operations, or a merge patch.
    pub body: Value,
    /// Its entry in what lists it.
    pub at: DataPath,
}

/// In the order in which they are applied. `lister` is the HelmRelease, the kustomization, or the
/// entry of helmfile's `releases`.
pub fn listed(
    release: &Release,
    lister: &Value,
    repository: &Repository,
) -> Result<Vec<Patch>, Box<Unknown>> {
    let lists = |holder: DataPath, keys: &[&str]| {
        Vec::from_iter(keys.iter().flat_map(|key| holder.key(key).expand(lister, "*")))
    };
    let of_kustomization = |at| lists(at, &["patchesStrategicMerge", "patches", "patchesJson6902"]);
    let entries = match release.deployer {
        Deployer::Flux => {
            (DataPath::ROOT.expand(lister, "spec.postRenderers.*.kustomize").into_iter())
                .flat_map(of_kustomization)
                .collect()
        }
        Deployer::Kustomize => of_kustomization(DataPath::ROOT),
        Deployer::Helmfile => {
            let programs = ["postRenderer", "transformers"];
            if let Some(key) = programs.iter().find(|key| !lister[key].is_null()) {
                return Err(unreadable(format!("its `{key}` may change its pods")).into());
            }
            lists(DataPath::ROOT, &["jsonPatches", "strategicMergePatches"])
        }
        Deployer::ArgoCd | Deployer::Wrapper | Deployer::Controller => Vec::new(),
    };
    let folder = release.declaration.file.path.parent().unwrap_or(Path::new(""));
    let mut patches = Vec::new();
    for at in entries {
        let found = read(at.get(lister), folder, repository)
            .ok_or_else(|| unreadable(format!("the patch at `{at}` cannot be read")))?;
        patches.extend(found.into_iter().map(|(target, body)| Patch {
            target,
            body,
            at: at.clone(),
        }));
    }
    Ok(patches)
}

fn unreadable(cause: String) -> Unknown {
    Unknown { cause: cause.into(), help: "migrate this release by hand".into(), location: None }
}

/// The targets and bodies of an entry, which is a patch, its text, or the path of its file.
fn read(entry: &Value, folder: &Path, repository: &Repository) -> Option<Vec<(Value, Value)>> {
    let file = |path: &str| repository.read(&repository.resolve(folder, path)?).ok();
    let bodies = match entry.get("patch").or(entry.get("path")).unwrap_or(entry) {
        Value::String(text) if text.contains(':') => yaml::values(text).ok()?,
        Value::String(path) => yaml::values(&file(path)?.text).ok()?,
        body => vec![body.clone()],
    };
    let with_target = |body: Value| match body.get("patch") {
        // In helmfile's files, the target is beside the operations.
        Some(operations) => (body["target"].clone(), operations.clone()),
        None => (entry["target"].clone(), body),
    };
    Some(bodies.into_iter().map(with_target).collect())
}

impl Patch {
    /// What it writes, as one merge patch for each operation. A null removes.
    fn effects(&self) -> Vec<Value> {
        let effect = |operation: &Value| {
            let keys = json_patch::keys(&operation["path"]);
            keys.iter().rfold(operation["value"].clone(), |value, key| json!({key: value}))
        };
        match &self.body {
            Value::Array(operations) => {
                let writes = |it: &&Value| ["add", "replace", "remove"].contains(&it["op"].text());
                operations.iter().filter(writes).map(effect).collect()
            }
            body => vec![body.clone()],
        }
    }

    /// Each limit that it sets or removes: the resource, and its count or null.
    pub fn limits(&self, catalog: &Catalog) -> Vec<(String, Value)> {
        let mut found = Vec::new();
        for effect in self.effects() {
            DataPath::walk(&effect, &mut |at, count| {
                let resource = at.last_key().filter(|name| catalog.resource(name).is_some());
                let is_zero = !count.is_null() && Count::of(count) == Some(Count::ZERO);
                if at.parent().last_key() == Some("limits") && !is_zero {
                    found.extend(resource.map(|name| (name.to_owned(), count.clone())));
                }
            });
        }
        found
    }

    /// Whether one of its own operations makes the list that `append` adds an item to.
    pub fn creates_list_of(&self, append: &Value) -> bool {
        let list = append["path"].text().strip_suffix("/-");
        self.body.items().iter().any(|it| it["op"] == "add" && it["path"].as_str() == list)
    }

    /// Whether it is a merge patch that only names an object, to fail if there is none.
    pub fn is_guard(&self) -> bool {
        let has_only = |value: &Value, keys: &[&str]| {
            value.is_object() && value.entries().all(|(key, _)| keys.contains(&key.as_str()))
        };
        self.target.is_null()
            && has_only(&self.body, &["apiVersion", "kind", "metadata"])
            && has_only(&self.body["metadata"], &["name", "namespace"])
    }

    pub fn guards(&self, other: &Patch) -> bool {
        self.is_guard() && self.names_target_of(other)
    }

    fn names_target_of(&self, other: &Patch) -> bool {
        self.target.is_null()
            && self.body["kind"] == other.target["kind"]
            && other.target["name"] == self.body.name()
    }

    /// Whether the build fails unless this patch finds its object, by itself or through one of `all`.
    fn must_match(&self, all: &[Patch]) -> bool {
        self.target.is_null() || all.iter().any(|other| other.names_target_of(self))
    }
}

/// A limit that a patch is sure to remove.
pub struct Removal {
    resource: String,
    /// The count that the patch tests for.
    count: Option<Value>,
}

impl Removal {
    pub fn takes(&self, resource: &str, count: &Value) -> bool {
        self.resource == resource
            && self.count.as_ref().is_none_or(|tested| Count::of(tested) == Count::of(count))
    }
}

pub fn removals(patches: &[Patch], catalog: &Catalog) -> Vec<Removal> {
    let mut found = Vec::new();
    for patch in patches {
        let limits = patch.limits(catalog).into_iter();
        let mut tests = Vec::from_iter(patch.body.items().iter().filter(|it| it["op"] == "test"));
        for (resource, _) in
            limits.filter(|(_, count)| count.is_null() && patch.must_match(patches))
        {
            let tail = ["limits".to_owned(), resource.clone()];
            let test = tests.iter().position(|it| json_patch::keys(&it["path"]).ends_with(&tail));
            found.push(Removal {
                resource,
                count: test.map(|at| tests.remove(at)["value"].clone()),
            });
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_removal_counts_only_with_a_guard_and_for_the_count_that_it_tests() {
        let path = "/spec/containers/0/resources/limits/nvidia.com~1gpu";
        let patch = |target, body| Patch { target, body, at: DataPath::ROOT };
        let operations =
            json!([{"op": "test", "path": path, "value": 2}, {"op": "remove", "path": path}]);
        let removal = patch(json!({"kind": "Pod", "name": "p"}), operations);
        let guard = patch(Value::Null, json!({"kind": "Pod", "metadata": {"name": "p"}}));

        let found = removals(&[guard, removal.clone()], &Catalog::default());
        assert!(found[0].takes("nvidia.com/gpu", &json!("2")));
        assert!(!found[0].takes("nvidia.com/gpu", &json!(4)));
        assert!(removals(&[removal], &Catalog::default()).is_empty());
    }
}
