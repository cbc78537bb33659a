//! Pipelines as text, and what an action that prints YAML is made of.

use std::fmt;

use crate::sources::helm::helper::text::literal;
use crate::syntax::gotmpl::{Command, Node, NodeKind, Term};
use crate::text::Span;

/// Functions that only move text.
const LAYOUT: [&str; 3] = ["indent", "nindent", "trim"];
const ENCODERS: [&str; 2] = ["toYaml", "toJson"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Expression {
    text: String,
    /// Whether it can be an argument without parentheses.
    is_operand: bool,
}

impl Expression {
    pub fn operand(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_operand: true }
    }

    pub fn pipeline(text: impl Into<String>) -> Self {
        Self { text: text.into(), is_operand: false }
    }

    pub fn string(text: &str) -> Self {
        Self::operand(literal(text))
    }

    pub fn call(function: &str, arguments: impl IntoIterator<Item = Self>) -> Self {
        let arguments =
            String::from_iter(arguments.into_iter().map(|argument| format!(" {argument}")));
        Self::pipeline(format!("{function}{arguments}"))
    }

    pub fn dict<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        Self::call("dict", entries.into_iter().flat_map(|(key, value)| [Self::string(key), value]))
    }

    /// `function` of several operands, or the only one. `None` if there is none.
    pub fn joined(function: &str, operands: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut distinct: Vec<Self> = Vec::new();
        for operand in operands {
            distinct.retain(|earlier| *earlier != operand);
            distinct.push(operand);
        }
        if distinct.len() > 1 { Some(Self::call(function, distinct)) } else { distinct.pop() }
    }

    /// Itself where all `conditions` hold, and else something empty.
    pub fn under(self, conditions: Vec<Self>) -> Self {
        Self::joined("and", conditions.into_iter().chain([self.clone()])).unwrap_or(self)
    }

    pub fn piped(&self, function: &str) -> Self {
        Self::pipeline(format!("{} | {function}", self.text))
    }

    pub fn select(self, fields: &[String]) -> Self {
        let path = String::from_iter(fields.iter().map(|field| format!(".{field}")));
        match self.text.as_str() {
            _ if fields.is_empty() => self,
            "." => Self::operand(path),
            _ => Self::operand(format!("{self}{path}")),
        }
    }

    /// Without parentheses around it.
    pub fn bare(&self) -> &str {
        &self.text
    }
}

/// As an argument.
impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_operand { f.write_str(&self.text) } else { write!(f, "({})", self.text) }
    }
}

/// An action that prints a piece of YAML, without the functions that indent it.
#[derive(Clone, Copy)]
pub struct Printer<'t> {
    pub node: &'t Node,
    /// Empty for `{{ template }}`.
    pub commands: &'t [Command],
    /// The column at which it prints, where an `indent` or `nindent` tells.
    pub column: Option<usize>,
}

impl<'t> Printer<'t> {
    pub fn of(node: &'t Node) -> Self {
        let mut commands = match &node.kind {
            NodeKind::Action(_, pipeline) => &pipeline.commands[..],
            _ => &[],
        };
        let (mut column, mut is_trimmed) = (None, false);
        while let [rest @ .., last] = commands
            && !rest.is_empty()
            && last.function().is_some_and(|name| LAYOUT.contains(&name))
        {
            match last.arguments() {
                [width] if !is_trimmed => {
                    let width = if let Term::Constant(number) = &width.term {
                        number.parse::<usize>().ok()
                    } else {
                        None
                    };
                    column = width.map(|width| width + column.unwrap_or(0));
                }
                _ => is_trimmed = true,
            }
            commands = rest;
        }
        Self { node, commands, column }
    }

    /// The source of `X`, if this is `toYaml X` or `X | toYaml`.
    pub fn encoded(&self, text: &str) -> Option<Span> {
        let (last, rest) = self.commands.split_last()?;
        let encoder = last.function().filter(|name| ENCODERS.contains(name))?;
        match (rest, last.arguments()) {
            ([], [_]) => {
                let argument = text[last.span.start + encoder.len()..last.span.end].trim_start();
                Some(Span::new(last.span.end - argument.len(), last.span.end))
            }
            ([first, ..], []) => Some(Span::new(first.span.start, rest[rest.len() - 1].span.end)),
            _ => None,
        }
    }
}
