//! `gpu2dra: ignore[RULE] why` comments.

use std::collections::HashMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regex::Regex;

use super::files::Repository;
use super::format::Format;
use super::rules::UNUSED_IGNORE;
use super::scan::Topics;
use crate::model::{Finding, Location, Rule};
use crate::syntax::yaml;
use crate::text::{SourceFile, Span, lines, nearest};

pub const IGNORE_NEEDLE: &str = "gpu2dra:";

static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?m)(?:^|[ \t])((?:#|//|\{\{-?[ \t]*/\*|/\*)[ \t]*gpu2dra:[ \t]*ignore(?:[ \t]*\[([^\]\n]*)\]|[ \t\r*]|$))";
    Regex::new(pattern).expect("a valid pattern")
});

/// The comments of each file, in the order of the lines that they speak of.
#[derive(Debug, Default)]
pub struct Ignores(HashMap<Arc<Path>, Vec<Ignore>>);

#[derive(Debug)]
struct Ignore {
    /// `None` for every rule.
    rule: Option<String>,
    location: Location,
    /// The end of the indentation of the line that it speaks of.
    target: usize,
    /// The end of that line.
    target_end: usize,
    used: AtomicBool,
}

impl Ignores {
    pub fn gather(repository: &Repository) -> Self {
        let paths: Vec<_> = repository.files_with(Topics::IGNORE_COMMENT).collect();
        let files = paths.into_par_iter().filter_map(|path| repository.read(path).ok());
        Self(files.map(|file| (file.path.clone(), comments(&file))).collect())
    }

    /// Whether a comment within `extent`, or right above it, names `rule`.
    pub fn silences(&self, rule: &Rule, path: &Path, extent: Span) -> bool {
        let Some(all) = self.0.get(path) else { return false };
        let first = all.partition_point(|ignore| ignore.target_end < extent.start);
        let found = (all[first..].iter())
            .take_while(|ignore| ignore.target < extent.end.max(extent.start + 1))
            .filter(|ignore| ignore.rule.as_ref().is_none_or(|id| id == rule.id));
        found.inspect(|ignore| ignore.used.store(true, Ordering::Relaxed)).count() > 0
    }

    /// Ask last, once everything has had the chance to be silenced.
    pub fn unused(&self, rules: &[&Rule]) -> Vec<Finding> {
        let unused =
            self.0.values().flatten().filter(|ignore| !ignore.used.load(Ordering::Relaxed));
        let finding = |ignore: &Ignore| {
            let unknown =
                ignore.rule.as_deref().filter(|id| rules.iter().all(|rule| rule.id != *id));
            let message = match (unknown, &ignore.rule) {
                (Some(id), _) => format!("this comment ignores `{id}`, which is no rule"),
                (_, Some(id)) => format!("there is no `{id}` finding here to ignore"),
                _ => "there is no finding here to ignore".into(),
            };
            let meant = unknown.and_then(|id| nearest(id, rules.iter().map(|rule| rule.id)));
            let help = meant.map_or("remove it".into(), |meant| format!("did you mean `{meant}`?"));
            Finding::new(&UNUSED_IGNORE, ignore.location.clone(), message, help)
        };
        unused.map(finding).collect()
    }
}

fn comments(file: &SourceFile) -> Vec<Ignore> {
    let text = &file.text;
    // In YAML that parses, the same words inside a string are no comment.
    let is_yaml = Format::of(&file.path) == Format::Manifest && !text.contains("{{");
    let real: Option<Vec<Span>> = is_yaml.then(|| yaml::comments(text).ok()).flatten();
    let (mut found, mut line) = (Vec::new(), 0);
    for captures in COMMENT.captures_iter(text) {
        let span = Span::from(captures.get(1).map_or(0..0, |comment| comment.range()));
        if real.as_ref().is_some_and(|comments| {
            let next = comments.get(comments.partition_point(|comment| comment.end <= span.start));
            next.is_none_or(|comment| span.start < comment.start)
        }) {
            continue;
        }
        // The comments of one block speak of the same line, which is looked for once.
        if line <= span.start || !stands_alone(text, span.start) {
            line = target_line(text, span.start);
        }
        let ids: Vec<Option<String>> = captures.get(2).map_or(vec![None], |ids| {
            ids.as_str().split(',').map(|id| Some(id.trim().into())).collect()
        });
        found.extend(ids.into_iter().map(|rule| Ignore {
            rule,
            location: Location::new(file, span),
            target: line + lines::indentation(text, line).len(),
            target_end: lines::end(text, line),
            used: AtomicBool::new(false),
        }));
    }
    found.sort_by_key(|ignore| ignore.target);
    found
}

/// A dash may come first: that is how Kustomize hands a function the comment above an object.
fn stands_alone(text: &str, comment: usize) -> bool {
    let before = text[..comment].trim_end_matches([' ', '\t']);
    lines::opens_line(text, before.strip_suffix('-').unwrap_or(before).len())
}

/// The comment's own line, or where it stands alone, the next line that is not a comment.
fn target_line(text: &str, comment: usize) -> usize {
    let own = lines::start(text, comment);
    let mut line = lines::next(text, comment);
    let is_alone = stands_alone(text, comment);
    while is_alone && line < text.len() {
        let content = text[line..lines::end(text, line)].trim();
        // An indented comment at the end of a document does not speak of the next one.
        if content == "---" && own != comment {
            break;
        }
        if !content.is_empty()
            && content != "---"
            && !["#", "//", "{{/*", "{{- /*"].iter().any(|opener| content.starts_with(opener))
        {
            return line;
        }
        line = lines::next(text, line);
    }
    own
}
