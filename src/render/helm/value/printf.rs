//! Go's `fmt.Sprintf`.

use std::fmt::Write;

use super::convert::float_text;
use super::model::{Kind, Value};
use super::text::{MarkKind, Text};
use crate::render::helm::budget::{Bounded, Budget};

/// Go takes no larger width or precision.
const MAX_WIDTH: usize = 1_000_000;

#[derive(Default)]
struct Verb<'f> {
    flags: &'f str,
    width: usize,
    precision: Option<usize>,
    letter: char,
}

/// Text that `%s` or `%v` prints whole keeps its origins and marks.
pub fn printf(format: &str, arguments: &[Value], budget: &Budget) -> Bounded<Text> {
    let (mut out, mut rest) = (Text::default(), format);
    let (mut next, mut is_reordered) = (0, false);
    while let Some((before, after)) = rest.split_once('%') {
        out.string.push_str(before);
        rest = after;
        let mut verb = Verb { flags: take(&mut rest, |c| "+-# 0".contains(c)), ..Verb::default() };
        verb.width = number(&mut rest, arguments, &mut next);
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
            verb.precision = Some(number(&mut rest, arguments, &mut next));
        }
        if let Some((index, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            (next, rest, is_reordered) =
                (index.parse().unwrap_or(0usize).wrapping_sub(1), after, true);
        }
        let Some(letter) = rest.chars().next() else {
            out.string.push_str("%!(NOVERB)");
            break;
        };
        (verb.letter, rest) = (letter, &rest[letter.len_utf8()..]);
        match arguments.get(next) {
            _ if letter == '%' => out.string.push('%'),
            None => out.string.push_str(&format!("%!{letter}(MISSING)")),
            Some(argument) => {
                next += 1;
                verb.append(argument, &mut out, budget)?;
            }
        }
    }
    out.string.push_str(rest);
    if !is_reordered && next < arguments.len() {
        let extra = arguments[next..].iter().map(|value| typed(value, budget));
        out.string
            .push_str(&format!("%!(EXTRA {})", extra.collect::<Bounded<Vec<_>>>()?.join(", ")));
    }
    Ok(out)
}

fn take<'f>(rest: &mut &'f str, is_wanted: impl Fn(char) -> bool) -> &'f str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !is_wanted(c)).unwrap_or(rest.len()));
    taken
}

fn number(rest: &mut &str, arguments: &[Value], next: &mut usize) -> usize {
    let Some(after) = rest.strip_prefix('*') else {
        return take(rest, |c| c.is_ascii_digit()).parse().unwrap_or(0).min(MAX_WIDTH);
    };
    let given = arguments.get(*next).map_or(0, Value::to_int);
    (*rest, *next) = (after, next.saturating_add(1));
    given.clamp(0, MAX_WIDTH as i64) as usize
}

fn typed(value: &Value, budget: &Budget) -> Bounded<String> {
    Ok(if value.is_nil() {
        "<nil>".into()
    } else {
        format!("{}={}", value.type_name(), value.display(budget)?)
    })
}

impl Verb<'_> {
    fn append(&self, value: &Value, out: &mut Text, budget: &Budget) -> Bounded<()> {
        let is_whole = matches!(self.letter, 's' | 'v')
            && self.flags.is_empty()
            && self.width == 0
            && self.precision.is_none();
        if is_whole && value.as_str().is_some() {
            let text = value.to_text(budget)?;
            budget.bytes(text.weight())?;
            out.append(&text);
        } else {
            let start = out.len();
            out.string.push_str(&self.format(value, budget, 0)?);
            if let Some(why) = value.deep_doubt(budget, 0)? {
                out.mark(start, &why, MarkKind::Guess { is_indented: false });
            }
        }
        Budget::fits(out.len())
    }

    fn format(&self, value: &Value, budget: &Budget, depth: usize) -> Bounded<String> {
        budget.visit(depth)?;
        let inner = |value| self.format(value, budget, depth + 1);
        let text = match (&value.kind, self.letter) {
            (_, 'T') => value.type_name().into(),
            (Kind::Nil, _) if depth > 0 => "<nil>".into(),
            (Kind::Nil, 'v') | (Kind::Bool(_), 'v' | 't') => value.display(budget)?,
            (Kind::Text(text), 'v') if self.flags.contains('#') => go_quote(&text.string),
            (Kind::Text(text), 's' | 'v') => {
                text.string.chars().take(self.precision.unwrap_or(usize::MAX)).collect()
            }
            (Kind::Text(text), 'q') => go_quote(&text.string),
            (Kind::Text(text), 'x') => {
                text.bytes().iter().map(|byte| format!("{byte:02x}")).collect()
            }
            (Kind::Text(text), 'X') => {
                text.bytes().iter().map(|byte| format!("{byte:02X}")).collect()
            }
            (Kind::Int(code, _), 'c') => char::from_u32(*code as u32).unwrap_or('\u{fffd}').into(),
            (Kind::Int(number, _), 'd' | 'v' | 'x' | 'X' | 'o' | 'b') => {
                self.signed(*number < 0, self.integer(number.unsigned_abs()))
            }
            (Kind::Float(number), 'v' | 'g' | 'G' | 'f' | 'F' | 'e' | 'E') => {
                self.signed(*number < 0.0, self.float(number.abs()))
            }
            (Kind::List(list), _) => {
                return Ok(format!(
                    "[{}]",
                    list.items.iter().map(inner).collect::<Bounded<Vec<_>>>()?.join(" ")
                ));
            }
            (Kind::Dict(dict), _) if dict.is_stringer() => {
                return self.format(&value.entry("String"), budget, depth + 1);
            }
            (Kind::Dict(dict), _) => {
                let entries = dict.entries.borrow();
                let entries = entries.iter().map(|(key, value)| {
                    Ok(format!(
                        "{}:{}",
                        self.format(&key.as_str().into(), budget, depth)?,
                        self.format(value, budget, depth + 1)?
                    ))
                });
                return Ok(format!("map[{}]", entries.collect::<Bounded<Vec<_>>>()?.join(" ")));
            }
            (_, letter) => format!("%!{letter}({})", typed(value, budget)?),
        };
        budget.text(text.len() + self.width)?;
        Ok(self.padded(text))
    }

    fn integer(&self, number: u64) -> String {
        let (prefix, digits) = match self.letter {
            'x' => ("0x", format!("{number:x}")),
            'X' => ("0X", format!("{number:X}")),
            'o' => ("0", format!("{number:o}")),
            'b' => ("0b", format!("{number:b}")),
            _ => ("", number.to_string()),
        };
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        [if self.flags.contains('#') { prefix } else { "" }, &zeros, &digits].concat()
    }

    fn float(&self, number: f64) -> String {
        let precision = self.precision.unwrap_or(6).min(u16::MAX as usize - 1);
        let text = match self.letter {
            'f' | 'F' => format!("{number:.precision$}"),
            'e' | 'E' => {
                let text = format!("{number:.precision$e}");
                let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
                format!("{digits}e{:+03}", exponent.parse().unwrap_or(0))
            }
            _ if self.precision.is_none() => float_text(number, 6),
            _ => {
                let rounded =
                    format!("{number:.*e}", precision.max(1) - 1).parse().unwrap_or(number);
                float_text(rounded, precision.max(1) as i32)
            }
        };
        if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text }
    }

    fn signed(&self, is_negative: bool, digits: String) -> String {
        let plus =
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign) && self.letter != 'v');
        let sign = if is_negative { "-" } else { plus.unwrap_or_default() };
        let takes_zeros = self.flags.contains('0') && !self.flags.contains('-');
        let zeros =
            if takes_zeros { self.width.saturating_sub(sign.len() + digits.len()) } else { 0 };
        [sign, &"0".repeat(zeros), &digits].concat()
    }

    fn padded(&self, text: String) -> String {
        match self.width.saturating_sub(text.chars().count()) {
            0 => text,
            missing if self.flags.contains('-') => text + &" ".repeat(missing),
            missing => if self.flags.contains('0') { "0" } else { " " }.repeat(missing) + &text,
        }
    }
}

/// As `%q` prints it.
pub fn go_quote(text: &str) -> String {
    let mut out = String::with_capacity(text.len() + 2);
    out.push('"');
    for letter in text.chars() {
        let code = u32::from(letter);
        let is_invisible = letter.is_control()
            || letter.is_whitespace()
            || matches!(code, 0xad | 0x200b..=0x200f | 0x202a..=0x202e | 0x2060..=0x206f | 0xe000..=0xf8ff | 0xfeff);
        match letter {
            '"' | '\\' => out.extend(['\\', letter]),
            ' '..='~' => out.push(letter),
            '\x07'..='\r' => out.extend(['\\', b"abtnvfr"[code as usize - 7].into()]),
            '\0'..='\x7f' => drop(write!(out, "\\x{code:02x}")),
            _ if is_invisible => drop(write!(out, "\\u{code:04x}")),
            _ => out.push(letter),
        }
    }
    out.push('"');
    out
}
