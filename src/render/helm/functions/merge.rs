//! `merge` and `mergeOverwrite`, with the rules of the Go library behind them, mergo.

use std::rc::Rc;

use super::call::{Call, Function, MANY, Outcome, own};
use crate::render::helm::budget::Bounded;
use crate::render::helm::value::{Dict, Kind, Value};

pub const FUNCTIONS: &[Function] = &[
    own("merge mustMerge", 1..=MANY, |call| merge(call, false)),
    own("mergeOverwrite mustMergeOverwrite", 1..=MANY, |call| merge(call, true)),
];

fn merge(call: &mut Call, overwrites: bool) -> Outcome {
    let target = call.dict(0);
    let mut result = Value { kind: Kind::Dict(target.clone()), ..call.arguments[0].clone() };
    for at in 1..call.arguments.len() {
        call.dict(at);
        merge_into(call, &target, &call.arguments[at], overwrites, 0)?;
        result = result.fed_by(&call.arguments[at].reads);
    }
    Ok(result)
}

fn merge_into(
    call: &mut Call,
    target: &Rc<Dict>,
    source: &Value,
    overwrites: bool,
    depth: usize,
) -> Bounded<()> {
    let dict = source.as_dict();
    if dict.is_some_and(|dict| Rc::ptr_eq(dict, target)) {
        return Ok(());
    }
    for (key, new) in dict.map(|dict| dict.snapshot()).unwrap_or_default() {
        call.budget.visit(depth)?;
        let old = target.get(&key);
        let inner = old.as_ref().and_then(Value::as_dict).filter(|_| new.as_dict().is_some());
        if let Some(inner) = inner {
            merge_into(call, inner, &new, overwrites, depth + 1)?;
        }
        let is_replaced = match &old {
            _ if new.is_nil() => overwrites,
            Some(old) if inner.is_some() => !old.is_true(),
            Some(old) => overwrites || !old.is_true(),
            None => true,
        };
        let old_doubt =
            old.as_ref().map_or(target.key_doubt(&key), Value::truth_doubt).filter(|_| !overwrites);
        if is_replaced {
            call.budget.steps(2)?;
            call.effects.put(target, &key, Some(new.doubted(old_doubt)));
        } else if let Some(why) = new.unknown.filter(|_| old.is_none()) {
            target.doubtful.borrow_mut().insert(key, why);
        }
    }

    // What the source may have besides, the target may have now.
    let (open, doubtful) = (
        dict.and_then(|dict| dict.open.borrow().clone()),
        dict.map(|dict| dict.doubtful.borrow().clone()),
    );
    let any_key = source.unknown.clone().or(open);
    if any_key.is_none() && doubtful.as_ref().is_none_or(|keys| keys.is_empty()) {
        return Ok(());
    }
    call.budget.steps(target.len())?;
    for (key, value) in target.entries.borrow_mut().iter_mut() {
        if overwrites || !value.is_true() || value.as_dict().is_some() {
            let own = doubtful.as_ref().and_then(|keys| keys.get(key));
            value.unknown = value.unknown.take().or(own.or(any_key.as_ref()).cloned());
        }
    }
    target.doubtful.borrow_mut().extend(doubtful.into_iter().flatten());
    if any_key.is_some() {
        target.open.replace(any_key);
    }
    Ok(())
}
