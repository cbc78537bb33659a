//! Decides on one object as data, whatever it was written in: its claims, or every blocker.

mod adapters;
mod audit;
mod blockers;
pub mod claim_rules;
mod context;
mod decide;
mod doubts;
pub mod existing;
pub mod fabric;
pub mod findings;
pub mod hazards;
mod lifted;
mod limits;
mod outcome;
mod pod;
pub mod proof;
mod replan;
mod rewrite;
pub mod sharing;
mod site;
mod sites;
mod strays;
mod subject;
#[cfg(test)]
mod tests;
mod written;

pub use blockers::Blockers;
pub use context::{Context, Gate};
pub use decide::decide;
pub use existing::AppliedTemplates;
pub use limits::{SIDES, limits_in};
pub use outcome::{Migrated, Outcome, blocker, describe, refusal};
pub use replan::{ClaimOutline, ClaimOutlines, replan};
pub use site::Site;
pub use sites::sites;
pub use subject::Subject;
pub use written::{embedded_limit, written_limits};
