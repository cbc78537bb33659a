//! TypeScript: parsing, a file's style, and editing.

mod class;
mod code;
mod editor;
mod expressions;
mod imports;
mod lists;
mod names;
mod scope;
mod style;
mod tree;
mod unused;

pub use code::Code;
pub use editor::Editor;
pub use expressions::{ITERATORS, is_rest, iteration, position};
pub use imports::specifiers;
pub use style::Style;
pub use tree::{Module, Node, NodeId, slashed};
pub use unused::may_become_unused;
