//! The types of literals and lookups, and what to say when an operation does not apply.

use cel::common::ast::{LiteralValue, operators as op};

use super::types::Type;

pub fn literal_type(literal: &LiteralValue) -> Type {
    match literal {
        LiteralValue::Boolean(_) => Type::Bool,
        LiteralValue::Bytes(_) => Type::Bytes,
        LiteralValue::Double(_) => Type::Double,
        LiteralValue::Int(_) => Type::Int,
        LiteralValue::Null => Type::Null,
        LiteralValue::String(_) => Type::String,
        LiteralValue::UInt(_) => Type::Uint,
    }
}

/// A field or an item of a value whose type is open.
pub fn part_of(whole: &Type) -> Type {
    if *whole == Type::Unknown { Type::Unknown } else { Type::Dyn }
}

pub fn optional(content: Type) -> Type {
    match content {
        Type::Optional(_) => content,
        _ => Type::Optional(Box::new(content)),
    }
}

pub fn index(container: &Type, key: &Type) -> Result<Type, String> {
    match container {
        Type::List(element) if key.fits(&Type::Int) => Ok((**element).clone()),
        Type::Map(keys, value) if key.fits(keys) => Ok((**value).clone()),
        Type::Optional(content) => index(content, key).map(optional),
        _ if container.is_open() => Ok(part_of(container)),
        _ => Err(format!("{container} cannot be indexed by {key}")),
    }
}

/// Where evaluation accepts more than compilation does.
pub fn is_lenient(function: &str, operands: &[Type]) -> bool {
    match (function, operands) {
        (op::EQUALS | op::NOT_EQUALS, [a, b]) => {
            (a.is_number() && b.is_number()) || operands.contains(&Type::Null)
        }
        (op::IN, [a, Type::List(b)]) => a.is_number() && b.is_number(),
        // A driver may publish a number as a list of one, behind a feature gate.
        (op::IN, [_, Type::Int]) | (op::CONDITIONAL, _) => true,
        _ => false,
    }
}

pub fn mismatch(function: &str, operands: &[Type]) -> String {
    let listed = operands.iter().map(Type::to_string).collect::<Vec<_>>().join(" and ");
    let advice = if operands.iter().any(|operand| matches!(operand, Type::Map(..))) {
        ": a value is read as device.attributes['DOMAIN'].NAME or device.capacity['DOMAIN'].NAME"
    } else if operands.contains(&Type::Quantity) {
        ": compare quantities as in q.compareTo(quantity('40Gi')) >= 0"
    } else if operands.contains(&Type::Semver) {
        ": compare versions as in v.compareTo(semver('8.9.0')) >= 0"
    } else {
        ""
    };
    let operation = function.trim_matches(['_', '@']);
    format!(
        "`{operation}` does not apply to {}{advice}",
        if listed.is_empty() { "nothing" } else { &listed }
    )
}

/// The regex crate's dialect is close to RE2's, so only the errors that both share count.
pub fn pattern_error(pattern: &str) -> Option<&'static str> {
    const SHARED: [&str; 4] =
        ["unclosed group", "unopened group", "look-around", "operator missing expression"];
    let error = regex::RegexBuilder::new(pattern).size_limit(0).build().err()?.to_string();
    let cause = error.lines().last()?;
    SHARED.into_iter().find(|shared| cause.contains(shared) && !pattern.contains(r"\Q"))
}
