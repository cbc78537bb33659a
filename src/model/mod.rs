//! What every source and every report speaks of: data, findings, fixes and plans.

mod data;
mod extents;
mod finding;
mod fix;
mod needs;
mod plan;
mod quantity;
mod request;
mod rollout;
mod rule;
mod unknown;

pub use data::{Data, DataPath, Step, is_identical, value_at};
pub use extents::Extents;
pub use finding::{Finding, Location, Problem};
pub use fix::{Change, Fix};
pub use needs::Needs;
pub use plan::{Assurance, Migration, Plan, Refusal, Render, Replan, Workload};
pub use quantity::{Count, Demand, Quantity};
pub use request::{AcceleratorRequest, Hindrance, RequestStatus};
pub use rollout::{Presence, Rollout, Stage};
pub(crate) use rule::rules;
pub use rule::{Rule, Severity};
pub use unknown::{Doubt, Gap, Unknown, Unknowns};
