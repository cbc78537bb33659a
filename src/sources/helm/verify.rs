//! `--verify`: renders a chart with the real helm before and after a fix, and compares the objects.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::chart::Charts;
use super::helper::GAVE_UP;
use super::loaded::{given_files, values_files};
use super::rules::UNVERIFIED_CHART;
use super::values::ValuesFile;
use crate::migrate::Context;
use crate::migrate::{self, Outcome, Subject};
use crate::model::{Data, DataPath, Finding, Fix, Location, Render, Unknowns};
use crate::syntax::yaml;

/// With the chart's defaults, and with each other values file that it is known to get.
pub fn verify(
    cx: &Context,
    charts: &Charts,
    at: usize,
    fix: &Fix,
) -> Result<Vec<Render>, Box<Finding>> {
    let encloses = |other: &usize| charts.0[at].folder.starts_with(&charts.0[*other].folder);
    let root = charts.lineage(at).into_iter().map(|(chart, _)| chart).rfind(encloses).unwrap_or(at);
    let folder = &charts.0[root].folder;
    let failure = |message: String| {
        let help = "see `gpu2dra explain unverified-chart`, or run without `--verify`";
        Box::new(Finding::new(
            &UNVERIFIED_CHART,
            Location::of_file(folder.join("Chart.yaml").into()),
            message,
            help,
        ))
    };
    let copies = Copies::new(cx, folder, fix)
        .map_err(|error| failure(format!("cannot copy the chart to render it: {error}")))?;
    let files = values_files(cx, charts, root).into_iter().collect::<Result<Vec<_>, _>>()?;
    let others = files.iter().filter(|values| *values.file.path != charts.0[root].defaults());
    let given = given_files(cx.repository, &cx.config.settings(&charts.0[root].defaults()));
    let (mut renders, mut unrendered) = (Vec::new(), None);
    for values in [None].into_iter().chain(others.map(Some)) {
        let with = values.map_or("its defaults".into(), |values| {
            cx.repository.display(&values.file.path).display().to_string()
        });
        // A chart may need values that only some of the files give.
        let before = match copies.render(BEFORE, values) {
            Ok(before) => before,
            Err(cause) => {
                let message = format!("helm cannot render the chart with {with}: {cause}");
                if values.is_some_and(|values| given.contains(&values.file.path)) {
                    return Err(failure(message));
                }
                unrendered = Some(message);
                continue;
            }
        };
        let compared = copies.render(AFTER, values).and_then(|after| {
            compare(cx, folder, &before, &after, &copies.render(BEFORE, values)?)?;
            Ok(after)
        });
        let after = compared.map_err(|cause| {
            failure(format!("with {with}, the migrated chart renders wrongly: {cause}"))
        })?;
        renders.push(Render { folder: folder.clone(), before, after });
    }
    unrendered.filter(|_| renders.is_empty()).map_or(Ok(renders), |message| Err(failure(message)))
}

const BEFORE: &str = "before";
const AFTER: &str = "after";

struct Copies<'c> {
    scratch: tempfile::TempDir,
    chart: &'c Path,
}

impl<'c> Copies<'c> {
    fn new(cx: &Context, chart: &'c Path, fix: &Fix) -> anyhow::Result<Self> {
        let scratch = tempfile::tempdir()?;
        cx.repository.copy_to([chart], &scratch.path().join(BEFORE))?;
        cx.repository.with_fixes([fix])?.copy_to([chart], &scratch.path().join(AFTER))?;
        Ok(Self { scratch, chart })
    }

    fn render(&self, copy: &str, values: Option<&ValuesFile>) -> Result<String, String> {
        let mut helm = Command::new("helm");
        helm.args(["template", "release"])
            .arg(self.scratch.path().join(copy).join(self.chart))
            .stdin(Stdio::null());
        if let Some(values) = values {
            let path = self.scratch.path().join("values.yaml");
            std::fs::write(&path, &values.file.text).map_err(|error| error.to_string())?;
            helm.arg("--values").arg(path);
        }
        let output = helm.output().map_err(|error| format!("cannot run `helm`: {error}"))?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let cause = stderr
            .split_once("Error: ")
            .map_or(&*stderr, |(_, cause)| cause)
            .split("\n\n")
            .next()
            .unwrap_or_default();
        Err(Vec::from_iter(cause.split_whitespace())
            .join(" ")
            .replace(&*self.scratch.path().join(copy).to_string_lossy(), ""))
    }
}

/// Each object is as it was, or as the migration of manifests would make it. What differs between
/// `before` and `again` is random, and is not compared.
fn compare(
    cx: &Context,
    folder: &Path,
    before: &str,
    after: &str,
    again: &str,
) -> Result<(), String> {
    if after.contains(GAVE_UP) {
        return Err(
            "the helper found a part of a pod that is not edited, and kept its limits".into()
        );
    }
    let [before, after, again] =
        [before, after, again].map(|text| yaml::values(text).map_err(|error| error.message));
    let (before, after, again) = (before?, after?, again?);
    let is_template = |object: &&Value| object["kind"] == "ResourceClaimTemplate";
    let templates = Vec::from_iter(after.iter().filter(is_template));
    let others = |objects| {
        Vec::from_iter(<&[Value]>::into_iter(objects).filter(|object| !is_template(object)))
    };
    let (olds, news) = (others(&before[..]), others(&after[..]));
    if olds.len() != news.len() {
        return Err(format!("it has {} objects instead of {}", news.len(), olds.len()));
    }
    let settings = cx.config.settings(&folder.join("values.yaml"));
    for ((old, new), repeated) in olds.into_iter().zip(news).zip(others(&again[..])) {
        let random = DataPath::differences(old, repeated);
        let first_difference = |expected: &Value, found: &Value| {
            DataPath::differences(expected, found)
                .into_iter()
                .find(|at| !random.iter().any(|random| at.starts_with(random)))
        };
        let Some(changed) = first_difference(old, new) else { continue };
        let subject = Subject {
            object: old,
            file: folder,
            settings: &settings,
            namespaces: &[],
            salt: None,
            unknowns: Unknowns::NONE,
        };
        let wrong = match migrate::decide(cx, subject) {
            Outcome::Migrated(expected) => {
                let own = Vec::from_iter(
                    expected.templates.iter().chain(before.iter().filter(is_template)),
                );
                first_difference(
                    &resolved(cx, &expected.object, &own),
                    &resolved(cx, new, &templates),
                )
            }
            _ => Some(changed),
        };
        if let Some(at) = wrong {
            return Err(format!("{} `{}` differs at `{at}`", old["kind"].text(), old.name()));
        }
    }
    Ok(())
}

/// The object with what each container claims in place of the claim's name, and without empty fields.
fn resolved(cx: &Context, object: &Value, templates: &[&Value]) -> Value {
    let mut result = object.clone();
    for site in migrate::sites(object, &cx.config.catalog) {
        let entries = site.claims().get(object).items();
        let spec = |entry: &Value| {
            let is_named = |template: &&&Value| {
                template.name() == entry["resourceClaimTemplateName"].text()
                    && template.namespace() == object.namespace()
            };
            templates
                .iter()
                .find(is_named)
                .map_or_else(|| entry.clone(), |template| template["spec"].clone())
        };
        let mut replace = |at: DataPath, mut specs: Vec<Value>| {
            specs.iter_mut().for_each(Value::sort_all_objects);
            specs.sort_by_key(Value::to_string);
            at.get_mut(&mut result).into_iter().for_each(|slot| *slot = specs.clone().into());
        };
        for container in &site.containers {
            let at = container.resources.key("claims");
            let entry = |claim: &Value| {
                entries
                    .iter()
                    .find(|entry| entry["name"] == claim["name"])
                    .map_or(Value::Null, spec)
            };
            replace(at.clone(), at.get(object).items().iter().map(entry).collect());
        }
        replace(site.claims(), entries.iter().map(spec).collect());
        replace(
            site.spec.key("tolerations"),
            site.spec.get(object)["tolerations"].items().to_vec(),
        );
    }
    prune(&mut result);
    result
}

fn prune(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(prune),
        Value::Object(entries) => entries.retain(|_, entry| {
            prune(entry);
            !entry.is_null() && entry.as_object().is_none_or(|inner| !inner.is_empty())
        }),
        _ => {}
    }
}
