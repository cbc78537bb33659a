//! Compares a value with a schema, as the API server decodes and validates it.

use serde_json::Value;

use super::formats::TextFormat;
use crate::dra::{Field, KubeVersion};
use crate::model::{self, DataPath, Problem};
use crate::rules::wording::{rejection, shown};
use crate::text::{listing, nearest};

const MAX_PARAMETERS: usize = 10 << 10;

#[derive(Clone, Copy)]
pub enum Schema {
    Any,
    Bool,
    Integer,
    Quantity,
    /// A mapping that only the driver reads.
    Parameters,
    Text(TextFormat),
    /// With the most items that it may have.
    List(&'static Schema, usize),
    Map(TextFormat, &'static Schema),
    /// Its members come in groups, so that objects can share some.
    Object(&'static [&'static [Member]]),
    /// Before and from `v1beta2`.
    ByVersion {
        flat: &'static Schema,
        nested: &'static Schema,
    },
}

#[derive(Clone, Copy)]
pub struct Member {
    name: &'static str,
    schema: Schema,
    is_required: bool,
    /// Whether an empty string differs from no string.
    is_never_empty: bool,
    /// The minor versions of Kubernetes that have it.
    first: u8,
    last: u8,
}

pub const fn optional(name: &'static str, schema: Schema) -> Member {
    Member { name, schema, is_required: false, is_never_empty: false, first: 0, last: u8::MAX }
}

pub const fn required(name: &'static str, schema: Schema) -> Member {
    Member { is_required: true, ..optional(name, schema) }
}

impl Member {
    pub const fn since(self, first: u8) -> Self {
        Self { first, ..self }
    }

    pub const fn until(self, last: u8) -> Self {
        Self { last, ..self }
    }

    pub const fn never_empty(self) -> Self {
        Self { is_never_empty: true, ..self }
    }

    fn is_absent(&self, value: &Value) -> bool {
        value.is_null()
            || value == "" && matches!(self.schema, Schema::Text(_)) && !self.is_never_empty
    }
}

pub struct Checker {
    pub version: KubeVersion,
    /// Whether a request's fields stand beside its name.
    pub is_flat: bool,
    pub problems: Vec<Problem>,
}

impl Checker {
    /// Recurses no deeper than the schema.
    pub fn check(&mut self, field: &Field, schema: &Schema) {
        let (at, value) = (&field.at, field.value);
        match (schema, value) {
            _ if field.doubt().is_some() => {}
            (Schema::ByVersion { flat, nested }, _) => {
                self.check(field, if self.is_flat { flat } else { nested });
            }
            (Schema::Text(format), Value::String(text)) => self.text(at, text, *format),
            _ if field.is_pending() => {}
            (Schema::Object(groups), Value::Object(_) | Value::Null) => self.object(field, groups),
            (Schema::List(item, limit), Value::Array(_)) => self.list(field, item, *limit),
            (Schema::Map(format, schema), Value::Object(_)) => {
                // In an open mapping, a key may be a stand-in.
                let format = if field.is_open() { TextFormat::Free } else { *format };
                for (key, entry) in field.entries() {
                    self.text(&entry.at, key, format);
                    self.check(&entry, schema);
                }
            }
            (Schema::Parameters, Value::Object(_)) if value.to_string().len() > MAX_PARAMETERS => {
                self.reject(at, "is larger than the limit of 10 KiB", "shorten it");
            }
            (Schema::Parameters, Value::Object(_)) | (Schema::Bool, Value::Bool(_)) => {}
            (Schema::Integer, _) if is_integer(value) => {}
            (Schema::Quantity, _) if model::Quantity::of(value).is_some() => {}
            (Schema::Any, _) | (_, Value::Null) => {}
            _ => self.mistyped(at, value, schema),
        }
    }

    fn text(&mut self, at: &DataPath, text: &str, format: TextFormat) {
        if let Err((cause, help)) = format.check(text, self.version) {
            self.reject(at, &cause, &help);
        }
    }

    fn list(&mut self, field: &Field, schema: &Schema, limit: usize) {
        let items = field.items();
        if items.len() > limit && !field.is_conditional() {
            let cause = format!("has {} items, and the limit is {limit}", items.len());
            self.reject(&field.at, &cause, "remove some");
        }
        items.iter().for_each(|item| self.check(item, schema));
    }

    fn object(&mut self, field: &Field, groups: &[&[Member]]) {
        let members = || groups.iter().copied().flatten();
        let is_open = field.is_open();
        let mut is_complete = !is_open;
        for (key, entry) in field.entries() {
            match members().find(|member| member.name == key) {
                Some(_) if entry.doubt().is_some() => {}
                Some(member) if !(member.first..=member.last).contains(&self.version.0) => {
                    self.unavailable(&entry.at, member);
                }
                Some(member) if member.is_absent(entry.value) => {}
                Some(member) => self.check(&entry, &member.schema),
                // The key itself may be a stand-in or a placeholder.
                None if is_open && (entry.doubt().is_some() || !is_identifier(key)) => {}
                None => {
                    // What is missing is most likely this, misspelt or misplaced.
                    is_complete = false;
                    let names: Vec<&str> = members().map(|member| member.name).collect();
                    let help = self.advice(&field.at, key, &names);
                    self.reject(&entry.at, "is an unknown field", &help);
                }
            }
        }
        for member in members().filter(|member| is_complete && member.is_required) {
            let entry = field.key(member.name);
            if member.is_absent(entry.value) && entry.doubt().is_none() {
                self.reject(&entry.at, "is required", "add it");
            }
        }
    }

    fn unavailable(&mut self, at: &DataPath, member: &Member) {
        let help = match self.version.0 < member.first {
            true => format!("remove it, or set `kube-version` to 1.{} or later", member.first),
            false => format!("remove it; the last version that has it is 1.{}", member.last),
        };
        self.reject(at, &format!("is an unknown field on Kubernetes {}", self.version), &help);
    }

    fn advice(&self, holder: &DataPath, key: &str, names: &[&str]) -> String {
        let is_request_field = [
            "deviceClassName",
            "count",
            "selectors",
            "allocationMode",
            "adminAccess",
            "tolerations",
        ]
        .contains(&key);
        let is_top_spec = holder.0.len() == 1;
        match key {
            _ if is_request_field && names.contains(&"exactly") => {
                "from `v1beta2` on, it goes under `exactly`".into()
            }
            "exactly" if names.contains(&"deviceClassName") => {
                "here its fields stand directly beside `name`".into()
            }
            "devices" if is_top_spec && names.contains(&"spec") => {
                "a template holds a claim, so this goes at `spec.spec.devices`".into()
            }
            "spec" if is_top_spec && names.contains(&"devices") => {
                "a claim has `spec.devices`; only a template has `spec.spec`".into()
            }
            "source" if names.contains(&"resourceClaimName") => {
                "since Kubernetes 1.31 its fields stand directly beside `name`".into()
            }
            "constraints" | "config" if names.contains(&"name") || names.contains(&"count") => {
                "it goes beside `requests`".into()
            }
            _ => match nearest(key, names.iter().copied()) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => {
                    format!("the fields are {}", listing(names.iter().copied().map(shown), "and"))
                }
            },
        }
    }

    fn mistyped(&mut self, at: &DataPath, value: &Value, schema: &Schema) {
        let wanted = match schema {
            Schema::Bool => "`true` or `false`",
            Schema::Integer => "a whole number",
            Schema::Quantity => "a quantity such as `40Gi`",
            Schema::Text(_) => "a string",
            Schema::List(..) => "a list",
            _ => "a mapping",
        };
        let found = match value {
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "a mapping".into(),
            scalar => shown(&scalar.to_string()),
        };
        let help = match (schema, value) {
            (Schema::Text(_), Value::Bool(_) | Value::Number(_)) => "put it in quotes".into(),
            (Schema::Bool | Schema::Integer, Value::String(_)) => {
                format!("write {wanted}, without quotes")
            }
            (Schema::List(..), _) => "start each item with `- `".into(),
            _ => format!("write {wanted}"),
        };
        self.reject(at, &format!("must be {wanted}, not {found}"), &help);
    }

    fn reject(&mut self, at: &DataPath, cause: &str, help: &str) {
        self.problems.push(rejection(at.clone(), cause, help));
    }
}

fn is_identifier(key: &str) -> bool {
    key.chars().all(|c| c.is_ascii_alphanumeric())
}

/// kubectl turns `2.0` into `2` on its way from YAML to JSON.
fn is_integer(value: &Value) -> bool {
    let is_whole = |number: f64| number.fract() == 0.0 && number.abs() < 1e15;
    value.is_i64() || value.as_f64().is_some_and(is_whole)
}
