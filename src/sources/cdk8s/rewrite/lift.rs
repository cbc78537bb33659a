//! Takes a count out of its limit and into the helper's call, where that cannot change its value.
//!
//! This only makes the result read better: the helper also finds a limit that stays where it is.

use super::anchor::{Anchor, Handle};
use super::{is_removable, unboxed, value_of};
use crate::migrate::SIDES;
use crate::model::{DataPath, Step};
use crate::sources::cdk8s::read::Limit;
use crate::sources::cdk8s::review::Case;
use crate::syntax::typescript::{Code, Editor, End, Env, Node, Trail, Val};

pub(super) struct Lift<'p> {
    pub resource: String,
    /// The container's name, or its index.
    pub container: String,
    count: Node<'p>,
    /// Outermost first, each with whether it must hold or must not.
    conditions: Vec<(Node<'p>, bool)>,
    /// The limit, and the request that goes with it.
    pub setters: Vec<Node<'p>>,
}

impl<'p> Lift<'p> {
    pub fn plan(case: &Case<'_, 'p>, limit: &Limit<'_, 'p>, anchor: &Anchor<'p>) -> Option<Self> {
        let is_one_pod = case
            .site
            .shape
            .walk()
            .iter()
            .filter(|(path, _)| path.last_key() == Some("containers"))
            .count()
            == 1;
        (is_one_pod && limit.path.parent().last_key() == Some("limits")).then_some(())?;
        let mut lift = Self::of(case, limit, anchor)?;
        if let Some(request) = case.limits.iter().find(|other| {
            other.path == limit.container().keys("resources.requests").key(&limit.resource)
        }) {
            let twin = Self::of(case, request, anchor)
                .filter(|twin| twin.count.text() == lift.count.text())?;
            lift.setters.extend(twin.setters);
        }
        let workload =
            if let Handle::Named(workload) = anchor.workload { Some(workload) } else { None };
        let kept: Vec<Node> = lift
            .conditions
            .iter()
            .map(|(condition, _)| *condition)
            .chain([lift.count])
            .chain(workload)
            .collect();
        let is_tidy = |item: &Node<'p>| {
            is_removable(*item, &kept)
                && !item.parent().is_some_and(|list| is_emptied_constant(list, &lift.setters))
        };
        removals(&lift.setters).iter().all(is_tidy).then_some(lift)
    }

    fn of(case: &Case<'_, 'p>, limit: &Limit<'_, 'p>, anchor: &Anchor<'p>) -> Option<Self> {
        let [setter] = limit.shape.setters[..] else { return None };
        let statement = setter.statement();
        let patch = case.site.patches.iter().find(|patch| {
            patch.operation.contains(setter) && patch.holder.contains(patch.operation)
        });
        let index = patch
            .and_then(|patch| patch.path.iter().skip_while(|key| *key != "containers").nth(1))
            .map(|index| index.parse::<usize>().is_ok());
        let value =
            if setter.is("pair") { value_of(setter)? } else { *setter.arguments().get(1)? };
        let key = setter.field("key").map_or_else(
            || setter.arguments().first().copied(),
            |key| key.first().filter(|_| key.is("computed_property_name")),
        );
        let is_fixed = |key: Node<'p>| {
            key.is_pure()
                && matches!(&case.analysis.eval.values(key)[..], [Val::Text(text)] if !text.contains(crate::model::UNKNOWN))
        };
        (key.is_none_or(is_fixed)
            && index != Some(false)
            && statement.parent() == anchor.statement.parent())
        .then_some(())?;

        let root = match patch {
            Some(patch)
                if patch.is_exclusive
                    && patch.holder.parent() == Some(statement)
                    && is_undisturbed(case, limit, patch.operation) =>
            {
                patch.holder
            }
            None if statement == case.site.call.statement()
                && case.site.call.contains(setter)
                && is_undisturbed(case, limit, setter) =>
            {
                case.site.call
            }
            None if case
                .site
                .shape
                .along(&limit.path.parent().parent())
                .all(|part| part.certain)
                && is_undisturbed(case, limit, setter) =>
            {
                let ends =
                    case.analysis.eval.flow(setter.parent()?, Trail::under(&[&limit.resource]));
                let is_once = case
                    .limits
                    .iter()
                    .filter(|other| other.shape.setters.contains(&setter))
                    .count()
                    == 1;
                (is_once && ends.iter().all(|(end, _)| *end == End::Argument(case.site.call)))
                    .then_some(setter.ancestors().find(|it| {
                        it.is("variable_declarator")
                            && it.field("type").is_none_or(|it| {
                                it.text().contains("Resource") || it.text().contains("Container")
                            })
                    })?)?
            }
            _ => return None,
        };
        let (count, conditions) = (unboxed(value), conditions(case, setter, root)?);
        let has_steps = statement
            .descendants()
            .any(|it| it.is("update_expression") || it.is("augmented_assignment_expression"));
        let is_movable = |it: Node<'p>| {
            it.is_pure()
                && (statement == anchor.statement && !has_steps
                    || it.means_the_same_at(anchor.statement))
        };
        (is_movable(count)
            && is_count(count)
            && conditions.iter().all(|(condition, _)| is_movable(*condition)))
        .then_some(())?;
        let container = container_key(case, &limit.container(), index.is_some())?;
        Some(Self {
            resource: limit.resource.clone(),
            container,
            count,
            conditions,
            setters: vec![setter],
        })
    }

    /// `container: count`.
    pub fn code(&self, editor: &mut Editor<'p>) -> Code {
        let is_redundant = |(condition, holds): &&(Node, bool)| {
            *holds && condition.bare().text() == self.count.bare().text()
        };
        let mut code = editor.reuse(self.count);
        for (condition, holds) in self.conditions.iter().rev().filter(|it| !is_redundant(it)) {
            let is_loose = condition.is("ternary_expression");
            let test = Code::Row(vec![
                Code::raw(if is_loose { "(" } else { "" }),
                editor.reuse(*condition),
                Code::raw(if is_loose { ")" } else { "" }),
            ]);
            code = Code::Row(if *holds {
                vec![test, Code::raw(" ? "), code, Code::raw(" : 0")]
            } else {
                vec![test, Code::raw(" ? 0 : "), code]
            });
        }
        Code::property(&self.container, code)
    }
}

/// Whether its type is one that the helper takes, which `unknown` and that of `flag && 1` are not.
fn is_count(count: Node) -> bool {
    let words = count.descendants().filter(|word| word.kind().ends_with("identifier"));
    let mut annotations = words
        .flat_map(|word| word.module.words(word.text()))
        .filter_map(|word| word.parent()?.field("type"));
    !annotations.any(|annotation| annotation.text().contains("unknown"))
        && !count.descendants().any(|part| {
            part.operator() == "&&"
                && !part.ancestors_within(count).chain([part]).any(|it| it.plays("condition"))
        })
}

/// Whether nothing else sets, replaces or removes the limit or what holds it.
fn is_undisturbed<'p>(case: &Case<'_, 'p>, limit: &Limit<'_, 'p>, own: Node<'p>) -> bool {
    let keys: Vec<String> = limit
        .path
        .0
        .iter()
        .map(|step| match step {
            Step::Key(key) => key.to_string(),
            Step::Index(index) => index.to_string(),
        })
        .collect();
    let overlaps = |path: &[String]| {
        path.iter().zip(&keys).all(|(a, b)| a == b || a.contains(crate::model::UNKNOWN))
    };
    let is_earlier = |other: Node<'p>| own.is("call_expression") && other.precedes(own);
    let is_patched = case.site.patches.iter().any(|patch| {
        patch.operation != own && !is_earlier(patch.operation) && overlaps(&patch.path)
    });
    let mut literals = case.site.shape.along(&limit.path).flat_map(|part| &part.literals);
    !is_patched && literals.all(|literal| case.analysis.eval.mutations_of(*literal).is_empty())
}

/// What decides whether `setter` is part of `root`. `None` if more than conditions do.
fn conditions<'p>(
    case: &Case<'_, 'p>,
    setter: Node<'p>,
    root: Node<'p>,
) -> Option<Vec<(Node<'p>, bool)>> {
    let (eval, env) = (&case.analysis.eval, &Env::default());
    let (mut found, mut key) = (Vec::new(), String::new());
    for node in std::iter::once(setter).chain(setter.ancestors_within(root)) {
        let parent = node.parent()?;
        if node.is("pair") {
            key = eval.keys(node, env).pop()?;
        }
        match parent.kind() {
            "object"
                if parent.children().any(|other| {
                    other != node
                        && eval.entries_of_item(other, env).iter().any(|entry| entry.may_be(&key))
                }) =>
            {
                return None;
            }
            "ternary_expression" if !node.plays("condition") => {
                found.insert(0, (parent.field("condition")?, node.plays("consequence")))
            }
            "binary_expression" if parent.operator() == "&&" && node.plays("right") => {
                found.insert(0, (parent.field("left")?, true))
            }
            "call_expression"
                if parent == root
                    || case.site.patches.iter().any(|patch| patch.operation == parent) => {}
            "arguments" | "array" | "object" | "pair" | "spread_element" => {}
            _ if parent.is_wrapper() || parent == root => {}
            _ => return None,
        }
    }
    Some(found)
}

/// A name that no other container has, or else the index, if that is the same on every run.
fn container_key(case: &Case, container: &DataPath, is_indexed: bool) -> Option<String> {
    let shape = &case.site.shape;
    let list = container.parent();
    let names = ["containers.*.name", "initContainers.*.name"]
        .map(|pattern| list.parent().expand(&case.bare, pattern))
        .concat();
    let name = container.key("name").get(&case.bare);
    let is_unique = names.iter().filter(|other| other.get(&case.bare) == name).count() == 1
        && name.as_str().is_some_and(|it| it.parse::<usize>().is_err());
    let is_fixed = shape.along(&list).all(|part| part.certain && !part.is_open());
    let is_only = case.site.class.is_plus && names.len() == 1;
    if is_unique
        && shape.at(&container.key("name")).is_some_and(|name| name.is_constant())
        && (!is_indexed || is_fixed || is_only)
    {
        return name.as_str().map(str::to_owned);
    }
    match container.0.last()? {
        Step::Index(index) if list.last_key() == Some("containers") && (is_indexed || is_fixed) => {
            Some(index.to_string())
        }
        _ => None,
    }
}

/// The outermost items, or statements, that hold nothing once `setters` are gone.
pub(super) fn removals<'p>(setters: &[Node<'p>]) -> Vec<Node<'p>> {
    let is_item = |node: &Node<'p>| {
        node.parent().is_some_and(|list| {
            matches!(list.kind(), "object" | "arguments" | "array") || list.is_block()
        })
    };
    let mut items = Vec::new();
    for setter in setters {
        let emptied = std::iter::once(*setter)
            .chain(setter.ancestors())
            .take_while(|node| vanishes(*node, setters));
        items.extend(
            emptied
                .filter(is_item)
                .filter(|item| setters.contains(item) || !item.is("object"))
                .last()
                .filter(|item| !items.contains(item)),
        );
    }
    let all = items.clone();
    items.retain(|item| !all.iter().any(|other| other != item && other.contains(*item)));
    items
}

fn vanishes<'p>(node: Node<'p>, gone: &[Node<'p>]) -> bool {
    let field = |name| node.field(name).is_some_and(|part| vanishes(part, gone));
    let is_patch = |call: Node| {
        call.method_call()
            .is_some_and(|(receiver, method)| method == "addJsonPatch" && receiver.is_pure())
    };
    match node.kind() {
        _ if gone.contains(&node) => true,
        "undefined" | "null" => true,
        "pair" => {
            node.field("key")
                .and_then(Node::name)
                .is_some_and(|key| key == "resources" || SIDES.contains(&key.as_str()))
                && field("value")
        }
        "object" | "spread_element" | "expression_statement" => {
            node.children().all(|part| vanishes(part, gone))
        }
        "array" => node.children().all(|part| !part.is("object") && vanishes(part, gone)),
        "arguments" => {
            node.parent().is_some_and(is_patch) && node.children().all(|part| vanishes(part, gone))
        }
        "call_expression" => field("arguments"),
        "ternary_expression" => {
            node.field("condition").is_some_and(Node::is_pure)
                && field("consequence")
                && field("alternative")
        }
        "binary_expression" => {
            node.operator() == "&&"
                && node.field("left").is_some_and(Node::is_pure)
                && field("right")
        }
        _ => node.is_wrapper() && vanishes(node.bare(), gone),
    }
}

/// Whether this would be left as `const resources = {}`.
fn is_emptied_constant<'p>(list: Node<'p>, gone: &[Node<'p>]) -> bool {
    list.dressed().parent_of_kind("variable_declarator").is_some() && vanishes(list, gone)
}
