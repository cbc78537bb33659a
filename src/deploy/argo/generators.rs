//! The parameters that an ApplicationSet's generators give.

use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::deploy::checkout::Likeness;
use crate::deploy::reader::{Reader, has_placeholder, scalar};
use crate::deploy::{folders, go_template, layers};
use crate::model::{Data, DataPath};
use crate::render::kustomize::Address;

/// Past this, a matrix counts as one that cannot be expanded.
const MAX_COMBINATIONS: usize = 10_000;

/// For one Application.
#[derive(Clone)]
pub struct Parameters {
    pub values: Value,
    /// False if a generator that cannot be run offline adds more.
    pub is_complete: bool,
}

impl Parameters {
    fn known(values: Value) -> Self {
        Self { values, is_complete: true }
    }

    fn unknown() -> Vec<Self> {
        vec![Self { values: json!({}), is_complete: false }]
    }

    fn with(&self, stronger: &Self) -> Self {
        let mut values = self.values.clone();
        layers::merge(&mut values, &stronger.values);
        Self { values, is_complete: self.is_complete && stronger.is_complete }
    }

    /// `name` is a key, or several joined by dots.
    fn get(&self, name: &str) -> Option<String> {
        scalar(self.values.get(name).unwrap_or(DataPath::ROOT.keys(name).get(&self.values)))
    }
}

pub struct Generators<'r> {
    pub reader: &'r Reader<'r>,
    pub is_go_template: bool,
}

impl Generators<'_> {
    pub fn run(&self, generator: &Value) -> Vec<Parameters> {
        let options = |kind: &str| generator.get(kind);
        let found = if let Some(list) = options("list").filter(|it| it["elementsYaml"].is_null()) {
            let elements = list["elements"].items().iter().filter(|element| element.is_object());
            Some(elements.cloned().map(Parameters::known).collect())
        } else if let Some(git) = options("git") {
            self.git(git)
        } else if let Some(matrix) = options("matrix") {
            self.matrix(matrix["generators"].items())
        } else {
            options("merge").and_then(|merge| self.merge(merge))
        };
        let mut found = found.unwrap_or_else(Parameters::unknown);
        found.retain(|it| !it.is_complete || is_selected(&generator["selector"], it));
        found
    }

    /// A string that needs a parameter that is not known stays as it is.
    pub fn fill(&self, template: &Value, parameters: &Parameters) -> Value {
        static PARAMETER: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{\{\s*\.?([^{}\s]+)\s*\}\}").expect("a valid pattern"));
        let by_name = |found: &Captures| parameters.get(&found[1]).unwrap_or(found[0].into());
        go_template::in_strings(template, &|text| {
            let simple = PARAMETER.replace_all(text, by_name);
            let needs_engine =
                self.is_go_template && parameters.is_complete && simple.contains("{{");
            let rendered = needs_engine.then(|| go_template::render(text, &parameters.values));
            rendered.flatten().unwrap_or(simple.into_owned())
        })
    }

    fn git(&self, git: &Value) -> Option<Vec<Parameters>> {
        let reader = self.reader;
        let entries = || git["directories"].items().iter().chain(git["files"].items());
        if reader.checkout.likeness(git["repoURL"].text()) == Likeness::Other
            || entries().any(|entry| has_placeholder(entry["path"].text()))
        {
            return None;
        }
        let pattern = |entry: &Value| reader.checkout.relative(entry["path"].text()).to_owned();
        let excluded = entries().filter(|entry| entry["exclude"] == true);
        let excluded = Vec::from_iter(
            excluded.map(|it| folders::matcher(&pattern(it).to_string_lossy(), false)),
        );
        let is_kept = |path: &Path| !excluded.iter().any(|matches| matches(path));
        let mut found = Vec::new();
        for entry in git["directories"].items().iter().filter(|entry| entry["exclude"] != true) {
            let matching = folders::matching_folders(reader, entry["path"].text());
            let kept = matching.iter().filter(|folder| is_kept(folder));
            found.extend(kept.map(|folder| self.of_path(git, folder, None)));
        }
        for entry in git["files"].items().iter().filter(|entry| entry["exclude"] != true) {
            for file in folders::matching_files(reader, &pattern(entry), true) {
                let contents = reader.workspace.get(&Address::new(&file, 0));
                let sets =
                    contents.as_array().map_or(std::slice::from_ref(&*contents), Vec::as_slice);
                for set in sets.iter().filter(|_| is_kept(&file)) {
                    let own =
                        Parameters::known(if set.is_object() { set.clone() } else { json!({}) });
                    found.push(own.with(&self.of_path(git, file.parent()?, file.file_name())));
                }
            }
        }
        for parameters in found.iter_mut().filter(|_| git["values"].is_object()) {
            parameters.values["values"] = self.fill(&git["values"], parameters);
        }
        Some(found)
    }

    fn of_path(&self, git: &Value, folder: &Path, file: Option<&std::ffi::OsStr>) -> Parameters {
        let segments = Vec::from_iter(folder.iter().map(|name| name.to_string_lossy()));
        let (whole, basename) = (segments.join("/"), segments.last().cloned().unwrap_or_default());
        let filename = file.unwrap_or_default().to_string_lossy();
        let normalized = |name: &str| {
            name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
        };
        let mut path = json!({
            "basename": basename, "basenameNormalized": normalized(&basename),
            "filename": filename, "filenameNormalized": normalized(&filename),
        });
        let prefix = scalar(&git["pathParamPrefix"]);
        if self.is_go_template {
            (path["path"], path["segments"]) = (whole.into(), json!(segments));
            let values = json!({"path": path});
            return Parameters::known(
                prefix.map_or(values.clone(), |prefix| json!({prefix: values})),
            );
        }
        let start = prefix.map_or("path".into(), |prefix| format!("{prefix}.path"));
        let fields = path.entries().map(|(key, value)| (format!("{start}.{key}"), value.clone()));
        let items =
            segments.iter().enumerate().map(|(at, name)| (format!("{start}[{at}]"), json!(name)));
        Parameters::known(fields.chain(items).chain([(start.clone(), whole.into())]).collect())
    }

    fn matrix(&self, generators: &[Value]) -> Option<Vec<Parameters>> {
        let [first, second] = generators else { return None };
        let (mut found, mut last) = (Vec::new(), None);
        for outer in self.run(first) {
            // The second may use the parameters of the first.
            let filled = self.fill_known(second, &outer);
            if last.as_ref().is_none_or(|(generator, _)| *generator != filled) {
                last = Some((filled.clone(), self.run(&filled)));
            }
            found.extend(last.iter().flat_map(|(_, inner)| inner).map(|inner| inner.with(&outer)));
            (found.len() <= MAX_COMBINATIONS).then_some(())?;
        }
        Some(found)
    }

    /// Leaves alone the parameters that a generator gives itself.
    fn fill_known(&self, generator: &Value, outer: &Parameters) -> Value {
        self.fill(generator, &Parameters { is_complete: false, ..outer.clone() })
    }

    fn merge(&self, merge: &Value) -> Option<Vec<Parameters>> {
        let (base, others) = merge["generators"].items().split_first()?;
        let key = |parameters: &Parameters| {
            Vec::from_iter(merge["mergeKeys"].items().iter().map(|key| parameters.get(key.text())))
        };
        let mut found = self.run(base);
        for overrides in others.iter().map(|other| self.run(other)) {
            overrides.iter().all(|it| it.is_complete).then_some(())?;
            let by_key: std::collections::HashMap<_, _> =
                overrides.iter().map(|it| (key(it), it)).collect();
            for parameters in &mut found {
                if let Some(stronger) = by_key.get(&key(parameters)) {
                    *parameters = parameters.with(stronger);
                }
            }
        }
        Some(found)
    }
}

fn is_selected(selector: &Value, parameters: &Parameters) -> bool {
    let holds = |expression: &Value| {
        let own = parameters.get(expression["key"].text());
        let is_listed =
            own.is_some() && expression["values"].items().iter().any(|it| scalar(it) == own);
        match expression["operator"].text() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "DoesNotExist" => own.is_none(),
            _ => own.is_some(),
        }
    };
    selector["matchLabels"].entries().all(|(key, value)| parameters.get(key) == scalar(value))
        && selector["matchExpressions"].items().iter().all(holds)
}
