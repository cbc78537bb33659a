//! Evaluation of names: what they are declared with, and what is assigned to them later.

use super::eval::Evaluator;
use super::program::Definition;
use super::value::{Env, External, Val, Vals, defined, or_unknown};
use crate::syntax::typescript::{Node, position};

impl<'p> Evaluator<'p> {
    pub(super) fn definition(&self, definition: Definition<'p>, env: &Env<'p>) -> Vals<'p> {
        match definition {
            Definition::Declared(name) if name.is_variable() => {
                self.bounded(|| self.declared(name, env))
            }
            Definition::Declared(expression) => self.values(expression),
            Definition::Namespace(root) => vec![Val::Namespace(root)],
            Definition::External(external) => vec![Val::External(external)],
        }
    }

    pub(super) fn variable(&self, node: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let Some(name) = node.binding() else {
            return vec![Val::External(External {
                module: String::new(),
                path: vec![node.text().to_owned()],
            })];
        };
        // A variable of the file does not depend on the calls that led to it.
        let env = if name.scope().is_some_and(|scope| scope.is("program")) {
            &Env::default()
        } else {
            env
        };
        or_unknown(
            self.links
                .definitions(name)
                .into_iter()
                .flat_map(|definition| self.definition(definition, env))
                .collect(),
        )
    }

    pub(super) fn declared(&self, name: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let mut values = self.bound(name, env);
        for target in name.assignments() {
            values.extend(self.assigned(target, env));
        }
        values
    }

    /// What an assignment puts into `target`.
    pub(super) fn assigned(&self, target: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let plain = |parent: &Node| {
            parent.is("assignment_expression") || matches!(parent.operator(), "??=" | "||=")
        };
        let assignment = target.dressed().parent().filter(plain);
        [
            assignment.map_or(vec![Val::Unknown], |it| self.field(it, "right", env)),
            vec![Val::Varies],
        ]
        .concat()
    }

    /// The first value of a declared name, or of a part of a pattern.
    fn bound(&self, target: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let Some(parent) = target.parent() else { return vec![Val::Unknown] };
        let property = |pattern: Option<Node<'p>>, key: Option<String>| match pattern.zip(key) {
            Some((pattern, key)) => self.member(&self.bound(pattern, env), &key),
            None => vec![Val::Unknown],
        };
        match parent.kind() {
            "variable_declarator" => {
                parent.field("value").map_or(vec![Val::Undefined], |value| self.eval(value, env))
            }
            "required_parameter" | "optional_parameter" if !target.is("rest_pattern") => {
                self.or_default(self.parameter(parent, env), parent.field("value"), env)
            }
            "arrow_function" => self.parameter(target, env),
            "for_in_statement" => match env.arguments(parent) {
                Some([item, ..]) => item.clone(),
                _ => self.any_item(&self.subject(parent, env)),
            },
            "object_pattern" if !target.is("rest_pattern") => {
                property(Some(parent), target.field("left").unwrap_or(target).name())
            }
            "pair_pattern" => property(parent.parent(), parent.field("key").and_then(Node::name)),
            "array_pattern" if !target.is("rest_pattern") => {
                property(Some(parent), Some(position(target).to_string()))
            }
            "assignment_pattern" | "object_assignment_pattern" => {
                self.or_default(self.bound(parent, env), parent.field("right"), env)
            }
            // `...rest` has some of the properties of the whole object.
            "rest_pattern" => match parent.parent_of_kind("object_pattern") {
                Some(pattern) => [self.bound(pattern, env), vec![Val::Varies]].concat(),
                None if parent.plays("pattern") => parent
                    .parent()
                    .map_or(vec![Val::Unknown], |parameter| self.parameter(parameter, env)),
                None => vec![Val::Unknown],
            },
            _ if parent.is_function() => vec![Val::Function(parent, env.clone())],
            _ if parent.is_class() || parent.is("enum_declaration") => vec![Val::Class(parent)],
            _ => vec![Val::Unknown],
        }
    }

    fn or_default(&self, values: Vals<'p>, default: Option<Node<'p>>, env: &Env<'p>) -> Vals<'p> {
        match default {
            Some(default)
                if values
                    .iter()
                    .any(|value| matches!(value, Val::Undefined | Val::Unknown | Val::Varies)) =>
            {
                [defined(values), self.eval(default, env)].concat()
            }
            _ => values,
        }
    }
}
