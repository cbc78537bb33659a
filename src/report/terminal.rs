//! Findings as a compiler prints them.

use std::collections::HashMap;
use std::hash::Hash;
use std::io::Write;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use anyhow::Result;
use rayon::prelude::*;

use super::contents::{Entry, Mode, Report};
use super::job_log::readable;
use super::job_log::without_openers;
use crate::migrate::findings::LEGACY_LIMIT;
use crate::model::{Finding, Location, Severity};

/// Of the other places that share a cause, this many are listed.
const LISTED: usize = 5;

/// Errors first. Findings of one rule and cause are shown once, with their other places, unless
/// `--verbose` is on. Notes that come with a fix are in the summary. `with_fixable` adds what a diff
/// would otherwise show.
pub fn findings(report: &Report, with_fixable: bool, out: &mut dyn Write) -> Result<()> {
    let is_shown = |entry: &Entry| match entry.finding.fixable {
        true => with_fixable && report.mode != Mode::Applied,
        false => entry.finding.severity != Severity::Note || entry.migration.is_none(),
    };
    let mut groups: Vec<Vec<Entry>> = Vec::new();
    let mut repeated = HashMap::new();
    let is_verbose = tracing::enabled!(tracing::Level::DEBUG);
    for entry in report.entries(is_shown) {
        let group = match is_verbose {
            true => groups.len(),
            false => *repeated.entry(cause(entry.finding)).or_insert(groups.len()),
        };
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(entry);
    }
    groups.sort_by_key(|group| group[0].finding.severity);
    let renderer = if report.colour { Renderer::styled() } else { Renderer::plain() };
    for batch in groups.chunks(1024) {
        let rendered: Vec<String> =
            batch.par_iter().map(|group| render(group, &renderer)).collect();
        rendered.iter().try_for_each(|text| writeln!(out, "{text}\n"))?;
    }
    Ok(())
}

/// Equal for findings that differ only in the names that their messages quote.
fn cause(finding: &Finding) -> impl Eq + Hash {
    // Its message starts with the workload's kind, and its cause is always the same.
    let message = if finding.rule == &LEGACY_LIMIT { "" } else { &finding.message };
    let wording = Vec::from_iter(message.split('`').step_by(2));
    (finding.rule.id, finding.severity.name(), wording, &finding.help)
}

/// One to a line, each with its message where that differs from the first.
fn other_places(group: &[Entry]) -> String {
    let place = |entry: &Entry| match entry.finding.message == group[0].finding.message {
        true => position(entry),
        false => format!("{}: {}", position(entry), readable(&entry.finding.message)),
    };
    let mut lines = vec![format!("{} more like this:", group.len() - 1)];
    lines.extend(group[1..].iter().take(LISTED).map(place));
    if let Some(rest @ 1..) = group.len().checked_sub(1 + LISTED) {
        lines.push(format!("and {rest} more, which `-v` shows"));
    }
    lines.join("\n")
}

pub(super) fn position(entry: &Entry) -> String {
    let location = &entry.finding.location;
    readable(&format!("{}:{}", entry.path_of(location).display(), location.line))
}

fn render(group: &[Entry], renderer: &Renderer) -> String {
    let entry = group[0];
    let found = entry.finding;
    let level = match found.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut report =
        Group::with_title(level.primary_title(readable(&found.message)).id(found.rule.id));
    let related = found.related.iter().map(|(location, label)| (location, Some(readable(label))));
    for (location, label) in [(&found.location, None)].into_iter().chain(related) {
        let path = readable(&entry.path_of(location).to_string_lossy());
        report = match location.excerpt.is_empty() {
            true => {
                report.element(Origin::path(path).line(location.line).char_column(location.column))
            }
            false => report.element(snippet(location, label).path(path)),
        };
    }
    if group.len() > 1 {
        report = report.element(Level::NOTE.message(other_places(group)));
    }
    let help: Vec<String> = found.help.lines().map(readable).collect();
    let text = renderer.render(&[report.element(Level::HELP.message(help.join("\n")))]);
    let locations = found.related.iter().map(|(location, _)| location);
    let text = [&found.location].into_iter().chain(locations).fold(text, with_true_column);
    without_openers(&text, "\\[").into_owned()
}

/// The renderer counts from where a long line was cut.
fn with_true_column(text: String, location: &Location) -> String {
    let shown = location.excerpt[..location.highlight.start].chars().count() + 1;
    let ending = |column| format!(":{}:{column}\n", location.line);
    match shown == location.column {
        true => text,
        false => text.replacen(&ending(shown), &ending(location.column), 1),
    }
}

fn snippet(location: &Location, label: Option<String>) -> Snippet<'_, Annotation<'_>> {
    let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
    // The renderer shows the other control characters as pictures, but would pass these on.
    let excerpt = location.excerpt.replace(|c| ('\u{80}'..='\u{9f}').contains(&c), "¿");
    Snippet::source(excerpt)
        .line_start(location.line)
        .annotation(kind.span(location.highlight.range()).label(label))
}
