//! An object on its way through a build, with where it came from.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::address::{Address, ListedPatch, ObjectOrigin};
use super::stored::StoredValue;
use crate::model::{DataPath, Gap, Unknown, Unknowns};

/// Kinds that `namespace:` leaves alone. Kustomize takes every kind it does not know, DeviceClass
/// included, to be namespaced.
const CLUSTER_SCOPED: &[&str] = &[
    "APIService",
    "CSIDriver",
    "CSINode",
    "CertificateSigningRequest",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "IngressClass",
    "MutatingWebhookConfiguration",
    "Namespace",
    "Node",
    "PersistentVolume",
    "PodSecurityPolicy",
    "PriorityClass",
    "RuntimeClass",
    "StorageClass",
    "ValidatingAdmissionPolicy",
    "ValidatingAdmissionPolicyBinding",
    "ValidatingWebhookConfiguration",
    "VolumeAttachment",
];

/// What makes an object unique in a build.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceId {
    pub api_version: String,
    pub kind: String,
    /// `default` where the object names none, and empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl ResourceId {
    pub fn of(object: &Value) -> Self {
        let kind = scalar_text(&object["kind"]);
        let namespace = match scalar_text(&object["metadata"]["namespace"]) {
            _ if CLUSTER_SCOPED.contains(&kind.as_str()) => String::new(),
            namespace if namespace.is_empty() => "default".to_owned(),
            namespace => namespace,
        };
        let name = scalar_text(&object["metadata"]["name"]);
        Self { api_version: scalar_text(&object["apiVersion"]), kind, namespace, name }
    }

    pub fn group_and_version(&self) -> (&str, &str) {
        self.api_version.split_once('/').unwrap_or(("", &self.api_version))
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.namespace.is_empty()
    }

    /// Whether the `group`, `version` and `kind` that `spec` gives, if any, are this object's.
    pub fn has_type(&self, spec: &Value) -> bool {
        let (group, version) = self.group_and_version();
        [("group", group), ("version", version), ("kind", &self.kind)]
            .iter()
            .all(|(field, own)| spec[field].as_str().is_none_or(|v| v.is_empty() || v == *own))
    }
}

impl fmt::Display for ResourceId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Tells apart the copies of one manifest in a build, whatever they are renamed to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub origin: ObjectOrigin,
    /// The entries of kustomizations that it came through, starting with the one that lists its file.
    pub route: Vec<Rc<Address>>,
    /// Of both, so that a long route is not read for each lookup.
    digest: u64,
}

impl Lineage {
    fn new(origin: ObjectOrigin, listed_at: Rc<Address>) -> Self {
        Self { digest: digest(&(&origin, &listed_at)), origin, route: vec![listed_at] }
    }

    pub(super) fn pass_through(&mut self, entry: &Rc<Address>) {
        self.digest = digest(&(self.digest, entry));
        self.route.push(entry.clone());
    }
}

impl Hash for Lineage {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.digest.hash(hasher);
    }
}

fn digest(value: &impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// A field that a replacement wrote.
#[derive(Clone, Debug)]
pub struct ReplacedField {
    pub at: DataPath,
    pub replacement: Address,
    /// The object that it was copied from.
    pub source: Option<ObjectOrigin>,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub value: StoredValue,
    pub unknowns: Unknowns,
    pub lineage: Lineage,
    pub id: ResourceId,
    /// Oldest first. Patches and name references still find the object under these.
    pub earlier_ids: Vec<ResourceId>,
    pub prefixes: Vec<Rc<str>>,
    pub suffixes: Vec<Rc<str>>,
    /// The patches that were applied to it, in order.
    pub patches: Vec<Rc<ListedPatch>>,
    pub replaced: Vec<ReplacedField>,
    /// The last name that a patch gave it, and the kustomization that lists the patch.
    pub patched_name: Option<(String, Arc<Path>)>,
    /// False for what a generator makes, and for kinds that are known to hold no pods.
    pub may_hold_pods: bool,
    /// How many components of this build were done when it joined.
    pub joined_at: usize,
    /// Whether a strategic-merge patch has changed a list in it, which depends on the schema.
    pub(super) has_merged_lists: bool,
    /// How much has been copied into it.
    pub(super) copied: CopyBudget,
}

impl Resource {
    pub(super) fn new(value: StoredValue, origin: ObjectOrigin, listed_at: Rc<Address>) -> Self {
        Self {
            id: ResourceId::of(&value),
            value,
            unknowns: Unknowns::default(),
            lineage: Lineage::new(origin, listed_at),
            earlier_ids: Vec::new(),
            prefixes: Vec::new(),
            suffixes: Vec::new(),
            patches: Vec::new(),
            replaced: Vec::new(),
            patched_name: None,
            may_hold_pods: false,
            joined_at: 0,
            has_merged_lists: false,
            copied: CopyBudget::default(),
        }
    }

    /// As a finished build holds it.
    pub(super) fn finish(mut self) -> Rc<Self> {
        self.value.release();
        Rc::new(self)
    }

    pub fn ids(&self) -> impl Iterator<Item = &ResourceId> {
        self.earlier_ids.iter().chain([&self.id])
    }

    /// Its identity where it is written.
    pub fn first_id(&self) -> &ResourceId {
        self.earlier_ids.first().unwrap_or(&self.id)
    }

    pub fn is_template(&self) -> bool {
        self.id.kind == "ResourceClaimTemplate"
    }

    /// Why nothing about it is certain, if that is so.
    pub fn wholly_unknown(&self) -> Option<&Arc<Unknown>> {
        self.unknowns.iter().find(|doubt| doubt.at.0.is_empty()).map(|doubt| &doubt.why)
    }

    /// Marks the value at `at` as unknown. The first cause is kept.
    pub(super) fn doubt(&mut self, at: DataPath, why: &Arc<Unknown>) {
        if !self.unknowns.iter().any(|doubt| at.starts_with(&doubt.at)) {
            self.unknowns.add(at, Gap::Value, why.clone());
        }
    }

    pub(super) fn value_mut(&mut self) -> &mut Value {
        self.value.to_mut()
    }

    pub(super) fn set_metadata(&mut self, field: &str, value: String) {
        DataPath::ROOT.key("metadata").key(field).set(self.value_mut(), value.into());
        self.earlier_ids.push(std::mem::replace(&mut self.id, ResourceId::of(&self.value)));
    }

    /// To be called after a change that may have renamed it.
    pub(super) fn update_id(&mut self) {
        let id = ResourceId::of(&self.value);
        if id != self.id {
            self.earlier_ids.push(std::mem::replace(&mut self.id, id));
        }
    }
}

/// Copies of copies can double an object at each step.
#[derive(Clone, Copy, Debug, Default)]
pub struct CopyBudget(usize);

impl CopyBudget {
    const MAX_VALUES: usize = 20_000;
    /// A long string counts as one value for each so many bytes.
    const BYTES_PER_VALUE: usize = 64;
    pub const EXCEEDED: &str =
        "copies into one object exceed the limit of 20,000 values or 256 levels";

    /// Counts a copy of `value` to a path of `depth` steps. False once there is too much.
    pub fn spend(&mut self, value: &Value, depth: usize) -> bool {
        let mut deepest = 0;
        if self.0 <= Self::MAX_VALUES {
            DataPath::walk(value, &mut |at, part| {
                self.0 += 1 + part.as_str().map_or(0, |text| text.len() / Self::BYTES_PER_VALUE);
                deepest = deepest.max(at.0.len());
            });
        }
        self.0 <= Self::MAX_VALUES && depth + deepest <= crate::syntax::yaml::MAX_DEPTH
    }
}

pub fn scalar_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
