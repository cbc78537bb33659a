//! Text with no syntax: decoding, spans, edits and lines.

mod edit;
mod file;
pub mod lines;
mod words;

pub use edit::{Edit, Span, apply};
pub use file::{Digest, Encoding, SourceFile};
pub use words::{hex, listing, nearest, path_argument, plural, printable, shell_word, short_hash};
