//! Regular expressions over text that is not parsed.

use regex::Regex;

use crate::model::Location;
use crate::text::{SourceFile, Span, lines};

pub(super) fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Where `regex`, or its first group, matches on a line that is not commented out there.
pub(super) fn outside_comments<'a>(
    file: &'a SourceFile,
    part: Span,
    regex: &'a Regex,
) -> impl Iterator<Item = Location> + 'a {
    let text = &file.text;
    let found = regex
        .captures_iter(part.of(text))
        .filter_map(|captures| captures.get(1).or(captures.get(0)));
    let spans =
        found.map(move |found| Span::new(part.start + found.start(), part.start + found.end()));
    let is_live = |span: &Span| {
        let before = &text[lines::start(text, span.start)..span.start];
        !before.contains("# ") && !before.trim_start().starts_with('#')
    };
    spans.filter(is_live).map(|span| Location::new(file, span))
}
