//! YAML and JSON with byte spans: reading them as Kubernetes does, and changing them without disturbing the rest.

mod emit;
mod parse;
mod rewrite;
mod scalar;
mod stream;
mod style;
mod tree;
mod value;

pub use emit::{Layout, emit};
pub use parse::{parse, parse_section, parse_section_within, sections};
pub use rewrite::rewrite;
pub use scalar::quote;
pub use style::Style;
pub use tree::Document;

use serde_json::Value;

use crate::text::Span;

/// Collections nested deeper than this are not read.
pub const MAX_DEPTH: usize = 256;
/// Editing a document with this many keys and values takes half a gigabyte.
const MAX_VALUES: usize = 1_000_000;

/// Why text cannot be read or edited.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub span: Span,
    pub message: String,
}

impl Error {
    fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }
}

/// The data of every document that is not empty.
pub fn values(text: &str) -> Result<Vec<Value>, Error> {
    parse(text)?
        .iter()
        .map(Document::value)
        .filter(|value| !matches!(value, Ok(Value::Null)))
        .collect()
}

pub fn comments(text: &str) -> Result<Vec<Span>, Error> {
    let mut comments = Vec::new();
    for section in sections(text) {
        comments.extend(
            parse_section(text, section)?.into_iter().flat_map(|document| document.comments),
        );
    }
    Ok(comments)
}
