//! The functions of Go, Sprig and Helm that templates call.

mod call;
mod decode;
mod dicts;
mod effects;
mod encoding;
mod json;
mod lists;
mod logic;
mod math;
mod merge;
mod offline;
mod paths;
mod patterns;
mod strings;
mod toml;
mod words;
mod yaml;
mod yaml_scalar;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use call::Halt;
use call::{Call, Function, Outcome, Spread};
pub use effects::Effects;
pub use yaml::to_yaml;

use super::budget::Budget;
use super::value::{Kind, STAND_IN, Value};

static FUNCTIONS: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        dicts::FUNCTIONS,
        encoding::FUNCTIONS,
        lists::FUNCTIONS,
        logic::FUNCTIONS,
        math::FUNCTIONS,
        merge::FUNCTIONS,
        offline::FUNCTIONS,
        paths::FUNCTIONS,
        patterns::FUNCTIONS,
        strings::FUNCTIONS,
        words::FUNCTIONS,
    ];
    let named =
        |function: &'static Function| function.names.split(' ').map(move |name| (name, function));
    families.into_iter().flatten().flat_map(named).collect()
});

pub fn call(name: &str, arguments: &[Value], budget: &Budget, effects: &mut Effects) -> Outcome {
    let Some(function) = FUNCTIONS.get(name) else {
        return Err(Halt::Unknown {
            guess: STAND_IN.into(),
            cause: format!("gpu2dra does not evaluate the function `{name}`"),
            help: "write its result into the template or the values",
        });
    };
    if !function.arity.contains(&arguments.len()) {
        return Err(Halt::Failed(format!("`{name}` does not take {} arguments", arguments.len())));
    }
    let mut doubt = None;
    for argument in arguments {
        budget.bytes(if function.spread == Spread::Own { 0 } else { size(argument) })?;
        if effects.has_unknowns && doubt.is_none() {
            doubt = match function.spread {
                Spread::Deep => argument.deep_doubt(budget, 0)?,
                Spread::Shallow | Spread::Own => argument.doubt(),
            };
        }
    }
    let outcome = (function.run)(&mut Call { name, arguments, budget, effects });
    if doubt.is_some() && name != "fail" {
        // A guess may be all that is wrong.
        effects.complaint = None;
    }
    let mut result = match (outcome, &doubt) {
        (Err(Halt::Failed(_)), Some(why)) => Value::stand_in(why.clone()),
        (outcome, _) => outcome?,
    };
    if function.spread != Spread::Own {
        Budget::fits(result.as_str().map_or(0, str::len))?;
        budget.items(result.as_items().map_or(0, <[_]>::len))?;
        budget.bytes(size(&result))?;
        result = arguments
            .iter()
            .rev()
            .fold(result.doubted(doubt), |result, argument| result.fed_by(&argument.reads));
    }
    Ok(result)
}

/// What it costs to go through a value once, without the values inside it.
fn size(value: &Value) -> usize {
    match &value.kind {
        Kind::Text(text) => text.len(),
        Kind::List(list) => list.items.len(),
        Kind::Dict(dict) => 512 + dict.len() * 96,
        _ => 0,
    }
}

#[cfg(test)]
pub fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.keys().copied()
}
