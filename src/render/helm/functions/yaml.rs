//! YAML as Helm's `toYaml` prints it.

use std::cmp::Ordering;
use std::rc::Rc;
use std::sync::Arc;

use super::yaml_scalar::write_string;
use crate::model::Unknown;
use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::value::{Dict, Flavor, Kind, MarkKind, Text, Value, float_text};
use crate::text::Span;

struct YamlWriter<'a> {
    out: Text,
    budget: &'a Budget,
    /// `toYamlPretty` indents lists, and folds no line.
    is_pretty: bool,
}

/// What stands in front of a value.
#[derive(Clone, Copy, PartialEq)]
enum Lead {
    Nothing,
    Dash,
    Key,
}

/// Each line knows the entry that it shows.
pub fn to_yaml(value: &Value, is_pretty: bool, budget: &Budget) -> Bounded<Text> {
    let mut writer = YamlWriter { out: Text::default(), budget, is_pretty };
    writer.value(value, Lead::Nothing, 0, 0)?;
    budget.bytes(writer.out.weight())?;
    let length = writer.out.len();
    Ok(if writer.out.string.ends_with('\n') {
        writer.out.slice(Span::new(0, length - 1))
    } else {
        writer.out
    })
}

impl YamlWriter<'_> {
    /// `column` is that of the dash or key in front.
    fn value(&mut self, value: &Value, lead: Lead, column: usize, depth: usize) -> Bounded<()> {
        self.budget.visit(depth)?;
        Budget::fits(self.out.len())?;
        let start = self.out.len();
        let inner = if lead == Lead::Nothing { 0 } else { column + 2 };
        let mut doubt = value.unknown.clone();
        match &value.kind {
            Kind::List(list) if !list.items.is_empty() => {
                let column = if lead == Lead::Key && !self.is_pretty { column } else { inner };
                for (at, item) in list.items.iter().enumerate() {
                    self.start_entry(column, at > 0 || lead == Lead::Key);
                    self.out.push_read("- ", &item.reads);
                    self.value(item, Lead::Dash, column, depth + 1)?;
                }
            }
            Kind::Dict(dict) if dict.len() > 0 && dict.flavor != Flavor::Version => {
                self.mapping(dict, lead, inner, depth)?
            }
            _ => {
                self.out.string.push_str(if lead == Lead::Key { " " } else { "" });
                self.scalar(value, column + 2)?;
                self.out.claim(start, &value.reads);
                doubt = value.doubt();
            }
        }
        if let Some(why) = doubt {
            self.out.mark(start, &why, MarkKind::Guess { is_indented: true });
        }
        Ok(())
    }

    fn start_entry(&mut self, column: usize, needs_line: bool) {
        let out = &mut self.out.string;
        if needs_line {
            out.push_str(if out.ends_with('\n') { "" } else { "\n" });
            out.extend(std::iter::repeat_n(' ', column));
        }
    }

    fn mapping(&mut self, dict: &Dict, lead: Lead, column: usize, depth: usize) -> Bounded<()> {
        let entries = sorted(dict.encoded());
        for (at, (key, value)) in entries.iter().enumerate() {
            self.start_entry(column, at > 0 || lead == Lead::Key);
            let start = self.out.len();
            write_string(&mut self.out.string, key, None, false);
            self.out.string.push(':');
            self.out.claim(start, &value.reads);
            self.value(value, Lead::Key, column, depth + 1)?;
            if let Some(why) = dict.key_doubt(key) {
                self.out.mark(start, &why, MarkKind::Taken { has_alternative: false });
            }
        }
        for (key, why) in dict.doubtful.borrow().iter().filter(|(key, _)| dict.get(key).is_none()) {
            self.absent_entry(&format!("{key}:"), column, why);
        }
        dict.open.borrow().iter().for_each(|why| self.absent_entry("?", column, why));
        Ok(())
    }

    /// Records a line that the mapping may have as well.
    fn absent_entry(&mut self, line: &str, column: usize, why: &Arc<Unknown>) {
        let text = Text::from(format!("\n{}{line}", " ".repeat(column)));
        self.out.mark_skipped(self.out.len(), why, Rc::new(text), false);
    }

    fn scalar(&mut self, value: &Value, indentation: usize) -> Bounded<()> {
        let out = &mut self.out.string;
        match &value.kind {
            Kind::Nil => out.push_str("null"),
            Kind::List(_) => out.push_str("[]"),
            Kind::Dict(dict) if dict.flavor == Flavor::Version => {
                write_string(out, &value.display(self.budget)?, Some(indentation), !self.is_pretty)
            }
            Kind::Dict(_) | Kind::Files(_) => out.push_str("{}"),
            Kind::Text(text) => {
                let breaks =
                    text.string.bytes().filter(|byte| matches!(byte, b' ' | b'\n')).count();
                self.budget.bytes(text.len() * 4 + breaks * indentation)?;
                write_string(out, &text.string, Some(indentation), !self.is_pretty);
            }
            // The value passes through JSON, which makes integers of whole floats.
            Kind::Float(number) if number.fract() == 0.0 && number.abs() < 1.8e19 => {
                out.push_str(&number.to_string())
            }
            Kind::Float(number) => out.push_str(&float_text(*number, 6)),
            Kind::Bool(_) | Kind::Int(..) => out.push_str(&value.display(self.budget)?),
        }
        Ok(())
    }
}

/// Go's order of keys is not total, which Rust's own sort may panic on.
fn sorted<K: AsRef<str>>(mut entries: Vec<(K, Value)>) -> Vec<(K, Value)> {
    let is_ordered =
        |a: &(K, Value), b: &(K, Value)| compare_keys(a.0.as_ref(), b.0.as_ref()).is_le();
    if entries.is_sorted_by(is_ordered) {
        return entries;
    }
    let mut right = sorted(entries.split_off(entries.len() / 2)).into_iter().peekable();
    let mut merged = Vec::new();
    for left in sorted(entries) {
        merged.extend(std::iter::from_fn(|| right.next_if(|entry| !is_ordered(&left, entry))));
        merged.push(left);
    }
    merged.extend(right);
    merged
}

/// Numbers go by value, and letters come after everything else.
fn compare_keys(a: &str, b: &str) -> Ordering {
    let Some(((at, in_a), in_b)) = a.char_indices().zip(b.chars()).find(|((_, a), b)| a != b)
    else {
        return a.len().cmp(&b.len());
    };
    if in_a.is_alphabetic() || in_b.is_alphabetic() {
        return (in_a.is_alphabetic(), in_a).cmp(&(in_b.is_alphabetic(), in_b));
    }
    let continues_number = (in_a == '0' || in_b == '0')
        && a[..at].bytes().rev().take_while(u8::is_ascii_digit).any(|digit| digit != b'0');
    let number = |text: &str| {
        let digits = text[at..].bytes().take_while(u8::is_ascii_digit);
        digits.fold((i64::from(continues_number), 0), |(value, length), digit| {
            (value.wrapping_mul(10).wrapping_add((digit - b'0').into()), length + 1)
        })
    };
    (number(a), in_a).cmp(&(number(b), in_b))
}
