//! The objects of each program, for the rules that check claims.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use super::candidate::Candidate;
use crate::migrate::Context;
use crate::model::{DataPath, Gap};
use crate::render::cdk8s::interpreter::STAND_IN;
use crate::render::cdk8s::{Analysis, Construct, manifest};
use crate::render::{Bundle, Object};

pub(super) fn bundles(cx: &Context, analysis: &Analysis) -> Vec<Bundle> {
    let mut by_package: BTreeMap<&Path, Vec<Object>> = BTreeMap::new();
    for construct in &analysis.constructs {
        let package = manifest::package_of(cx.repository, &construct.call.module.file.path);
        by_package.entry(package).or_default().extend(objects(cx, analysis, construct));
    }
    let bundle = |(path, objects): (&Path, _)| Bundle { path: path.to_owned(), objects };
    by_package.into_iter().map(bundle).collect()
}

/// The construct's own object comes last, after the templates that a helper is known to make for it.
fn objects<'p>(cx: &Context, analysis: &Analysis<'p>, construct: &Construct<'p>) -> Vec<Object> {
    let (mut value, mut gaps) =
        (construct.object(analysis.catalog), construct.gaps(analysis.catalog));
    if !value["kind"].is_string() {
        return Vec::new();
    }
    let [name, namespace] =
        ["name", "namespace"].map(|key| DataPath::ROOT.key("metadata").key(key));
    if name.get(&value).is_null() {
        let generated = construct.name_of(&value);
        name.set(&mut value, generated.into());
        gaps.push((name.clone(), Gap::Value));
    }
    if let (Value::Null, [only]) = (namespace.get(&value), &analysis.namespaces(construct)[..]) {
        namespace.set(&mut value, only.as_str().into());
    }

    let limits = construct.limits(analysis.catalog).into_iter();
    let (claimed, pending): (Vec<_>, Vec<_>) =
        limits.partition(|limit| analysis.is_claimed(construct, limit));
    let mut templates = Vec::new();
    if !claimed.is_empty() && claimed.iter().all(|limit| limit.tree.is_constant()) {
        let mut candidate = Candidate::new(cx, analysis, construct, claimed);
        candidate.sample["metadata"] = value["metadata"].clone();
        if let Ok(Some(migrated)) = candidate.migrate(&candidate.sample) {
            (value, templates) = (migrated.object, migrated.templates);
        }
    }
    // Templates are named after the workload.
    if gaps.iter().any(|(at, _)| *at == name) {
        DataPath::walk(&value, &mut |at, part| {
            let is_reference = at.last_key() == Some("resourceClaimTemplateName")
                && templates.iter().any(|template| template["metadata"]["name"] == *part);
            gaps.extend(is_reference.then(|| (at.clone(), Gap::Value)));
        });
    }
    for limit in pending {
        let is_unknown = limit.count().is_stand_in() || limit.count().is_absent();
        limit
            .path
            .set(&mut value, if is_unknown { STAND_IN.into() } else { limit.count().to_value() });
        gaps.extend(is_unknown.then_some((limit.path, Gap::Value)));
    }

    let object = |value, gaps: Vec<_>| Object {
        value,
        path: construct.call.module.file.path.clone(),
        extent: construct.call.statement().span(),
        unknowns: construct.unknowns(gaps),
        origin: construct.origin(),
    };
    let with_inherited_gaps = |template: Value| {
        let mut inherited = gaps.clone();
        inherited.retain(|(at, gap)| {
            *gap == Gap::Value && at.starts_with(&name.parent()) && at.get(&template).is_string()
        });
        object(template, inherited)
    };
    let mut objects = Vec::from_iter(templates.into_iter().map(with_inherited_gaps));
    objects.push(object(value, gaps));
    objects
}
