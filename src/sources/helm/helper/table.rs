//! The claims of one accelerator for every count, as Rust decides them, folded into one piece of YAML.

use std::collections::BTreeSet;

use serde_json::Value;

use super::text::{WIDTH, literal};
use crate::catalog::{Accelerator, Device};
use crate::dra::{Claim, ClaimForm, MAX_DEVICES, Options};
use crate::model::{Count, Data};
use crate::syntax::yaml;
use crate::text::short_hash;

/// Stands for the part of a resource's name that a row's `*` matches, while the row is tabulated.
const SAMPLE_PROFILE: &str = "0profile0";
/// Stands for the count in strings. YAML and CEL have no use for it.
const COUNT: &str = "0count0";

/// A count, and whether the request must be plain.
type Case = (u64, bool);

pub struct Table<'c> {
    pub row: &'c Accelerator,
    /// `spec.devices` for each case that the options allow, with [`COUNT`] for the count.
    specs: Vec<(Case, Value)>,
    /// Whether a spec differs from the one that its bare name stands for, with a ladder and without.
    is_unusual: [bool; 2],
}

impl<'c> Table<'c> {
    /// `None` if the options allow no count.
    pub fn of(row: &'c Accelerator, options: &Options, has_plain: bool) -> Option<Self> {
        let device = sample(row)?;
        let (mut specs, mut is_unusual) = (Vec::new(), [false; 2]);
        for is_plain in [false, true].into_iter().take(1 + usize::from(has_plain)) {
            let shape = if is_plain { ClaimForm::Plain } else { ClaimForm::Ladder };
            for count in 1..=MAX_DEVICES {
                let Ok(claim) = Claim::new(&device, &Count::Exact(count), options, shape) else {
                    continue;
                };
                is_unusual[usize::from(is_plain)] |=
                    !claim.suffix.ends_with(&format!("-{}-{count}", device.name));
                let mut spec = claim.devices(options.version);
                generalize(&mut spec, row, count);
                specs.push(((count, is_plain), spec));
            }
        }
        (!specs.is_empty()).then_some(Self { row, specs, is_unusual })
    }

    /// The condition under which `resource`, an operand, is this accelerator.
    pub fn matches(&self, resource: &str) -> String {
        match self.row.resource.split_once('*') {
            Some((prefix, _)) => format!("hasPrefix {} {resource}", literal(prefix)),
            None => format!("eq {resource} {}", literal(&self.row.resource)),
        }
    }

    /// In the names of its claims. A row with a `*` has its profile in place of [`SAMPLE_PROFILE`].
    pub fn name_parts(&self) -> Vec<String> {
        let name = sample(self.row).map(|device| device.name).unwrap_or_default();
        name.split(SAMPLE_PROFILE).map(str::to_owned).collect()
    }

    /// A template's spec cannot change, so other options need another name.
    pub fn name_ending(&self, is_plain: bool) -> String {
        let specs = self.specs.iter().filter(|((_, plain), _)| *plain == is_plain);
        let text = String::from_iter(specs.map(|(_, spec)| spec.to_string()));
        if self.is_unusual[usize::from(is_plain)] {
            format!("-{}", short_hash(&text))
        } else {
            String::new()
        }
    }

    /// `None` if every count has a claim.
    pub fn only_counts(&self) -> Option<BTreeSet<u64>> {
        let counts = BTreeSet::from_iter(self.specs.iter().map(|((count, _), _)| *count));
        (counts.len() < MAX_DEVICES as usize).then_some(counts)
    }

    /// The lines under `devices:`, without their common margin.
    pub fn lines(&self) -> Vec<String> {
        let all = self.cases(|_| true);
        let request = |spec: &Value| spec["requests"][0].clone();
        let laddered = self.cases(|spec| request(spec).get("firstAvailable").is_some());
        let constrained = self.cases(|spec| spec.get("constraints").is_some());
        let constraints = self.items(&constrained, 2, |spec| spec["constraints"].items());
        let constraints = [vec!["constraints:".to_owned()], constraints].concat();

        let name = scalar(&self.specs[0].1["requests"][0]["name"]);
        let mut lines = vec!["requests:".to_owned(), format!("  - name: {name}")];
        let exact = self.specs.iter().find(|(case, _)| !laddered.contains(case));
        let exact =
            Vec::from_iter(exact.into_iter().flat_map(|(_, spec)| exact_lines(&request(spec))));
        if !laddered.is_empty() {
            lines.push(format!("    {{{{- if {} }}}}", condition(&laddered, &all)));
            lines.push("    firstAvailable:".into());
            lines.extend(
                self.items(&laddered, 6, |spec| spec["requests"][0]["firstAvailable"].items()),
            );
            lines.extend(constraints.iter().filter(|_| constrained == laddered).cloned());
            lines.push("    {{- else }}".into());
        }
        lines.extend(exact);
        lines.extend((!laddered.is_empty()).then(|| "    {{- end }}".to_owned()));
        if !constrained.is_empty() && constrained != laddered {
            lines.extend(guarded(constraints, 0, &constrained, &all));
        }
        let fill_in = |line: String| {
            line.replace(&format!("\"{COUNT}\""), "{{ $count }}")
                .replace(COUNT, "{{ $count }}")
                .replace(SAMPLE_PROFILE, "{{ .profile }}")
        };
        lines.into_iter().map(fill_in).collect()
    }

    fn cases(&self, test: impl Fn(&Value) -> bool) -> BTreeSet<Case> {
        self.specs.iter().filter(|(_, spec)| test(spec)).map(|(case, _)| *case).collect()
    }

    /// Every item that `list` has in some case, in an order that suits all, each under its condition.
    fn items(
        &self,
        around: &BTreeSet<Case>,
        margin: usize,
        list: impl Fn(&Value) -> &[Value],
    ) -> Vec<String> {
        let mut merged: Vec<&Value> = Vec::new();
        for (_, spec) in &self.specs {
            let mut next = 0;
            for item in list(spec) {
                let known = merged.iter().position(|known| *known == item);
                if known.is_none() {
                    merged.insert(next, item);
                }
                next = known.unwrap_or(next) + 1;
            }
        }
        let item_lines = |item: &Value| {
            let lines = mapping_lines(item, &format!("{}- ", " ".repeat(margin)));
            guarded(lines, margin, &self.cases(|spec| list(spec).contains(item)), around)
        };
        merged.into_iter().flat_map(item_lines).collect()
    }
}

fn sample(row: &Accelerator) -> Option<Device<'_>> {
    row.device(&row.resource.replace('*', SAMPLE_PROFILE))
}

/// Puts [`COUNT`] wherever the spec spells its count.
fn generalize(value: &mut Value, row: &Accelerator, count: u64) {
    match value {
        Value::Object(entries) => entries.iter_mut().for_each(|(key, value)| match key.as_str() {
            "count" => *value = COUNT.into(),
            _ => generalize(value, row, count),
        }),
        Value::Array(items) => items.iter_mut().for_each(|item| generalize(item, row, count)),
        Value::String(text) => {
            let attribute = row.link.as_ref().and_then(|link| link.attribute.split_once('/'));
            if let Some((_, name)) = attribute {
                let [spelled, general] =
                    [&count.to_string(), COUNT].map(|count| name.replace("{count}", count));
                // A user's selector that names one size is the same for every count.
                if text.ends_with(&spelled)
                    || text.starts_with("has(") && text.ends_with(&format!("{spelled})"))
                {
                    *text = text.replace(&spelled, &general);
                }
            }
        }
        _ => {}
    }
}

fn guarded(
    lines: Vec<String>,
    margin: usize,
    cases: &BTreeSet<Case>,
    around: &BTreeSet<Case>,
) -> Vec<String> {
    if cases == around {
        return lines;
    }
    let margin = " ".repeat(margin);
    let opening = format!("{margin}{{{{- if {} }}}}", condition(cases, around));
    [vec![opening], lines, vec![format!("{margin}{{{{- end }}}}")]].concat()
}

/// Tells `cases` from the rest of `around`.
fn condition(cases: &BTreeSet<Case>, around: &BTreeSet<Case>) -> String {
    let counts =
        |cases: &BTreeSet<Case>| BTreeSet::from_iter(cases.iter().map(|(count, _)| *count));
    let (own, all) = (counts(cases), counts(around));
    let listed =
        |counts: Vec<&u64>| String::from_iter(counts.iter().map(|count| format!(" {count}")));
    let others = Vec::from_iter(all.difference(&own));
    let of_count = match others.len() {
        0 => None,
        1 => Some(format!("ne $count{}", listed(others))),
        _ => Some(format!("eq $count{}", listed(own.iter().collect()))),
    };
    let has_plain = |cases: &BTreeSet<Case>| cases.iter().any(|(_, is_plain)| *is_plain);
    match (of_count, has_plain(around) && !has_plain(cases)) {
        (Some(of_count), true) => format!("and ({of_count}) (not .plain)"),
        (Some(of_count), false) => of_count,
        (None, _) => "not .plain".into(),
    }
}

fn exact_lines(request: &Value) -> Vec<String> {
    if let Some(fields) = request.get("exactly") {
        return mapping_lines(fields, "    exactly: ");
    }
    let fields = request.entries().filter(|(key, _)| *key != "name");
    fields.flat_map(|(key, value)| list_lines(value, &format!("    {key}: "))).collect()
}

/// A flow mapping after `opening`, with each list of mappings on lines of its own.
fn mapping_lines(mapping: &Value, opening: &str) -> Vec<String> {
    let is_long = |value: &Value| value.items().iter().any(Value::is_object);
    let short = mapping.entries().filter(|(_, value)| !is_long(value));
    let short = Vec::from_iter(short.map(|(key, value)| format!("{key}: {}", flow(value))));
    let mut lines = vec![format!("{opening}{{{}", short.join(", "))];
    let margin = " ".repeat(opening.len() - opening.trim_start().len() + 3);
    for (key, list) in mapping.entries().filter(|(_, value)| is_long(value)) {
        lines.last_mut().into_iter().for_each(|line| line.push(','));
        lines.extend(list_lines(list, &format!("{margin}{key}: ")));
    }
    lines.last_mut().into_iter().for_each(|line| line.push('}'));
    lines
}

fn list_lines(list: &Value, opening: &str) -> Vec<String> {
    let Value::Array(items) = list else { return vec![format!("{opening}{}", flow(list))] };
    let hang = " ".repeat(opening.len() + 1);
    let line = |(at, item): (usize, &Value)| {
        let start = if at == 0 { format!("{opening}[") } else { hang.clone() };
        fold(
            &format!("{start}{}{}", flow(item), if at + 1 == items.len() { "]" } else { "," }),
            &hang,
        )
    };
    items.iter().enumerate().flat_map(line).collect()
}

/// Breaks a line inside its double-quoted scalar, where an escaped line break stands for nothing.
fn fold(line: &str, hang: &str) -> Vec<String> {
    // Room for a closing brace, and for the actions that replace the stand-ins.
    let room =
        WIDTH - 2 - 6 * (line.matches(COUNT).count() + line.matches(SAMPLE_PROFILE).count()).min(2);
    let (Some(open), Some(close)) = (line.find('"'), line.rfind('"')) else {
        return vec![line.to_owned()];
    };
    let is_break = |at: &usize| {
        *at > open + 1 && line[..*at].ends_with([' ', '.']) && !line[*at..].starts_with(' ')
    };
    match (0..room.min(close)).rev().filter(|at| line.is_char_boundary(*at)).find(is_break) {
        Some(at) if line.len() > room => {
            let rest = fold(&format!("{hang}\"{}", &line[at..]), hang);
            let rest = rest.into_iter().enumerate().map(|(index, part)| match index {
                0 => part.replacen('"', " ", 1),
                _ => part,
            });
            [format!("{}\\", &line[..at])].into_iter().chain(rest).collect()
        }
        _ => vec![line.to_owned()],
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::Object(entries) => {
            let entries = Vec::from_iter(
                entries.iter().map(|(key, value)| format!("{key}: {}", flow(value))),
            );
            format!("{{{}}}", entries.join(", "))
        }
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(flow)).join(", ")),
        other => scalar(other),
    }
}

/// A user's `{{` must not open an action, and Helm drops `<no value>` from what it prints.
fn scalar(value: &Value) -> String {
    match value.as_str() {
        Some(text) => yaml::quote(text, true)
            .replace("{{", "\\x7b\\x7b")
            .replace("<no value>", "\\x3cno value>"),
        None => value.to_string(),
    }
}
