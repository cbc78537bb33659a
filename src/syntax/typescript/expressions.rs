//! The parts of expressions and statements.

use super::tree::Node;

const FUNCTIONS: &[&str] = &[
    "arrow_function",
    "function_declaration",
    "function_expression",
    "generator_function",
    "generator_function_declaration",
    "method_definition",
];

/// Syntax that leaves the value inside it as it is.
const WRAPPERS: &[&str] = &[
    "as_expression",
    "non_null_expression",
    "parenthesized_expression",
    "satisfies_expression",
    "type_assertion",
];

const CLASSES: &[&str] = &["abstract_class_declaration", "class", "class_declaration"];

/// Array methods that call a function with each item.
pub const ITERATORS: &[&str] =
    &["every", "filter", "find", "findIndex", "flatMap", "forEach", "map", "some"];

impl<'p> Node<'p> {
    pub fn is_function(self) -> bool {
        FUNCTIONS.contains(&self.kind())
    }

    pub fn is_class(self) -> bool {
        CLASSES.contains(&self.kind())
    }

    pub fn is_wrapper(self) -> bool {
        WRAPPERS.contains(&self.kind())
    }

    /// The expression inside any parentheses and type assertions.
    pub fn bare(self) -> Self {
        let inner =
            if self.is("type_assertion") { self.children().next_back() } else { self.first() };
        inner.filter(|_| self.is_wrapper()).map_or(self, Self::bare)
    }

    /// The expression with the parentheses and type assertions around it.
    pub fn dressed(self) -> Self {
        self.parent().filter(|parent| parent.is_wrapper()).map_or(self, Self::dressed)
    }

    /// The function that this node is in, or else the whole file.
    pub fn function(self) -> Self {
        self.ancestors().find(|node| node.is_function()).unwrap_or(self.module.root())
    }

    /// The statement of a block that this node is, or is part of.
    pub fn statement(self) -> Self {
        let mut outward = std::iter::once(self).chain(self.ancestors());
        outward
            .find(|node| node.parent().is_some_and(Self::is_block) && !node.plays("value"))
            .unwrap_or(self)
    }

    /// The block that holds this node's statement.
    pub fn block(self) -> Self {
        self.statement().parent().unwrap_or(self)
    }

    pub fn is_block(self) -> bool {
        matches!(self.kind(), "program" | "statement_block" | "switch_case" | "switch_default")
    }

    pub fn operator(self) -> &'p str {
        self.field("operator").map_or("", Self::text)
    }

    /// What a call or a `new` expression calls.
    pub fn callee(self) -> Option<Self> {
        self.field("function").or(self.field("constructor")).map(Self::bare)
    }

    pub fn arguments(self) -> Vec<Self> {
        self.field("arguments")
            .filter(|list| list.is("arguments"))
            .into_iter()
            .flat_map(Self::children)
            .collect()
    }

    /// The receiver and the method of a call like `receiver.method()`.
    pub fn method_call(self) -> Option<(Self, &'p str)> {
        let callee = self.field("function")?.bare();
        Some((callee.field("object")?, callee.field("property")?.text()))
    }

    /// The value of a string literal, or of one part of a string or template.
    pub fn string(self) -> Option<String> {
        match self.kind() {
            "string" | "template_string" => self.children().map(Self::string).collect(),
            "string_fragment" => Some(self.text().to_owned()),
            "escape_sequence" => unescape(self.text().get(1..)?),
            _ => None,
        }
    }

    /// The name that a property key, a shorthand property or an imported name spells out.
    pub fn name(self) -> Option<String> {
        let spelt = self.kind().contains("identifier") || self.is("number") || self.is("default");
        if spelt { Some(self.text().to_owned()) } else { self.string() }
    }
}

pub fn is_rest(parameter: Node) -> bool {
    parameter.field("pattern").is_some_and(|pattern| pattern.is("rest_pattern"))
}

/// The array and the callback of a call such as `array.map(callback)`.
pub fn iteration(call: Node<'_>) -> Option<(Node<'_>, Node<'_>)> {
    let (array, _) = call.method_call().filter(|(_, method)| ITERATORS.contains(method))?;
    Some((array, *call.arguments().first()?))
}

/// How many commas of its list come before an item.
pub fn position(item: Node) -> usize {
    item.parent()
        .into_iter()
        .flat_map(Node::tokens)
        .filter(|token| token.is(",") && token.precedes(item))
        .count()
}

fn unescape(escape: &str) -> Option<String> {
    let code = |digits: &str| {
        u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok().and_then(char::from_u32)
    };
    let character = match escape.chars().next()? {
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'u' | 'x' => code(&escape[1..])?,
        '\n' | '\r' => return Some(String::new()),
        'b' | 'f' | 'v' | '0'..='9' => return None,
        other => other,
    };
    Some(character.to_string())
}
