//! End-to-end tests against real control planes and tools. `scripts/e2e` installs those and runs this.

#[path = "../support/mod.rs"]
pub mod support;

mod admission;
mod cdk8s;
mod changes;
mod chart_renderer;
pub mod check;
pub mod ci;
mod deployers;
mod fence;
mod helm;
mod install;
mod kustomize;
mod nics;
mod preflight;
mod quota;
mod releases;
mod scheduling;
mod sharing;
