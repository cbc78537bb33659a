//! Claims and templates, whose spec the API server lets nobody change.

use serde_json::Value;

use super::kinds::is_dra;
use crate::dra::{ClaimSpec, KubeVersion, Stated, text_has_placeholder};
use crate::model::{Data, DataPath};
use crate::render::{Bundle, Object};

/// Annotations that make a deployer delete the object and create it anew, each with a part of its value.
const RECREATED: [(&str, &str); 4] = [
    ("helm.sh/hook", ""),
    ("argocd.argoproj.io/hook", ""),
    ("argocd.argoproj.io/sync-options", "force=true"),
    ("kustomize.toolkit.fluxcd.io/force", "enabled"),
];

/// Kind, namespace and name. The last two may be stand-ins.
pub type ObjectKey<'a> = (&'a str, Option<&'a str>, &'a str);

pub fn key_of(object: &Object) -> ObjectKey<'_> {
    (object.value["kind"].text(), object.value.namespace(), object.value.name())
}

pub struct Immutable<'a> {
    pub object: &'a Object,
    pub bundle: usize,
    /// Equal for two that the API server takes for the same. `None` if it is not wholly known.
    pub spec: Option<String>,
}

impl<'a> Immutable<'a> {
    pub fn all_in(bundles: &'a [Bundle]) -> impl Iterator<Item = Self> {
        bundles.iter().enumerate().flat_map(|(bundle, Bundle { objects, .. })| {
            objects.iter().filter_map(move |object| {
                let root = object.root();
                let spec = ClaimSpec::of(&root).filter(|_| is_dra(&root))?;
                let is_named = object.value["metadata"]["name"].is_string();
                let is_known = root.key("spec").doubt_within().is_none() && !root.is_conditional();
                let spec = comparable(spec, &object.value).filter(|_| is_known);
                (is_named && !is_recreated(&object.value)).then_some(Self { object, bundle, spec })
            })
        })
    }

    pub fn name_path() -> DataPath {
        DataPath::ROOT.keys("metadata.name")
    }
}

fn is_recreated(object: &Value) -> bool {
    RECREATED.iter().any(|(key, part)| {
        let value = object["metadata"]["annotations"][key].as_str();
        value.is_some_and(|value| value.to_ascii_lowercase().contains(part))
    })
}

/// The same in every API version, and with or without what the server fills in.
fn comparable(mut spec: ClaimSpec, object: &Value) -> Option<String> {
    let requests = spec.requests.items.iter_mut();
    for alternative in requests.flat_map(|request| &mut request.alternatives.items) {
        if !alternative.wants_all() {
            alternative.count = Stated::Known(alternative.device_count()?);
            alternative.allocation_mode = Stated::Absent;
        }
        for toleration in &mut alternative.tolerations.items {
            if toleration.operator.shown() == "Equal" {
                toleration.operator = Stated::Absent;
            }
        }
    }
    let mut parts = vec![spec.to_value(KubeVersion::default())];
    for key in ["labels", "annotations"] {
        let entries = object["spec"]["metadata"][key].as_object();
        parts.push(entries.cloned().unwrap_or_default().into());
    }
    let mut whole = Value::Array(parts);
    whole.sort_all_objects();
    Some(whole.to_string()).filter(|text| !text_has_placeholder(text))
}
