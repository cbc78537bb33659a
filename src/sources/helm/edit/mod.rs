//! The edits that make a chart's own files use its helper.

pub mod convert;
mod in_place;
mod owner;
mod pod;
mod resources;
pub mod schema;
pub mod switch;
mod tolerations;
mod writer;
pub mod written;

pub use in_place::InPlace;
pub use pod::Misfit;
