//! The edits of object and array literals that turn a construct's sample into its migrated form.

use serde_json::Value;

use super::expressions::{is_removable, unboxed, value_of};
use crate::migrate::SIDES;
use crate::model::{Data, DataPath};
use crate::render::cdk8s::Limit;
use crate::render::cdk8s::interpreter::{Definition, Env, Evaluator, Val, ValueTree};
use crate::sources::cdk8s::candidate::Candidate;
use crate::syntax::typescript::Node;

#[derive(Clone, PartialEq)]
pub(super) struct LiteralChange<'p> {
    /// The object literal whose data changes.
    pub object: Node<'p>,
    /// The path to the changed field in that literal, innermost key first.
    pub keys: Vec<String>,
    pub action: Action<'p>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Action<'p> {
    Remove(Node<'p>),
    /// Adds the property.
    Set(Value),
    /// Adds items to the list that this property has as its value.
    Extend(Node<'p>, Vec<Value>),
}

/// `None` unless every part that changes is a literal that is the same on every run.
pub(super) fn changes<'p>(
    candidate: &Candidate<'_, 'p>,
    migrated: &Value,
) -> Option<Vec<LiteralChange<'p>>> {
    let mut changes = Vec::new();
    for limit in &candidate.limits {
        let tolerations = candidate.construct.tree.at(&limit.pod().key("tolerations"));
        tolerations.is_none_or(ValueTree::is_constant).then_some(())?;
        changes.push(removal(candidate, limit, migrated)?);
    }
    for path in DataPath::differences(&candidate.sample, migrated)
        .into_iter()
        .filter(|path| !path.get(migrated).is_null())
    {
        changes.push(addition(candidate, &path, path.get(migrated))?);
    }
    changes.iter().all(|change| takes_any_field(candidate, change.object)).then_some(changes)
}

/// The one object literal that is at `path`, if all its keys are known.
pub(super) fn literal_at<'p>(candidate: &Candidate<'_, 'p>, path: &DataPath) -> Option<Node<'p>> {
    let tree = candidate.construct.tree.at(path).filter(|tree| !tree.is_open())?;
    let [literal] = tree.literals[..] else { return None };
    (candidate.construct.tree.along(path).all(|part| part.certain)
        && is_closed(&candidate.analysis.eval, literal, 0))
    .then_some(literal)
}

/// Whether all that is spread into it is written out, so that not even a new caller can add keys.
fn is_closed<'p>(eval: &Evaluator<'p>, expression: Node<'p>, depth: usize) -> bool {
    const MAX_SPREADS: usize = 6;
    let node = expression.bare();
    let field = |name| node.field(name).is_some_and(|part| is_closed(eval, part, depth));
    match node.kind() {
        "object" => node
            .children()
            .filter(|item| item.is("spread_element"))
            .filter_map(Node::first)
            .all(|source| is_closed(eval, source, depth)),
        "ternary_expression" => field("consequence") && field("alternative"),
        "binary_expression" if node.operator() == "&&" => field("right"),
        _ => match eval.values(node)[..] {
            [Val::Object(literal, _)] => depth < MAX_SPREADS && is_closed(eval, literal, depth + 1),
            [Val::Undefined] => true,
            _ => false,
        },
    }
}

fn removal<'p>(
    candidate: &Candidate<'_, 'p>,
    limit: &Limit<'_, 'p>,
    migrated: &Value,
) -> Option<LiteralChange<'p>> {
    let side = limit.path.parent();
    let (amounts, resources) =
        (literal_at(candidate, &side)?, literal_at(candidate, &side.parent())?);
    let [setter] = limit.tree.setters[..] else { return None };
    let count = unboxed(value_of(setter)?).bare();
    (limit.tree.is_constant() && (count.is("number") || count.string().is_some())).then_some(())?;

    let remove = |item: Node<'p>, keys: &[&str]| {
        let is_plain = item.is_pure() && is_removable(item, &[]);
        let keys = keys.iter().map(|key| (*key).to_owned()).collect();
        Some(LiteralChange {
            object: item.parent().filter(|_| is_plain)?,
            keys,
            action: Action::Remove(item),
        })
    };
    let is_alone = |item: &Node<'p>| matches!(&candidate.analysis.eval.entries_of_item(*item, &Env::default())[..], [only] if only.node == setter);
    let holder = candidate.construct.setter(&side);
    let is_emptied = side.get(migrated).is_null()
        && holder.parent() == Some(resources)
        && candidate.construct.tree.at(&side)?.is_constant();
    let whole = is_emptied
        .then(|| remove(holder, &[&limit.resource, side.last_key().unwrap_or(SIDES[0])]))
        .flatten();
    whole
        .or_else(|| remove(amounts.children().find(is_alone)?, &[&limit.resource]))
        .or_else(|| remove(setter, &[&limit.resource]))
}

fn addition<'p>(
    candidate: &Candidate<'_, 'p>,
    path: &DataPath,
    value: &Value,
) -> Option<LiteralChange<'p>> {
    let (parent, keys) =
        (literal_at(candidate, &path.parent())?, vec![path.last_key()?.to_owned()]);
    let Some(existing) = candidate.construct.tree.at(path) else {
        return Some(LiteralChange { object: parent, keys, action: Action::Set(value.clone()) });
    };
    let [setter] = existing.setters[..] else { return None };
    let added = value.as_array()?.strip_prefix(path.get(&candidate.sample).items())?.to_vec();
    let is_list =
        existing.certain && path.get(&candidate.sample).is_array() && value_of(setter).is_some();
    is_list.then_some(LiteralChange {
        object: setter.parent()?,
        keys,
        action: Action::Extend(setter, added),
    })
}

/// Whether the literal's type is Kubernetes' own, or none, so that it compiles with other fields.
fn takes_any_field<'p>(candidate: &Candidate<'_, 'p>, literal: Node<'p>) -> bool {
    let is_typed = candidate.construct.class.kind.is_some();
    let is_foreign = |word: Node<'p>| {
        let name = word
            .parent_of_kind("nested_type_identifier")
            .and_then(|nested| nested.descendants().nth(1))
            .unwrap_or(word)
            .binding();
        name.map(|name| {
            candidate
                .analysis
                .eval
                .links
                .definitions(name)
                .iter()
                .all(|definition| matches!(definition, Definition::External(_)))
        })
    };
    let is_open_type = |annotation: Node<'p>| {
        let words = || annotation.descendants().filter(|word| word.is("type_identifier"));
        let is_narrowed = annotation
            .descendants()
            .any(|part| part.is("object_type") || ["Pick", "Omit"].contains(&part.text()));
        let is_any = annotation
            .descendants()
            .any(|part| ["any", "unknown", "object"].contains(&part.text()));
        !is_narrowed
            && words().all(|word| is_foreign(word) != Some(false))
            && (is_any || words().any(|word| is_foreign(word) == Some(true)))
    };
    let statement = literal.statement();
    let returned = statement.is("return_statement").then(|| literal.function());
    literal.ancestors_within(statement).chain(returned).all(|node| match node.kind() {
        "as_expression" if node.child("const").is_some() => !is_typed,
        "as_expression" | "satisfies_expression" => {
            node.children().nth(1).is_some_and(is_open_type)
        }
        "type_assertion" => node.first().is_some_and(is_open_type),
        "arguments" => node.parent() == Some(candidate.construct.call),
        "assignment_expression" => node.contains(candidate.construct.call),
        _ if node.contains(candidate.construct.call) && !node.is_function() => true,
        _ => node.field("type").or(node.field("return_type")).is_none_or(is_open_type),
    })
}
