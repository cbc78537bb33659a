//! `--check` as a gate. What each rule prints is in `fixtures/check/`.

#[path = "../support/mod.rs"]
pub mod support;

mod cases;
mod large;
mod programs;
mod rules;
mod since;
mod slips;
mod unknowns;
