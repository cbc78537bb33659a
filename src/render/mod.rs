//! Turns files into the objects that are applied, each field with its origin.

pub mod bundle;
pub mod cdk8s;
pub mod helm;
pub mod kustomize;

pub use bundle::{Bundle, Object};
