//! A workload as the cluster has it, with a record of who wrote each of its limits.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::amount::Amount;
use crate::migrate::SIDES;
use crate::model::{Data, DataPath};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// Where the built-in kinds keep their pod spec, outermost last.
const POD_SPECS: [&str; 3] = ["spec.jobTemplate.spec.template.spec", "spec.template.spec", "spec"];

/// A kind whose containers an apply merges by name. Those of a custom resource are replaced whole.
#[derive(PartialEq)]
pub struct BuiltIn {
    pub group: &'static str,
    pub kind: &'static str,
}

pub static BUILT_IN: [BuiltIn; 7] = [
    BuiltIn { group: "apps", kind: "Deployment" },
    BuiltIn { group: "apps", kind: "StatefulSet" },
    BuiltIn { group: "apps", kind: "DaemonSet" },
    BuiltIn { group: "apps", kind: "ReplicaSet" },
    BuiltIn { group: "batch", kind: "Job" },
    BuiltIn { group: "batch", kind: "CronJob" },
    BuiltIn { group: "", kind: "ReplicationController" },
];

impl BuiltIn {
    pub(super) fn path(&self) -> String {
        let root =
            if self.group.is_empty() { "api".into() } else { format!("apis/{}", self.group) };
        format!("/{root}/v1/{}s", self.kind.to_lowercase())
    }
}

#[derive(Debug)]
pub struct LiveWorkload {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub replicas: Option<usize>,
    pub is_finished: bool,
    /// The keys that lead to its pod spec, joined by dots.
    pub pod_spec: &'static str,
    /// For extended resources only.
    pub limits: Vec<LiveLimit>,
    /// Every manager of any of its fields. `kubectl get` leaves them out unless it is asked.
    pub managers: Vec<FieldManager>,
    pub is_of_helm: bool,
}

#[derive(Debug)]
pub struct LiveLimit {
    /// `containers` or `initContainers`.
    pub list: &'static str,
    pub container: String,
    /// `limits` or `requests`.
    pub side: &'static str,
    pub resource: String,
    /// Whether the last client-side apply wrote it.
    pub was_applied: bool,
    /// Indices into [`LiveWorkload::managers`].
    pub owners: Vec<usize>,
}

#[derive(Debug)]
pub struct FieldManager {
    pub name: String,
    pub is_server_side: bool,
}

impl LiveWorkload {
    /// All but its kind.
    pub(super) fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let has_containers =
            |keys: &&str| DataPath::ROOT.keys(keys).get(object)["containers"].is_array();
        let pod_spec = POD_SPECS.into_iter().find(has_containers).unwrap_or_default();
        let manager = |entry: &Value| FieldManager {
            name: entry["manager"].text().to_owned(),
            is_server_side: entry["operation"] == "Apply",
        };
        let has_ended = |condition: &Value| {
            ["Complete", "Failed"].contains(&condition["type"].text())
                && condition["status"] == "True"
        };
        Self {
            kind: "",
            namespace: object.namespace().unwrap_or("default").to_owned(),
            name: object.name().to_owned(),
            replicas: object["spec"]["replicas"].as_u64().and_then(|count| count.try_into().ok()),
            is_finished: object["status"]["conditions"].items().iter().any(has_ended),
            pod_spec,
            limits: limits(object, pod_spec),
            managers: metadata["managedFields"].items().iter().map(manager).collect(),
            is_of_helm: metadata["annotations"]["meta.helm.sh/release-name"].is_string(),
        }
    }
}

impl<'de> Deserialize<'de> for LiveWorkload {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(|object| Self::of(&object))
    }
}

fn limits(object: &Value, pod_spec: &str) -> Vec<LiveLimit> {
    let (metadata, at) = (&object["metadata"], DataPath::ROOT.keys(pod_spec));
    let applied: Value =
        serde_json::from_str(metadata["annotations"][LAST_APPLIED].text()).unwrap_or_default();
    let mut limits = Vec::new();
    for list in ["initContainers", "containers"] {
        for container in at.get(object)[list].items() {
            let name = &container["name"];
            let as_applied = at.get(&applied)[list].items().iter().find(|it| it["name"] == *name);
            for side in SIDES {
                let resources = container["resources"][side].entries();
                let asked = resources.filter(|(resource, count)| {
                    resource.contains('/') && Amount::of(count).is_some_and(Amount::is_positive)
                });
                limits.extend(asked.map(|(resource, _)| {
                    let fields = pod_spec.split('.').chain([list]).map(|key| format!("f:{key}"));
                    let path = fields
                        .chain([format!("k:{}", json!({"name": name}))])
                        .chain(["resources", side, resource].map(|key| format!("f:{key}")));
                    LiveLimit {
                        list,
                        container: name.text().to_owned(),
                        side,
                        resource: resource.clone(),
                        was_applied: as_applied
                            .is_some_and(|it| !it["resources"][side][resource].is_null()),
                        owners: owners(metadata, &Vec::from_iter(path)),
                    }
                }));
            }
        }
    }
    limits
}

/// The entries of `managedFields` that have this path.
fn owners(metadata: &Value, path: &[String]) -> Vec<usize> {
    let entries = metadata["managedFields"].items();
    let owns = |at: &usize| path.iter().try_fold(&entries[*at]["fieldsV1"], Value::get).is_some();
    (0..entries.len()).filter(owns).collect()
}
