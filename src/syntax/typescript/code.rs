//! New code, before it is laid out.

use serde_json::Value;

use super::style::{Style, escaped};

#[derive(Clone, Debug, PartialEq)]
pub enum Code {
    /// Source text, as it stands.
    Raw(String),
    /// A string literal.
    Text(String),
    /// A template literal of texts, and of expressions to substitute.
    Template(Vec<Code>),
    /// `key: value`, an item of an object.
    Property(String, Box<Code>),
    Object(Vec<Code>),
    List(Vec<Code>),
    /// Each right after the other.
    Row(Vec<Code>),
}

impl Code {
    pub fn raw(source: impl Into<String>) -> Self {
        Self::Raw(source.into())
    }

    pub fn property(key: &str, value: Self) -> Self {
        Self::Property(key.to_owned(), Box::new(value))
    }

    /// The literal for `value`, but for the parts that `special` gives other code for.
    pub fn of(value: &Value, special: &dyn Fn(&Value) -> Option<Self>) -> Self {
        special(value).unwrap_or_else(|| match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => {
                Self::List(items.iter().map(|item| Self::of(item, special)).collect())
            }
            Value::Object(map) => Self::Object(
                map.iter()
                    .map(|(key, value)| Self::property(key, Self::of(value, special)))
                    .collect(),
            ),
            other => Self::Raw(other.to_string()),
        })
    }

    pub fn literal(value: &Value) -> Self {
        Self::of(value, &|_| None)
    }

    pub fn call(callee: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let mut row = vec![Self::Raw(format!("{callee}("))];
        for argument in arguments {
            row.extend((row.len() > 1).then(|| Self::raw(", ")));
            row.push(argument);
        }
        row.push(Self::raw(")"));
        Self::Row(row)
    }

    /// On one line.
    pub fn flat(&self, style: &Style) -> String {
        let joined = |items: &[Self], separator| {
            items.iter().map(|item| item.flat(style)).collect::<Vec<_>>().join(separator)
        };
        match self {
            Self::Raw(source) => source.clone(),
            Self::Text(text) => style.quoted(text),
            Self::Template(parts) => {
                let part = |part: &Self| match part {
                    Self::Text(text) => escaped(text, '`'),
                    expression => format!("${{{}}}", expression.flat(style)),
                };
                format!("`{}`", parts.iter().map(part).collect::<String>())
            }
            Self::Property(key, value) if matches!(&**value, Self::Raw(name) if name == key && spelt(key, style) == *key && key.parse::<u32>().is_err()) => {
                key.clone()
            }
            Self::Property(key, value) => format!("{}: {}", spelt(key, style), value.flat(style)),
            Self::Object(items) if items.is_empty() => "{}".into(),
            Self::Object(items) => format!("{{{0}{1}{0}}}", style.padding, joined(items, ", ")),
            Self::List(items) => format!("[{}]", joined(items, ", ")),
            Self::Row(parts) => joined(parts, ""),
        }
    }

    /// Broken where it is too wide. It starts after `indent`, which the first line does not repeat.
    pub fn laid_out(&self, style: &Style, indent: &str) -> String {
        let mut text = indent.to_owned();
        self.write(style, indent, &mut text);
        text.split_off(indent.len())
    }

    fn write(&self, style: &Style, indent: &str, text: &mut String) {
        let flat = self.flat(style);
        let column =
            text.rsplit('\n').next().map_or(0, |line| line.len() + line.matches('\t').count() * 3);
        match self {
            _ if column + flat.len() < style.width => text.push_str(&flat),
            Self::Property(key, value) => {
                text.push_str(&format!("{}: ", spelt(key, style)));
                value.write(style, indent, text);
            }
            Self::Object(items) if !items.is_empty() => {
                write_lines(['{', '}'], items, style, indent, text)
            }
            Self::List(items) if !items.is_empty() => {
                write_lines(['[', ']'], items, style, indent, text)
            }
            Self::Row(parts) => parts.iter().for_each(|part| part.write(style, indent, text)),
            _ => text.push_str(&flat),
        }
    }
}

fn write_lines(
    [opener, closer]: [char; 2],
    items: &[Code],
    style: &Style,
    indent: &str,
    text: &mut String,
) {
    let inner = format!("{indent}{}", style.indent);
    text.push(opener);
    for (index, item) in items.iter().enumerate() {
        text.extend([style.newline, &inner]);
        item.write(style, &inner, text);
        text.extend((style.trailing_commas || index + 1 < items.len()).then_some(','));
    }
    text.extend([style.newline, indent]);
    text.push(closer);
}

/// A key, in quotes where it needs them.
fn spelt(key: &str, style: &Style) -> String {
    let is_name = key.starts_with(|c: char| c.is_ascii_alphabetic())
        && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_index = key.parse::<u32>().is_ok_and(|index| index.to_string() == key);
    if (is_name && !style.quoted_keys) || is_index { key.to_owned() } else { style.quoted(key) }
}
