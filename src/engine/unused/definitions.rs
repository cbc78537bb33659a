//! The generated templates that stand in manifests.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::Value;

use crate::config::Config;
use crate::dra::Generated;
use crate::dra::fabric::GeneratedNics;
use crate::migrate::Context;
use crate::model::{Data, DataPath, Location};
use crate::render::bundle;
use crate::syntax::yaml;
use crate::text::Span;

const KIND: &str = "ResourceClaimTemplate";

/// A reference to a template, up to where its value may end.
pub(super) static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"resourceClaimTemplateName["']?: *["']?((?:\{\{.*?\}\}|\$\{.*?\}|[^\s"',}])+)"#)
        .expect("a valid pattern")
});
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"name"?: *["']?([^\s"',]+)"#).expect("a valid pattern"));

pub(super) struct WrittenTemplate {
    pub name: String,
    /// How much of the name is its owner's.
    pub owner_length: usize,
    pub is_untouched: bool,
    /// Of the name.
    pub location: Location,
    pub extent: Span,
    /// The section of the file that holds it, and its path in that document.
    pub section: Span,
    pub member: DataPath,
}

impl WrittenTemplate {
    pub fn path(&self) -> &Arc<Path> {
        &self.location.path
    }

    /// Such as `-gpu-2-1f3a9c`.
    pub fn ending(&self) -> &str {
        &self.name[self.owner_length..]
    }
}

/// False if the file names each of its templates, as most do. That takes no parsing to see.
pub(super) fn may_have_unused(text: &str) -> bool {
    let templates = text.matches(KIND).count();
    let values = |pattern: &Regex| -> HashSet<&str> {
        pattern.captures_iter(text).map(|found| found.extract::<1>().1[0]).collect()
    };
    templates > 0 && values(&REFERENCE).intersection(&values(&NAME)).count() < templates
}

pub(super) fn all_in(cx: &Context, path: &Path) -> Vec<WrittenTemplate> {
    let (catalog, mut found) = (&cx.config.catalog, Vec::new());
    let Ok(file) = cx.repository.read(path) else { return found };
    let sections = yaml::sections(&file.text).into_iter();
    for section in sections.filter(|section| section.of(&file.text).contains(KIND)) {
        let documents = yaml::parse_section(&file.text, section).unwrap_or_default();
        let [document] = &documents[..] else { continue };
        let value = document.value().unwrap_or_default();
        for member in bundle::members(&value, catalog) {
            let object = member.get(&value);
            let Some((owner_length, is_untouched)) = read_generated(object, cx.config) else {
                continue;
            };
            found.push(WrittenTemplate {
                name: object.name().to_owned(),
                owner_length,
                is_untouched,
                location: Location::new(&file, document.locate(&member.keys("metadata.name"))),
                extent: bundle::extent(document, &member),
                section,
                member,
            });
        }
    }
    found
}

/// How much of its name is the owner's, and whether it is untouched. `None` for a person's template.
fn read_generated(object: &Value, config: &Config) -> Option<(usize, bool)> {
    if let Some(generated) = Generated::read(object, &config.catalog) {
        return Some((generated.owner.len(), generated.is_untouched));
    }
    let nics = GeneratedNics::read(object, &config.nics).filter(|_| object["kind"] == KIND)?;
    Some((object.name().rfind(&format!("-{}-", nics.row.name()))?, true))
}
