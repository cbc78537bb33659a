//! Finds the templates that are applied with a plain manifest: those of its own file, and of the
//! files that hold a template which it names.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use serde_json::Value;

use crate::migrate::existing::nearest_template;
use crate::migrate::{self, AppliedTemplates, Context};
use crate::model::Data;
use crate::render::bundle::Object;
use crate::syntax::yaml;

type ByName = HashMap<String, Vec<Arc<Value>>>;

/// The templates of each file, read when first asked for.
#[derive(Default)]
pub(super) struct TemplateFiles(Mutex<HashMap<Arc<Path>, Arc<OnceLock<ByName>>>>);

impl TemplateFiles {
    fn find(
        &self,
        cx: &Context,
        path: &Arc<Path>,
        name: &str,
        namespace: Option<&str>,
    ) -> Option<Arc<Value>> {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = files.entry(path.clone()).or_default().clone();
        drop(files);
        nearest_template(file.get_or_init(|| read(cx, path)).get(name)?.iter().cloned(), namespace)
    }
}

fn read(cx: &Context, path: &Path) -> ByName {
    let mut templates = ByName::new();
    let Ok(file) = cx.repository.read(path) else { return templates };
    let sections = yaml::sections(&file.text).into_iter();
    for section in sections.filter(|it| it.of(&file.text).contains("ResourceClaimTemplate")) {
        for document in yaml::parse_section(&file.text, section).unwrap_or_default() {
            for Object { value, .. } in Object::all_in(&file, &document, &cx.config.catalog) {
                templates.entry(value.name().to_owned()).or_default().push(value.into());
            }
        }
    }
    templates
}

pub(super) struct TemplatesNearby<'a> {
    pub cx: &'a Context<'a>,
    pub files: &'a TemplateFiles,
    pub path: &'a Arc<Path>,
    pub object: &'a Value,
}

impl TemplatesNearby<'_> {
    /// The file that has the template, and shares the longest path with this one. `None` if two
    /// are as near and differ.
    fn home(&self, name: &str, namespace: Option<&str>) -> Option<&Arc<Path>> {
        let nearness =
            |path: &Path| path.iter().zip(&**self.path).take_while(|(a, b)| a == b).count();
        let mut homes = Vec::from_iter(self.cx.files_with_template(name, namespace));
        let nearest = homes.iter().map(|path| nearness(path)).max()?;
        homes.retain(|path| nearness(path) == nearest);
        homes.sort();
        let spec =
            |path| self.files.find(self.cx, path, name, namespace).map(|it| it["spec"].clone());
        homes[1..].iter().all(|other| spec(other) == spec(homes[0])).then(|| homes[0])
    }
}

impl AppliedTemplates for TemplatesNearby<'_> {
    fn named(&self, name: &str, namespace: Option<&str>) -> Option<Arc<Value>> {
        self.cx.files_with_template(name, namespace).next()?;
        let find = |path| self.files.find(self.cx, path, name, namespace);
        find(self.path).or_else(|| {
            let sites = migrate::sites(self.object, &self.cx.config.catalog);
            let entries = sites.iter().flat_map(|site| site.claims().get(self.object).items());
            let named = entries.filter_map(|entry| entry["resourceClaimTemplateName"].as_str());
            named.filter_map(|other| self.home(other, namespace)).find_map(find)
        })
    }
}
