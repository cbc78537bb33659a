//! A helmfile as one environment sees it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::{NoExpand, Regex};
use serde_json::{Value, json};

use crate::deploy::reader::Reader;
use crate::deploy::{go_template, layers};
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::Address;
use crate::syntax::yaml;

const DEFAULT: &str = "default";

pub struct State {
    pub environment: String,
    /// Its documents and their `bases`, merged.
    pub settings: Value,
    /// Of `releases`.
    pub entries: Vec<(Address, Value)>,
    /// Why its template may print something else.
    pub doubt: Option<Unknown>,
}

impl State {
    pub fn for_each_environment(reader: &Reader, path: &Arc<Path>) -> Vec<Self> {
        let first = Self::read(reader, path, DEFAULT);
        let names = first.settings["environments"].entries();
        let named = Vec::from_iter(names.map(|(name, _)| Self::read(reader, path, name)));
        if named.is_empty() { vec![first] } else { named }
    }

    fn read(reader: &Reader, path: &Arc<Path>, environment: &str) -> Self {
        let (environment, settings) = (environment.to_owned(), json!({}));
        let mut state = Self { environment, settings, entries: Vec::new(), doubt: None };
        match reader.workspace.documents(path) {
            Some(all) => all.iter().for_each(|at| state.add(reader, at, &reader.workspace.get(at))),
            None => state.run_template(reader, path),
        }
        state
    }

    fn add(&mut self, reader: &Reader, address: &Address, document: &Value) {
        let bases = document["bases"].items().iter();
        let bases =
            Vec::from_iter(bases.filter_map(|base| plain_file(reader, address, base.text())));
        for part in bases.iter().map(|base| &**base).chain([document]).filter(|it| it.is_object()) {
            layers::merge(&mut self.settings, part);
        }
        let entries = DataPath::ROOT.expand(document, "releases.*");
        self.entries.extend(entries.iter().map(|at| (address.join(at), at.get(document).clone())));
    }

    /// Each part between two `---` is a template, and sees the values that the earlier parts define.
    fn run_template(&mut self, reader: &Reader, path: &Arc<Path>) {
        static SEPARATOR: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)^---\r?$").expect("a valid pattern"));
        let Ok(file) = reader.repository.read(path) else { return };
        for (position, part) in SEPARATOR.split(&file.text).enumerate() {
            let address = Address::new(path, position);
            let (values, unread) = self.values(reader, &address);
            let environment = json!({"Name": self.environment, "Values": values});
            let dot = json!({"Environment": environment, "Values": values, "StateValues": values});
            let printed = go_template::render(part, &dot).and_then(|it| yaml::values(&it).ok());
            let cause = match &printed {
                None => Some("a part of this helmfile cannot be run offline".to_owned()),
                Some(_) if !part.contains("Values") => None,
                Some(_) => unread.or_else(|| undefined_value(part, &values)),
            };
            if let Some(cause) = cause {
                tracing::debug!("{}: {cause}", path.display());
                let help = "migrate this release by hand, and check it with `helmfile template`";
                self.doubt.get_or_insert(reader.unknown(&address, cause, help));
            }
            let documents = printed.or_else(|| yaml::values(&outline(part)).ok());
            documents.iter().flatten().for_each(|document| self.add(reader, &address, document));
        }
    }

    /// The values for helmfile's own templates, and why there may be more.
    fn values(&self, reader: &Reader, address: &Address) -> (Value, Option<String>) {
        let environment = &self.settings["environments"][&self.environment];
        let (mut values, mut unread) = (json!({}), None);
        for item in self.settings["values"].items().iter().chain(environment["values"].items()) {
            let file = item.as_str().and_then(|name| plain_file(reader, address, name));
            match file.as_deref().unwrap_or(item) {
                Value::String(name) => unread = Some(format!("`{name}` cannot be read offline")),
                Value::Null => {}
                more => layers::merge(&mut values, more),
            }
        }
        if !environment["secrets"].is_null() {
            unread = Some("the values of this environment are encrypted".into());
        }
        (values, unread)
    }
}

/// What a template that cannot be run may print: every branch, with a placeholder for each value.
fn outline(template: &str) -> String {
    const PLACEHOLDER: &str = "${unknown}";
    static ACTION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{\{`.*?`\}\}|\{\{.*?\}\}").expect("a valid pattern"));
    let marked = ACTION.replace_all(template, NoExpand(PLACEHOLDER));
    let has_text = |line: &&str| !line.replace(PLACEHOLDER, "").trim().is_empty();
    marked.split_inclusive('\n').filter(has_text).collect()
}

fn plain_file(reader: &Reader, referrer: &Address, name: &str) -> Option<Arc<Value>> {
    let path = reader.repository.resolve(referrer.folder(), name)?.into();
    reader.workspace.original(&path).filter(|_| !name.ends_with(".gotmpl"))?;
    Some(reader.workspace.get(&Address::new(&path, 0)))
}

/// helmfile fails on such a value, so the command line must be what sets it.
fn undefined_value(template: &str, values: &Value) -> Option<String> {
    static VALUE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"Values\.([\w.]+)").expect("a valid pattern"));
    let mut read = VALUE.captures_iter(template).map(|found| found.extract::<1>().1[0]);
    let name = read.find(|name| DataPath::ROOT.keys(name).get(values).is_null())?;
    Some(format!("the helmfile reads `{name}`, which its environment does not define"))
}
