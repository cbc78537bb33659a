//! `--check` as a gate. What each rule prints is in `fixtures/check/`.

mod cases;
mod large;
mod programs;
mod rules;
mod since;
mod slips;
mod unknowns;
