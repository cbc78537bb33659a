//! Pairs the items of a list before and after a change.

use std::ops::Range;

use serde_json::Value;
use similar::Algorithm;

/// Above this many items, a diff would take long: its time is the length times the insertions.
const LONG: usize = 64;

/// Runs of old items, each with the new items that take its place.
type Runs = Vec<(Range<usize>, Range<usize>)>;

pub(super) fn align(old: &[String], new: &[String]) -> Runs {
    let diff = || {
        let operations = similar::capture_diff_slices(Algorithm::Myers, old, new);
        operations.iter().map(|operation| (operation.old_range(), operation.new_range())).collect()
    };
    (old.len() > LONG).then(|| only_insertions(old, new)).flatten().unwrap_or_else(diff)
}

/// `None` unless `new` has all of `old`, in order.
fn only_insertions(old: &[String], new: &[String]) -> Option<Runs> {
    let (mut runs, mut from) = (Runs::new(), 0);
    for (at, item) in old.iter().enumerate() {
        let found = from + new[from..].iter().position(|other| other == item)?;
        runs.extend([(at..at, from..found), (at..at + 1, found..found + 1)]);
        from = found + 1;
    }
    runs.push((old.len()..old.len(), from..new.len()));
    Some(runs)
}

/// What tells a list's item from its neighbours while its contents change.
pub(super) fn identity(item: &Value) -> String {
    match (&item["name"], &item["metadata"]) {
        (Value::String(name), _) => name.clone(),
        (_, metadata @ Value::Object(_)) => format!("{}{metadata}", item["kind"]),
        _ => item.to_string(),
    }
}
