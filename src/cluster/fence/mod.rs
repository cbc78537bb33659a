//! Takes devices out of service with DeviceTaintRules, and puts them back.
//!
//! A person (`by_hand`), an alert (`faults`, `locate`) or the state of the cluster (`reconcile`)
//! leads to a [`FencePlan`], which is then printed (`report`) or carried out (`apply`).

mod apply;
mod book;
mod by_hand;
mod clock;
mod effect;
mod faults;
mod fleet;
mod holders;
mod locate;
mod naming;
mod plan;
mod reconcile;
mod record;
mod remarks;
pub mod report;
mod rule;
pub mod standing;
mod store;
mod triage;

pub use apply::carry_out;
pub use by_hand::Marking;
pub use clock::parse_duration;
pub use effect::Effect;
pub use faults::Faults;
pub use fleet::Fleet;
pub use locate::plan_for_faults;
pub use naming::Naming;
pub use plan::{FencePlan, Terms};
pub use reconcile::reconcile;
pub use rule::api_version;
pub use store::all_rules;
