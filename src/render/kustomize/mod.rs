//! A model of Kustomize: which kustomizations there are, and what each one builds.

pub mod build;
pub mod graph;
pub mod site;
pub mod workspace;
