//! Runs the few forms of TypeScript that a helper's tables are written in.

use serde_json::{Map, Value};

use crate::syntax::typescript::Node;

/// What the body of a function of `count` returns; null if it throws. `None` for any other code.
pub(super) fn run(body: Node, count: u64) -> Option<Value> {
    for statement in body.children() {
        let taken = match statement.kind() {
            "if_statement" if statement.field("alternative").is_some() => return None,
            "if_statement" if holds(statement.field("condition")?, count)? => {
                let branch = statement.field("consequence")?;
                if branch.is_block() { branch.first()? } else { branch }
            }
            "if_statement" => continue,
            _ => statement,
        };
        return match taken.kind() {
            "return_statement" => value(taken.first()?, count),
            "throw_statement" => Some(Value::Null),
            _ => None,
        };
    }
    None
}

pub(super) fn value(node: Node, count: u64) -> Option<Value> {
    let field = |name| value(node.field(name)?, count);
    match node.kind() {
        "parenthesized_expression" | "template_substitution" => value(node.first()?, count),
        "number" | "true" | "false" => serde_json::from_str(node.text()).ok(),
        "string" | "string_fragment" | "escape_sequence" => node.string().map(Value::from),
        "identifier" | "shorthand_property_identifier" if node.text() == "count" => {
            Some(count.into())
        }
        "template_string" => {
            let text = |part| match value(part, count)? {
                Value::String(text) => Some(text),
                number => Some(number.to_string()),
            };
            node.children().map(text).collect::<Option<String>>().map(Value::from)
        }
        "object" => {
            let entry = |item: Node| {
                let key = item.field("key").unwrap_or(item).name()?;
                Some((key, value(item.field("value").unwrap_or(item), count)?))
            };
            node.children().map(entry).collect::<Option<Map<_, _>>>().map(Value::from)
        }
        "array" => {
            let items = |item: Node| match item.is("spread_element") {
                true => value(item.first()?, count)?.as_array().cloned(),
                false => Some(vec![value(item, count)?]),
            };
            Some(node.children().map(items).collect::<Option<Vec<_>>>()?.concat().into())
        }
        "ternary_expression" if holds(node.field("condition")?, count)? => field("consequence"),
        "ternary_expression" => field("alternative"),
        _ => None,
    }
}

fn holds(condition: Node, count: u64) -> Option<bool> {
    let node = condition.bare();
    if let Some((receiver, method)) = node.method_call() {
        let asked = value(*node.arguments().first()?, count)?;
        return match method {
            "isInteger" => Some(asked.is_u64()),
            "includes" => Some(value(receiver, count)?.as_array()?.contains(&asked)),
            _ => None,
        };
    }
    let (left, right) = (node.field("left")?, node.field("right")?);
    let number = |side| value(side, count)?.as_u64();
    match node.operator() {
        "&&" => Some(holds(left, count)? && holds(right, count)?),
        "===" => Some(number(left)? == number(right)?),
        ">=" => Some(number(left)? >= number(right)?),
        "<=" => Some(number(left)? <= number(right)?),
        _ => None,
    }
}
