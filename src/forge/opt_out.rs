//! How a reader declines a fix or silences a finding, in the syntax of the file at hand.

use std::collections::BTreeMap;

use super::markdown::{code, fence};
use super::proposal::{chart_of_template, is_stale_helper};
use crate::model::{Location, Rule};
use crate::report::Entry;
use crate::repository::Format;
use crate::text::listing;

/// With more places than this, the first ones serve as examples.
const MAX_PLACES: usize = 3;

/// A finding, with the rule to name in its ignore comment.
pub type Unwanted<'r> = (Entry<'r>, &'static Rule);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum OptOut {
    Comment(String),
    /// JSON has no comments.
    Exclude,
    /// A comment in a generated file would count as an edit of it.
    RuleOff(&'static str),
}

/// For a suggestion, which moves with its lines and so cannot number them.
pub fn in_place(unwanted: Unwanted) -> String {
    let (how, location) = choose(unwanted);
    let place = match how {
        OptOut::Comment(_) => format!("the line {}", code(location.excerpt.trim())),
        _ => code(&unwanted.0.git_path(&location.path)),
    };
    format!("\n**To opt out,** {}", how.instruction(&place))
}

/// One instruction for each syntax. Empty if there is nothing to opt out of.
pub fn by_line<'r>(all: impl Iterator<Item = Unwanted<'r>>) -> String {
    let mut groups: BTreeMap<OptOut, Vec<String>> = BTreeMap::new();
    for unwanted @ (entry, _) in all {
        let (how, location) = choose(unwanted);
        let path = entry.git_path(&location.path);
        let place = code(&match how {
            OptOut::Comment(_) => format!("{path}:{}", line_for_comment(&entry, location)),
            _ => path,
        });
        let places = groups.entry(how).or_default();
        if places.len() <= MAX_PLACES && !places.contains(&place) {
            places.push(place);
        }
    }
    let mut text = String::new();
    for (how, mut places) in groups {
        if let Some(last) = places.get_mut(MAX_PLACES) {
            *last = "the like".into();
        }
        let opening = if text.is_empty() { "**To opt out,**" } else { "For the others," };
        text += &format!("\n{opening} {}", how.instruction(&listing(places, "or")));
    }
    text
}

impl OptOut {
    fn instruction(&self, place: &str) -> String {
        match self {
            Self::Comment(comment) => {
                format!(
                    "add this comment above {place}, with your reason:\n\n{}",
                    fence("", comment)
                )
            }
            Self::Exclude => {
                format!("add {place} to `exclude` in `gpu2dra.toml`, since JSON has no comments.\n")
            }
            Self::RuleOff(rule) => {
                format!("set `{rule} = \"off\"` under `[rules]` in `gpu2dra.toml`.\n")
            }
        }
    }
}

fn choose<'r>((entry, rule): Unwanted<'r>) -> (OptOut, &'r Location) {
    let location = &entry.finding.location;
    let words = format!("gpu2dra: ignore[{}] REASON", rule.id);
    let how = if is_stale_helper(entry.finding) {
        OptOut::RuleOff(rule.id)
    } else if chart_of_template(entry.repository, &location.path).is_some() {
        OptOut::Comment(format!("{{{{/* {words} */}}}}"))
    } else if is_code(location) {
        OptOut::Comment(format!("// {words}"))
    } else if location.path.extension().is_some_and(|extension| extension == "json") {
        OptOut::Exclude
    } else {
        OptOut::Comment(format!("# {words}"))
    };
    (how, location)
}

/// Of the languages that are searched, these start a comment with `//`.
fn is_code(location: &Location) -> bool {
    matches!(Format::of(&location.path), Format::TypeScript | Format::Program)
        && location.path.extension().is_some_and(|extension| extension != "py")
}

/// A line that has no fix may be inside a YAML string, so the comment goes above its whole object.
fn line_for_comment(entry: &Entry, location: &Location) -> usize {
    let is_plain_yaml = Format::of(&location.path) == Format::Manifest
        && chart_of_template(entry.repository, &location.path).is_none();
    let file = (is_plain_yaml && !entry.finding.fixable)
        .then(|| entry.repository.read(&location.path).ok())
        .flatten();
    file.map_or(location.line, |file| file.line(entry.finding.extent.start))
}
