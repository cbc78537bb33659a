//! The accelerators that a release asks for, each with the place where it is written.

use std::collections::HashSet;

use serde_json::Value;

use super::installation::Installation;
use super::patches::Patch;
use super::present::TemplateReference;
use super::rendered::RenderedObject;
use super::stand_in::StandIn;
use crate::catalog::Catalog;
use crate::migrate::limits_in;
use crate::model::{Count, DataPath, Demand, Location, Workload};
use crate::text::Span;

/// One accelerator for one container. A limit and its equal request count once.
#[derive(Clone)]
pub struct Request {
    pub resource: String,
    pub count: Value,
    /// In the values; the root if they do not hold it.
    pub at: DataPath,
    pub location: Location,
    pub extent: Span,
}

impl Request {
    fn new(release: &Installation, at: DataPath, resource: &str, count: &Value) -> Self {
        let (location, extent) = release.documents.locate_value(release.release, &at);
        Self { resource: resource.into(), count: count.clone(), at, location, extent }
    }

    /// The limit at this path of the values.
    pub fn of_value(release: &Installation, at: &DataPath, values: &Value) -> Self {
        Self::new(release, at.clone(), at.last_key().unwrap_or_default(), at.get(values))
    }

    /// It asks for nothing, and shows where a refresh changes the release.
    pub fn of_claim(release: &Installation, reference: &TemplateReference) -> Self {
        if !reference.is_in_patch {
            return Self::new(release, reference.at.clone(), "", &Value::Null);
        }
        Self::of_patch(release, &reference.at)
    }

    /// It asks for nothing, and shows the patch at this path of what lists it.
    pub fn of_patch(release: &Installation, at: &DataPath) -> Self {
        let location = release.locate_patch(at);
        Self { location, ..Self::new(release, DataPath::ROOT, "", &Value::Null) }
    }

    pub fn demand(&self) -> Option<Demand> {
        let count = Count::of(&self.count).filter(|_| !self.resource.is_empty())?;
        Some(Demand { resource: self.resource.clone(), count })
    }

    pub fn workload(&self, release: &Installation) -> Workload {
        Workload {
            kind: "Release".into(),
            name: Some(&*release.release.name)
                .filter(|name| !name.is_empty())
                .unwrap_or(release.owner)
                .into(),
            namespace: release.release.namespace.clone(),
            location: self.location.clone(),
            extent: self.extent,
        }
    }
}

/// The path of each request in some data.
pub fn paths(data: &Value, catalog: &Catalog) -> Vec<DataPath> {
    let (mut found, mut seen) = (limits_in(data, catalog), HashSet::new());
    found.retain(|at| {
        !at.get(data).is_null() && seen.insert((at.parent().parent(), at.0.last().cloned()))
    });
    found
}

/// The requests in the values, and apart from them those of workloads that are switched off.
pub fn in_values(
    release: &Installation,
    values: &Value,
    stand_ins: &[StandIn],
) -> (Vec<Request>, Vec<Request>) {
    let used: HashSet<_> = stand_ins.iter().flat_map(|it| &it.resources).collect();
    let unused: HashSet<_> = stand_ins.iter().flat_map(|it| &it.unused_resources).collect();
    let written = paths(values, &release.cx.config.catalog)
        .into_iter()
        .map(|at| Request::of_value(release, &at, values));
    let (mut live, idle): (Vec<_>, Vec<_>) = written.partition(|request| {
        let resources = request.at.parent().parent();
        used.contains(&resources) || !unused.contains(&resources)
    });
    let implied = stand_ins.iter().flat_map(|it| &it.implied);
    live.extend(implied.map(|it| Request::new(release, it.at.clone(), &it.resource, &it.count)));
    (live, idle)
}

/// Those that its patches add. Kustomize's source reports the ones of a kustomization.
pub fn in_patches(release: &Installation, patches: &[Patch]) -> Vec<Request> {
    let mut found = Vec::new();
    for patch in patches.iter().filter(|_| !release.shares_patches()) {
        let limits = patch.limits(&release.cx.config.catalog).into_iter();
        found.extend(limits.filter(|(_, count)| !count.is_null()).map(|(resource, count)| {
            Request {
                location: release.locate_patch(&patch.at),
                ..Request::new(release, DataPath::ROOT, &resource, &count)
            }
        }));
    }
    found
}

/// Those that the chart prints, each shown at one of `written` that is like it.
pub fn in_objects(
    release: &Installation,
    objects: &[RenderedObject],
    mut written: Vec<Request>,
) -> Vec<Request> {
    let (catalog, mut found) = (&release.cx.config.catalog, Vec::<Request>::new());
    let is_inert = |object: &Value| catalog.kind_of(object).is_some_and(|kind| kind.inert);
    for object in objects.iter().map(|it| &it.value).filter(|object| !is_inert(object)) {
        for at in paths(object, catalog) {
            let (resource, count) = (at.last_key().unwrap_or_default(), at.get(object));
            let is_alike = |request: &Request| request.resource == resource;
            let position = (written.iter().position(|it| is_alike(it) && it.count == *count))
                .or_else(|| written.iter().position(is_alike));
            let shown = (position.map(|position| written.remove(position)))
                .or_else(|| found.iter().find(|it| is_alike(it)).cloned())
                .unwrap_or_else(|| Request::new(release, DataPath::ROOT, resource, count));
            found.push(Request { count: count.clone(), ..shown });
        }
    }
    found
}
