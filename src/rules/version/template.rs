//! Lets a Helm template be read as YAML, where its actions cannot depend on the indentation.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{Edit, Span, lines};

static ACTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("a valid pattern"));
/// An action that prints nothing.
static CONTROL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\{\{-?\s*(?:/\*|(?:if|else|end|with|range)\b|\$\w+\s*:?=)")
        .expect("a valid pattern")
});

/// `text` with its actions blanked out, at the same offsets: one that opens a line becomes
/// a comment, and any other a placeholder. `None` if an action under `spec` prints lines of its own.
pub fn mask(text: &str) -> Option<String> {
    let spec = text.find("\nspec:").unwrap_or(text.len());
    let mut edits = Vec::new();
    for action in ACTION.find_iter(text) {
        let span = Span::new(action.start(), action.end());
        let is_line = lines::opens_line(text, span.start);
        let is_movable = match is_line {
            true => CONTROL.is_match(action.as_str()),
            false => !["indent", "toYaml", "include", "template"]
                .iter()
                .any(|word| action.as_str().contains(word)),
        };
        if action.as_str().contains('\n') || span.start > spec && !is_movable {
            return None;
        }
        let opener = if is_line { "#" } else { "$(" };
        edits.push(Edit::replace(
            span,
            format!("{opener}{}", "x".repeat(span.len() - opener.len())),
        ));
    }
    crate::text::apply(text, &edits)
}

/// Whether the new text of a request keeps `name` and `exactly` outside of its branches. The masked text
/// cannot tell, since the branches are comments there.
pub fn keeps_branches(edit: &Edit) -> bool {
    let mut rest =
        edit.text.lines().map(str::trim_start).skip_while(|line| !line.starts_with("{{"));
    let has_branches = rest.next().is_some();
    !has_branches
        || edit.text.starts_with("name:")
            && edit.text.lines().nth(1).is_some_and(|line| line.trim() == "exactly:")
}
