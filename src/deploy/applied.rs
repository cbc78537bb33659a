//! An object as a deployer applies it.

use std::cell::OnceCell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::delivery::Delivery;
use super::reader::{Reader, has_placeholder};
use super::release::Companion;
use super::variables::Variables;
use crate::dra::is_subdomain;
use crate::migrate::hazards::Clusters;
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::{Address, ListedPatch, Resource, Selector};

pub struct Applied {
    /// As it is built, before variables are substituted.
    pub resource: Rc<Resource>,
    pub delivery: Rc<Delivery>,
    substituted: OnceCell<Value>,
}

impl Applied {
    pub fn new(resource: Rc<Resource>, delivery: Rc<Delivery>) -> Self {
        Self { resource, delivery, substituted: OnceCell::new() }
    }

    pub fn value(&self) -> &Value {
        match self.variables() {
            Some(variables) => {
                self.substituted.get_or_init(|| variables.in_value(&self.resource.value))
            }
            None => &self.resource.value,
        }
    }

    /// For a part of it as it is built.
    pub fn substitute(&self, part: &Value) -> Value {
        self.variables().map_or_else(|| part.clone(), |variables| variables.in_value(part))
    }

    fn variables(&self) -> Option<&Variables> {
        let metadata = &self.resource.value["metadata"];
        let is_exempt = ["labels", "annotations"]
            .iter()
            .any(|field| metadata[field]["kustomize.toolkit.fluxcd.io/substitute"] == "disabled");
        self.delivery.variables.as_ref().filter(|_| !is_exempt)
    }

    /// Where it is written.
    pub fn address(&self) -> &Address {
        &self.resource.lineage.origin.address
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.resource.id.kind == kind && self.resource.value.group() == group
    }

    /// `None` if it cannot be told.
    pub fn namespace(&self) -> Option<&str> {
        let namespace = self.value().namespace().or(self.delivery.default_namespace.as_deref());
        namespace.filter(|namespace| !has_placeholder(namespace))
    }

    pub fn clusters(&self) -> Option<Clusters> {
        self.delivery.cluster.clone().map(|cluster| [cluster].into())
    }

    /// Why its `spec` may not be what it shows.
    pub fn doubt(&self) -> Option<&Unknown> {
        let doubt = self.resource.unknowns.iter().find(|doubt| {
            doubt.at.0.is_empty() || doubt.at.starts_with(&DataPath::ROOT.key("spec"))
        });
        doubt.map(|doubt| &*doubt.why)
    }

    /// How a new manifest beside it would be deployed.
    pub fn companion(&self, reader: &Reader) -> Companion {
        let Resource { lineage, prefixes, suffixes, .. } = &*self.resource;
        let lister = lineage.route.first().map(|entry| &entry.file);
        let kustomization = lister.filter(|file| reader.graph.is_kustomization(file)).cloned();
        let folder = kustomization.as_ref().unwrap_or(&self.address().file).parent();
        // Each transformer that sets the namespace or the name leaves an identity behind.
        let ids = Vec::from_iter(self.resource.ids());
        let is_stamped = ids.windows(2).any(|pair| pair[0].name == pair[1].name);

        Companion::Folder {
            folder: folder.map(Into::into).unwrap_or_default(),
            kustomization,
            stamped_namespace: self.value().namespace().filter(|_| is_stamped).map(Into::into),
            is_renamed: !prefixes.is_empty() || !suffixes.is_empty(),
            obstacle: self.delivery.file_obstacle.clone().or_else(|| self.wide_patch(reader)),
        }
    }

    /// A patch of it that would also select a template, which has the same labels and namespace.
    fn wide_patch(&self, reader: &Reader) -> Option<Unknown> {
        let template = json!({"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaimTemplate"});
        let is_wide = |listed: &&Rc<ListedPatch>| {
            let [entry, patch] = [&listed.entry, &listed.patch].map(|it| reader.workspace.get(it));
            let is_of_metadata =
                |key: &String| ["apiVersion", "kind", "metadata"].contains(&&**key);
            entry["target"].is_object()
                && Selector::new(&entry["target"]).admits_type_of(&template)
                && entry["target"]["annotationSelector"].text().is_empty()
                && !is_subdomain(entry["target"]["name"].text())
                && (patch.is_array() || !patch.entries().all(|(key, _)| is_of_metadata(key)))
        };
        let ListedPatch { entry, .. } = &**self.resource.patches.iter().find(is_wide)?;
        let help = format!("set `kind: {}` in that patch's `target`", self.resource.id.kind);
        Some(reader.unknown(entry, "a patch for objects of any kind would change it too", help))
    }
}
