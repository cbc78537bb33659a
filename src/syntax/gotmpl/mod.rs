//! Go templates, parsed by the tree-sitter grammar in `grammars/gotmpl` into a tree with byte spans.

mod ast;
mod literal;
mod parse;
#[cfg(test)]
mod tests;

pub use ast::{Branch, Command, Keyword, Node, NodeKind, Operand, Pipeline, Tag, Term};
pub use literal::unquote;
pub use parse::{SyntaxError, parse};
