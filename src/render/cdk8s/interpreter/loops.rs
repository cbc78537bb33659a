//! Evaluation of loops one item at a time, so that a copied key keeps its own value.

use super::eval::Evaluator;
use super::text::Text;
use super::value::{Env, Property, Val, Vals, items_of, varying};
use crate::syntax::typescript::{Node, iteration};

/// A longer list is taken as one item that may be any of them.
const MAX_ROUNDS: usize = 24;

impl<'p> Evaluator<'p> {
    /// The values of the item in each round of a loop over `lists`.
    pub(super) fn rounds(&self, lists: &[Val<'p>]) -> Vec<Vals<'p>> {
        let mut items = items_of(lists);
        items.retain(|item| item.iter().any(Val::is_present));
        if items.is_empty() || items.len() > MAX_ROUNDS {
            vec![self.any_item(lists)]
        } else {
            items.into_iter().map(varying).collect()
        }
    }

    /// The list that a `for` statement goes through.
    pub(super) fn subject(&self, statement: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let values = self.field(statement, "right", env);
        if statement.operator() == "in" { self.listed(&values, "keys") } else { values }
    }

    /// One environment for each round of the innermost loop around `node`.
    pub(super) fn each_round(&self, node: Node<'p>, env: &Env<'p>) -> Vec<Env<'p>> {
        let is_loop = |it: &Node| it.is("for_in_statement") || it.is_function();
        let Some(body) =
            node.ancestors().find(is_loop).filter(|body| env.arguments(*body).is_none())
        else {
            return vec![env.clone()];
        };
        let lists = match body.parent().and_then(Node::parent).and_then(iteration) {
            _ if !body.is_function() => self.subject(body, env),
            Some((list, callback)) if callback == body => self.eval(list, env),
            _ => return vec![env.clone()],
        };
        self.rounds(&lists)
            .into_iter()
            .map(|item| env.enter(body, vec![item, vec![Val::Unknown]]))
            .collect()
    }

    /// What `Object.keys`, `values` or `entries` gives.
    pub(super) fn listed(&self, objects: &[Val<'p>], method: &str) -> Vals<'p> {
        let properties =
            objects.iter().filter(|object| object.is_present()).flat_map(|object| match object {
                Val::Object(literal, env) => self
                    .entries(*literal, env)
                    .iter()
                    .map(|entry| (Val::Text(entry.key.clone()), self.entry_values(entry)))
                    .collect(),
                _ => vec![(Val::Unknown, vec![Val::Unknown])],
            });
        let item = |(key, values)| match method {
            "keys" => vec![key],
            "values" => values,
            _ => vec![Val::Array(None, vec![vec![key], values])],
        };
        vec![Val::Array(None, properties.map(item).map(varying).collect())]
    }

    /// The properties of what a call of `Object.fromEntries` gives.
    pub(super) fn collected(&self, call: Node<'p>, env: &Env<'p>) -> Vec<Property<'p>> {
        let entries = |pair: Vals<'p>| {
            let (keys, values) = (self.member(&pair, "0"), self.member(&pair, "1"));
            let keys: Vec<Text> =
                keys.iter().filter(|key| key.is_present()).map(Val::spelling).collect();
            let key = <[Text; 1]>::try_from(keys).map_or(Text::unknown(), |[only]| only);
            Property { key, node: call, env: env.clone(), certain: false, values: Some(values) }
        };
        self.rounds(&self.argument(call, 0, env)).into_iter().map(entries).collect()
    }

    pub(super) fn mapped(&self, lists: &[Val<'p>], callbacks: &[Val<'p>]) -> Vec<Vals<'p>> {
        self.rounds(lists).into_iter().map(|item| self.call_back(callbacks, vec![item])).collect()
    }

    pub(super) fn reduced(
        &self,
        lists: &[Val<'p>],
        callbacks: &[Val<'p>],
        first: Vals<'p>,
    ) -> Vals<'p> {
        varying(
            self.rounds(lists)
                .into_iter()
                .fold(first, |sum, item| self.call_back(callbacks, vec![sum, item])),
        )
    }

    fn call_back(&self, callbacks: &[Val<'p>], mut arguments: Vec<Vals<'p>>) -> Vals<'p> {
        arguments.extend([vec![Val::Unknown], vec![Val::Unknown]]);
        let result = |callback: &Val<'p>| match callback {
            Val::Function(function, closure) => self.invoke(*function, closure, arguments.clone()),
            _ => vec![Val::Unknown],
        };
        callbacks.iter().filter(|callback| callback.is_present()).flat_map(result).collect()
    }
}
