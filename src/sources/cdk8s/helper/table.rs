//! What `dra` claims for each count, folded into a few `if` statements.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::catalog::nics::{self, Nic};
use crate::catalog::sharing::SHARING;
use crate::catalog::{Catalog, Device};
use crate::config::Config;
use crate::dra::{ClaimSpec, Field};
use crate::model::Data;
use crate::syntax::typescript::{Code, Style};
use crate::text::short_hash;

/// The field of a request, and the parameter of the generated function.
const COUNT: &str = "count";

/// The device that a helper for `resource` claims. That may be a plugin's name for its replicas.
pub fn device_of<'c>(catalog: &'c Catalog, resource: &str) -> Option<Device<'c>> {
    catalog.device(resource).or_else(|| SHARING.shares.replica(catalog, resource))
}

pub fn nic_of_class<'c>(config: &'c Config, class: &str) -> Option<&'c Nic> {
    nics::rows(&config.nics).find(|row| row.class.as_deref() == Some(class))
}

pub fn spec_of(devices: &Value) -> ClaimSpec {
    ClaimSpec::read(&Field::certain(&serde_json::json!({"devices": devices})))
}

#[derive(Clone, Default, PartialEq)]
pub struct DeviceTable {
    /// The code for `spec.devices`, and the counts that get it.
    rows: Vec<(Code, Vec<u64>)>,
    /// The value of `spec.devices` for each count.
    pub(super) claims: BTreeMap<u64, Value>,
    /// The counts whose spec is not the one that a name without a hash stands for.
    hashed: BTreeSet<u64>,
    /// The endings of ids that an earlier helper gave to the same specs.
    pub(super) kept_endings: BTreeMap<u64, String>,
}

impl DeviceTable {
    pub fn add(&mut self, device: &Device, count: u64, devices: &Value, is_hashed: bool) {
        let link = device.row.link.as_ref().and_then(|link| link.attribute.rsplit('/').next());
        let code = generalize(devices, link.unwrap_or_default(), count);
        self.claims.insert(count, devices.clone());
        self.hashed.extend(is_hashed.then_some(count));
        match self.rows.iter_mut().find(|(known, _)| *known == code) {
            Some((_, counts)) => counts.push(count),
            None => self.rows.push((code, vec![count])),
        }
    }

    pub(super) fn digest(&self) -> String {
        short_hash(
            &self
                .rows
                .iter()
                .map(|(devices, counts)| format!("{counts:?}{}", digested(devices)))
                .collect::<String>(),
        )
    }

    /// Statements that return what follows `count` in the id of a template, unless nothing does.
    pub(super) fn endings(&self, style: &Style) -> String {
        let hash = format!("-{}", self.digest());
        let mut counts: BTreeMap<&str, Vec<u64>> = BTreeMap::new();
        for count in self.claims.keys() {
            let ending = self.kept_endings.get(count).or(self.hashed.get(count).and(Some(&hash)));
            counts.entry(ending.map_or("", String::as_str)).or_default().push(*count);
        }
        counts.remove("");
        let statement = |(ending, counts): (&str, Vec<u64>)| {
            format!("  if ({}) return {};\n", condition(&counts, &[]), style.quoted(ending))
        };
        counts.into_iter().map(statement).collect()
    }

    /// The body of a function of `count`. It does not return for a count that cannot be claimed.
    pub(super) fn statements(&self, style: &Style) -> String {
        let mut rows = self.rows.clone();
        rows.sort_by_key(|(devices, _)| std::cmp::Reverse(digested(devices).to_string().len()));
        let (mut text, mut handled) = (String::new(), Vec::new());
        while !rows.is_empty() {
            let (devices, mut counts) = rows.remove(0);
            let only_these = condition(&counts, &[]);
            let folded = rows.iter().enumerate().find_map(|(index, (smaller, _))| {
                Some((index, fold(&devices, smaller, &only_these)?))
            });
            let code = folded.map_or_else(
                || devices.clone(),
                |(index, code)| {
                    counts.extend(rows.remove(index).1);
                    code
                },
            );
            counts.sort_unstable();
            let result = Code::Row(vec![Code::raw("return "), code]).laid_out(style, "    ");
            text += &format!("  if ({}) {{\n    {result};\n  }}\n", condition(&counts, &handled));
            handled.extend(counts);
        }
        text
    }
}

/// The code for a part of a template, with the variable `count` wherever the count shows in it.
///
/// `link` is the name of an attribute that holds the count, such as `partition{count}`.
fn generalize(value: &Value, link: &str, count: u64) -> Code {
    let attribute = link.replace("{count}", &count.to_string());
    match value {
        Value::String(text) if attribute != link && text.contains(&attribute) => {
            let spelt =
                link.split("{count}").flat_map(|part| [Code::raw(COUNT), Code::Text(part.into())]);
            let spelt = Vec::from_iter(spelt.skip(1));
            let parts = text
                .split(&attribute)
                .flat_map(|part| spelt.iter().cloned().chain([Code::Text(part.into())]));
            Code::Template(parts.skip(spelt.len()).collect())
        }
        Value::Array(items) => {
            Code::List(items.iter().map(|item| generalize(item, link, count)).collect())
        }
        Value::Object(map) => {
            let property = |(key, child): (&String, &Value)| {
                Code::property(
                    key,
                    if key == COUNT && *child == count {
                        Code::raw(COUNT)
                    } else {
                        generalize(child, link, count)
                    },
                )
            };
            Code::Object(map.iter().map(property).collect())
        }
        other => Code::literal(other),
    }
}

/// The JSON that a digest is taken of. Digests are in the stamps and template names of released
/// helpers, so this may never change, down to the character that it writes for the count.
fn digested(code: &Code) -> Value {
    match code {
        Code::Raw(name) if name == COUNT => "\u{fffc}".into(),
        Code::Raw(literal) => serde_json::from_str(literal).unwrap_or_default(),
        Code::Text(text) => text.as_str().into(),
        Code::Template(parts) | Code::Row(parts) => {
            String::from_iter(parts.iter().map(|part| digested(part).text().to_owned())).into()
        }
        Code::List(items) => items.iter().map(digested).collect(),
        Code::Object(items) => items
            .iter()
            .filter_map(|item| match item {
                Code::Property(key, value) => Some((key.as_str(), digested(value))),
                _ => None,
            })
            .collect(),
        Code::Property(_, value) => digested(value),
    }
}

/// Code for `larger` where `condition` holds and else for `smaller`, if they differ only by items of lists.
fn fold(larger: &Code, smaller: &Code, condition: &str) -> Option<Code> {
    match (larger, smaller) {
        _ if larger == smaller => Some(larger.clone()),
        (Code::Property(key, a), Code::Property(other, b)) if key == other => {
            Some(Code::property(key, fold(a, b, condition)?))
        }
        (Code::Object(all), Code::Object(some)) if all.len() == some.len() => all
            .iter()
            .zip(some)
            .map(|(a, b)| fold(a, b, condition))
            .collect::<Option<_>>()
            .map(Code::Object),
        (Code::List(all), Code::List(some)) if all.len() == some.len() => all
            .iter()
            .zip(some)
            .map(|(a, b)| fold(a, b, condition))
            .collect::<Option<_>>()
            .map(Code::List),
        (Code::List(all), Code::List(some))
            if all.iter().filter(|item| some.contains(item)).eq(some) =>
        {
            let optional = |item: &Code| {
                Code::Row(vec![
                    Code::Raw(format!("...({condition} ? ")),
                    Code::List(vec![item.clone()]),
                    Code::raw(" : [])"),
                ])
            };
            Some(Code::List(
                all.iter()
                    .map(|item| if some.contains(item) { item.clone() } else { optional(item) })
                    .collect(),
            ))
        }
        _ => None,
    }
}

/// A test that is true for `counts`. It may also be true for those that earlier statements `handled`.
fn condition(counts: &[u64], handled: &[u64]) -> String {
    match *counts {
        [only] => format!("count === {only}"),
        [first, _, _, _, .., last]
            if (first..last).all(|count| counts.contains(&count) || handled.contains(&count)) =>
        {
            format!("Number.isInteger(count) && count >= {first} && count <= {last}")
        }
        _ => format!("{counts:?}.includes(count)"),
    }
}
