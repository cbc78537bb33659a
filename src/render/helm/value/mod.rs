//! What templates compute with: Go's values, each with its origin and with what is unknown about it.

mod convert;
mod edit;
mod model;
mod printf;
mod reads;
mod text;

pub use convert::float_text;
pub use model::{Dict, Flavor, Kind, Value};
pub use printf::{go_quote, printf};
pub use reads::Reads;
pub use text::{Link, Mark, MarkKind, Run, STAND_IN, Text};
