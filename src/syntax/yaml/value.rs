//! A tree as data, with aliases and merge keys resolved within a budget.

use serde_json::{Map, Value};

use super::tree::{Child, Document, Id, Kind};
use super::{Error, MAX_DEPTH, parse, scalar};

/// How many values aliases may add to a document beyond its own size.
const ALIAS_BUDGET: usize = 100_000;

impl Document<'_> {
    /// Of two equal keys the later one counts.
    pub fn value(&self) -> Result<Value, Error> {
        self.value_of(Self::ROOT)
    }

    /// Whether a node's value is `expected`. Most nodes can tell without building their own.
    pub(super) fn holds(&self, id: Id, expected: &Value) -> bool {
        self.spells(id, expected) || self.value_of(id).is_ok_and(|value| value == *expected)
    }

    /// Whether a node is `expected` written out, in the same order and without aliases.
    pub(super) fn spells(&self, id: Id, expected: &Value) -> bool {
        match (&self.nodes[id].kind, expected) {
            (Kind::Scalar { text, typed, .. }, _) => {
                match typed.then(|| scalar::typed(text)).flatten() {
                    Some(value) => value == *expected,
                    None => expected.as_str() == Some(text),
                }
            }
            (Kind::Sequence { entries, .. }, Value::Array(items)) => {
                entries.len() == items.len()
                    && entries.iter().zip(items).all(|(entry, item)| self.spells(entry.value, item))
            }
            (Kind::Mapping { entries, .. }, Value::Object(map)) => {
                let is_same = |(entry, (key, value)): (&Child, (&String, &Value))| {
                    self.key(entry) == key && key != "<<" && self.spells(entry.value, value)
                };
                entries.len() == map.len() && entries.iter().zip(map).all(is_same)
            }
            _ => false,
        }
    }

    pub(super) fn value_of(&self, id: Id) -> Result<Value, Error> {
        Reader { document: self, budget: self.nodes.len() + self.span.len() / 32 + ALIAS_BUDGET }
            .read(id, 0)
    }
}

struct Reader<'d> {
    document: &'d Document<'d>,
    budget: usize,
}

impl Reader<'_> {
    fn read(&mut self, id: Id, depth: usize) -> Result<Value, Error> {
        let span = self.document.nodes[id].span;
        if depth > MAX_DEPTH {
            return Err(Error::new(span, parse::too_deep()));
        }
        let kind = &self.document.nodes[self.document.resolve(id)].kind;
        self.spend(if let Kind::Scalar { text, .. } = kind { 1 + text.len() / 32 } else { 1 }, id)?;
        Ok(match kind {
            Kind::Scalar { text, typed, .. } => {
                typed.then(|| scalar::typed(text)).flatten().unwrap_or_else(|| text.as_ref().into())
            }
            Kind::Sequence { entries, .. } => {
                let mut items = Vec::with_capacity(entries.len());
                for item in entries {
                    items.push(self.read(item.value, depth + 1)?);
                }
                Value::Array(items)
            }
            Kind::Mapping { entries, .. } => Value::Object(self.mapping(entries, depth)?),
            Kind::Alias(_) => Value::Null,
        })
    }

    fn spend(&mut self, cost: usize, id: Id) -> Result<(), Error> {
        let exhausted = || {
            Error::new(
                self.document.nodes[id].span,
                format!("aliases expand past the limit of {ALIAS_BUDGET} values"),
            )
        };
        self.budget = self.budget.checked_sub(cost).ok_or_else(exhausted)?;
        Ok(())
    }

    fn mapping(&mut self, entries: &[Child], depth: usize) -> Result<Map<String, Value>, Error> {
        let mut map = Map::with_capacity(entries.len());
        for entry in entries {
            if !self.document.is_merge(entry) {
                let key = self.document.key(entry);
                self.spend(key.len() / 32, entry.value)?;
                map.insert(key.to_owned(), self.read(entry.value, depth + 1)?);
                continue;
            }
            let mut supplied = Map::new();
            for source in self.document.merge_sources(entry) {
                let Value::Object(merged) = self.read(source, depth + 1)? else {
                    return Err(Error::new(
                        entry.span,
                        "`<<` takes a mapping or a list of mappings",
                    ));
                };
                for (key, value) in merged {
                    supplied.entry(key).or_insert(value);
                }
            }
            supplied.retain(|key, _| self.document.later_merge_wins || !map.contains_key(key));
            map.extend(supplied);
        }
        Ok(map)
    }
}
