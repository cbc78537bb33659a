//! Values files, and the accelerators that they name.

use std::sync::Arc;

use serde_json::Value;

use crate::catalog::{Catalog, Resource};
use crate::migrate::findings::unparsable;
use crate::model::{Count, Data, DataPath, Demand, Finding, Location, Step};
use crate::syntax::yaml;
use crate::text::SourceFile;

/// Under these keys, and keys that end like them, a resource's name asks for nothing.
const BYSTANDERS: [&str; 14] = [
    "tolerations",
    "taints",
    "selector",
    "selectors",
    "affinity",
    "labels",
    "annotations",
    "metadata",
    "env",
    "args",
    "command",
    "volumes",
    "hard",
    "rules",
];

pub struct ValuesFile {
    pub file: Arc<SourceFile>,
    pub data: Value,
}

/// A value that names an accelerator.
#[derive(Clone)]
pub struct Mention {
    /// As the chart's templates see it.
    pub at: DataPath,
    pub demand: Demand,
    pub location: Location,
}

impl Mention {
    /// Whether it is written as a limit, and not just as a name.
    pub fn is_limit(&self) -> bool {
        matches!(self.at.parent().last_key(), Some("limits" | "requests"))
    }
}

impl ValuesFile {
    pub fn parse(file: Arc<SourceFile>) -> Result<Self, Box<Finding>> {
        let documents = yaml::values(&file.text).map_err(|error| unparsable(&file, &error))?;
        Ok(Self { data: documents.into_iter().next().unwrap_or_default(), file })
    }

    pub fn locate(&self, at: &DataPath) -> Location {
        let documents = yaml::parse(&self.file.text).unwrap_or_default();
        let document =
            documents.iter().find(|document| document.value().is_ok_and(|data| !data.is_null()));
        Location::new(&self.file, document.map(|document| document.locate(at)).unwrap_or_default())
    }

    pub fn mentions(&self, catalog: &Catalog) -> Vec<Mention> {
        let mut found = Vec::new();
        DataPath::walk(&self.data, &mut |at, value| {
            let as_key = at.last_key().filter(|key| is_accelerator(key, catalog));
            let demand = match (as_key, Count::of(value)) {
                (Some(_), Some(Count::ZERO)) => None,
                (Some(key), count) => Some(Demand {
                    resource: key.into(),
                    count: count.filter(|count| count.exact().is_some()).unwrap_or(ONE),
                }),
                (None, _) => accelerators_in(value.text(), catalog)
                    .next()
                    .map(|resource| Demand { resource, count: ONE }),
            };
            let is_idle = |step: &Step| matches!(step, Step::Key(key) if is_bystander(key));
            if let Some(demand) = demand.filter(|_| !at.0.iter().any(is_idle)) {
                found.push(Mention { at: at.clone(), demand, location: self.locate(at) });
            }
        });
        found
    }
}

pub const ONE: Count = Count::Exact(1);

pub fn is_bystander(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    BYSTANDERS.iter().any(|ending| key.ends_with(ending))
}

fn is_accelerator(name: &str, catalog: &Catalog) -> bool {
    match catalog.resource(name) {
        // The others are node labels, such as `nvidia.com/gpu.product`.
        Some(Resource::Unknown) => !name.rsplit('/').next().unwrap_or_default().contains('.'),
        known => known.is_some(),
    }
}

/// A name that the template completes, such as `nvidia.com/mig-`, counts as a device that it may become.
pub fn accelerators_in<'t>(
    text: &'t str,
    catalog: &'t Catalog,
) -> impl Iterator<Item = String> + 't {
    let text = if text.contains("://") { "" } else { text };
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"./_-".contains(c));
    words.filter(|word| word.contains('.')).filter_map(|word| {
        let is_unfinished = word.ends_with(['/', '-'])
            || catalog.vendor_domains().iter().any(|domain| domain == word);
        if is_unfinished {
            let row = catalog.accelerators().find(|row| row.resource.starts_with(word))?;
            return Some(row.resource.replace('*', "1g.10gb"));
        }
        is_accelerator(word, catalog).then(|| word.to_owned())
    })
}
