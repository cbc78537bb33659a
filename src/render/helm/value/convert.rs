//! Go's conversions of a value: to text, to numbers and to its type's name.

use std::rc::Rc;

use compact_str::CompactString;
use serde_json::Value as Json;

use super::model::{Dict, Flavor, Kind, Value};
use super::reads::Reads;
use super::text::{MarkKind, Text};
use crate::model::Step;
use crate::render::helm::budget::{Bounded, Budget};

impl Value {
    /// Every number becomes a float, as in Helm. With [`Flavor::Values`], `reads` is the path of `data`.
    pub fn from_json(data: &Json, reads: Reads, flavor: Flavor) -> Self {
        let child = |data, step: &dyn Fn() -> Step| {
            Self::from_json(
                data,
                if flavor == Flavor::Values { reads.then(step()) } else { reads.clone() },
                flavor,
            )
        };
        let value = match data {
            Json::Null => Self::NIL,
            Json::Bool(truth) => (*truth).into(),
            Json::Number(number) => number.as_f64().unwrap_or_default().into(),
            Json::String(string) => string.as_str().into(),
            Json::Array(items) => {
                let items =
                    items.iter().enumerate().map(|(at, item)| child(item, &|| Step::Index(at)));
                Self::list(items.collect(), Flavor::Plain)
            }
            Json::Object(map) => Self::dict(
                map.iter().map(|(key, data)| (key, child(data, &|| Step::Key(key.into())))),
                flavor,
            ),
        };
        Self { reads, ..value }
    }

    /// As `%v` prints it, with its origins and with marks for what is unknown.
    pub fn to_text(&self, budget: &Budget) -> Bounded<Rc<Text>> {
        let (mut text, doubt) = match &self.kind {
            Kind::Text(text) => (text.clone(), self.unknown.clone()),
            _ => (Rc::new(self.display(budget)?.into()), self.deep_doubt(budget, 0)?),
        };
        if let Some(why) = doubt {
            budget.bytes(text.weight())?;
            Rc::make_mut(&mut text).mark(0, &why, MarkKind::Guess { is_indented: false });
        }
        Ok(text)
    }

    /// As `%v` prints it.
    pub fn display(&self, budget: &Budget) -> Bounded<String> {
        let mut out = String::new();
        self.write(&mut out, budget, 0)?;
        Ok(out)
    }

    fn write(&self, out: &mut String, budget: &Budget, depth: usize) -> Bounded<()> {
        budget.visit(depth)?;
        Budget::fits(out.len())?;
        match &self.kind {
            Kind::Nil => out.push_str("<nil>"),
            Kind::Bool(truth) => out.push_str(if *truth { "true" } else { "false" }),
            Kind::Int(number, _) => out.push_str(&number.to_string()),
            Kind::Float(number) => out.push_str(&float_text(*number, 6)),
            Kind::Text(text) => {
                budget.bytes(text.len())?;
                out.push_str(&text.string);
            }
            Kind::List(list) => {
                out.push('[');
                for (at, item) in list.items.iter().enumerate() {
                    out.push_str(if at == 0 { "" } else { " " });
                    item.write(out, budget, depth + 1)?;
                }
                out.push(']');
            }
            Kind::Dict(dict) if dict.is_stringer() => {
                self.entry("String").write(out, budget, depth + 1)?
            }
            Kind::Dict(dict) => {
                out.push_str("map[");
                for (at, (key, value)) in dict.entries.borrow().iter().enumerate() {
                    out.extend([if at == 0 { "" } else { " " }, key, ":"]);
                    value.write(out, budget, depth + 1)?;
                }
                out.push(']');
            }
            Kind::Files(_) => out.push_str("map[]"),
        }
        Ok(())
    }

    /// As Sprig's `int64` gives it: zero for what is no number.
    pub fn to_int(&self) -> i64 {
        match &self.kind {
            Kind::Bool(truth) => (*truth).into(),
            Kind::Int(number, _) => *number,
            Kind::Float(number) => *number as i64,
            Kind::Text(text) => {
                let zeros = text.string.split_once('.').filter(|(_, zeros)| {
                    !zeros.is_empty() && zeros.bytes().all(|digit| digit == b'0')
                });
                Self::parse_int(zeros.map_or(&text.string, |(whole, _)| whole)).unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// An integer in any of Go's bases.
    pub fn parse_int(text: &str) -> Option<i64> {
        let digits = text.strip_prefix(['+', '-']).unwrap_or(text);
        let sign = if text.starts_with('-') { -1 } else { 1 };
        let (radix, digits) = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
            [b'0', b'o' | b'O', ..] => (8, &digits[2..]),
            [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
            [b'0', ..] => (8, digits),
            _ => (10, digits),
        };
        (sign * i128::from(u64::from_str_radix(&digits.replace('_', ""), radix).ok()?))
            .try_into()
            .ok()
    }

    pub fn to_float(&self) -> f64 {
        match &self.kind {
            Kind::Float(number) => *number,
            Kind::Text(text) => text.string.parse().unwrap_or(0.0),
            _ => self.to_int() as f64,
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match &self.kind {
            Kind::Nil => "invalid",
            Kind::Bool(_) => "bool",
            Kind::Int(_, false) => "int",
            Kind::Int(_, true) => "int64",
            Kind::Float(_) => "float64",
            Kind::Text(_) => "string",
            Kind::List(_) => "slice",
            Kind::Dict(dict) if dict.flavor == Flavor::Struct || dict.is_stringer() => "struct",
            Kind::Dict(_) | Kind::Files(_) => "map",
        }
    }

    pub fn type_name(&self) -> &'static str {
        match &self.kind {
            Kind::Nil => "<nil>",
            Kind::List(list) if list.flavor == Flavor::Strings => "[]string",
            Kind::List(_) => "[]interface {}",
            Kind::Dict(_) => "map[string]interface {}",
            Kind::Files(_) => "engine.files",
            _ => self.kind_name(),
        }
    }

    /// Go's `reflect.DeepEqual`.
    pub fn equals(&self, other: &Self, budget: &Budget, depth: usize) -> Bounded<bool> {
        budget.visit(depth)?;
        let all = |pairs: &mut dyn Iterator<Item = (&Self, &Self)>| {
            pairs
                .map(|(a, b)| a.equals(b, budget, depth + 1))
                .find(|same| !matches!(same, Ok(true)))
                .unwrap_or(Ok(true))
        };
        Ok(match (&self.kind, &other.kind) {
            (Kind::Nil, Kind::Nil) => true,
            (Kind::Bool(a), Kind::Bool(b)) => a == b,
            (Kind::Int(a, is_a_wide), Kind::Int(b, is_b_wide)) => a == b && is_a_wide == is_b_wide,
            (Kind::Float(a), Kind::Float(b)) => a == b,
            (Kind::Text(a), Kind::Text(b)) => {
                budget.bytes(a.len().min(b.len()) / 8)?;
                a.string == b.string
            }
            (Kind::List(a), Kind::List(b)) => {
                a.items.len() == b.items.len() && all(&mut a.items.iter().zip(&b.items))?
            }
            (Kind::Dict(a), Kind::Dict(b)) if Rc::ptr_eq(a, b) => true,
            (Kind::Dict(a), Kind::Dict(b)) => {
                budget.items(a.len().min(b.len()))?;
                let (a, b) = (a.entries.borrow(), b.entries.borrow());
                a.keys().eq(b.keys()) && all(&mut a.values().zip(b.values()))?
            }
            _ => false,
        })
    }

    pub fn deep_copy(&self, budget: &Budget, depth: usize) -> Bounded<Self> {
        budget.visit(depth)?;
        let kind = match &self.kind {
            // Nothing changes these, so they can be shared.
            Kind::List(list) if list.flavor != Flavor::Plain => return Ok(self.clone()),
            Kind::List(list) => {
                let items = list.items.iter().map(|item| item.deep_copy(budget, depth + 1));
                Self::list(items.collect::<Bounded<_>>()?, list.flavor).kind
            }
            Kind::Dict(dict) => {
                budget.steps(6)?;
                let copy = dict.copy();
                for value in copy.entries.borrow_mut().values_mut() {
                    *value = value.deep_copy(budget, depth + 1)?;
                }
                Kind::Dict(copy)
            }
            _ => return Ok(self.clone()),
        };
        Ok(Self { kind, ..self.clone() })
    }
}

impl Dict {
    pub fn is_stringer(&self) -> bool {
        matches!(self.flavor, Flavor::Stringer | Flavor::Version)
    }

    /// The entries under the names that JSON gives them.
    pub fn encoded(&self) -> Vec<(CompactString, Value)> {
        let mut entries = self.snapshot();
        if self.flavor == Flavor::Stringer {
            entries.retain(|(key, _)| key != "String");
        } else if self.flavor == Flavor::Struct {
            entries.retain(|(key, value)| value.is_true() && key != "IsRoot");
            for (key, _) in &mut entries {
                let capitals = key.bytes().take_while(u8::is_ascii_uppercase).count();
                let lowered =
                    if capitals > 1 && capitals < key.len() { capitals - 1 } else { capitals };
                key.as_mut_str()[..lowered].make_ascii_lowercase();
            }
        }
        entries
    }
}

/// Go's shortest form of a float, which has an exponent from `10^plain_below` on.
pub fn float_text(number: f64, plain_below: i32) -> String {
    let scientific = format!("{number:e}");
    let parts = scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    match parts {
        Some((_, exponent)) if (-4..plain_below).contains(&exponent) => number.to_string(),
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None if number.is_nan() => "NaN".into(),
        None => if number > 0.0 { "+Inf" } else { "-Inf" }.into(),
    }
}
