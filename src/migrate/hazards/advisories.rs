//! Searches other files for what counted on limits and needs a look.

use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::rules::{self, CLUSTER_NOT_READY};
use super::search::{outside_comments, pattern};
use crate::catalog::Catalog;
use crate::catalog::hazards::{Advisory, HAZARDS};
use crate::config::Config;
use crate::model::Finding;
use crate::syntax::yaml;
use crate::text::SourceFile;

/// The first version that serves DRA by default. No advice is given about later ones.
const DRA_BY_DEFAULT: u8 = 34;

/// How the metrics of the built-in accelerators start.
static METRICS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let start = |pattern: &str| as_metric(pattern.split('*').next().unwrap_or(pattern));
    let mut all: Vec<String> =
        Catalog::default().accelerators().map(|row| start(&row.resource)).collect();
    all.sort();
    all.dedup_by(|longer, shorter| longer.starts_with(&*shorter));
    all
});

fn as_metric(resource: &str) -> String {
    resource.replace(|c: char| !c.is_ascii_alphanumeric(), "_").trim_end_matches('_').to_owned()
}

pub(super) fn needles() -> impl Iterator<Item = &'static str> {
    HAZARDS.advisories.iter().flat_map(needles_of)
}

fn needles_of(row: &'static Advisory) -> impl Iterator<Item = &'static str> {
    let expand = |needle: &'static String| match needle.as_str() {
        "{metric}" => &METRICS[..],
        _ => std::slice::from_ref(needle),
    };
    row.needles.iter().flat_map(expand).map(String::as_str)
}

#[derive(Debug)]
pub(super) struct Advice {
    pub finding: Finding,
    /// Whether it is reported even after another with its message.
    pub each_use: bool,
}

pub(super) struct Adviser<'a> {
    config: &'a Config,
    /// The `given` and `at` of each row, compiled when first needed.
    patterns: Vec<OnceLock<(Regex, Regex)>>,
}

impl<'a> Adviser<'a> {
    pub fn new(config: &'a Config) -> Self {
        Self { config, patterns: HAZARDS.advisories.iter().map(|_| OnceLock::new()).collect() }
    }

    pub fn search(&self, file: &SourceFile) -> Vec<Advice> {
        let mut found = Vec::new();
        for section in yaml::sections(&file.text) {
            let text = section.of(&file.text);
            for (row, patterns) in HAZARDS.advisories.iter().zip(&self.patterns) {
                if !needles_of(row).any(|needle| text.contains(needle))
                    || row.unless.as_ref().is_some_and(|cure| text.contains(cure))
                {
                    continue;
                }
                let (given, at) = patterns.get_or_init(|| self.compile(row));
                if !given.is_match(text) {
                    continue;
                }
                let rule = rules::with_id(&row.rule);
                let places = outside_comments(file, section, at).filter(|place| {
                    rule != &CLUSTER_NOT_READY || self.is_outdated(place.span.of(&file.text))
                });
                found.extend(places.map(|place| Advice {
                    finding: Finding::new(rule, place, &*row.message, &*row.help).within(section),
                    each_use: row.each_use,
                }));
            }
        }
        found
    }

    fn compile(&self, row: &Advisory) -> (Regex, Regex) {
        let mut names: Vec<String> = (self.config.catalog.accelerators())
            .map(|row| regex::escape(&row.resource).replace(r"\*", r"[\w.-]+"))
            .collect();
        // The first alternative that matches wins, so a name must come before its prefixes.
        names.sort_by_key(|name| std::cmp::Reverse(name.len()));
        let any_of = |names: &[String]| format!("(?:{})", names.join("|"));
        let at =
            row.at.replace("{metric}", &any_of(&METRICS)).replace("{resource}", &any_of(&names));
        (pattern(&row.given), pattern(&at))
    }

    /// For a version such as `1.31`.
    fn is_outdated(&self, version: &str) -> bool {
        let target = self.config.base().claims.version.0.min(DRA_BY_DEFAULT);
        version.trim_start_matches("1.").parse().is_ok_and(|minor: u8| minor < target)
    }
}
