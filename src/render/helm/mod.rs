//! Renders Helm charts as Helm does, offline, and tells where each printed byte comes from.
//!
//! `chart` reads files, `release` merges values and orders templates, `eval` runs them with the
//! `functions`, and `output` reads the printed text as objects. What cannot be known offline is
//! carried along as a guess that says why it is one.

mod budget;
mod chart;
mod eval;
mod functions;
mod layout;
mod output;
mod release;
mod rendering;
#[cfg(test)]
mod tests;
mod value;
mod version;

pub use chart::{Chart, Library, MissingDependency, Template, Values};
pub use output::{Piece, Printed, PrintedObject, Trail};
pub use release::Release;
pub use rendering::{Rendering, render, render_assuming};
