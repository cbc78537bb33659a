//! Dictionaries.

use super::call::{Call, Function, MANY, Outcome, own, shallow};
use crate::render::helm::value::{Dict, Flavor, Kind, Text, Value};

pub const FUNCTIONS: &[Function] = &[
    own("dict", 0..=MANY, dict),
    own("index", 1..=MANY, |call| {
        (1..call.arguments.len())
            .try_fold(call.arguments[0].clone(), |owner, at| index(call, &owner, at))
    }),
    own("get", 2..=2, |call| {
        let (dict, key) = (call.dict(0), call.text(1));
        let found = entry(&call.arguments[0], &call.arguments[1]);
        Ok(if dict.get(key).is_some() {
            found
        } else {
            Value { kind: Value::from("").kind, ..found }
        })
    }),
    own("dig", 3..=MANY, dig),
    own("hasKey", 2..=2, |call| {
        let (dict, key, [owner, name]) = (call.dict(0), call.text(1), call.arguments) else {
            return Ok(Value::NIL);
        };
        let unknown = dict.key_doubt(key).or(owner.unknown.clone()).or(name.doubt());
        Ok(Value {
            kind: Kind::Bool(dict.get(key).is_some()),
            reads: entry(owner, name).reads,
            unknown,
        })
    }),
    own("set", 3..=3, |call| change(call, Some(call.arguments[2].clone()))),
    own("unset", 2..=2, |call| change(call, None)),
    own("pick", 1..=MANY, |call| filtered(call, true)),
    own("omit", 1..=MANY, |call| filtered(call, false)),
    shallow("pluck", 1..=MANY, |call| {
        let key = call.text(0);
        Ok(Value::list(
            (1..call.arguments.len()).filter_map(|at| call.dict(at).get(key)).collect(),
            Flavor::Plain,
        ))
    }),
    shallow("keys", 0..=MANY, |call| {
        let entries = (0..call.arguments.len()).flat_map(|at| call.dict(at).snapshot());
        Ok(Value::strings(
            entries.map(|(key, value)| Value::from(key.as_str()).fed_by(&value.reads)),
        ))
    }),
    shallow("values", 1..=1, |call| {
        Ok(Value::list(call.dict(0).entries.borrow().values().cloned().collect(), Flavor::Plain))
    }),
    own("deepCopy mustDeepCopy", 1..=1, |call| Ok(call.arguments[0].deep_copy(call.budget, 0)?)),
];

fn dict(call: &mut Call) -> Outcome {
    call.budget.steps(6)?;
    let dict = Dict::new::<&str>([], Flavor::Plain);
    let mut result = Value::from(Kind::Dict(dict.clone()));
    for pair in call.arguments.chunks(2) {
        let value = pair.get(1).cloned().unwrap_or_else(|| "".into());
        result = result.fed_by(&value.reads);
        dict.put(&pair[0].display(call.budget)?, Some(value.doubted(pair[0].doubt())));
        if let Some(why) = pair[0].doubt() {
            dict.open.replace(Some(why));
        }
    }
    Ok(result)
}

fn entry(owner: &Value, key: &Value) -> Value {
    let found = owner.entry(key.as_str().unwrap_or_default()).doubted(key.doubt());
    // The fields of a dictionary have paths of their own, which the key's would only blur.
    if found.as_dict().is_some() { found } else { found.fed_by(&key.reads) }
}

fn index(call: &mut Call, owner: &Value, at: usize) -> Outcome {
    let key = &call.arguments[at];
    let found = match &owner.kind {
        Kind::Dict(_) => {
            call.text(at);
            return Ok(entry(owner, key));
        }
        Kind::List(list) => {
            usize::try_from(call.int(at)).ok().and_then(|at| list.items.get(at)).cloned()
        }
        Kind::Text(text) => usize::try_from(call.int(at))
            .ok()
            .and_then(|at| text.bytes().get(at))
            .map(|byte| Value::int((*byte).into())),
        Kind::Files(files) => {
            let bytes = files
                .iter()
                .find(|file| key.as_str() == Some(&file.name))
                .and_then(|file| file.bytes());
            call.budget.bytes(files.len() + bytes.map_or(0, <[_]>::len))?;
            Some(Text::from_bytes(bytes.unwrap_or_default().to_vec()).into())
        }
        _ => None,
    };
    let found = found.unwrap_or_else(|| {
        if owner.doubt().is_none() {
            call.complain(format!("`index` finds no such item in {}", owner.type_name()));
        }
        entry(owner, key)
    });
    Ok(found.doubted(owner.doubt()).doubted(key.doubt()))
}

fn dig(call: &mut Call) -> Outcome {
    let [keys @ .., fallback, root] = call.arguments else { return Ok(Value::NIL) };
    let (mut found, mut has_all) = (root.clone(), true);
    for key in keys {
        if has_all && found.as_dict().is_none() && found.doubt().is_none() {
            call.complain(format!("`dig` meets {} in place of a dictionary", found.type_name()));
        }
        has_all &=
            found.as_dict().zip(key.as_str()).is_some_and(|(dict, key)| dict.get(key).is_some());
        found = entry(&found, key);
    }
    Ok(if has_all { found } else { fallback.clone().fed_by(&found.reads).doubted(found.unknown) })
}

fn change(call: &mut Call, value: Option<Value>) -> Outcome {
    let (dict, key, owner) = (call.dict(0), call.text(1), &call.arguments[0]);
    call.budget.bytes(256 + 2 * key.len())?;
    if owner.is_nil() && value.is_some() {
        call.wrong_type(0, "a dictionary");
    }
    let since = call.effects.changes.len();
    call.effects.put(&dict, key, value);
    if let Some(why) = call.arguments[1].doubt() {
        call.effects.doubt(since, &why);
        dict.open.replace(Some(why));
    }
    Ok(Value { kind: Kind::Dict(dict), ..owner.clone() })
}

fn filtered(call: &mut Call, keeps_named: bool) -> Outcome {
    let names = Vec::from_iter((1..call.arguments.len()).map(|at| call.text(at)));
    let dict = call.dict(0).copy();
    call.budget.steps(6 + dict.len())?;
    if keeps_named && let Some(why) = dict.open.take() {
        let absent = names.iter().filter(|name| dict.get(name).is_none());
        dict.doubtful.borrow_mut().extend(absent.map(|name| ((*name).into(), why.clone())));
    }
    dict.entries.borrow_mut().retain(|key, _| names.contains(&key.as_str()) == keeps_named);
    dict.doubtful.borrow_mut().retain(|key, _| names.contains(&key.as_str()) == keeps_named);
    let result = Value { kind: Kind::Dict(dict), ..call.arguments[0].clone() };
    Ok(result.doubted(call.arguments[1..].iter().find_map(Value::doubt)))
}
