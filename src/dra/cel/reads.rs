//! Which attributes a selector reads, and what it has tested by then.

use cel::common::ast::{CallExpr, Expr, IdedExpr, operators as op};

use super::parse::{children, identifier, string_literal};
use super::{library, quote};

/// An attribute or a capacity of a device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub is_capacity: bool,
    pub domain: String,
    pub name: String,
}

impl Name {
    pub fn attribute(domain: &str, name: &str) -> Name {
        Name { is_capacity: false, domain: domain.into(), name: name.into() }
    }

    /// The CEL that reads it.
    pub fn expression(&self) -> String {
        let table = if self.is_capacity { "capacity" } else { "attributes" };
        format!("device.{table}[{}].{}", quote(&self.domain), self.name)
    }
}

/// Something known about the device under test.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Driver(String),
    NotDriver(String),
    Has(Name),
    Equals(Name, String),
}

#[derive(Debug)]
pub struct Read {
    pub node: u64,
    pub name: Name,
    /// True for `has()`, `in` and `.?`, which do not fail on a missing name.
    pub is_test: bool,
    /// What the tests around it guarantee, such as a `has()` that guards it.
    pub given: Vec<Fact>,
}

/// Every read of a selector, and what holds for a device that it accepts.
pub fn reads(tree: &IdedExpr) -> (Vec<Read>, Vec<Fact>) {
    let mut walker = Walker { variables: vec![("device", Meaning::Device)], reads: Vec::new() };
    let accepted = walker.walk(tree).outcomes().if_true;
    (walker.reads, accepted)
}

#[derive(Clone, Default)]
struct Outcomes {
    if_true: Vec<Fact>,
    if_false: Vec<Fact>,
}

impl Outcomes {
    fn negated(self) -> Outcomes {
        Outcomes { if_true: self.if_false, if_false: self.if_true }
    }
}

#[derive(Clone)]
enum Meaning {
    Other,
    Device,
    Driver,
    Text(String),
    Table { is_capacity: bool },
    Domain { is_capacity: bool, domain: String },
    Value(Name),
    Condition(Outcomes),
}

impl Meaning {
    fn implying(fact: Fact) -> Meaning {
        Meaning::Condition(Outcomes { if_true: vec![fact], if_false: Vec::new() })
    }

    fn outcomes(self) -> Outcomes {
        match self {
            Meaning::Condition(outcomes) => outcomes,
            _ => Outcomes::default(),
        }
    }

    fn presence(self) -> Meaning {
        match self {
            Meaning::Value(name) => Meaning::implying(Fact::Has(name)),
            Meaning::Domain { domain, .. } if crate::catalog::drivers::named(&domain).is_some() => {
                Meaning::implying(Fact::Driver(domain))
            }
            _ => Meaning::Other,
        }
    }
}

struct Walker<'a> {
    variables: Vec<(&'a str, Meaning)>,
    reads: Vec<Read>,
}

impl<'a> Walker<'a> {
    fn walk(&mut self, node: &'a IdedExpr) -> Meaning {
        if let Some(text) = string_literal(node) {
            return Meaning::Text(text.into());
        }
        if let Some(name) = identifier(node) {
            let variable = self.variables.iter().rfind(|(declared, _)| *declared == name);
            return variable.map_or(Meaning::Other, |(_, meaning)| meaning.clone());
        }
        match &node.expr {
            Expr::Select(select) => {
                let operand = self.walk(&select.operand);
                let member = self.member(
                    node,
                    operand,
                    &select.field,
                    select.test || is_optional(&select.operand),
                );
                if select.test { member.presence() } else { member }
            }
            Expr::Call(call) => self.call(node, call),
            Expr::Comprehension(each) => {
                self.walk(&each.iter_range);
                self.walk_with(vec![(&each.iter_var, Meaning::Other)], &each.loop_step);
                Meaning::Other
            }
            _ => self.walk_children(node, &[]),
        }
    }

    fn walk_children(&mut self, node: &'a IdedExpr, bound: &'a [IdedExpr]) -> Meaning {
        for child in children(node) {
            self.walk_with(
                bound.iter().filter_map(identifier).map(|name| (name, Meaning::Other)).collect(),
                child,
            );
        }
        Meaning::Other
    }

    fn walk_with(&mut self, variables: Vec<(&'a str, Meaning)>, node: &'a IdedExpr) -> Meaning {
        let outer = self.variables.len();
        self.variables.extend(variables);
        let meaning = self.walk(node);
        self.variables.truncate(outer);
        meaning
    }

    fn member(&mut self, node: &IdedExpr, of: Meaning, key: &str, is_test: bool) -> Meaning {
        match (of, key) {
            (Meaning::Device, "driver") => Meaning::Driver,
            (Meaning::Device, "attributes" | "capacity") => {
                Meaning::Table { is_capacity: key == "capacity" }
            }
            (Meaning::Table { is_capacity }, _) => {
                Meaning::Domain { is_capacity, domain: key.into() }
            }
            (Meaning::Domain { is_capacity, domain }, _) => {
                let name = Name { is_capacity, domain, name: key.into() };
                self.reads.push(Read {
                    node: node.id,
                    name: name.clone(),
                    is_test,
                    given: Vec::new(),
                });
                Meaning::Value(name)
            }
            _ => Meaning::Other,
        }
    }

    fn lookup(
        &mut self,
        node: &IdedExpr,
        container: &'a IdedExpr,
        key: &'a IdedExpr,
        is_test: bool,
    ) -> Meaning {
        match (self.walk(container), self.walk(key)) {
            (of, Meaning::Text(key)) => {
                self.member(node, of, &key, is_test || is_optional(container))
            }
            _ => Meaning::Other,
        }
    }

    fn call(&mut self, node: &'a IdedExpr, call: &'a CallExpr) -> Meaning {
        match (call.func_name.as_str(), children(node).as_slice()) {
            (op::INDEX, [container, key]) => self.lookup(node, container, key, false),
            (op::OPT_INDEX | op::OPT_SELECT, [container, key]) => {
                self.lookup(node, container, key, true)
            }
            (op::IN, [key, container]) => self.lookup(node, container, key, true).presence(),
            ("hasValue", [optional]) => self.walk(optional).presence(),
            (op::LOGICAL_NOT, [operand]) => {
                Meaning::Condition(self.walk(operand).outcomes().negated())
            }
            (op::EQUALS, [left, right]) => Meaning::Condition(self.equality(left, right)),
            (op::NOT_EQUALS, [left, right]) => {
                Meaning::Condition(self.equality(left, right).negated())
            }
            (op::LOGICAL_AND, [left, right]) => {
                Meaning::Condition(self.conjunction(left, right, |same| same))
            }
            (op::LOGICAL_OR, [left, right]) => {
                Meaning::Condition(self.conjunction(left, right, Outcomes::negated))
            }
            (op::CONDITIONAL, [condition, then, otherwise]) => {
                let condition = self.walk(condition).outcomes();
                self.walk_given(then, &condition.if_true);
                self.walk_given(otherwise, &condition.if_false);
                Meaning::Other
            }
            ("bind", [_, name, value, body]) => {
                let variable = (identifier(name).unwrap_or_default(), self.walk(value));
                self.walk_with(vec![variable], body)
            }
            (function, _) => self.walk_children(
                node,
                &call.args[..library::bound_variables(function, call.args.len())],
            ),
        }
    }

    fn walk_given(&mut self, node: &'a IdedExpr, facts: &[Fact]) -> Meaning {
        let first = self.reads.len();
        let meaning = self.walk(node);
        self.reads[first..].iter_mut().for_each(|read| add(&mut read.given, facts));
        meaning
    }

    fn equality(&mut self, left: &'a IdedExpr, right: &'a IdedExpr) -> Outcomes {
        match (self.walk(left), self.walk(right)) {
            (Meaning::Driver, Meaning::Text(driver)) | (Meaning::Text(driver), Meaning::Driver) => {
                Outcomes {
                    if_true: vec![Fact::Driver(driver.clone())],
                    if_false: vec![Fact::NotDriver(driver)],
                }
            }
            (Meaning::Value(name), Meaning::Text(text))
            | (Meaning::Text(text), Meaning::Value(name)) => {
                Meaning::implying(Fact::Equals(name, text)).outcomes()
            }
            _ => Outcomes::default(),
        }
    }

    /// `&&`, or `||` when `view` negates. A deciding operand absorbs an error on either side.
    fn conjunction(
        &mut self,
        left: &'a IdedExpr,
        right: &'a IdedExpr,
        view: fn(Outcomes) -> Outcomes,
    ) -> Outcomes {
        let first = self.reads.len();
        let mut both = view(self.walk(left).outcomes());
        let middle = self.reads.len();
        let right = view(self.walk_given(right, &both.if_true).outcomes());
        self.reads[first..middle].iter_mut().for_each(|read| add(&mut read.given, &right.if_true));
        add(&mut both.if_true, &right.if_true);
        both.if_false.retain(|fact| right.if_false.contains(fact));
        view(both)
    }
}

fn add(facts: &mut Vec<Fact>, more: &[Fact]) {
    let new: Vec<Fact> = more.iter().filter(|fact| !facts.contains(fact)).cloned().collect();
    facts.extend(new);
}

/// Whether a chain of lookups has an optional step, which makes every later step optional too.
fn is_optional(node: &IdedExpr) -> bool {
    match &node.expr {
        Expr::Call(call) if call.func_name == op::INDEX => {
            call.args.first().is_some_and(is_optional)
        }
        Expr::Call(call) => [op::OPT_INDEX, op::OPT_SELECT].contains(&call.func_name.as_str()),
        Expr::Select(select) => is_optional(&select.operand),
        _ => false,
    }
}
