//! Limits in code that is not rewritten, found by their look.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regex::Regex;

use super::rules::LIMIT_IN_CODE;
use crate::catalog::Catalog;
use crate::migrate;
use crate::migrate::Context;
use crate::model::{Finding, Location};
use crate::render::cdk8s::{Project, is_generated};
use crate::repository::{Format, Topics};
use crate::text::{SourceFile, Span, lines};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"["'`]([a-z0-9.-]+(?:/|~1)[a-zA-Z0-9_.-]+)["'`]|/limits/([a-z0-9.-]+~1[a-zA-Z0-9_.-]+)"#,
    )
});
/// What stands in front of the value of a constant.
static CONSTANT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"([A-Za-z_][A-Za-z0-9_]*)(?:[ :]+[a-zA-Z0-9.]*(?:ResourceName|str|string))?[ \t]*:?=[ \t]*(?:[a-zA-Z0-9.]*ResourceName\()?$",
    )
});
/// What follows a key that is given a count.
static COUNTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^\)?\]?[ \t]*(?:(?::|=[ \t])[ \t]*["'`]?(?:[1-9*$&{]|[A-Za-z_]+[A-Za-z0-9_]*)|,[ \t]*(?:new )?[A-Za-z0-9_.]*Quantity)"#,
    )
});
static LABELLED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^[\])]*[ \t]*[:=][ \t]*["'`]?(?i:true|false|present|yes|nil|none|null)(?-u:\b)"#)
});
/// Words that tell a map of limits from one of labels or capacity. The last before a key counts.
static PURPOSE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)(limit|request|ResourceList|resources)|allocatable|capacity|label|selector|annotation|hard",
    )
});

/// How many bytes before a key are searched for such a word.
const REACH: usize = 400;

pub(super) fn findings(cx: &Context, project: Option<&Project>) -> Vec<Finding> {
    let is_foreign = |path: &&Arc<Path>| match Format::of(path) {
        Format::TypeScript => !project.is_some_and(|project| project.covers(path)),
        Format::Program => !cx.repository.has(&path.with_extension("ts")),
        _ => false,
    };
    let paths: Vec<_> = cx
        .repository
        .files_with(Topics::ACCELERATOR)
        .filter(is_foreign)
        .filter(|path| cx.repository.in_scope(path))
        .collect();
    let of_file = |path: &Arc<Path>| match cx.repository.read(path) {
        Ok(file) if is_generated(&file) => Vec::new(),
        Ok(file) => limits(&file.text, &cx.config.catalog)
            .into_iter()
            .map(|span| finding(&file, span))
            .collect(),
        Err(finding) => vec![*finding],
    };
    paths.into_par_iter().flat_map_iter(of_file).collect()
}

fn finding(file: &SourceFile, span: Span) -> Finding {
    let subject = match Format::of(&file.path) {
        Format::TypeScript => "this TypeScript is not part of a cdk8s program",
        _ if file.text.contains("cdk8s") => "this cdk8s program is not in TypeScript",
        _ => "this code builds its pods itself",
    };
    let help = "change it by hand, or pipe the manifests that it makes through `gpu2dra -`";
    Finding::new(
        &LIMIT_IN_CODE,
        Location::new(file, span),
        format!("{subject}, so its limit is not rewritten"),
        help,
    )
}

/// One for each line.
fn limits(text: &str, catalog: &Catalog) -> Vec<Span> {
    let (mut keys, mut found) = (Vec::new(), Vec::new());
    for captures in QUOTED.captures_iter(text) {
        let (Some(whole), (_, [name])) = (captures.get(0), captures.extract()) else { continue };
        let before = &text[lines::start(text, whole.start())..whole.start()];
        match CONSTANT.captures(tail(before)) {
            _ if catalog.device(&name.replace("~1", "/")).is_none() => {}
            _ if whole.as_str().starts_with('/') => found.push(Span::from(whole.range())),
            Some(constant) => keys.extend(
                text.match_indices(&constant[1])
                    .map(|(start, word)| Span::new(start, start + word.len())),
            ),
            None => keys.push(Span::from(whole.range())),
        }
    }
    let is_counted =
        |key: &Span| COUNTED.is_match(&text[key.end..]) && !LABELLED.is_match(&text[key.end..]);
    let is_declaration = |key: &Span| {
        QUOTED.is_match(
            text[key.end..lines::end(text, key.end)].split(',').next().unwrap_or_default(),
        )
    };
    keys.retain(|key| is_counted(key) && !is_declaration(key));
    keys.extend(migrate::written_limits(text, catalog));
    found.extend(keys.into_iter().filter(|key| {
        PURPOSE
            .captures_iter(tail(&text[..key.start]))
            .last()
            .is_some_and(|word| word.get(1).is_some())
    }));
    found.retain(|span| {
        !text[lines::start(text, span.start)..].trim_start().starts_with(['#', '/'])
            && !text[lines::start(text, span.start)..].trim_start().starts_with("* ")
    });
    found.sort();
    found.dedup_by_key(|span| lines::start(text, span.start));
    found
}

fn tail(text: &str) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(REACH))..]
}
