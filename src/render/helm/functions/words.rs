//! Letter case, abbreviation and wrapping.

use super::call::{Call, Function, Outcome, deep};
use crate::render::helm::budget::Budget;

pub const FUNCTIONS: &[Function] = &[
    deep("title", 1..=1, |call| {
        let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
        Ok(with_initials(
            call.text(0),
            |letter| !is_in_word(letter),
            |letter| letter.to_uppercase().collect(),
        )
        .into())
    }),
    deep("untitle", 1..=1, |call| {
        Ok(with_initials(call.text(0), char::is_whitespace, |letter| {
            letter.to_lowercase().collect()
        })
        .into())
    }),
    deep("initials", 1..=1, |call| {
        Ok(String::from_iter(
            call.text(0).split_whitespace().filter_map(|word| word.chars().next()),
        )
        .into())
    }),
    deep("swapcase", 1..=1, |call| {
        let swap = |letter: char| {
            if letter.is_uppercase() {
                letter.to_lowercase().to_string()
            } else {
                letter.to_uppercase().to_string()
            }
        };
        Ok(String::from_iter(call.text(0).chars().map(swap)).into())
    }),
    deep("snakecase", 1..=1, |call| Ok(separated(call.text(0), '_').into())),
    deep("kebabcase", 1..=1, |call| Ok(separated(call.text(0), '-').into())),
    deep("camelcase", 1..=1, |call| Ok(pascal_case(call.text(0)).into())),
    deep("abbrev", 2..=2, |call| {
        let (width, text) = (call.count(0), call.text(1));
        Ok(if width < 4 || text.len() <= width {
            text.into()
        } else {
            format!("{}...", &text[..text.floor_char_boundary(width - 3)]).into()
        })
    }),
    deep("wrap", 2..=2, |call| wrap(call, "\n", false)),
    deep("wrapWith", 3..=3, |call| {
        let separator = call.text(1);
        wrap(call, separator, true)
    }),
];

fn is_connector(letter: char) -> bool {
    letter == '-' || letter == '_' || letter.is_whitespace()
}

fn with_initials(
    text: &str,
    separates: impl Fn(char) -> bool,
    change: fn(char) -> String,
) -> String {
    let pairs = std::iter::once(' ').chain(text.chars()).zip(text.chars());
    pairs
        .map(|(before, letter)| if separates(before) { change(letter) } else { letter.into() })
        .collect()
}

fn pascal_case(text: &str) -> String {
    let body = text.trim_start_matches(is_connector);
    let mut out = text[..text.len() - body.len()].to_owned();
    let (mut letters, mut starts_word, mut is_in_capitals) = (body.chars().peekable(), true, false);
    while let Some(letter) = letters.next() {
        if is_connector(letter) {
            starts_word = true;
            out.extend(letters.peek().is_none_or(|next| is_connector(*next)).then_some(letter));
        } else if std::mem::take(&mut starts_word) {
            is_in_capitals = letter.is_uppercase();
            out.extend(letter.to_uppercase());
        } else if is_in_capitals && letter.is_uppercase() {
            out.extend(letter.to_lowercase());
        } else {
            is_in_capitals = false;
            out.push(letter);
        }
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum WordKind {
    Lower,
    Capitalized,
    Number,
    Connector,
    Punctuation,
}

fn words(mut text: &str) -> Vec<(WordKind, &str)> {
    let is_lower = |letter: char| letter.is_alphabetic() && !letter.is_uppercase();
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let run = |from: usize, holds: &dyn Fn(char) -> bool| {
            text[from..].find(|letter| !holds(letter)).map_or(text.len(), |at| from + at)
        };
        let (kind, end) = match first {
            _ if is_connector(first) => (WordKind::Connector, run(0, &is_connector)),
            _ if first.is_numeric() => (WordKind::Number, run(0, &char::is_numeric)),
            _ if is_lower(first) => (WordKind::Lower, run(0, &is_lower)),
            _ if first.is_uppercase() => match run(0, &char::is_uppercase) {
                end if end == first.len_utf8() => (WordKind::Capitalized, run(end, &is_lower)),
                // The last capital of `HTTPServer` starts the next word.
                end if text[end..].starts_with(is_lower) => {
                    (WordKind::Capitalized, text.floor_char_boundary(end - 1))
                }
                end => (WordKind::Capitalized, end),
            },
            _ => (WordKind::Punctuation, first.len_utf8()),
        };
        words.push((kind, &text[..end]));
        text = &text[end..];
    }
    words
}

/// A number joins the word before it, as in `http2_ok`, unless small letters follow, as in `http_2xx`.
fn separated(text: &str, connector: char) -> String {
    use WordKind::{Connector, Lower, Number, Punctuation};
    let words = words(text);
    let (mut out, mut is_in_number) = (String::new(), false);
    for (at, (kind, word)) in words.iter().enumerate() {
        let before = at.checked_sub(1).map_or(Connector, |before| words[before].0);
        let is_joined = match kind {
            Connector | Punctuation => true,
            _ if matches!(before, Connector | Punctuation) => true,
            Number => is_in_number || words.get(at + 1).is_none_or(|(next, _)| *next != Lower),
            _ => *kind == Lower && is_in_number,
        };
        is_in_number = *kind == Number || (is_in_number && *kind == Lower);
        out.extend((!is_joined).then_some(connector));
        out.extend(
            word.chars()
                .flat_map(char::to_lowercase)
                .map(|letter| if is_connector(letter) { connector } else { letter }),
        );
    }
    out
}

fn wrap(call: &mut Call, separator: &str, breaks_words: bool) -> Outcome {
    let (width, mut rest) = (call.count(0).max(1), call.text(call.arguments.len() - 1));
    let mut out = String::new();
    while rest.len() > width {
        if let Some(after) = rest.strip_prefix(' ') {
            rest = after;
            continue;
        }
        let (end, next) = match memchr::memrchr(b' ', &rest.as_bytes()[..=width]) {
            Some(space) => (space, space + 1),
            None if breaks_words => {
                (rest.ceil_char_boundary(width), rest.ceil_char_boundary(width))
            }
            None => match rest.find(' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend([&rest[..end], separator]);
        Budget::fits(out.len())?;
        rest = &rest[next..];
    }
    Ok((out + rest).into())
}
