//! Runs templates with the semantics of Go's `text/template`.

mod control;
mod evaluator;
mod include;
mod methods;
mod nodes;
mod pipeline;
mod undecided;

pub use evaluator::{Condition, Evaluator, Failure};
