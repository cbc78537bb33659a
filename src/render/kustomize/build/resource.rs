//! An object on its way through a build, with where it came from.

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::model::DataPath;
use crate::render::kustomize::site::{Listed, Origin, Site};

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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    pub api_version: String,
    pub kind: String,
    /// `default` where the object names none, and empty if it is cluster-scoped.
    pub namespace: String,
    pub name: String,
}

impl Id {
    pub fn of(object: &Value) -> Self {
        let kind = super::scalar_text(&object["kind"]);
        let namespace = match super::scalar_text(&object["metadata"]["namespace"]) {
            _ if CLUSTER_SCOPED.contains(&kind.as_str()) => String::new(),
            namespace if namespace.is_empty() => "default".to_owned(),
            namespace => namespace,
        };
        let name = super::scalar_text(&object["metadata"]["name"]);
        Self { api_version: super::scalar_text(&object["apiVersion"]), kind, namespace, name }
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

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.kind, self.name)
    }
}

/// Tells apart the copies of one manifest in a build, whatever they are renamed to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lineage {
    /// Where the object is written.
    pub origin: Origin,
    /// The kustomizations that it came through, starting with the one that lists its file.
    pub route: Vec<Site>,
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub value: Arc<Value>,
    pub lineage: Lineage,
    /// Oldest first. Patches and name references still find the object under these.
    pub earlier_ids: Vec<Id>,
    pub prefixes: Vec<String>,
    pub suffixes: Vec<String>,
    /// The patches that were applied to it, in order.
    pub patches: Vec<Listed>,
    /// False for an object that holds no pods, of which only the identity is kept.
    pub is_whole: bool,
    /// The first thing that happened to it that cannot be followed, and why not.
    pub obstacle: Option<(Site, DataPath, String)>,
}

impl Resource {
    pub fn new(value: Arc<Value>, is_whole: bool, origin: Origin, listed_by: &Site) -> Self {
        Self {
            value,
            lineage: Lineage { origin, route: vec![listed_by.clone()] },
            earlier_ids: Vec::new(),
            prefixes: Vec::new(),
            suffixes: Vec::new(),
            patches: Vec::new(),
            is_whole,
            obstacle: None,
        }
    }

    pub fn id(&self) -> Id {
        Id::of(&self.value)
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.earlier_ids.iter().cloned().chain([self.id()])
    }

    pub fn obstruct(&mut self, site: &Site, at: &DataPath, why: &str) {
        self.obstacle.get_or_insert_with(|| (site.clone(), at.clone(), why.to_owned()));
    }

    /// Its name where it is written.
    pub fn first_name(&self) -> String {
        self.earlier_ids.first().map_or_else(|| self.id().name, |id| id.name.clone())
    }

    pub fn remember_id(&mut self) {
        self.earlier_ids.push(self.id());
    }

    pub fn value_mut(&mut self) -> &mut Value {
        Arc::make_mut(&mut self.value)
    }

    pub fn set_metadata(&mut self, field: &str, value: impl Into<Value>) {
        if let Some(Value::Object(metadata)) = self.value_mut().get_mut("metadata") {
            metadata.insert(field.to_owned(), value.into());
        }
    }
}
