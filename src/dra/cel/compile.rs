//! Type-checks a selector as the API server does, and notes what will fail only in the scheduler.

use std::collections::HashMap;

use cel::common::ast::{CallExpr, ComprehensionExpr, Expr, IdedExpr, operators as op};

use super::library::{self, Resolved};
use super::operations::{
    index, is_lenient, literal_type, mismatch, optional, part_of, pattern_error,
};
use super::parse::{children, identifier, string_literal};
use super::types::Type;
use crate::catalog::drivers::ValueType;

const MAX_COST: usize = 1_000_000;
/// The API server estimates cost as if each map of the device were full.
const MAX_NAMES_PER_DEVICE: usize = 32;

/// Remarks on a selector that compiles.
#[derive(Clone, Debug, Default)]
pub struct Compiled {
    /// The newest feature that it uses, and the first Kubernetes 1.x to have it.
    pub needs: Option<(u32, String)>,
    /// Operations that compile, and cannot succeed on a real device.
    pub mistyped: Vec<String>,
}

/// `attributes` holds the published type of each node that reads a known attribute.
pub fn compile(tree: &IdedExpr, attributes: &HashMap<u64, ValueType>) -> Result<Compiled, String> {
    let mut compiler = Compiler {
        attributes,
        variables: vec![("device", Type::Device)],
        iterations: 1,
        compiled: Compiled::default(),
    };
    let result = compiler.check(tree)?;
    if !result.fits(&Type::Bool) || result == Type::Dyn {
        return Err(format!("the expression must give a bool, and gives {result}"));
    }
    if !result.at_run_time().fits(&Type::Bool) {
        compiler
            .compiled
            .mistyped
            .push(format!("the expression gives {}, not a bool", result.at_run_time()));
    }
    Ok(compiler.compiled)
}

struct Compiler<'a> {
    attributes: &'a HashMap<u64, ValueType>,
    variables: Vec<(&'a str, Type)>,
    /// How often the enclosing comprehensions run the current node.
    iterations: usize,
    compiled: Compiled,
}

type Checked = Result<Type, String>;

impl<'a> Compiler<'a> {
    fn check(&mut self, node: &'a IdedExpr) -> Checked {
        let found = match &node.expr {
            Expr::Literal(literal) => literal_type(literal),
            Expr::Ident(name) => self.variable(name.trim_start_matches('.'))?,
            Expr::Select(select) => {
                let operand = self.check(&select.operand)?;
                let field = self.field(operand, &select.field)?;
                if select.test { Type::Bool } else { field }
            }
            Expr::Call(call) => self.call(node, call)?,
            Expr::List(list) if list.optional_indices.is_empty() => {
                Type::List(self.common_type(children(node))?)
            }
            Expr::Map(_) => {
                let operands = children(node);
                let keys = self.common_type(operands.iter().copied().step_by(2).collect())?;
                Type::Map(
                    keys,
                    self.common_type(operands.into_iter().skip(1).step_by(2).collect())?,
                )
            }
            Expr::Comprehension(each) => self.comprehension(each)?,
            Expr::Struct(object) => return Err(format!("there is no type `{}`", object.type_name)),
            Expr::List(_) | Expr::Unspecified => Type::Unknown,
        };
        Ok(match (found, self.attributes.get(&node.id)) {
            (Type::Attribute(None), Some(published)) => Type::Attribute(Some(*published)),
            (found, _) => found,
        })
    }

    fn check_with(&mut self, variables: Vec<(&'a str, Type)>, node: &'a IdedExpr) -> Checked {
        let outer = self.variables.len();
        self.variables.extend(variables);
        let found = self.check(node);
        self.variables.truncate(outer);
        found
    }

    fn variable(&self, name: &str) -> Checked {
        match self.variables.iter().rfind(|(declared, _)| *declared == name) {
            Some((_, found)) => Ok(found.clone()),
            None if library::TYPE_NAMES.contains(&name) => Ok(Type::Unknown),
            None => Err(format!(
                "`{name}` is not defined: a selector sees only `device`, and text needs quotes"
            )),
        }
    }

    fn field(&mut self, operand: Type, field: &str) -> Checked {
        match (operand, field) {
            (Type::Device, "driver") => Ok(Type::String),
            (Type::Device, "attributes") => Ok(Type::by_name(Type::by_name(Type::Attribute(None)))),
            (Type::Device, "capacity") => Ok(Type::by_name(Type::by_name(Type::Quantity))),
            (Type::Device, "allowMultipleAllocations") => {
                self.needs(36, "device.allowMultipleAllocations".into());
                Ok(Type::Bool)
            }
            (Type::Device, _) => {
                Err(format!("`device` has `driver`, `attributes` and `capacity`, but no `{field}`"))
            }
            (Type::Map(_, value), _) => Ok(*value),
            (Type::Optional(content), _) => {
                Ok(Type::Optional(Box::new(self.field(*content, field)?)))
            }
            (operand, _) if operand.is_open() => {
                if !operand.at_run_time().is_open() {
                    self.compiled
                        .mistyped
                        .push(format!("{} has no field `{field}`", operand.at_run_time()));
                }
                Ok(part_of(&operand))
            }
            (operand, _) => Err(format!("{operand} has no field `{field}`")),
        }
    }

    /// Kubernetes requires the elements of a literal to have exactly one type.
    fn common_type(&mut self, elements: Vec<&'a IdedExpr>) -> Result<Box<Type>, String> {
        let mut common = None;
        for element in elements {
            let found = match self.check(element)? {
                Type::Attribute(_) => Type::Attribute(None),
                Type::Dyn => Type::Unknown,
                found => found,
            };
            let first: &Type = common.get_or_insert_with(|| found.clone());
            let is_known = *first != Type::Unknown && found != Type::Unknown;
            if is_known && (!first.fits(&found) || first.is_open() != found.is_open()) {
                return Err(format!("a list or map cannot mix {first} and {found}"));
            }
        }
        Ok(Box::new(common.unwrap_or(Type::Unknown)))
    }

    fn comprehension(&mut self, each: &'a ComprehensionExpr) -> Checked {
        let written = children(&each.iter_range).len();
        let (element, length) = match (self.check(&each.iter_range)?, &each.iter_range.expr) {
            (Type::List(element), Expr::List(_)) => (*element, written),
            (Type::Map(key, _), Expr::Map(_)) => (*key, written / 2),
            (Type::List(element), _) => (*element, 1),
            (Type::Map(key, _), _) => (*key, MAX_NAMES_PER_DEVICE),
            (Type::Unknown | Type::Dyn, _) => (Type::Unknown, 1),
            (other, _) => return Err(format!("only a list or a map can be iterated, not {other}")),
        };
        let outer = self.iterations;
        self.iterations = outer.saturating_mul(length);
        if self.iterations > MAX_COST {
            return Err(format!("the expression's loops exceed the cost limit of {MAX_COST}"));
        }
        let accumulator = (each.accu_var.as_str(), self.check(&each.accu_init)?);
        self.check_with(vec![accumulator.clone(), (&each.iter_var, element)], &each.loop_step)?;
        self.iterations = outer;
        self.check_with(vec![accumulator], &each.result)
    }

    fn call(&mut self, node: &'a IdedExpr, call: &'a CallExpr) -> Checked {
        let function = call.func_name.as_str();
        if let Some(minor) = library::since(function, call.args.len()) {
            self.needs(minor, format!("this form of {function}()"));
        }
        if let Some(target) = call.target.as_deref() {
            let namespace = identifier(target).filter(|name| self.variable(name).is_err());
            if let Some(namespace) = namespace.filter(|name| library::NAMESPACES.contains(name)) {
                return self.namespaced(namespace, call);
            }
            let bound = library::bound_variables(function, call.args.len());
            if bound > 0 {
                self.check(target)?;
                return self.unexpanded_macro(call, bound);
            }
        }
        let operands = children(node)
            .into_iter()
            .map(|operand| self.check(operand))
            .collect::<Result<Vec<_>, _>>()?;
        match (function, operands.as_slice()) {
            (op::OPT_SELECT, [operand, _]) => {
                let field = call.args.last().and_then(string_literal).unwrap_or_default();
                Ok(optional(self.field(operand.clone(), field)?))
            }
            (op::INDEX, [container, key]) => index(container, key),
            (op::OPT_INDEX, [container, key]) => index(container, key).map(optional),
            _ => self.apply(call, &operands),
        }
    }

    fn namespaced(&mut self, namespace: &str, call: &'a CallExpr) -> Checked {
        if namespace != "cel" {
            call.args.iter().try_for_each(|argument| self.check(argument).map(drop))?;
            return Ok(Type::Unknown);
        }
        match (call.func_name.as_str(), call.args.as_slice()) {
            ("bind", [name, value, body]) => {
                let name =
                    identifier(name).ok_or("the first argument of cel.bind() must be a name")?;
                let value = self.check(value)?;
                self.check_with(vec![(name, value)], body)
            }
            _ => Err("the only form of `cel.` is cel.bind(name, value, expression)".into()),
        }
    }

    fn unexpanded_macro(&mut self, call: &'a CallExpr, bound: usize) -> Checked {
        let (names, bodies) = call.args.split_at(bound);
        let variables: Vec<_> =
            names.iter().filter_map(identifier).map(|name| (name, Type::Unknown)).collect();
        bodies.iter().try_for_each(|body| self.check_with(variables.clone(), body).map(drop))?;
        Ok(Type::Unknown)
    }

    fn apply(&mut self, call: &CallExpr, operands: &[Type]) -> Checked {
        let (function, is_method) = (call.func_name.as_str(), call.target.is_some());
        let result = match library::resolve(function, is_method, operands) {
            Resolved::Returns(result) => result,
            Resolved::WrongOperands => return Err(mismatch(function, operands)),
            Resolved::Undeclared => return Err(format!("there is no function `{function}`")),
        };
        let real: Vec<Type> = operands.iter().map(Type::at_run_time).collect();
        if !is_lenient(function, &real)
            && matches!(library::resolve(function, is_method, &real), Resolved::WrongOperands)
        {
            self.compiled.mistyped.push(mismatch(function, &real));
        }
        if let Some(text) = call.args.last().and_then(string_literal) {
            self.literal_argument(function, text)?;
        }
        Ok(result)
    }

    fn literal_argument(&mut self, function: &str, text: &str) -> Result<(), String> {
        let quoted = super::quote(text);
        match function {
            "matches" | "find" | "findAll" => {
                if let Some(cause) = pattern_error(text) {
                    return Err(format!("{quoted} is not a regular expression: {cause}"));
                }
            }
            "semver" if semver::Version::parse(text).is_err() => self.compiled.mistyped.push(format!(
                "{quoted} is not a version: write three numbers without leading zeros, as in semver('8.9.0')"
            )),
            _ => {}
        }
        Ok(())
    }

    fn needs(&mut self, minor: u32, feature: String) {
        self.compiled.needs = self.compiled.needs.take().max(Some((minor, feature)));
    }
}
