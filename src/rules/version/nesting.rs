//! Moves the fields of a list item under a new key, or out from under it, by indenting their lines.

use serde_json::{Map, Value};

use crate::model::{Data, DataPath};
use crate::syntax::yaml::Document;
use crate::text::{Edit, Span, lines};

/// The keys that stay where they are.
const OUTER: [&str; 2] = ["name", "firstAvailable"];

pub struct Move {
    /// Within its object.
    item: DataPath,
    keys: Vec<String>,
    wrapper: &'static str,
    /// The first key under the wrapper, where the fields come out from under it.
    first_inner: Option<String>,
    is_nesting: bool,
}

impl Move {
    pub fn new(at: DataPath, item: &Value, wrapper: &'static str, is_nesting: bool) -> Self {
        let keys = item.entries().map(|(key, _)| key.clone()).collect();
        let first_inner = item[wrapper].entries().next().map(|(key, _)| key.clone());
        Self { item: at, keys, wrapper, first_inner, is_nesting }
    }

    pub fn apply(&self, object: &mut Value) -> Option<()> {
        let item = self.item.get_mut(object)?.as_object_mut()?;
        if self.is_nesting {
            let (outer, inner): (Map<_, _>, Map<_, _>) = std::mem::take(item)
                .into_iter()
                .partition(|(key, _)| OUTER.contains(&key.as_str()));
            *item = outer;
            item.insert(self.wrapper.into(), inner.into());
            return Some(());
        }
        let Value::Object(inner) = item.shift_remove(self.wrapper)? else { return None };
        inner.into_iter().all(|(key, value)| item.insert(key, value).is_none()).then_some(())
    }

    /// `None` unless the item is a block mapping with a line for each key. Confirm the result.
    pub fn edit(&self, document: &Document, prefix: &DataPath, text: &str) -> Option<Edit> {
        let at = prefix.join(&self.item);
        let (region, column, entries) = self.entries(document, &at, text)?;
        let newline = lines::newline(text, region.start);
        let mut result: Vec<String> = Vec::new();
        if self.is_nesting {
            let step = " ".repeat(document.style().indent);
            let is_outer = |(key, _): &&KeyLines| OUTER.contains(key);
            let leading = entries.iter().take_while(is_outer).count();
            let (trailing, inner): (Vec<_>, Vec<_>) = entries[leading..].iter().partition(is_outer);
            let indent = |line: &String| {
                if line.trim().is_empty() { line.clone() } else { format!("{step}{line}") }
            };
            result.extend(entries[..leading].iter().flat_map(|(_, lines)| lines.clone()));
            result.push(format!("{:column$}{}:", "", self.wrapper));
            result.extend(inner.iter().flat_map(|(_, lines)| lines).map(indent));
            result.extend(trailing.iter().flat_map(|(_, lines)| lines.clone()));
        } else {
            let inner = document.locate(&at.key(self.wrapper).key(self.first_inner.as_ref()?));
            let step = " ".repeat(lines::column(text, inner.start).checked_sub(column)?);
            for (key, lines) in entries {
                let is_wrapper = key == self.wrapper;
                result.extend(if is_wrapper { unwrapped(&lines, key, &step) } else { lines });
            }
        }
        Some(Edit::replace(region, result.join(newline).trim_start_matches(' ')))
    }

    /// The item's text, the column of its keys, and the whole lines of each entry with the comments above it.
    fn entries(
        &self,
        document: &Document,
        at: &DataPath,
        text: &str,
    ) -> Option<(Span, usize, Vec<KeyLines<'_>>)> {
        let starts: Vec<usize> =
            self.keys.iter().map(|key| document.locate(&at.key(key)).start).collect();
        let (first, item) = (*starts.first()?, document.value_span(at)?);
        let column = lines::column(text, first);
        let is_aligned = |start: &usize| {
            lines::opens_line(text, *start) && lines::column(text, *start) == column
        };
        if first != item.start || !starts.is_sorted() || !starts[1..].iter().all(is_aligned) {
            return None;
        }
        let last = text[..item.end].trim_end().len();
        let region = Span::new(first, lines::end(text, last));
        let mut entries: Vec<KeyLines> = Vec::new();
        for (index, key) in self.keys.iter().enumerate() {
            let end = starts.get(index + 1).map_or(region.end, |next| lines::start(text, *next));
            let own = format!("{:column$}{}", "", text.get(starts[index]..end)?);
            let mut lines =
                entries.last_mut().map_or(Vec::new(), |(_, above)| take_comments(above, column));
            lines.extend(own.lines().map(str::to_owned));
            entries.push((key, lines));
        }
        Some((region, column, entries))
    }
}

/// A key of the item, with the lines of its entry.
type KeyLines<'k> = (&'k str, Vec<String>);

/// The comment lines at the end that stand at `column`, and so speak of the next key.
fn take_comments(lines: &mut Vec<String>, column: usize) -> Vec<String> {
    let is_comment =
        |line: &&String| line.find(|c| c != ' ') == Some(column) && line[column..].starts_with('#');
    let count = lines.iter().rev().take_while(is_comment).count();
    lines.split_off(lines.len() - count)
}

/// An entry's lines without its key. A comment beside the key gets a line of its own.
fn unwrapped(lines: &[String], key: &str, step: &str) -> Vec<String> {
    let opener = format!("{key}:");
    let at = lines.iter().position(|line| line.trim_start().starts_with(&opener)).unwrap_or(0);
    let rest = lines[at].trim_start().trim_start_matches(&opener).trim_start();
    let beside = (!rest.is_empty()).then(|| format!("{}{rest}", lines::indentation(&lines[at], 0)));
    let below =
        lines[at + 1..].iter().map(|line| line.strip_prefix(step).unwrap_or(line).to_owned());
    lines[..at].iter().cloned().chain(beside).chain(below).collect()
}
