//! Expands an ApplicationSet into its Applications, as far as that can be done offline.

use serde_json::Value;

use super::generators::Generators;

use crate::deploy::reader::Reader;
use crate::deploy::{go_template, layers};
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::Address;
use crate::syntax::yaml;

/// Each Application, with why it may be wrong. For a generator that needs a cluster or a forge there
/// is one, in which the parameters stay as they are written.
pub fn expand(reader: &Reader, set: &Value, address: &Address) -> Vec<(Value, Option<Unknown>)> {
    let spec = &set["spec"];
    let generators = Generators { reader, is_go_template: spec["goTemplate"] == true };
    let mut applications = Vec::new();
    for generator in spec["generators"].items() {
        let mut template = spec["template"].clone();
        for (_, options) in generator.entries().filter(|(_, it)| it["template"].is_object()) {
            layers::merge(&mut template, &without_empty(&options["template"]));
        }
        for parameters in generators.run(generator) {
            let mut application = generators.fill(&template, &parameters);
            let patch = spec["templatePatch"].text();
            let rendered =
                go_template::render(patch, &parameters.values).filter(|_| parameters.is_complete);
            let doubt = match rendered.and_then(|text| yaml::values(&text).ok()) {
                Some(patches) => {
                    patches.iter().for_each(|patch| layers::merge(&mut application, patch));
                    None
                }
                None => patch.contains("source").then(|| {
                    let at = address.join(&DataPath::ROOT.keys("spec.templatePatch"));
                    let cause =
                        "what this `templatePatch` does to the source cannot be told offline";
                    reader.unknown(&at, cause, "migrate this workload by hand")
                }),
            };
            applications.push((application, doubt));
        }
    }
    applications
}

/// A generator's template must spell out required fields, and leaves empty those that it keeps.
fn without_empty(template: &Value) -> Value {
    if !template.is_object() {
        return template.clone();
    }
    let kept = template.entries().filter(|(_, value)| !value.is_null() && *value != "");
    kept.map(|(key, value)| (key.clone(), without_empty(value))).collect()
}
