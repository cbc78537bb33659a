//! Reads what a template printed as objects, and traces it back.

mod document;
mod documents;
mod doubts;
mod pieces;
mod printed;
mod unseen;

pub use document::PrintedObject;
pub use documents::{layout_of, read_document};
pub use pieces::{Piece, Trail};
pub use printed::Printed;
