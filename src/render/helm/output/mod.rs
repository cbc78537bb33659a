//! Reads what a template printed as objects, and traces it back.

mod documents;
mod doubts;
mod layout;
mod pieces;
mod printed;

pub use documents::read_document;
pub use layout::Layout;
pub use pieces::{Piece, Trail};
pub use printed::{Printed, PrintedObject, Unparsed};
