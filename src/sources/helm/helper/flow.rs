//! Writes data as flow YAML that fits the page and is safe inside a Go template.

use serde_json::Value;

use super::text::WIDTH;
use crate::syntax::yaml;

/// Writes the values of one YAML document.
#[derive(Default)]
pub struct FlowWriter {
    /// Items of lists that the document has several times, each with whether its anchor is written yet.
    repeated: Vec<(Value, bool)>,
    /// Whether what is being written is printed in every render, and so can hold an anchor.
    pub is_unconditional: bool,
    lines: Vec<String>,
}

impl FlowWriter {
    /// The `repeated` items are spelled out once, and are aliases from then on.
    pub fn sharing(repeated: Vec<Value>) -> Self {
        Self {
            repeated: repeated.into_iter().map(|item| (item, false)).collect(),
            ..Self::default()
        }
    }

    /// `value` after `opening`. A mapping that is too long goes on at the column `hang`.
    pub fn lines(&mut self, opening: &str, value: &Value, hang: usize) -> Vec<String> {
        self.lines = vec![opening.to_owned()];
        self.write(value, hang, 0);
        std::mem::take(&mut self.lines)
    }

    /// `closers` is how many brackets and commas must follow it on its last line.
    fn write(&mut self, value: &Value, hang: usize, closers: usize) {
        if let Some(at) = self.repeated.iter().position(|(item, _)| item == value) {
            if self.repeated[at].1 {
                return self.push(&format!("*{}", anchor(at)));
            } else if self.is_unconditional {
                self.repeated[at].1 = true;
                self.push(&format!("&{} ", anchor(at)));
            }
        }
        match value {
            Value::Object(entries) => {
                self.push("{");
                for (at, (key, inner)) in entries.iter().enumerate() {
                    let (key, closers) = (
                        format!("{}: ", scalar(&key.as_str().into())),
                        after(at, entries.len(), closers),
                    );
                    self.separate(at, key.len() + self.first_line(inner, closers), hang);
                    self.push(&key);
                    self.write(inner, hang, closers);
                }
                self.push("}");
            }
            Value::Array(items) => {
                self.push("[");
                let column = self.column();
                for (at, item) in items.iter().enumerate() {
                    let closers = after(at, items.len(), closers);
                    self.separate(at, self.width(item) + closers, column);
                    self.write(item, column + 1, closers);
                }
                self.push("]");
            }
            _ => self.fold(&scalar(value), hang, closers),
        }
    }

    /// Starts the entry `at`, on a new line unless `needed` columns are left.
    fn separate(&mut self, at: usize, needed: usize, hang: usize) {
        if at > 0 {
            self.push(",");
            match self.column() + 1 + needed <= WIDTH {
                true => self.push(" "),
                false => self.lines.push(" ".repeat(hang)),
            }
        }
    }

    /// Breaks a double-quoted scalar, in which an escaped line break stands for nothing.
    fn fold(&mut self, mut text: &str, hang: usize, closers: usize) {
        let is_quoted = text.starts_with('"');
        while is_quoted && self.column() + text.len() + closers > WIDTH {
            let is_break = |at: &usize| {
                text.is_char_boundary(*at)
                    && text[..*at].ends_with([' ', '.'])
                    && !text[*at..].starts_with(' ')
            };
            let room = WIDTH.saturating_sub(self.column()).min(text.len() - 1);
            let Some(at) = (2..room).rfind(is_break) else { break };
            self.push(&format!("{}\\", &text[..at]));
            self.lines.push(" ".repeat(hang + 2));
            text = &text[at..];
        }
        self.push(text);
    }

    /// The columns that must be left for it to start on a line. A mapping may go on below its first entry.
    fn first_line(&self, value: &Value, closers: usize) -> usize {
        match value.as_object().and_then(|entries| Some((entries.iter().next()?, entries.len()))) {
            Some(((key, first), length)) => {
                key.len() + 3 + self.first_line(first, after(0, length, closers))
            }
            None => self.width(value) + closers,
        }
    }

    /// On one line.
    fn width(&self, value: &Value) -> usize {
        let own = || match value {
            Value::Object(entries) if !entries.is_empty() => {
                entries.iter().map(|(key, inner)| key.len() + 4 + self.width(inner)).sum()
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().map(|item| 2 + self.width(item)).sum()
            }
            _ => scalar(value).len(),
        };
        match self.repeated.iter().position(|(item, _)| item == value) {
            Some(at) if self.repeated[at].1 => 1 + anchor(at).len(),
            Some(at) if self.is_unconditional => 2 + anchor(at).len() + own(),
            _ => own(),
        }
    }

    fn column(&self) -> usize {
        self.lines.last().map_or(0, String::len)
    }

    fn push(&mut self, text: &str) {
        self.lines.last_mut().into_iter().for_each(|line| line.push_str(text));
    }
}

/// What follows the entry `at`: a comma, or the bracket of its collection and all that follows that.
fn after(at: usize, length: usize, closers: usize) -> usize {
    if at + 1 == length { closers + 1 } else { 1 }
}

fn anchor(index: usize) -> String {
    if index == 0 { "common".to_owned() } else { format!("common{}", index + 1) }
}

/// A user's `{{` must not open an action, and Helm drops `<no value>` from what it prints.
pub fn scalar(value: &Value) -> String {
    match value.as_str() {
        Some(text) => yaml::quote(text, true)
            .replace("{{", "\\x7b\\x7b")
            .replace("<no value>", "\\x3cno value>"),
        None => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn long_and_repeated_values_fit_the_page_and_read_back() {
        let long = json!({"cel": {"expression": "a.b == '{{' && ".repeat(30)}});
        let data = json!([{"selectors": [long, {"cel": 1}]}, {"count": 2, "selectors": [long]}]);
        let mut writer = FlowWriter::sharing(vec![long]);
        writer.is_unconditional = true;
        let text = writer.lines("requests: ", &data, 2).join("\n");
        assert!(text.lines().all(|line| line.len() <= WIDTH), "{text}");
        assert!(text.contains("[*common]") && !text.contains("{{"), "{text}");
        assert_eq!(yaml::values(&text).unwrap(), [json!({"requests": data})]);
    }
}
