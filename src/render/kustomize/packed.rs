//! A JSON value in three allocations, at about an eighth of its usual size.
//!
//! JSON text would be as small, but reading it back rounds some floats and stops at 128 levels.

use serde_json::{Map, Number, Value};

/// Larger values are not packed, so that unpacking one is always quick.
const MAX_TOKENS: usize = 4_096;

#[derive(Debug, Default)]
pub struct PackedValue {
    /// In document order. A key is a string.
    tokens: Vec<Token>,
    strings: String,
    numbers: Vec<Number>,
}

/// Strings, arrays and objects come with their length.
#[derive(Clone, Copy, Debug)]
enum Token {
    Null,
    Bool(bool),
    /// A position in `numbers`.
    Number(u16),
    String(u16),
    Array(u16),
    Object(u16),
}

impl PackedValue {
    /// `None` if the value is too large.
    pub fn of(value: &Value) -> Option<Self> {
        let mut packed = Self { tokens: Vec::with_capacity(256), ..Self::default() };
        packed.strings.reserve(2_048);
        packed.push(value)?;
        // A clone has no spare capacity, whereas an allocator may ignore `shrink_to_fit`.
        let Self { tokens, strings, numbers } = packed;
        Some(Self { tokens: tokens.clone(), strings: strings.clone(), numbers })
    }

    pub fn unpack(&self) -> Value {
        Unpacker { tokens: self.tokens.iter(), strings: &self.strings, numbers: &self.numbers }
            .value()
    }

    fn push(&mut self, value: &Value) -> Option<()> {
        match value {
            Value::Null => self.tokens.push(Token::Null),
            Value::Bool(flag) => self.tokens.push(Token::Bool(*flag)),
            Value::Number(number) => {
                self.tokens.push(Token::Number(self.numbers.len().try_into().ok()?));
                self.numbers.push(number.clone());
            }
            Value::String(text) => self.push_string(text)?,
            Value::Array(items) => {
                self.tokens.push(Token::Array(items.len().try_into().ok()?));
                items.iter().try_for_each(|item| self.push(item))?;
            }
            Value::Object(entries) => {
                self.tokens.push(Token::Object(entries.len().try_into().ok()?));
                for (key, value) in entries {
                    self.push_string(key)?;
                    self.push(value)?;
                }
            }
        }
        (self.tokens.len() <= MAX_TOKENS).then_some(())
    }

    fn push_string(&mut self, text: &str) -> Option<()> {
        self.tokens.push(Token::String(text.len().try_into().ok()?));
        self.strings.push_str(text);
        Some(())
    }
}

/// What is left to read of a packed value.
struct Unpacker<'p> {
    tokens: std::slice::Iter<'p, Token>,
    strings: &'p str,
    numbers: &'p [Number],
}

impl Unpacker<'_> {
    fn value(&mut self) -> Value {
        match *self.tokens.next().expect("each value has a token") {
            Token::Null => Value::Null,
            Token::Bool(flag) => flag.into(),
            Token::Number(position) => self.numbers[usize::from(position)].clone().into(),
            Token::String(length) => {
                let (text, rest) = self.strings.split_at(length.into());
                self.strings = rest;
                text.into()
            }
            Token::Array(length) => (0..length).map(|_| self.value()).collect(),
            Token::Object(length) => {
                let mut entries = Map::with_capacity(length.into());
                for _ in 0..length {
                    let Value::String(key) = self.value() else { unreachable!("keys are strings") };
                    entries.insert(key, self.value());
                }
                entries.into()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::is_identical;

    #[test]
    fn a_value_comes_back_as_it_was() {
        let numbers = json!([0, -1, u64::MAX, 1.0, 0.1 + 0.2, 5e-324]);
        let value = json!({"z": numbers, "é": ["", "ü\0", null, true, [], {}], "": {"a": "1"}});
        let deep = (0..250).fold(value, |inner, _| json!([inner]));
        assert!(is_identical(&PackedValue::of(&deep).unwrap().unpack(), &deep));
    }

    #[test]
    fn a_large_value_is_not_packed() {
        for large in [json!(vec![0; MAX_TOKENS]), json!("x".repeat(1 << 16))] {
            assert!(PackedValue::of(&large).is_none());
        }
    }
}
