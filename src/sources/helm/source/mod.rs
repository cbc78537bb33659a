//! Reads a template as its author sees it: lines of YAML with actions among them.

mod calls;
mod expression;
mod lift;
mod line;
mod outline;

pub use calls::Calls;
pub use expression::{Expression, Printer};
pub use lift::Lifter;
pub use line::{Line, Part};
pub use outline::{Block, Outline};
