//! Reads the count that follows an accelerator's name, in any language.

use crate::model::Quantity;

/// A longer expression is cut.
const MAX_LENGTH: usize = 80;
/// How many bytes around a JSON pointer are searched for the rest of its operation.
const OPERATION_REACH: usize = 300;
const QUOTES: [char; 4] = ['"', '\'', '`', '\\'];
/// The values of a label or of no limit, and what opens a property of a JSON schema.
const NOT_COUNTS: [&str; 13] =
    ["", "{", "true", "false", "present", "yes", "no", "on", "off", "null", "nil", "none", "~"];

/// What the name before `rest` is set to, unless that is nothing or 0.
pub fn assigned(rest: &str) -> Option<&str> {
    let rest = &rest[..rest.floor_char_boundary(2 * MAX_LENGTH)];
    let rest = rest.trim_start_matches(QUOTES).trim_start_matches([')', ']']);
    let value = rest.trim_start_matches([' ', '\t']).strip_prefix([':', '='])?;
    if value.starts_with('=') {
        return None;
    }
    // `=>` is Ruby's.
    let value = expression(value.trim_start_matches('>').trim_start_matches([' ', '\t']));
    let value = value.strip_prefix("!!").and_then(|it| it.split_once(' ')).map_or(value, |it| it.1);
    let count = quoted_number(value).unwrap_or(value).trim_matches(QUOTES);
    let is_count = !NOT_COUNTS.iter().any(|word| count.eq_ignore_ascii_case(word))
        && Quantity::parse(count) != Some(Quantity(0))
        && !count.contains(":No")
        && !count.contains(":Prefer");
    is_count.then_some(count)
}

/// The value of the JSON patch operation whose path holds the offset `at`, if it sets one.
pub fn patched(text: &str, at: usize) -> Option<&str> {
    let before = &text[text.ceil_char_boundary(at.saturating_sub(OPERATION_REACH))..at];
    let after = &text[at..text.floor_char_boundary(at + OPERATION_REACH)];
    let start = before.rfind("- ").max(before.rfind('{')).unwrap_or(0);
    let end = [after.find("- "), after.find("},")].into_iter().flatten().min();
    let operation = &text[at - before.len() + start..at + end.unwrap_or(after.len())];
    let field = |key: &str| {
        operation.match_indices(key).find_map(|(at, _)| assigned(&operation[at + key.len()..]))
    };
    field("op").filter(|op| ["add", "replace"].contains(op)).and(field("value"))
}

pub fn is_number(count: &str) -> bool {
    Quantity::parse(count).is_some()
}

/// Up to the comma, bracket, comment or line break that ends it.
fn expression(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_LENGTH)];
    let (mut depth, bytes) = (0, text.as_bytes());
    let is_end = |(at, byte): &(usize, u8)| match byte {
        b'\n' | b'\r' => true,
        b'{' | b'[' | b'(' => {
            depth += 1;
            false
        }
        b'}' | b']' | b')' => {
            depth -= 1;
            depth < 0
        }
        _ if depth > 0 => false,
        b',' | b';' | b'#' => true,
        b'\\' => bytes.get(at + 1) == Some(&b'n'),
        b' ' | b'\t' => !text.starts_with(['!', '&']),
        _ => false,
    };
    text[..text.bytes().enumerate().find(is_end).map_or(text.len(), |(at, _)| at)].trim_end()
}

/// The `2` of `resource.MustParse("2")`, `Quantity.fromNumber(2)` or `&anchor 2`.
fn quoted_number(value: &str) -> Option<&str> {
    let argument = value.strip_suffix(')').and_then(|call| call.split_once('('));
    let anchored = || value.strip_prefix('&')?.split_once(' ');
    let inner = argument.or_else(anchored)?.1.split(',').next()?.trim_matches(QUOTES);
    is_number(inner).then_some(inner)
}
