//! Writes Go template text: literals, and actions that fit the page.

use std::ops::Range;

use serde_json::Value;

pub const WIDTH: usize = 120;
/// How far the later lines of an action are set in.
const HANG: usize = 2;

/// JSON's escapes are Go's too.
pub fn literal(text: &str) -> String {
    Value::from(text).to_string()
}

pub fn literals<'t>(texts: impl IntoIterator<Item = &'t str>) -> Vec<String> {
    texts.into_iter().map(literal).collect()
}

/// `words` joined by spaces after `margin`, on as many lines as they need. Later lines are set in by `hang`.
pub fn fill(
    margin: usize,
    hang: usize,
    words: impl IntoIterator<Item = impl AsRef<str>>,
) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut() {
            Some(line) if line.chars().count() + 1 + word.chars().count() <= WIDTH => {
                line.extend([" ", word])
            }
            Some(_) => lines.push(" ".repeat(margin + hang) + word),
            None => lines.push(" ".repeat(margin) + word),
        }
    }
    lines
}

/// A line of template text, broken at spaces inside its actions if it is too long.
pub fn wrap(line: &str) -> Vec<String> {
    let content = line.trim_start();
    if line.chars().count() <= WIDTH || !content.starts_with("{{") {
        return vec![line.to_owned()];
    }
    let margin = line.len() - content.len();
    let (breaks, mut pieces) = (breaks(content), Vec::from_iter(std::iter::once(0..content.len())));
    // Break as far out as will do, so that an argument stays on one line where it fits.
    for rank in 0..=breaks.iter().map(|(_, rank)| *rank).max().unwrap_or(0) {
        let split = |piece: Range<usize>| {
            let is_long = margin + HANG + piece.len() > WIDTH;
            let inner =
                breaks.iter().filter(|(at, own)| is_long && *own == rank && piece.contains(at));
            let ends = Vec::from_iter(inner.map(|(at, _)| *at).chain([piece.end]));
            let starts = [piece.start].into_iter().chain(ends.iter().map(|end| end + 1));
            Vec::from_iter(starts.zip(&ends).map(|(start, end)| start..*end))
        };
        pieces = pieces.into_iter().flat_map(split).collect();
    }
    fill(margin, HANG, pieces.into_iter().map(|piece| &content[piece]))
}

/// The spaces inside actions, each with a rank that is lower the better a break there reads.
fn breaks(text: &str) -> Vec<(usize, usize)> {
    let (mut found, mut depth) = (Vec::new(), 0usize);
    let (mut quote, mut is_escaped, mut is_in_action) = (None, false, false);
    for (at, letter) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + letter.len_utf8()..]);
        match (quote, letter) {
            (Some(_), _) if is_escaped => is_escaped = false,
            (Some('"'), '\\') => is_escaped = true,
            (Some(open), _) if open == letter => quote = None,
            (None, '{' | '}') if after.starts_with(letter) => {
                is_in_action = letter == '{' && !after.starts_with("{/*")
            }
            (None, '"' | '`') if is_in_action => quote = Some(letter),
            (None, '(') => depth += 1,
            (None, ')') => depth = depth.saturating_sub(1),
            (None, ' ') if is_in_action => {
                let touches_delimiter =
                    ["{{", "{{-", "|"].iter().any(|opener| before.ends_with(opener))
                        || ["}}", "-}}"].iter().any(|closer| after.starts_with(closer));
                let starts_pair = after.starts_with('"')
                    && !before.ends_with("include")
                    && !before.ends_with('"')
                    && !before
                        .rsplit(['(', '|', '='])
                        .next()
                        .is_some_and(|call| call.trim_start().starts_with("set "));
                let rank = 2 * depth.max(1) + usize::from(!(starts_pair || after.starts_with('|')));
                found.extend((!touches_delimiter).then_some((at, rank)));
            }
            _ => {}
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_action_breaks_between_arguments_only() {
        let pairs = "\"key with spaces\" .Values.some.long.path ".repeat(5);
        let line = format!("    {{{{- $x := dict {pairs}}}}}");
        let lines = wrap(&line);
        assert!(lines.len() > 1 && lines.iter().all(|line| line.len() <= WIDTH), "{lines:#?}");
        assert!(lines[1..].iter().all(|line| line.starts_with("      \"key with spaces\" .")));
        assert_eq!(Vec::from_iter(lines.iter().map(|line| line.trim())).join(" "), line.trim());
    }
}
