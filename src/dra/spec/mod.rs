//! What a claim asks for, in one form for every API version. Only this module knows its JSON.

mod parts;
mod read;
#[cfg(test)]
mod tests;
mod write;

pub use parts::{
    Alternative, ClaimSpec, Constraint, MAX_DEVICES, Relation, Request, Selector, Toleration,
};
pub use read::ClaimReference;
