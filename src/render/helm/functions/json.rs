//! JSON as Go's `encoding/json` prints it.

use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::value::{Flavor, Kind, MarkKind, Text, Value, float_text};

struct JsonWriter<'a> {
    out: Text,
    is_pretty: bool,
    escapes_html: bool,
    budget: &'a Budget,
}

pub fn to_json(
    value: &Value,
    is_pretty: bool,
    escapes_html: bool,
    budget: &Budget,
) -> Bounded<Text> {
    let mut writer = JsonWriter { out: Text::default(), is_pretty, escapes_html, budget };
    writer.value(value, 0)?;
    budget.bytes(writer.out.weight())?;
    Ok(writer.out)
}

impl JsonWriter<'_> {
    fn value(&mut self, value: &Value, depth: usize) -> Bounded<()> {
        self.budget.visit(depth)?;
        Budget::fits(self.out.len())?;
        let start = self.out.len();
        match &value.kind {
            Kind::List(list) => {
                self.collection(["[", "]"], list.items.iter().map(|item| (None, item)), depth)?
            }
            Kind::Dict(dict) if dict.flavor != Flavor::Version => {
                self.collection(
                    ["{", "}"],
                    dict.encoded().iter().map(|(key, value)| (Some(key.as_str()), value)),
                    depth,
                )?;
            }
            kind => {
                let text = match kind {
                    Kind::Nil => "null".into(),
                    Kind::Files(_) => "{}".into(),
                    Kind::Float(number) => number_text(*number),
                    Kind::Text(_) | Kind::Dict(_) => self.quoted(&value.display(self.budget)?),
                    _ => value.display(self.budget)?,
                };
                self.out.push_read(&text, &value.reads);
            }
        }
        if let Some(why) = value.doubt() {
            self.out.mark(start, &why, MarkKind::Guess { is_indented: false });
        }
        Ok(())
    }

    fn collection<'v>(
        &mut self,
        [open, close]: [&str; 2],
        entries: impl Iterator<Item = (Option<&'v str>, &'v Value)>,
        depth: usize,
    ) -> Bounded<()> {
        self.out.string.push_str(open);
        let mut is_empty = true;
        for (key, value) in entries {
            self.out.string.push_str(if std::mem::take(&mut is_empty) { "" } else { "," });
            self.new_line(depth + 1);
            if let Some(key) = key {
                let key = self.quoted(key) + if self.is_pretty { ": " } else { ":" };
                self.out.push_read(&key, &value.reads);
            }
            self.value(value, depth + 1)?;
        }
        if !is_empty {
            self.new_line(depth);
        }
        self.out.string.push_str(close);
        Ok(())
    }

    fn new_line(&mut self, depth: usize) {
        if self.is_pretty {
            self.out.string.extend(["\n", &"  ".repeat(depth)]);
        }
    }

    fn quoted(&self, text: &str) -> String {
        let json = serde_json::Value::from(text).to_string();
        let is_escaped = |letter| {
            matches!(letter, '\u{2028}' | '\u{2029}')
                || (self.escapes_html && matches!(letter, '<' | '>' | '&'))
        };
        if !json.contains(is_escaped) {
            return json;
        }
        json.chars()
            .map(|letter| {
                if is_escaped(letter) {
                    format!("\\u{:04x}", u32::from(letter))
                } else {
                    letter.into()
                }
            })
            .collect()
    }
}

fn number_text(number: f64) -> String {
    if number == 0.0 || (1e-6..1e21).contains(&number.abs()) {
        number.to_string()
    } else {
        float_text(number, 21).replace("e-0", "e-")
    }
}
