//! Migrates Kubernetes accelerator limits to Dynamic Resource Allocation.
//!
//! The interface is the command line, which [`run`] offers to other programs.

mod catalog;
mod cli;
mod cluster;
mod config;
mod deploy;
mod dra;
mod engine;
mod forge;
#[cfg(fuzzing)]
pub mod fuzzing;
mod git;
mod inventory;
mod migrate;
mod model;
mod render;
mod report;
mod repository;
mod rules;
mod sources;
mod syntax;
mod text;

pub use cli::run;
