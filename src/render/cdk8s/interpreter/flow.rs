//! Where a property goes: followed forward, through everything that holds it, to the calls that take it.

use std::collections::HashSet;

use super::eval::Evaluator;
use super::text::Text;
use super::trail::{End, Key, Trail};
use super::value::Env;
use crate::syntax::typescript::Node;

const MAX_LEVELS: usize = 48;
const MAX_MOVES: usize = 20_000;

pub(super) struct Flow<'e, 'p> {
    pub eval: &'e Evaluator<'p>,
    pending: Vec<(Node<'p>, Trail)>,
    pub ends: Vec<(End<'p>, Trail)>,
}

impl<'p> Evaluator<'p> {
    /// Follows the value of `start`, which holds the keys of `trail`, to every end.
    pub fn flow(&self, start: Node<'p>, trail: Trail) -> Vec<(End<'p>, Trail)> {
        let mut flow = Flow { eval: self, pending: vec![(start, trail)], ends: Vec::new() };
        let mut seen = HashSet::new();
        while let Some((node, trail)) = flow.pending.pop() {
            if !seen.insert((node.id(), trail.clone())) {
                continue;
            }
            if trail.keys.is_empty() {
                flow.observe(node, &trail);
            } else if trail.keys.len() > MAX_LEVELS || seen.len() > MAX_MOVES {
                flow.lose(node, &trail);
            } else {
                flow.step(node, trail);
            }
        }
        flow.ends.reverse();
        flow.ends
    }
}

impl<'p> Flow<'_, 'p> {
    pub fn go(&mut self, node: Node<'p>, trail: Trail) {
        self.pending.push((node, trail));
    }

    pub fn lose(&mut self, node: Node<'p>, trail: &Trail) {
        self.ends.push((End::Lost(node), trail.clone()));
    }

    pub fn observe(&mut self, node: Node<'p>, trail: &Trail) {
        self.ends.push((End::Observed(node), trail.clone()));
    }

    fn step(&mut self, node: Node<'p>, trail: Trail) {
        let Some(parent) = node.parent() else { return };
        match parent.kind() {
            _ if node.is_written() || node.is("type_identifier") => {}
            _ if parent.is_wrapper() => self.go(parent, trail),
            _ if node.plays("condition") || parent.is("unary_expression") => {
                self.inspect(node, &trail)
            }
            "ternary_expression" | "await_expression" => self.go(parent, trail),
            "binary_expression" => match parent.operator() {
                "&&" if node.plays("right") => self.go(parent, trail),
                "??" | "||" => self.go(parent, trail),
                _ => self.inspect(node, &trail),
            },
            "pair" if node.plays("value") => self.property(parent, &trail),
            "object" => self.property(node, &trail),
            "array" => self.go(parent, trail.inside(Key::Item)),
            "spread_element" => self.spread(parent, trail),
            "member_expression" | "subscript_expression" if node.plays("object") => {
                self.access(parent, &trail)
            }
            "arguments" => self.argument(node, trail),
            "call_expression" if trail.is_function() => self.leave(parent, &trail),
            "return_statement" => self.returned(parent.function(), &trail),
            "arrow_function" => self.returned(parent, &trail),
            "for_in_statement" if parent.operator() == "in" => {
                self.ends.extend((trail.keys.len() <= 2).then_some((End::Copied(node), trail)))
            }
            "for_in_statement" if trail.outermost() == Some(&Key::Item) => {
                self.bind_field(parent, "left", trail.opened())
            }
            "variable_declarator" => self.bind_field(parent, "name", trail),
            "required_parameter" | "optional_parameter" => self.receive(parent, trail),
            "assignment_pattern" | "object_assignment_pattern" => {
                self.bind_field(parent, "left", trail)
            }
            "assignment_expression" | "augmented_assignment_expression" => {
                self.bind_field(parent, "left", trail.clone());
                self.go(parent, trail);
            }
            "public_field_definition" => self.class_member(parent, &trail),
            "export_statement" => self.uses(node, &trail),
            "expression_statement" => {}
            "type_query" if is_only_for_keys(parent) => {}
            "type_query" => self.observe(node, &trail),
            _ => self.lose(node, &trail),
        }
    }

    /// A test can tell that the property has gone only if it is of the object that holds it, or
    /// asks the next object out for its keys, as `'limits' in resources` does.
    fn inspect(&mut self, node: Node<'p>, trail: &Trail) {
        let tests_keys = node.parent().is_some_and(|parent| parent.operator() == "in");
        if trail.keys.len() == 1 || trail.keys.len() == 2 && tests_keys {
            self.observe(node, trail);
        }
    }

    pub fn property(&mut self, item: Node<'p>, trail: &Trail) {
        for key in self.eval.keys(item, &Env::default()) {
            self.enter_object(item, trail.inside(Key::Name(key)));
        }
    }

    /// Moves from an item of an object literal to the literal, unless a later item replaces it.
    fn enter_object(&mut self, item: Node<'p>, trail: Trail) {
        let Some(object) = item.parent() else { return };
        if let Some(Key::Name(key)) = trail.outermost()
            && self.eval.plain_item(object, key) != Some(item)
        {
            for later in object.children().filter(|other| item.precedes(*other)) {
                let entries = self.eval.entries_of_item(later, &Env::default());
                let mut rivals = entries.iter().filter(|entry| entry.key.may_be(key)).peekable();
                if rivals.peek().is_some() {
                    self.observe(later, &trail);
                }
                if rivals.any(|entry| entry.certain) {
                    return;
                }
            }
        }
        self.go(object, trail);
    }

    fn spread(&mut self, spread: Node<'p>, trail: Trail) {
        match (spread.parent().map(|list| (list.kind(), list)), trail.outermost()) {
            (Some(("object", _)), Some(Key::Name(_))) => self.enter_object(spread, trail),
            (Some(("array", array)), Some(Key::Item)) => self.go(array, trail),
            (Some(("arguments", _)), Some(Key::Item)) => self.argument(spread, trail.opened()),
            _ => self.lose(spread, &trail),
        }
    }

    fn access(&mut self, access: Node<'p>, trail: &Trail) {
        let keys = self.eval.keys(access, &Env::default());
        let may_name =
            |name: &Text| !name.is_known() || keys.iter().any(|key| key == name || !key.is_known());
        match (trail.outermost(), access.field("property")) {
            (Some(Key::Name(name)), _) if !may_name(name) => {}
            (Some(Key::Name(_)), _) if access.is_written() => self.observe(access, trail),
            (Some(Key::Name(_)), _) | (Some(Key::Item), None) => self.go(access, trail.opened()),
            (Some(Key::Item), Some(method)) => self.array_method(access, method.text(), trail),
            _ => self.lose(access, trail),
        }
    }
}

/// Whether a `typeof` only serves `keyof`, or the item type of a list.
fn is_only_for_keys(query: Node) -> bool {
    let user = query.ancestors().find(|node| !node.is("parenthesized_type"));
    user.is_some_and(|user| matches!(user.kind(), "index_type_query" | "lookup_type"))
}
