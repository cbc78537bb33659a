//! The objects of each program, for the rules that check claims.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::read::{Analysis, Project, Site, manifest};
use super::review::{Case, namespaces};
use crate::migrate::Context;
use crate::model::{DataPath, UNKNOWN};
use crate::render::Bundle;
use crate::render::bundle::{MERGED, OPEN, Object, Origin};
use crate::repository::Topics;
use crate::syntax::typescript::{Kind, Shape};

pub(super) fn bundles(cx: &Context, project: &Project, topics: Topics) -> Vec<Bundle> {
    let analysis = Analysis::new(project, &cx.config.catalog);
    let mut by_package: BTreeMap<&Path, Vec<Object>> = BTreeMap::new();
    for site in &analysis.sites {
        let path = &site.call.module.file.path;
        let mut values = objects(cx, &analysis, site);
        values.retain(|value| cx.repository.topics_in(&value.to_string()).any_of(topics));
        let object = |value| Object {
            value,
            path: path.clone(),
            extent: site.call.statement().span(),
            unknowns: Default::default(),
            origin: origin(site),
        };
        by_package
            .entry(manifest::package_of(cx.repository, path))
            .or_default()
            .extend(values.into_iter().map(object));
    }
    by_package.retain(|_, objects| !objects.is_empty());
    by_package
        .into_iter()
        .map(|(path, objects)| Bundle { path: path.to_owned(), objects })
        .collect()
}

/// The site's own object comes last, after the templates that a helper is known to make for it.
fn objects<'p>(cx: &Context, analysis: &Analysis<'p>, site: &Site<'p>) -> Vec<Value> {
    let (claimed, pending): (Vec<_>, Vec<_>) = site
        .limits(analysis.catalog)
        .into_iter()
        .partition(|limit| analysis.is_claimed(site, limit));
    let mut object = site.object(analysis.catalog);
    if let Some(slot) =
        DataPath::ROOT.keys("metadata.name").make(&mut object).filter(|name| name.is_null())
    {
        *slot = site.generated_name().into();
    }
    if let (Some(slot @ Value::Null), [only]) = (
        DataPath::ROOT.keys("metadata.namespace").make(&mut object),
        &namespaces(analysis, site)[..],
    ) {
        *slot = only.as_str().into();
    }
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|_, value| !value.is_null());
    }
    let mut objects = Vec::new();
    if !claimed.is_empty() && claimed.iter().all(|limit| limit.shape.is_constant()) {
        let mut case = Case::new(cx, analysis, site, claimed);
        case.sample["metadata"] = object["metadata"].clone();
        if let Ok(Some(migrated)) = case.migrate(&case.sample) {
            (object, objects) = (migrated.object, migrated.templates);
        }
    }
    for limit in pending {
        let count = Some(limit.count().to_value())
            .filter(|count| !count.is_null())
            .unwrap_or(UNKNOWN.to_string().into());
        limit.path.set(&mut object, count);
    }
    objects.push(object);
    objects.retain(|object| object["kind"].is_string());
    objects
}

fn origin(site: &Site) -> Origin {
    let mut entries = Vec::new();
    for (path, part) in site.shape.walk() {
        let (is_map, is_list) =
            (matches!(part.kind, Kind::Map { .. }), matches!(part.kind, Kind::List(_)));
        let is_open = (is_map && part.is_open()) || (is_list && !part.certain);
        let is_optional = |child: &Shape| !child.certain && !child.is_open();
        let has_branches = match &part.kind {
            Kind::Map { entries, .. } => {
                part.literals.len() > 1
                    || entries.iter().filter(|(_, child)| is_optional(child)).count() > 1
            }
            _ => is_list && !part.certain,
        };
        let own = (path.0.is_empty() || !part.setters.is_empty()).then(|| path.clone());
        let marks =
            [(is_open, OPEN), (has_branches, MERGED)].into_iter().filter(|(holds, _)| *holds);
        entries.extend(
            own.into_iter()
                .chain(marks.map(|(_, mark)| path.key(mark)))
                .map(|at| (at, site.locate(&path))),
        );
    }
    Origin::Traced(entries)
}
