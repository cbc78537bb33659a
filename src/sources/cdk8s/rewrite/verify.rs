//! Reads the edited program anew, and compares each of its objects with what was meant.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::migrate::Migrated;
use crate::model::Data;
use crate::sources::cdk8s::read::{Analysis, Site};
use crate::text::{self, Edit, SourceFile};

/// The sites that do not come out as meant, or `None` if the edits do not even give a program.
///
/// `meant` has each site that is migrated, with the result if that is written out.
pub fn faults(
    old: &Analysis,
    edits: &BTreeMap<&str, Vec<Edit>>,
    helpers: Vec<SourceFile>,
    meant: &BTreeMap<usize, Option<&Migrated>>,
) -> Option<Vec<usize>> {
    let modules = old
        .project
        .program
        .modules
        .iter()
        .filter_map(|module| Some((module, edits.get(module.path.as_str())?)));
    let edited = modules
        .map(|(module, edits)| Some(module.file.with_text(text::apply(module.text(), edits)?)));
    let project =
        old.project.with_files(edited.collect::<Option<Vec<_>>>()?.into_iter().chain(helpers));
    project
        .program
        .modules
        .iter()
        .all(|module| module.error.is_none() || !edits.contains_key(module.path.as_str()))
        .then_some(())?;
    let new = Analysis::new(&project, old.catalog);
    let is_right = |index: usize| {
        let before = &old.sites[index];
        let start = shifted(
            before.call.span().start,
            edits.get(before.call.module.path.as_str()).map_or(&[], Vec::as_slice),
        );
        let Some(after) = new.sites.iter().find(|it| {
            it.call.module.path == before.call.module.path && it.call.span().start == start
        }) else {
            return false;
        };
        let (was, is) = (before.object(old.catalog), after.object(old.catalog));
        match meant.get(&index) {
            None => was == is && limits(old, before) == limits(&new, after),
            Some(None) => {
                new.pending(after).is_empty()
                    && !after.claims.is_empty()
                    && essence(&was) == essence(&is)
            }
            Some(Some(migrated)) => {
                after.limits(old.catalog).is_empty() && is_as_migrated(&new, &is, migrated)
            }
        }
    };
    Some((0..old.sites.len()).filter(|index| !is_right(*index)).collect())
}

fn shifted(offset: usize, edits: &[Edit]) -> usize {
    edits
        .iter()
        .filter(|edit| edit.span.end <= offset)
        .fold(offset, |moved, edit| moved + edit.text.len() - edit.span.len())
}

fn limits<'p>(analysis: &Analysis<'p>, site: &Site<'p>) -> Vec<(String, Value)> {
    analysis
        .pending(site)
        .iter()
        .map(|limit| (limit.path.to_string(), limit.shape.to_value()))
        .collect()
}

fn is_as_migrated(new: &Analysis, object: &Value, migrated: &Migrated) -> bool {
    let names = |object: &Value| {
        let mut names = Vec::new();
        crate::model::DataPath::walk(object, &mut |_, part| {
            names.extend(part["resourceClaimTemplateName"].as_str().map(str::to_owned))
        });
        names.into_iter()
    };
    let is_made = |name: &str, template: &Value| {
        new.sites.iter().any(|site| {
            let made = site.object(new.catalog);
            made["spec"] == template["spec"] && site.name_of(&made) == name
        })
    };
    let has_template = |(name, meant): (String, String)| {
        migrated
            .templates
            .iter()
            .filter(|it| it.name() == meant)
            .all(|template| is_made(&name, template))
    };
    essence(&object["spec"]) == essence(&migrated.object["spec"])
        && essence(&object["template"]) == essence(&migrated.object["template"])
        && names(object).zip(names(&migrated.object)).all(has_template)
}

/// Without what is empty, and without the names of templates, which cdk8s may choose.
fn essence(value: &Value) -> Value {
    let is_kept = |value: &Value| !value.is_null();
    let essence: Value = match value {
        Value::Object(map) => {
            let fields = map.iter().filter(|(key, _)| *key != "resourceClaimTemplateName");
            fields
                .map(|(key, child)| (key.as_str(), essence(child)))
                .filter(|(_, child)| is_kept(child))
                .collect()
        }
        Value::Array(items) => items.iter().map(essence).filter(is_kept).collect(),
        scalar => return scalar.clone(),
    };
    if essence.items().is_empty() && essence.entries().next().is_none() {
        Value::Null
    } else {
        essence
    }
}
