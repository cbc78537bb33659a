//! Regular expressions.

use std::rc::Rc;

use regex::{Regex, RegexBuilder};

use super::call::{Call, Function, Halt, Outcome, deep};
use crate::render::helm::budget::Budget;
use crate::render::helm::value::{STAND_IN, Value};

const MAX_COMPILED_SIZE: usize = 1 << 20;
const MAX_CACHED: usize = 64;

pub const FUNCTIONS: &[Function] = &[
    deep("regexMatch mustRegexMatch", 2..=2, |call| {
        Ok(compiled(call)?.is_match(call.text(1)).into())
    }),
    deep("regexFind mustRegexFind", 2..=2, |call| {
        Ok(compiled(call)?.find(call.text(1)).map_or("", |found| found.as_str()).into())
    }),
    deep("regexFindAll mustRegexFindAll", 3..=3, |call| {
        let (pattern, text, limit) = (compiled(call)?, call.text(1), limit(call));
        strings(call, pattern.find_iter(text).take(limit).map(|found| found.as_str()))
    }),
    deep("regexSplit mustRegexSplit", 3..=3, split),
    deep("regexReplaceAll mustRegexReplaceAll", 3..=3, |call| replace(call, true)),
    deep("regexReplaceAllLiteral mustRegexReplaceAllLiteral", 3..=3, |call| replace(call, false)),
    deep("regexQuoteMeta", 1..=1, |call| {
        let escaped =
            |letter| r"\.+*?()|[]{}^$".contains(letter).then_some('\\').into_iter().chain([letter]);
        Ok(String::from_iter(call.text(0).chars().flat_map(escaped)).into())
    }),
];

fn limit(call: &mut Call) -> usize {
    call.int(2).try_into().unwrap_or(usize::MAX)
}

fn compiled(call: &mut Call) -> Result<Rc<Regex>, Halt> {
    let pattern = call.text(0);
    if !call.effects.patterns.contains_key(pattern) {
        call.budget.steps(2000 + pattern.len() * 16)?;
        if call.effects.patterns.len() == MAX_CACHED {
            call.effects.patterns.clear();
        }
        let regex =
            RegexBuilder::new(&from_go(pattern)).size_limit(MAX_COMPILED_SIZE).octal(true).build();
        call.effects.patterns.insert(pattern.into(), regex.ok().map(Rc::new));
    }
    call.budget.bytes(call.arguments[1].as_str().map_or(0, str::len) * 8)?;
    call.effects.patterns[pattern].clone().ok_or_else(|| Halt::Unknown {
        guess: if call.name.ends_with("Match") { false.into() } else { STAND_IN.into() },
        cause: "a regular expression is invalid or too large".into(),
        help: "correct or shorten it",
    })
}

/// Go's classes are ASCII, and it reads a stray brace, or a bracket in a class, as itself.
fn from_go(pattern: &str) -> String {
    let (mut out, mut rest, mut class_start) = (String::new(), pattern, None);
    while let Some(letter) = rest.chars().next() {
        let mut length = letter.len_utf8();
        let through = |end: &str| rest.find(end).map(|at| at + end.len());
        match (letter, class_start) {
            ('\\', _) => {
                let escaped = rest[1..].chars().next().unwrap_or('\\');
                length = rest.len().min(1 + escaped.len_utf8());
                match escaped {
                    'd' => out.push_str("[0-9]"),
                    'D' => out.push_str("[^0-9]"),
                    'w' => out.push_str("[0-9A-Za-z_]"),
                    'W' => out.push_str("[^0-9A-Za-z_]"),
                    's' => out.push_str(r"[\t\n\f\r ]"),
                    'S' => out.push_str(r"[^\t\n\f\r ]"),
                    'b' => out.push_str(r"(?-u:\b)"),
                    '<' | '>' => out.push(escaped),
                    'Q' => {
                        length = through(r"\E").unwrap_or(rest.len());
                        out.push_str(&regex::escape(rest[2..length].trim_end_matches(r"\E")));
                    }
                    'p' | 'P' | 'x' if rest[2..].starts_with('{') => {
                        length = through("}").unwrap_or(rest.len());
                        out.push_str(&rest[..length]);
                    }
                    _ => out.push_str(&rest[..length]),
                }
            }
            ('[', None) => {
                length += usize::from(rest.starts_with("[^"));
                out.push_str(&rest[..length]);
                class_start = Some(out.len());
            }
            ('[', Some(_)) if rest.starts_with("[:") && through(":]").is_some() => {
                length = through(":]").unwrap_or(1);
                out.push_str(&rest[..length]);
            }
            (']', Some(start)) if start < out.len() => {
                out.push(']');
                class_start = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => out.extend(['\\', letter]),
            ('-', Some(start))
                if (out.len() > start && out.ends_with(']')) || out.ends_with('-') =>
            {
                out.push_str(r"\-")
            }
            ('{', None) if !is_repetition(&rest[1..]) => out.push_str(r"\{"),
            _ => out.push(letter),
        }
        rest = &rest[length..];
    }
    out
}

fn is_repetition(after_brace: &str) -> bool {
    after_brace.starts_with(|first: char| first.is_ascii_digit())
        && after_brace
            .trim_start_matches(|letter: char| letter.is_ascii_digit() || letter == ',')
            .starts_with('}')
}

fn strings<'t>(call: &Call, parts: impl Iterator<Item = &'t str>) -> Outcome {
    let parts = parts.map(|part| call.budget.steps(3).map(|()| part));
    Ok(Value::strings(parts.collect::<Result<Vec<_>, _>>()?))
}

fn split(call: &mut Call) -> Outcome {
    let (pattern, text, limit) = (compiled(call)?, call.text(1), limit(call));
    let (mut parts, mut start, mut last_match) = (Vec::new(), 0, None);
    for found in
        pattern.find_iter(text).filter(|found| found.end() > 0).take(limit.saturating_sub(1))
    {
        call.budget.steps(1)?;
        parts.push(&text[start..found.start()]);
        (start, last_match) = (found.end(), Some(found.start()));
    }
    parts.extend((limit > 0 && last_match != Some(text.len())).then(|| &text[start..]));
    strings(call, parts.into_iter())
}

fn replace(call: &mut Call, expands: bool) -> Outcome {
    let (pattern, text, replacement) = (compiled(call)?, call.text(1), call.text(2));
    let (mut out, mut done) = (String::new(), 0);
    let references = replacement.matches('$').count();
    for groups in pattern.captures_iter(text) {
        let found = groups.get_match();
        call.budget.steps(2 + references)?;
        Budget::fits(out.len() + found.len().saturating_mul(references))?;
        out.push_str(&text[done..found.start()]);
        if expands {
            groups.expand(replacement, &mut out)
        } else {
            out.push_str(replacement)
        }
        done = found.end();
    }
    Ok((out + &text[done..]).into())
}
