//! Lists.

use std::collections::HashSet;

use super::call::{Call, Function, MANY, Outcome, deep, own, shallow};
use crate::render::helm::budget::Bounded;
use crate::render::helm::value::{Flavor, Kind, Text, Value};

pub const FUNCTIONS: &[Function] = &[
    own("list tuple", 0..=MANY, |call| {
        call.budget.items(call.arguments.len())?;
        Ok(call.arguments.iter().fold(list(call.arguments), |list, item| list.fed_by(&item.reads)))
    }),
    own("append push mustAppend mustPush", 2..=2, |call| extended(call, usize::MAX)),
    own("prepend mustPrepend", 2..=2, |call| extended(call, 0)),
    shallow("concat", 0..=MANY, |call| {
        let lists = Vec::from_iter((0..call.arguments.len()).map(|at| call.items(at)));
        call.budget.items(lists.iter().map(|items| items.len()).sum())?;
        Ok(list(lists.into_iter().flatten()))
    }),
    shallow("first mustFirst", 1..=1, |call| {
        Ok(call.items(0).first().cloned().unwrap_or_default())
    }),
    shallow("last mustLast", 1..=1, |call| Ok(call.items(0).last().cloned().unwrap_or_default())),
    shallow("rest mustRest", 1..=1, |call| Ok(list(call.items(0).iter().skip(1)))),
    shallow("initial mustInitial", 1..=1, |call| {
        Ok(list(call.items(0).iter().rev().skip(1).rev()))
    }),
    shallow("reverse mustReverse", 1..=1, |call| Ok(list(call.items(0).iter().rev()))),
    shallow("compact mustCompact", 1..=1, |call| {
        let items = call.items(0);
        Ok(list(items.iter().filter(|item| item.is_true()))
            .doubted(items.iter().find_map(Value::truth_doubt)))
    }),
    deep("uniq mustUniq", 1..=1, uniq),
    deep("without mustWithout", 1..=MANY, |call| {
        let mut kept = Vec::new();
        for item in call.items(0) {
            kept.extend((!contains(call, &call.arguments[1..], item)?).then_some(item));
        }
        Ok(list(kept))
    }),
    deep("has mustHas", 2..=2, |call| {
        let items = if call.arguments[1].is_nil() { &[] } else { call.items(1) };
        Ok(contains(call, items, &call.arguments[0])?.into())
    }),
    shallow("slice mustSlice", 1..=3, slice),
    shallow("chunk mustChunk", 2..=2, |call| match call.count(0) {
        0 => Err(call.failed("the size is not positive")),
        size => {
            let items = call.items(1);
            call.budget.steps(items.len() * 2)?;
            Ok(Value::list(items.chunks(size).map(list).collect(), Flavor::Plain))
        }
    }),
    deep("toStrings", 1..=1, |call| Ok(Value::list(strings(call)?, Flavor::Strings))),
    deep("sortAlpha", 1..=1, |call| {
        let mut items = strings(call)?;
        items.sort_by(|a, b| a.as_str().cmp(&b.as_str()));
        Ok(Value::list(items, Flavor::Strings))
    }),
    own("len", 1..=1, |call| {
        let value = &call.arguments[0];
        let length = match &value.kind {
            Kind::Text(text) => text.bytes().len(),
            Kind::Dict(dict) => dict.len(),
            Kind::Files(files) => files.len(),
            _ => call.items(0).len(),
        };
        Ok(Value::int(length as i64).fed_by(&value.reads).doubted(value.doubt()))
    }),
];

fn list<'v>(items: impl IntoIterator<Item = &'v Value>) -> Value {
    Value::list(items.into_iter().cloned().collect(), Flavor::Plain)
}

fn extended(call: &mut Call, position: usize) -> Outcome {
    let (items, [old, item]) = (call.items(0), call.arguments) else { return Ok(Value::NIL) };
    call.budget.items(items.len() + 1)?;
    let (before, after) = items.split_at(position.min(items.len()));
    Ok(list(before.iter().chain([item]).chain(after))
        .fed_by(&old.reads)
        .fed_by(&item.reads)
        .doubted(old.doubt()))
}

fn contains(call: &Call, items: &[Value], wanted: &Value) -> Bounded<bool> {
    let mut comparisons = items.iter().map(|item| item.equals(wanted, call.budget, 0));
    comparisons.find(|same| !matches!(same, Ok(false))).unwrap_or(Ok(false))
}

fn uniq(call: &mut Call) -> Outcome {
    let (mut kept, mut seen) = (Vec::new(), HashSet::new());
    for item in call.items(0) {
        call.budget.bytes(96 + item.as_str().map_or(0, str::len))?;
        let is_new = match item.as_str() {
            Some(text) => seen.insert(text),
            None => !contains(call, &kept, item)?,
        };
        kept.extend(is_new.then(|| item.clone()));
    }
    Ok(Value::list(kept, Flavor::Plain))
}

fn slice(call: &mut Call) -> Outcome {
    let bound = |at: usize| {
        call.arguments.get(at).map(|bound| bound.to_int().try_into().unwrap_or(usize::MAX))
    };
    let (start, end) = (bound(1).unwrap_or(0), bound(2));
    let items = call.items(0);
    if items.is_empty() {
        return Ok(Value::NIL);
    }
    items
        .get(start..end.unwrap_or(items.len()))
        .map(list)
        .ok_or_else(|| call.failed("its bounds are outside the list"))
}

fn strings(call: &Call) -> Bounded<Vec<Value>> {
    let items =
        call.arguments[0].as_items().unwrap_or(call.arguments).iter().filter(|item| !item.is_nil());
    items
        .map(|item| Ok(Value::from(Text::from(item.display(call.budget)?)).fed_by(&item.reads)))
        .collect()
}
