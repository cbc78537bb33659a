//! TOML as Helm's `toToml` prints it.

use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::value::{Dict, Kind, Value, float_text};

pub fn to_toml(value: &Value, budget: &Budget) -> Bounded<String> {
    let mut out = String::new();
    match value.as_dict() {
        Some(dict) => table(&mut out, dict, "", 0, budget)?,
        None => out = inline(value, 0, budget)?,
    }
    Ok(out)
}

fn tables_in(value: &Value) -> Option<&[Value]> {
    value
        .as_items()
        .filter(|items| !items.is_empty() && items.iter().all(|item| item.as_dict().is_some()))
}

fn table(out: &mut String, dict: &Dict, path: &str, depth: usize, budget: &Budget) -> Bounded<()> {
    let mut entries = dict.encoded();
    entries.retain(|(_, value)| !value.is_nil());
    entries.sort_by_key(|(_, value)| value.as_dict().is_some() || tables_in(value).is_some());
    let indentation = "  ".repeat(depth);
    for (key, value) in &entries {
        budget.visit(depth)?;
        Budget::fits(out.len())?;
        let inner_path = format!("{path}{}{}", if depth == 0 { "" } else { "." }, key_text(key));
        if let Some(inner) = value.as_dict() {
            let gap = if depth == 0 && !out.is_empty() { "\n" } else { "" };
            out.extend([gap, &indentation, "[", &inner_path, "]\n"]);
            table(out, inner, &inner_path, depth + 1, budget)?;
        } else if let Some(items) = tables_in(value) {
            for inner in items.iter().filter_map(Value::as_dict) {
                out.extend([
                    if out.is_empty() { "" } else { "\n" },
                    &indentation,
                    "[[",
                    &inner_path,
                    "]]\n",
                ]);
                Budget::fits(out.len())?;
                table(out, inner, &inner_path, depth + 1, budget)?;
            }
        } else {
            out.extend([
                &indentation,
                &*key_text(key),
                " = ",
                &inline(value, depth, budget)?,
                "\n",
            ]);
        }
    }
    Ok(())
}

fn key_text(key: &str) -> String {
    let is_bare = !key.is_empty()
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    if is_bare { key.into() } else { serde_json::Value::from(key).to_string() }
}

fn inline(value: &Value, depth: usize, budget: &Budget) -> Bounded<String> {
    budget.visit(depth)?;
    let joined = |parts: &mut dyn Iterator<Item = Bounded<String>>| {
        Ok(parts.collect::<Bounded<Vec<_>>>()?.join(", "))
    };
    Ok(match &value.kind {
        Kind::Text(_) => serde_json::Value::from(value.display(budget)?).to_string(),
        Kind::Float(number) => match float_text(*number, 6) {
            text if text.contains(['.', 'e']) => text,
            text => text + ".0",
        },
        Kind::List(list) => format!(
            "[{}]",
            joined(&mut list.items.iter().map(|item| inline(item, depth + 1, budget)))?
        ),
        Kind::Dict(dict) => {
            let entry = |(key, value): (_, Value)| {
                Ok(format!(
                    "{} = {}",
                    key_text(compact_str::CompactString::as_str(&key)),
                    inline(&value, depth + 1, budget)?
                ))
            };
            format!("{{{}}}", joined(&mut dict.encoded().into_iter().map(entry))?)
        }
        _ => value.display(budget)?,
    })
}
