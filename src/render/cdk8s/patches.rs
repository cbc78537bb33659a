//! Applies the JSON patches of a program to its constructs.

use super::analysis::Analysis;
use super::interpreter::{Env, Text, TreeKind, Val, ValueTree};
use super::limits::limits_in;
use super::patch::{JsonPatch, operation, pointer};
use crate::syntax::typescript::Node;

/// The most items that a patch's index can make a list have.
const MAX_INDEX: usize = 64;

pub(super) fn apply_all(analysis: &mut Analysis) {
    for holder in analysis.project.program.method_calls("addJsonPatch") {
        let Some((receiver, _)) = holder.method_call() else { continue };
        let targets = analysis.eval.values(receiver);
        let constructs = analysis.constructs_of(&targets);
        let is_exclusive = constructs.len() == 1
            && targets
                .iter()
                .filter(|target| target.is_present())
                .all(|target| !analysis.constructs_of(std::slice::from_ref(target)).is_empty());
        for (operation, path, value) in operations(analysis, holder) {
            let mut patch = JsonPatch { holder, operation, path, is_exclusive, sets_limit: false };
            let mut alone = ValueTree::empty();
            value.iter().for_each(|value| set(&mut alone, &patch.path, value.clone()));
            patch.sets_limit = !limits_in(&alone, analysis.catalog).is_empty();
            for &construct in &constructs {
                value.iter().for_each(|value| {
                    set(&mut analysis.constructs[construct].tree, &patch.path, value.clone())
                });
                analysis.constructs[construct].patches.push(patch.clone());
            }
            // A patch of objects that are not known, as from `findAll()`, may replace the toleration.
            if targets.contains(&Val::Unknown)
                && patch.path.last().is_some_and(|key| key == "tolerations")
            {
                analysis.constructs.iter_mut().for_each(|construct| {
                    construct.patches.push(JsonPatch { is_exclusive: false, ..patch.clone() })
                });
            }
        }
    }
}

/// Each with its path, and the value that it sets.
fn operations<'p>(
    analysis: &Analysis<'p>,
    holder: Node<'p>,
) -> Vec<(Node<'p>, Vec<Text>, Option<ValueTree<'p>>)> {
    let eval = &analysis.eval;
    let mut found = Vec::new();
    for value in eval
        .items(holder.arguments().into_iter(), &Env::default())
        .concat()
        .into_iter()
        .filter(Val::is_present)
    {
        let (name, call, env) = match &value {
            Val::Made(function, call, env) if let Some(name) = operation(function) => {
                (name, *call, env)
            }
            _ => {
                found.push((holder, vec![Text::unknown()], None));
                continue;
            }
        };
        let sets = matches!(name, "add" | "replace");
        let tree = sets
            .then(|| ValueTree { setters: vec![call], ..eval.tree(&eval.argument(call, 1, env)) });
        let paths = eval.argument(call, usize::from(matches!(name, "copy" | "move")), env);
        found.extend(
            paths
                .iter()
                .filter(|path| path.is_present())
                .map(|path| (call, pointer(&path.spelling()), tree.clone())),
        );
    }
    found
}

/// Adds `value` as an alternative at `path`. The old value stays, as the patch may be conditional.
fn set<'p>(tree: &mut ValueTree<'p>, path: &[Text], value: ValueTree<'p>) {
    let mut target = tree;
    let mut is_list = false;
    for key in path.iter().take(MAX_INDEX) {
        let index = if is_list && !key.is_known() { Some(0) } else { key.index() };
        target = match index {
            _ if key == "-" => return target.items().push(value),
            Some(index @ ..MAX_INDEX) if !matches!(target.kind, TreeKind::Map { .. }) => {
                let items = target.items();
                items.resize(items.len().max(index + 1), ValueTree::empty());
                &mut items[index]
            }
            _ if let Some(key) = key.known() => target.entry(key),
            _ => return,
        };
        is_list = key.known().is_some_and(|key| key.ends_with("ontainers"));
    }
    target.absorb(value);
}
