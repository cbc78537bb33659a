//! The claims and templates that the repository already has, by name.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Context;
use crate::catalog::Device;
use crate::model::{Data, DataPath};
use crate::render::bundle::Object;
use crate::repository::{Format, Topics};
use crate::syntax::yaml;
use crate::text::short_hash;

/// Read when first asked, which a repository with nothing to migrate never does.
#[derive(Default)]
pub struct Templates(OnceLock<HashMap<String, Vec<Existing>>>);

pub struct Existing {
    pub path: Arc<Path>,
    pub is_template: bool,
    classes: Vec<String>,
    /// Of a DeviceClass.
    selectors: String,
    namespace: Option<String>,
    spec: String,
    /// The kind and name of the workload that follows it in its file.
    neighbour: Option<(String, String)>,
}

impl Existing {
    /// Whether it is the template of another copy of `owner`, such as that of another environment.
    pub fn is_copy_of(&self, template: &Value, owner: &Value) -> bool {
        let is_owner = |(kind, name): &(String, String)| {
            owner["kind"] == **kind && owner["metadata"]["name"] == **name
        };
        self.spec == short_hash(&template["spec"].to_string())
            && self.neighbour.as_ref().is_some_and(is_owner)
    }
}

/// The DeviceClasses that a claim or a template asks for.
pub fn classes(claim: &Value) -> Vec<&str> {
    let mut classes = Vec::new();
    DataPath::walk(&claim["spec"], &mut |_, part| classes.extend(part["deviceClassName"].as_str()));
    classes
}

impl Context<'_> {
    /// Those that could be in `namespace`.
    pub fn existing(&self, name: &str, namespace: Option<&str>) -> impl Iterator<Item = &Existing> {
        let named =
            self.templates.0.get_or_init(|| self.read_templates()).get(name).into_iter().flatten();
        named.filter(move |found| {
            namespace.zip(found.namespace.as_deref()).is_none_or(|(a, b)| a == b)
        })
    }

    /// Whether a pod's claim, which names the claim or template `name`, is for devices like `device`.
    pub fn claims_device(
        &self,
        name: &str,
        namespace: Option<&str>,
        device: &Device,
        class: &str,
    ) -> bool {
        let is_quoted =
            |selectors: &str| selectors.split(['\'', '"']).any(|word| word == device.row.driver());
        let is_alike = |other: &String| {
            [class, &device.row.class].contains(&other.as_str())
                || self.existing(other, None).any(|class| is_quoted(&class.selectors))
        };
        match self.existing(name, namespace).next() {
            Some(_) => {
                self.existing(name, namespace).flat_map(|found| &found.classes).any(is_alike)
            }
            // It is kept elsewhere, so only its name tells.
            None => {
                name.split(['-', '.']).any(|word| word.trim_end_matches('s') == device.row.request)
            }
        }
    }

    // On one thread: the others may be waiting for the result.
    fn read_templates(&self) -> HashMap<String, Vec<Existing>> {
        let mut all: HashMap<String, Vec<Existing>> = HashMap::new();
        let paths = self
            .repository
            .files_with(Topics::DRA)
            .filter(|path| Format::of(path) == Format::Manifest);
        for file in paths
            .filter_map(|path| self.repository.read(path).ok())
            .filter(|file| file.text.contains("resource.k8s.io"))
        {
            let sections = yaml::sections(&file.text)
                .into_iter()
                .rev()
                .filter(|section| self.repository.topics_of(&file, *section).any_of(Topics::DRA));
            let documents = sections
                .flat_map(|section| yaml::parse_section(&file.text, section).unwrap_or_default());
            let mut neighbour = None;
            for Object { value, .. } in documents.flat_map(|document| {
                Object::all_in(&file, &document, &self.config.catalog).into_iter().rev()
            }) {
                if value.group() != "resource.k8s.io" {
                    neighbour = Some((value["kind"].text().to_owned(), value.name().to_owned()));
                    continue;
                }
                all.entry(value.name().to_owned()).or_default().push(Existing {
                    path: file.path.clone(),
                    is_template: value["kind"] == "ResourceClaimTemplate",
                    classes: classes(&value).into_iter().map(str::to_owned).collect(),
                    selectors: value["spec"]["selectors"]
                        .items()
                        .iter()
                        .map(|selector| selector["cel"]["expression"].text())
                        .collect(),
                    namespace: value.namespace().map(str::to_owned),
                    spec: short_hash(&value["spec"].to_string()),
                    neighbour: neighbour.clone(),
                });
            }
        }
        all
    }
}
