//! Evaluation of calls, and of the parameters that they fill.

use std::collections::HashMap;

use super::eval::Evaluator;
use super::value::{Env, External, Val, Vals, items_of, or_unknown, varying};
use crate::syntax::typescript::{Node, NodeId, is_rest, iteration};

impl<'p> Evaluator<'p> {
    pub(super) fn index_callers(&self) -> HashMap<NodeId, Vec<Node<'p>>> {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for call in self.program.nodes().filter(|node| node.callee().is_some()) {
            let callees = match iteration(call) {
                Some((_, callback)) => self.values(callback),
                None => self.callees(call),
            };
            for callee in callees {
                if let Val::Function(function, _) = callee {
                    index.entry(function.id()).or_default().push(call);
                }
            }
        }
        index
    }

    /// The calls that may run a function.
    pub fn callers_of(&self, function: Node<'p>) -> &[Node<'p>] {
        self.callers.get(&function.id()).map_or(&[], Vec::as_slice)
    }

    /// The values of one argument of a call.
    pub fn argument(&self, call: Node<'p>, index: usize, env: &Env<'p>) -> Vals<'p> {
        let arguments = call.arguments();
        if arguments.iter().take(index + 1).any(|argument| argument.is("spread_element")) {
            return vec![Val::Unknown];
        }
        arguments.get(index).map_or(vec![Val::Undefined], |&argument| self.eval(argument, env))
    }

    /// What a call, `new` or `super()` runs. A class stands for its constructor, which may be inherited.
    pub fn callees(&self, call: Node<'p>) -> Vals<'p> {
        let callee = call.callee().and_then(|it| {
            if it.is("super") { it.enclosing_class()?.superclass() } else { Some(it) }
        });
        let values = callee.map_or(vec![Val::Unknown], |callee| self.values(callee));
        let run = |value| match value {
            Val::Class(class) => self.constructor(class),
            Val::Varies | Val::Undefined => Vec::new(),
            other => vec![other],
        };
        or_unknown(values.into_iter().flat_map(run).collect())
    }

    fn constructor(&self, class: Node<'p>) -> Vals<'p> {
        let lineage = self.lineage(class);
        match lineage.iter().find_map(|class| class.constructor()) {
            Some(constructor) => vec![Val::Function(constructor, Env::default())],
            None => {
                lineage[lineage.len() - 1].superclass().map_or(Vec::new(), |base| self.values(base))
            }
        }
    }

    pub(super) fn parameter(&self, parameter: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let function = parameter.function();
        let Some(index) = function.parameters().iter().position(|it| *it == parameter) else {
            return vec![Val::Unknown];
        };
        let pick =
            |arguments: &[Vals<'p>]| arguments.get(index).cloned().unwrap_or(vec![Val::Undefined]);
        if let Some(arguments) = env.arguments(function) {
            let rest = || vec![Val::Array(None, arguments.iter().skip(index).cloned().collect())];
            return if is_rest(parameter) { rest() } else { pick(arguments) };
        }
        let callers @ [_, ..] = self.callers_of(function) else { return vec![Val::Unknown] };
        let given = callers.iter().flat_map(|&call| match iteration(call) {
            Some((array, _)) if index == 0 => self.any_item(&self.eval(array, env)),
            None if is_rest(parameter) => {
                vec![Val::Array(None, self.items(call.arguments().into_iter().skip(index), env))]
            }
            None => self.argument(call, index, env),
            _ => vec![Val::Unknown],
        });
        varying(given.collect())
    }

    pub(super) fn invoke(
        &self,
        function: Node<'p>,
        closure: &Env<'p>,
        arguments: Vec<Vals<'p>>,
    ) -> Vals<'p> {
        if function.is_generator() {
            return vec![Val::Unknown];
        }
        let env = closure.enter(function, arguments);
        let result = |exit: Node<'p>| match exit.kind() {
            "return_statement" => {
                exit.first().map_or(vec![Val::Undefined], |value| self.eval(value, &env))
            }
            _ => self.eval(exit, &env),
        };
        let values = function.exits().into_iter().flat_map(result).collect();
        if function.has_one_exit() { values } else { varying(values) }
    }

    pub(super) fn call(&self, call: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let Some(callee) = call.callee() else { return vec![Val::Unknown] };
        let callees = match call.method_call() {
            Some((receiver, method)) => {
                let receivers = self.eval(receiver, env);
                match self.built_in_method(call, &receivers, method, env) {
                    Some(values) => return values,
                    None => self.member(&receivers, method),
                }
            }
            None => self.eval(callee, env),
        };
        let result = |callee: Val<'p>| match callee {
            Val::Function(..)
                if call.arguments().iter().any(|argument| argument.is("spread_element")) =>
            {
                vec![Val::Unknown]
            }
            Val::Function(function, closure) => {
                self.invoke(function, &closure, self.items(call.arguments().into_iter(), env))
            }
            Val::Class(class) => match &self.constructor(class)[..] {
                [Val::External(base)] => vec![Val::Made(base.clone(), call, env.clone())],
                _ => vec![Val::Instance(class)],
            },
            Val::External(external) => self.external_call(external, call, env),
            Val::Varies | Val::Undefined => vec![callee],
            _ => vec![Val::Unknown],
        };
        callees.into_iter().flat_map(result).collect()
    }

    fn external_call(&self, callee: External, call: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        let argument = |index: usize| self.argument(call, index, env);
        if self.passes_on(&callee) {
            return argument(0);
        }
        if self.library.merges(&callee) {
            return varying((0..call.arguments().len()).flat_map(argument).collect());
        }
        match (callee.module.as_str(), callee.path.join(".").as_str()) {
            // The other arguments count as later changes of the first.
            ("", "Object.assign") => argument(0),
            ("", "Object.entries" | "Object.keys" | "Object.values") => {
                self.listed(&argument(0), callee.name())
            }
            ("", "Object.fromEntries") => vec![Val::Object(call, env.clone()), Val::Varies],
            ("", "JSON.parse")
                if let [Val::Made(inner, call, env)] = &argument(0)[..]
                    && inner.is("", "JSON.stringify") =>
            {
                self.argument(*call, 0, env)
            }
            ("", "String") => argument(0).iter().map(spelt).collect(),
            _ => vec![Val::Made(callee, call, env.clone())],
        }
    }

    fn built_in_method(
        &self,
        call: Node<'p>,
        receivers: &[Val<'p>],
        method: &str,
        env: &Env<'p>,
    ) -> Option<Vals<'p>> {
        if receivers.iter().any(|it| {
            matches!(
                it,
                Val::Object(..)
                    | Val::Instance(_)
                    | Val::Class(_)
                    | Val::Namespace(_)
                    | Val::External(_)
            )
        }) {
            return None;
        }
        let arguments = || self.items(call.arguments().into_iter(), env);
        let items = match method {
            "map" => self.mapped(receivers, &self.argument(call, 0, env)),
            "reduce" => {
                return Some(self.reduced(
                    receivers,
                    &self.argument(call, 0, env),
                    self.argument(call, 1, env),
                ));
            }
            "flatMap" => items_of(&self.mapped(receivers, &self.argument(call, 0, env)).concat()),
            "concat" => items_of(&[receivers, &arguments().concat()].concat()),
            "filter" | "slice" | "sort" => items_of(receivers),
            "find" => return Some(self.any_item(receivers)),
            "toString" => return Some(receivers.iter().map(spelt).collect()),
            "replace" | "replaceAll" => {
                return Some(receivers.iter().map(|text| replaced(text, call)).collect());
            }
            _ => return None,
        };
        Some(vec![Val::Array(None, items.into_iter().map(varying).collect())])
    }
}

fn spelt<'p>(value: &Val<'p>) -> Val<'p> {
    if *value == Val::Varies { Val::Varies } else { Val::Text(value.spelling()) }
}

/// `text.replace(a, b)` for plain `a` and `b`, which is how a name is escaped for a JSON pointer.
fn replaced<'p>(text: &Val<'p>, call: Node<'p>) -> Val<'p> {
    let (Val::Text(text), [from, to]) = (text, &call.arguments()[..]) else {
        return if *text == Val::Varies { Val::Varies } else { Val::Unknown };
    };
    let pattern = from.field("pattern").map(Node::text);
    let plain = pattern
        .filter(|it| matches!(*it, r"\/" | "~"))
        .map(|it| it.replace('\\', ""))
        .or(from.string());
    match (text.known(), plain.zip(to.string())) {
        (Some(text), Some((from, to))) if text.matches(&from).count() <= 1 && !to.contains('$') => {
            Val::Text(text.replace(&from, &to).into())
        }
        _ => Val::Unknown,
    }
}
