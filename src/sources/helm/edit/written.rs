//! Where the pods that a chart renders are written, gathered over all of its renders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::dra::Role;
use crate::migrate::{self, Migrated, Site};
use crate::model::{Data, DataPath};
use crate::render::helm::{Printed, PrintedObject, Template, Trail};

pub const KUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

/// By file, and by the offset of the key above the pod's fields.
pub type WrittenPods = BTreeMap<(Arc<Path>, usize), WrittenPod>;

pub struct WrittenPod {
    pub template: Arc<Template>,
    /// The offset of the key at the top of its object under which it stands.
    pub root: usize,
    /// Those that had a limit, by their offset.
    pub resources: BTreeMap<usize, WrittenResources>,
    pub kinds: BTreeSet<String>,
    /// Whether its requests had to be plain for Kueue or its operator's scheduler, in each render.
    pub is_queued: BTreeSet<bool>,
    pub is_hook: bool,
    /// The accelerators for which its operator needs the limit.
    pub keeps: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct WrittenResources {
    pub is_init: bool,
    /// Whether an action prints them together with their container, as an item of the list.
    pub is_listed: bool,
}

/// Adds the pods of one object. `None` if they are not written as plain pod specs in one template.
pub fn gather(
    pods: &mut WrittenPods,
    printed: &Printed,
    object: &PrintedObject,
    migrated: &Migrated,
    catalog: &Catalog,
) -> Option<()> {
    let value = &object.value;
    let limits = migrate::limits_in(value, catalog);
    let has_limit = |resources: &DataPath| limits.iter().any(|limit| limit.starts_with(resources));
    for site in migrate::sites(value, catalog).iter().filter(|site| has_limit(&site.spec)) {
        if site.kind.adapter.is_some() || !site.holder.0.is_empty() || !object.prefix.0.is_empty() {
            return None;
        }
        let offset = |at: &DataPath| printed.key_span(object, at).start;
        let body = &printed.piece_at(offset(&site.spec)).trail;
        let in_body = |at: &DataPath, must_be_text: bool| {
            let own = &printed.piece_at(offset(at)).trail;
            let trail = std::iter::successors(Some(own), |trail| trail.caller.as_ref())
                .find(|trail| is_beside(trail, body))?;
            match Arc::ptr_eq(trail, own) && trail.is_text {
                true => Some(printed.source_offset(offset(at))),
                false => (!must_be_text).then_some(trail.node.start),
            }
        };
        let root = in_body(&DataPath(site.spec.0[..1].to_vec()), true)?;
        let pod = pods
            .entry((body.template.file.path.clone(), in_body(&site.spec, true)?))
            .or_insert_with(|| WrittenPod {
                template: body.template.clone(),
                root,
                resources: BTreeMap::new(),
                kinds: BTreeSet::new(),
                is_queued: BTreeSet::new(),
                is_hook: false,
                keeps: BTreeSet::new(),
            });
        for container in site.containers.iter().filter(|container| has_limit(&container.resources))
        {
            let at = in_body(&container.resources, false)?;
            let is_listed = in_body(&container.at.key("name"), false) == Some(at);
            pod.resources
                .insert(at, WrittenResources { is_init: container.role == Role::Init, is_listed });
        }
        pod.kinds.insert(value["kind"].text().to_owned());
        pod.is_queued.insert(is_queued(value, site));
        pod.is_hook |= is_hook(migrated);
        pod.keeps.extend(site.kind.keeps.keys().cloned());
    }
    Some(())
}

/// Whether two nodes ran in one call of one template.
fn is_beside(a: &Trail, b: &Trail) -> bool {
    let place = |trail: &Trail| {
        trail.caller.as_ref().map(|caller| (caller.template.file.path.clone(), caller.node))
    };
    a.template.file.path == b.template.file.path && place(a) == place(b)
}

pub fn is_hook(migrated: &Migrated) -> bool {
    migrated.templates.iter().any(|template| !template["metadata"]["annotations"].is_null())
}

pub fn is_queued(object: &Value, site: &Site) -> bool {
    let holders = (0..=site.spec.0.len()).map(|depth| DataPath(site.spec.0[..depth].to_vec()));
    let is_labelled = |holder: DataPath| {
        ["labels", "annotations"]
            .iter()
            .any(|field| holder.get(object)["metadata"][field].get(KUEUE_LABEL).is_some())
    };
    site.kind.queued || site.kind.scheduler.is_some() || holders.into_iter().any(is_labelled)
}
