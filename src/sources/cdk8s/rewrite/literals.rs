//! The edits of object and array literals that turn a construct's sample into its migrated form.

use serde_json::Value;

use super::expressions::{is_removable, unboxed, value_of};
use crate::migrate::SIDES;
use crate::model::{Data, DataPath};
use crate::render::cdk8s::Limit;
use crate::render::cdk8s::interpreter::{Definition, End, Env, Evaluator, Trail, Val, ValueTree};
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

impl LiteralChange<'_> {
    pub fn names_templates(&self) -> bool {
        matches!(&*self.keys[0], "resourceClaims" | "resourceClaimTemplateName")
    }
}

#[derive(Clone, PartialEq)]
pub(super) enum Action<'p> {
    Remove(Node<'p>),
    /// Adds the property.
    Set(Value),
    /// Puts the value in place of this expression.
    Replace(Node<'p>, Value),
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
    changes.iter().all(|change| takes_any_field(candidate, change.object)).then_some(())?;
    changes.extend(edits(candidate, &candidate.sample, migrated)?);
    Some(changes)
}

/// What turns `old` into `new`, but for the removal of accelerator limits.
pub(super) fn edits<'p>(
    candidate: &Candidate<'_, 'p>,
    old: &Value,
    new: &Value,
) -> Option<Vec<LiteralChange<'p>>> {
    let mut changes = Vec::new();
    for path in DataPath::differences(old, new) {
        match (path.get(old), path.get(new)) {
            (_, Value::Null) if candidate.limits.iter().any(|it| it.path.starts_with(&path)) => {}
            (_, Value::Null) => changes.push(dropped_property(candidate, &path)?),
            (Value::Array(all), Value::Array(kept)) if kept.len() < all.len() => {
                changes.extend(dropped_items(candidate, &path, all, kept)?);
            }
            (Value::Null | Value::Array(_), value) => {
                changes.push(addition(candidate, &path, value)?)
            }
            (_, value) => changes.push(replacement(candidate, &path, value)?),
        }
    }
    let is_editable = |change: &LiteralChange<'p>| {
        takes_any_field(candidate, change.object) && is_in_editable_file(candidate, change)
    };
    changes.iter().all(is_editable).then_some(changes)
}

/// One that parses, and is within PATH.
pub(super) fn is_in_editable_file(candidate: &Candidate, change: &LiteralChange) -> bool {
    let module = change.object.module;
    module.error.is_none() && candidate.cx.repository.in_scope(&module.file.path)
}

/// Whether the field goes nowhere but into objects, which the proof of the edited program sees.
pub(super) fn reaches_only_constructs<'p>(
    candidate: &Candidate<'_, 'p>,
    change: &LiteralChange<'p>,
) -> bool {
    let keys = Vec::from_iter(change.keys.iter().map(String::as_str));
    let ends = candidate.analysis.eval.flow(change.object, Trail::under(&keys));
    let is_construct = |call: &Node<'p>| {
        *call == candidate.construct.call
            || candidate.analysis.constructs.iter().any(|construct| construct.call == *call)
    };
    ends.iter().all(|(end, _)| matches!(end, End::Argument(call) if is_construct(call)))
}

/// The property that alone sets `path`, in the literal that holds it.
fn property_at<'p>(candidate: &Candidate<'_, 'p>, path: &DataPath) -> Option<Node<'p>> {
    let [setter] = candidate.construct.tree.at(path)?.setters[..] else { return None };
    (setter.parent() == literal_at(candidate, &path.parent())).then_some(setter)
}

fn change_of<'p>(
    property: Node<'p>,
    path: &DataPath,
    action: Action<'p>,
) -> Option<LiteralChange<'p>> {
    Some(LiteralChange {
        object: property.parent()?,
        keys: vec![path.last_key()?.to_owned()],
        action,
    })
}

/// Whether `node` can be removed. It may hold the last use of a template's constant, since the editor
/// then drops the `const` and keeps the `new`.
fn may_go(node: Node) -> bool {
    let references = node.descendants().filter(|it| {
        it.field("key")
            .is_some_and(|key| key.name().as_deref() == Some("resourceClaimTemplateName"))
    });
    node.is_pure() && is_removable(node, &Vec::from_iter(references))
}

fn dropped_property<'p>(
    candidate: &Candidate<'_, 'p>,
    path: &DataPath,
) -> Option<LiteralChange<'p>> {
    let property = property_at(candidate, path).filter(|it| may_go(*it))?;
    change_of(property, path, Action::Remove(property))
}

fn dropped_items<'p>(
    candidate: &Candidate<'_, 'p>,
    path: &DataPath,
    all: &[Value],
    kept: &[Value],
) -> Option<Vec<LiteralChange<'p>>> {
    let property = property_at(candidate, path)?;
    let items = Vec::from_iter(value_of(property)?.bare().children());
    (items.len() == all.len() && items.iter().all(|item| item.bare().is("object"))).then_some(())?;
    let mut rest = kept.iter().peekable();
    let dropped = items.into_iter().zip(all).filter(|(_, value)| rest.next_if_eq(value).is_none());
    let remove =
        |(item, _)| change_of(property, path, Action::Remove(item)).filter(|_| may_go(item));
    let changes = dropped.map(remove).collect::<Option<_>>()?;
    rest.peek().is_none().then_some(changes)
}

fn replacement<'p>(
    candidate: &Candidate<'_, 'p>,
    path: &DataPath,
    value: &Value,
) -> Option<LiteralChange<'p>> {
    let property = property_at(candidate, path).filter(|it| may_go(*it))?;
    change_of(property, path, Action::Replace(property.field("value")?, value.clone()))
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
