//! Merges the values that an expression may have into one tree.

use std::collections::HashSet;

use super::eval::Evaluator;
use super::value::{Val, Vals, items_of};
use super::value_tree::{Scalar, TreeKind, ValueTree};

const MAX_DEPTH: usize = 32;
const MAX_PARTS: usize = 20_000;

impl<'p> Evaluator<'p> {
    /// Merges the alternatives.
    pub fn tree(&self, values: &[Val<'p>]) -> ValueTree<'p> {
        self.tree_within(values, MAX_DEPTH, &mut { MAX_PARTS })
    }

    fn tree_within(&self, values: &[Val<'p>], depth: usize, parts: &mut usize) -> ValueTree<'p> {
        if depth == 0 || *parts == 0 {
            return ValueTree::unknown();
        }
        *parts -= 1;
        let present: Vals = values.iter().filter(|value| value.is_present()).cloned().collect();
        let literal = |value: &Val<'p>| match value {
            Val::Object(literal, _) | Val::Array(Some(literal), _) => Some(*literal),
            _ => None,
        };
        let literals: Vec<_> = present.iter().filter_map(literal).collect();
        let mut certain = values.len() == 1
            && literals.iter().all(|literal| self.mutations_of(*literal).is_empty());
        let kind = if present.iter().any(|value| matches!(value, Val::Object(..))) {
            self.map(&present, depth, parts)
        } else if present.iter().any(|value| matches!(value, Val::Array(..))) {
            let mut items = items_of(&present);
            certain &= items.iter().all(|item| item.len() == 1 && item[0].is_present());
            items.retain(|item| item.iter().any(Val::is_present));
            TreeKind::List(
                items.iter().map(|item| self.tree_within(item, depth - 1, parts)).collect(),
            )
        } else if let Some(boxed) = self.unboxed(&present) {
            TreeKind::Map {
                entries: vec![("value".into(), self.tree_within(&boxed, depth - 1, parts))],
                open: false,
            }
        } else {
            let scalars: Vec<Scalar> = present.iter().map(scalar).collect();
            certain &= scalars.iter().all(|scalar| scalar.known().is_some());
            TreeKind::Scalar(scalars)
        };
        ValueTree { kind, certain, literals, setters: Vec::new() }
    }

    /// The amounts inside, if any of the values is a `Quantity` or the like.
    fn unboxed(&self, values: &[Val<'p>]) -> Option<Vals<'p>> {
        let is_box =
            |value: &Val| matches!(value, Val::Made(maker, ..) if self.library.boxes(maker));
        values.iter().any(is_box).then(|| self.member(values, "value"))
    }

    fn map(&self, alternatives: &[Val<'p>], depth: usize, parts: &mut usize) -> TreeKind<'p> {
        let objects = alternatives.iter().filter_map(|value| match value {
            Val::Object(literal, env) => Some(self.entries(*literal, env)),
            _ => None,
        });
        let objects: Vec<_> = objects.collect();
        let mut keys = Vec::from_iter(objects.iter().flatten().map(|entry| &entry.key));
        let open = objects.len() < alternatives.len() || keys.iter().any(|key| !key.is_known());
        let mut seen = HashSet::new();
        keys.retain(|key| key.is_known() && seen.insert(*key));
        let mut entries = Vec::new();
        for key in keys {
            let winners: Vec<_> =
                objects.iter().flat_map(|entries| Self::winners(entries, key)).collect();
            // An unknown spread may replace anything, which `certain` and `open` already say.
            let named: Vec<_> = winners.iter().filter(|entry| entry.key == *key).collect();
            let values: Vec<_> = named.iter().flat_map(|entry| self.entry_values(entry)).collect();
            let certain = alternatives.len() == 1 && matches!(winners[..], [only] if only.certain);
            let setters = named.iter().map(|entry| entry.node).collect();
            let tree = self.tree_within(&values, depth - 1, parts);
            entries.push((
                key.to_string(),
                ValueTree { certain: certain && tree.certain, setters, ..tree },
            ));
        }
        TreeKind::Map { entries, open }
    }
}

fn scalar(value: &Val) -> Scalar {
    match value {
        Val::Bool(value) => Scalar::Known((*value).into()),
        Val::Number(number) if number.fract() == 0.0 => Scalar::Known((*number as i64).into()),
        Val::Number(number) => Scalar::Known((*number).into()),
        other => other.spelling().into(),
    }
}
