//! Strings.

use super::call::{Call, Function, MANY, Outcome, deep, own};
use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::value::{Flavor, Kind, Text, Value, go_quote, printf};
use crate::text::Span;

pub const FUNCTIONS: &[Function] = &[
    own("print", 0..=MANY, |call| print(call, false)),
    own("println", 0..=MANY, |call| print(call, true)),
    own("printf", 1..=MANY, |call| {
        let text = printf(call.text(0), &call.arguments[1..], call.budget)?;
        Ok(assembled(call, text)?.doubted(call.arguments[0].doubt()))
    }),
    own("toString", 1..=1, |call| {
        Ok(Value::from(Kind::Text(call.arguments[0].to_text(call.budget)?))
            .fed_by(&call.arguments[0].reads))
    }),
    own("indent nindent", 2..=2, indent),
    own("trim", 1..=1, |call| part(call, 0, str::trim)),
    own("trimAll trimall", 2..=2, |call| {
        let cut = call.text(0);
        part(call, 1, |text| text.trim_matches(|letter| cut.contains(letter)))
    }),
    own("trimPrefix", 2..=2, |call| {
        let prefix = call.text(0);
        part(call, 1, |text| text.strip_prefix(prefix).unwrap_or(text))
    }),
    own("trimSuffix", 2..=2, |call| {
        let suffix = call.text(0);
        part(call, 1, |text| text.strip_suffix(suffix).unwrap_or(text))
    }),
    deep("trunc", 2..=2, |call| {
        let (length, text) = (call.int(0), call.text(1));
        let kept = text.len().min(length.unsigned_abs() as usize);
        Ok(if length < 0 {
            bytes(text, text.len() - kept, text.len())
        } else {
            bytes(text, 0, kept)
        })
    }),
    deep("substr", 3..=3, |call| {
        let (start, end, text) = (call.count(0), call.int(1), call.text(2));
        let end = usize::try_from(end).map_or(text.len(), |end| end.min(text.len()));
        if start > end {
            Err(call.failed("it starts past its end"))
        } else {
            Ok(bytes(text, start, end))
        }
    }),
    deep("quote", 0..=MANY, |call| joined(call, call.arguments, " ", go_quote)),
    deep("squote", 0..=MANY, |call| joined(call, call.arguments, " ", |text| format!("'{text}'"))),
    deep("cat", 0..=MANY, |call| joined(call, call.arguments, " ", str::to_owned)),
    deep("join", 2..=2, |call| {
        let separator = call.text(0);
        joined(
            call,
            call.arguments[1].as_items().unwrap_or(&call.arguments[1..]),
            separator,
            str::to_owned,
        )
    }),
    deep("upper", 1..=1, |call| Ok(call.text(0).to_uppercase().into())),
    deep("lower", 1..=1, |call| Ok(call.text(0).to_lowercase().into())),
    deep("nospace", 1..=1, |call| Ok(call.text(0).replace(char::is_whitespace, "").into())),
    deep("contains", 2..=2, |call| Ok(call.text(1).contains(call.text(0)).into())),
    deep("hasPrefix", 2..=2, |call| Ok(call.text(1).starts_with(call.text(0)).into())),
    deep("hasSuffix", 2..=2, |call| Ok(call.text(1).ends_with(call.text(0)).into())),
    deep("replace", 3..=3, |call| {
        let (old, new, text) = (call.text(0), call.text(1), call.text(2));
        Budget::fits(text.matches(old).count().saturating_mul(new.len()))?;
        Ok(text.replace(old, new).into())
    }),
    deep("repeat", 2..=2, |call| {
        let (count, text) = (call.count(0), call.text(1));
        Budget::fits(count.saturating_mul(text.len()))?;
        Ok(text.repeat(count).into())
    }),
    deep("plural", 3..=3, |call| Ok(call.arguments[usize::from(call.int(2) != 1)].clone())),
    deep("splitList", 2..=2, |call| Ok(Value::strings(split(call, 1, usize::MAX)?))),
    deep("split", 2..=2, |call| Ok(numbered(split(call, 1, usize::MAX)?))),
    deep("splitn", 3..=3, |call| {
        let limit = call.int(1).try_into().unwrap_or(usize::MAX);
        Ok(numbered(split(call, 2, limit)?))
    }),
];

/// Text that is put together from the arguments.
fn assembled(call: &Call, text: Text) -> Outcome {
    call.budget.text(text.len())?;
    Ok(call
        .arguments
        .iter()
        .fold(text.into(), |result: Value, argument| result.fed_by(&argument.reads)))
}

fn print(call: &mut Call, is_line: bool) -> Outcome {
    let mut out = Text::default();
    for (at, argument) in call.arguments.iter().enumerate() {
        if at > 0
            && (is_line || call.arguments[at - 1..=at].iter().all(|value| value.as_str().is_none()))
        {
            out.string.push(' ');
        }
        let text = argument.to_text(call.budget)?;
        call.budget.bytes(text.weight())?;
        out.append(&text);
    }
    out.string.push_str(if is_line { "\n" } else { "" });
    assembled(call, out)
}

/// An argument that must be a string, with its origins and marks.
fn traced(call: &mut Call, at: usize) -> Bounded<std::rc::Rc<Text>> {
    let argument = &call.arguments[at];
    call.text(at);
    let text = match argument.is_nil() {
        true => Value::from("").doubted(argument.unknown.clone()).to_text(call.budget)?,
        false => argument.to_text(call.budget)?,
    };
    call.budget.bytes(text.weight())?;
    Ok(text)
}

fn indent(call: &mut Call) -> Outcome {
    let (width, text) = (call.count(0), traced(call, 1)?);
    let lines = 1 + memchr::memchr_iter(b'\n', text.string.as_bytes()).count();
    Budget::fits(width.saturating_mul(lines))?;
    call.budget.bytes(lines * 128)?;
    if !text.marks.is_empty() {
        call.budget.bytes(width.saturating_mul(text.weight() - text.len()) / 16)?;
    }
    let first = format!("\n{}", " ".repeat(width));
    let indented =
        text.indented(if call.name == "nindent" { &first } else { &first[1..] }, &first[1..]);
    Ok(assembled(call, indented)?.doubted(call.arguments[0].doubt()))
}

/// The part of an argument that `cut` leaves.
fn part(call: &mut Call, at: usize, cut: impl Fn(&str) -> &str) -> Outcome {
    let text = traced(call, at)?;
    let kept = cut(&text.string);
    let start = kept.as_ptr().addr() - text.string.as_ptr().addr();
    let doubt = call.arguments[..at].iter().find_map(Value::doubt);
    Ok(assembled(call, text.slice(Span::new(start, start + kept.len())))?.doubted(doubt))
}

fn bytes(text: &str, start: usize, end: usize) -> Value {
    Text::from_bytes(text.as_bytes()[start..end].to_vec()).into()
}

/// Leaves out nil, as Sprig does.
fn joined(call: &Call, values: &[Value], separator: &str, dress: fn(&str) -> String) -> Outcome {
    let mut out = String::new();
    for (at, value) in values.iter().filter(|value| !value.is_nil()).enumerate() {
        out.extend([if at == 0 { "" } else { separator }, &dress(&value.display(call.budget)?)]);
        Budget::fits(out.len())?;
    }
    Ok(out.into())
}

fn split<'a>(call: &mut Call<'a>, at: usize, limit: usize) -> Bounded<Vec<&'a str>> {
    let (separator, text) = (call.text(0), call.text(at));
    let count = text.matches(separator).count();
    call.budget.items(count)?;
    call.budget.steps(count * 2)?;
    Ok(match separator {
        "" => text.split_inclusive(|_| true).collect(),
        _ => text.splitn(limit, separator).collect(),
    })
}

fn numbered(parts: Vec<&str>) -> Value {
    Value::dict(
        parts.into_iter().enumerate().map(|(at, part)| (format!("_{at}"), part.into())),
        Flavor::Plain,
    )
}
