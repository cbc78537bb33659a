//! A document of a template as data, as far as it is known without rendering.

use serde_json::{Map, Value, json};

use super::object::{CONTAINER_LISTS, Object};
use super::outline::{Part, Role};
use super::page::ALTERNATIVE;
use crate::model::{DataPath, Demand, Location, UNKNOWN};
use crate::render::bundle::{MERGED, OPEN};
use crate::syntax::yaml;

pub struct Sketch<'o> {
    pub value: Value,
    /// Parents come first.
    parts: Vec<(DataPath, Part<'o>)>,
}

impl<'o> Sketch<'o> {
    /// Of the parts that `keeps` admits. Where branches disagree, the first counts.
    pub fn new(object: &Object<'o>, keeps: &dyn Fn(Part) -> bool, defaults: &Value) -> Self {
        let mut reader = Reader { keeps, defaults, parts: Vec::new() };
        let mut value = reader.read(object.root, DataPath::ROOT);
        if let (Some((version, kind, _)), true) = (object.kinds.first(), value.is_object()) {
            (value["apiVersion"], value["kind"]) = (version.as_str().into(), (*kind).into());
        }
        Self { value, parts: reader.parts }
    }

    pub fn locations(&self) -> Vec<(DataPath, Location)> {
        self.parts.iter().map(|(at, part)| (at.clone(), part.line().location())).collect()
    }

    pub fn locate(&self, at: &DataPath) -> Option<Location> {
        let nearest = self
            .parts
            .iter()
            .filter(|(path, _)| at.starts_with(path))
            .max_by_key(|(path, _)| path.0.len());
        nearest.map(|(_, part)| part.line().location())
    }

    /// Puts a limit where `inlet` would print it.
    pub fn plant(&mut self, inlet: Part, demand: &Demand) {
        let way = Vec::from_iter([inlet].into_iter().chain(inlet.ancestors()));
        let known = |part: &Part| {
            self.parts.iter().find(|(_, known)| known.id == part.id).map(|(at, _)| at.clone())
        };
        let resources = way.iter().rfind(|part| {
            part.key().is_some_and(|key| key.to_ascii_lowercase().contains("resources"))
        });
        let nearest = way
            .iter()
            .filter(|part| *part.role() != Role::Block)
            .find_map(known)
            .unwrap_or_default();
        let limits = json!({"limits": {&demand.resource: demand.count.to_value()}});
        let container = json!({"name": "main", "resources": limits});
        let in_list =
            |at: &DataPath| at.last_key().is_some_and(|key| CONTAINER_LISTS.contains(&key));
        let (at, planted) = match resources.and_then(known) {
            Some(at) => (at, limits),
            None if in_list(&nearest) => (nearest, json!([container])),
            None if nearest.last_key() == Some("spec") => {
                (nearest.key("containers"), json!([container]))
            }
            None => (nearest.key("resources"), limits),
        };
        match at.make(&mut self.value) {
            Some(slot) if slot["limits"].is_object() => {
                slot["limits"][&demand.resource] = demand.count.to_value();
                slot.get_mut("requests")
                    .and_then(Value::as_object_mut)
                    .map(|requests| requests.remove(&demand.resource));
            }
            Some(slot) => *slot = planted,
            None => {}
        }
    }
}

struct Reader<'r, 'o> {
    keeps: &'r dyn Fn(Part) -> bool,
    defaults: &'r Value,
    parts: Vec<(DataPath, Part<'o>)>,
}

impl<'o> Reader<'_, 'o> {
    fn read(&mut self, part: Part<'o>, at: DataPath) -> Value {
        self.parts.push((at.clone(), part));
        if part.is_computed() || part.children().any(|child| *child.role() == Role::Block) {
            self.parts.push((at.key(OPEN), part));
        }
        if part.children().any(|child| child.line().branches != part.line().branches) {
            self.parts.push((at.key(MERGED), part));
        }
        if part.value().starts_with(['|', '>']) {
            let lines = part.subtree().skip(1).filter(|line| line.column() == line.line().indent);
            return Vec::from_iter(lines.map(|line| line.line().text.as_str())).join("\n").into();
        }
        if *part.role() == Role::Block
            || !(part.value().is_empty() || part.value().starts_with('&'))
        {
            return self.scalar(part);
        }
        let (mut entries, mut items, mut other) = (Map::new(), Vec::new(), Value::Null);
        for child in part.children().filter(|child| (self.keeps)(*child)) {
            match child.role() {
                Role::Key(key) if entries.contains_key(key) => {}
                Role::Key(key) => drop(entries.insert(key.clone(), self.read(child, at.key(key)))),
                Role::Item => items.push(self.read(child, at.index(items.len()))),
                _ => match self.scalar(child) {
                    Value::Object(more) => entries.extend(more),
                    Value::Array(more) => items.extend(more),
                    scalar => other = scalar,
                },
            }
        }
        match (entries.is_empty(), items.is_empty()) {
            (false, _) => entries.into(),
            (_, false) => items.into(),
            _ => other,
        }
    }

    fn scalar(&self, part: Part) -> Value {
        let text = if *part.role() == Role::Block { &part.line().text } else { part.value() };
        let text = text.split(ALTERNATIVE).next().unwrap_or_default();
        let is_whole = text.trim_matches('"') == UNKNOWN.to_string();
        let default = part.line().flow.only_value().filter(|_| is_whole && is_verbatim(part));
        match default.map(|at| at.get(self.defaults)) {
            Some(value) if !value.is_null() && !value.to_string().contains("{{") => value.clone(),
            _ => {
                // The parser is given a plain word for what is not known.
                const WORD: &str = "gpu2draunknown";
                let parsed = yaml::values(&text.replace(UNKNOWN, WORD))
                    .ok()
                    .and_then(|values| values.into_iter().next());
                let restored = parsed.and_then(|value| {
                    serde_json::from_str(&value.to_string().replace(WORD, &UNKNOWN.to_string()))
                        .ok()
                });
                restored.unwrap_or_else(|| UNKNOWN.to_string().into())
            }
        }
    }
}

/// Whether its action prints a value as it is, and computes nothing from it.
fn is_verbatim(part: Part) -> bool {
    const PRINTERS: [&str; 7] = ["toYaml", "toJson", "quote", "int", "indent", "nindent", "trim"];
    let source = part.line().span.of(&part.line().file.text);
    let action = source.split_once("{{").map_or("", |(_, action)| action);
    let mut words = action.split(|c: char| c.is_whitespace() || "|()-}\"".contains(c));
    words.all(|word| !word.starts_with(char::is_alphabetic) || PRINTERS.contains(&word))
}
