//! Takes a count out of its limit and into the helper's call, where that cannot change its value.
//!
//! This only makes the result read better: the helper also finds a limit that stays where it is.

use super::anchor::{Anchor, Handle};
use super::expressions::{is_removable, unboxed, value_of};
use super::removals::{is_emptied_constant, removals};
use crate::model::{DataPath, Step};
use crate::render::cdk8s::interpreter::{End, Env, Text, Trail, Val};
use crate::render::cdk8s::{JsonPatch, Limit};
use crate::sources::cdk8s::candidate::Candidate;
use crate::syntax::typescript::{Code, Editor, Node};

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
    pub fn plan(
        candidate: &Candidate<'_, 'p>,
        limit: &Limit<'_, 'p>,
        anchor: &Anchor<'p>,
    ) -> Option<Self> {
        let parts = candidate.construct.tree.walk();
        let pods = parts.iter().filter(|(path, _)| path.last_key() == Some("containers")).count();
        if pods != 1 || limit.path.parent().last_key() != Some("limits") {
            return None;
        }
        let mut lift = Self::of(candidate, limit, anchor)?;
        if let Some(request) = candidate.limits.iter().find(|other| {
            other.path == limit.container().keys("resources.requests").key(&limit.resource)
        }) {
            let twin = Self::of(candidate, request, anchor)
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

    fn of(
        candidate: &Candidate<'_, 'p>,
        limit: &Limit<'_, 'p>,
        anchor: &Anchor<'p>,
    ) -> Option<Self> {
        let [setter] = limit.tree.setters[..] else { return None };
        let statement = setter.statement();
        let patch = candidate.construct.patches.iter().find(|patch| {
            patch.operation.contains(setter) && patch.holder.contains(patch.operation)
        });
        let patched_container =
            patch.and_then(|patch| patch.path.iter().skip_while(|key| *key != "containers").nth(1));
        let value =
            if setter.is("pair") { value_of(setter)? } else { *setter.arguments().get(1)? };
        let key = setter.field("key").map_or_else(
            || setter.arguments().first().copied(),
            |key| key.first().filter(|_| key.is("computed_property_name")),
        );
        let is_fixed = |key: Node<'p>| {
            key.is_pure()
                && matches!(&candidate.analysis.eval.values(key)[..], [Val::Text(text)] if text.is_known())
        };
        if !key.is_none_or(is_fixed)
            || patched_container.is_some_and(|container| container.index().is_none())
            || statement.parent() != anchor.statement.parent()
        {
            return None;
        }

        let root = enclosing_code(candidate, limit, setter, patch)?;
        let (count, conditions) = (unboxed(value), conditions(candidate, setter, root)?);
        let has_steps = statement
            .descendants()
            .any(|it| it.is("update_expression") || it.is("augmented_assignment_expression"));
        let is_movable = |it: Node<'p>| {
            it.is_pure()
                && (statement == anchor.statement && !has_steps
                    || it.means_the_same_at(anchor.statement))
        };
        let can_move = is_movable(count) && conditions.iter().all(|(it, _)| is_movable(*it));
        if !can_move || !is_count(count) {
            return None;
        }
        let container = container_key(candidate, &limit.container(), patched_container.is_some())?;
        Some(Self {
            resource: limit.resource.clone(),
            container,
            count,
            conditions,
            setters: vec![setter],
        })
    }

    pub fn is_unconditional(&self) -> bool {
        self.conditions.is_empty()
    }

    /// The count, or 0 where the limit is left out.
    pub fn count(&self, editor: &mut Editor<'p>) -> Code {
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
        code
    }
}

/// The patch, the construct's call or the constant through which alone `setter` reaches the object.
fn enclosing_code<'p>(
    candidate: &Candidate<'_, 'p>,
    limit: &Limit<'_, 'p>,
    setter: Node<'p>,
    patch: Option<&JsonPatch<'p>>,
) -> Option<Node<'p>> {
    let (construct, statement) = (candidate.construct, setter.statement());
    if !is_undisturbed(candidate, limit, patch.map_or(setter, |patch| patch.operation)) {
        return None;
    }
    if let Some(patch) = patch {
        let is_whole_statement = patch.holder.parent() == Some(statement);
        return (patch.is_exclusive && is_whole_statement).then_some(patch.holder);
    }
    if statement == construct.call.statement() && construct.call.contains(setter) {
        return Some(construct.call);
    }
    if !construct.tree.along(&limit.path.parent().parent()).all(|part| part.certain) {
        return None;
    }
    let ends = candidate.analysis.eval.flow(setter.parent()?, Trail::under(&[&limit.resource]));
    let uses = candidate.limits.iter().filter(|other| other.tree.setters.contains(&setter)).count();
    // A type of the program's own may require the limit.
    let is_kubernetes_type =
        |it: Node| ["Resource", "Container"].iter().any(|name| it.text().contains(name));
    let constant = setter
        .ancestors()
        .find(|it| it.is("variable_declarator") && it.field("type").is_none_or(is_kubernetes_type));
    constant
        .filter(|_| uses == 1 && ends.iter().all(|(end, _)| *end == End::Argument(construct.call)))
}

/// Whether it would compile as an argument of the helper. An `unknown` or `flag && 1` would not.
fn is_count(count: Node) -> bool {
    let mut words = count.descendants().filter(|word| word.kind().ends_with("identifier"));
    !words.any(|word| word.module.types_as_unknown(word.text()))
        && !count.descendants().any(|part| {
            part.operator() == "&&"
                && !part.ancestors_within(count).chain([part]).any(|it| it.plays("condition"))
        })
}

/// Whether nothing but `own` sets, replaces or removes the limit or what holds it.
fn is_undisturbed<'p>(candidate: &Candidate<'_, 'p>, limit: &Limit<'_, 'p>, own: Node<'p>) -> bool {
    let keys: Vec<String> = limit
        .path
        .0
        .iter()
        .map(|step| match step {
            Step::Key(key) => key.to_string(),
            Step::Index(index) => index.to_string(),
        })
        .collect();
    let overlaps = |path: &[Text]| path.iter().zip(&keys).all(|(a, b)| *a == **b || !a.is_known());
    let is_earlier = |other: Node<'p>| own.is("call_expression") && other.precedes(own);
    let is_patched = candidate.construct.patches.iter().any(|patch| {
        patch.operation != own && !is_earlier(patch.operation) && overlaps(&patch.path)
    });
    let mut literals = candidate.construct.tree.along(&limit.path).flat_map(|part| &part.literals);
    !is_patched && literals.all(|literal| candidate.analysis.eval.mutations_of(*literal).is_empty())
}

/// The `?:` and `&&` conditions between `setter` and `root`. `None` if anything else could leave it out.
fn conditions<'p>(
    candidate: &Candidate<'_, 'p>,
    setter: Node<'p>,
    root: Node<'p>,
) -> Option<Vec<(Node<'p>, bool)>> {
    let (eval, env) = (&candidate.analysis.eval, &Env::default());
    let (mut found, mut key) = (Vec::new(), Text::default());
    for node in std::iter::once(setter).chain(setter.ancestors_within(root)) {
        let parent = node.parent()?;
        if node.is("pair") {
            key = eval.keys(node, env).pop()?;
        }
        match parent.kind() {
            "object"
                if parent.children().any(|other| {
                    other != node
                        && eval
                            .entries_of_item(other, env)
                            .iter()
                            .any(|entry| entry.key.may_be(&key))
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
                    || candidate
                        .construct
                        .patches
                        .iter()
                        .any(|patch| patch.operation == parent) => {}
            "arguments" | "array" | "object" | "pair" | "spread_element" => {}
            _ if parent.is_wrapper() || parent == root => {}
            _ => return None,
        }
    }
    Some(found)
}

/// A name that no other container has, or else the index, if that is the same on every run.
pub(super) fn container_key(
    candidate: &Candidate,
    container: &DataPath,
    is_indexed: bool,
) -> Option<String> {
    let tree = &candidate.construct.tree;
    let list = container.parent();
    let names = ["containers.*.name", "initContainers.*.name"]
        .map(|pattern| list.parent().expand(&candidate.bare, pattern))
        .concat();
    let name = container.key("name").get(&candidate.bare);
    let is_unique = names.iter().filter(|other| other.get(&candidate.bare) == name).count() == 1
        && name.as_str().is_some_and(|it| it.parse::<usize>().is_err());
    let is_fixed = tree.along(&list).all(|part| part.certain && !part.is_open());
    let is_only = candidate.construct.class.is_plus && names.len() == 1;
    if is_unique
        && tree.at(&container.key("name")).is_some_and(|name| name.is_constant())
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
