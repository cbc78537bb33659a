//! Whether all the pods of a set of workloads fit at once, beside what runs already.
//!
//! The scheduler's order and its choice of node cannot be foreseen. So `trial` places the pods in
//! several orders, and one that leaves a pod waiting shows a risk. A shortfall is claimed only
//! where `bounds` proves by counting that no order can do.

mod bounds;
mod concern;
mod device_set;
mod forecast;
mod needs;
mod occupancy;
mod pools;
mod quotas;
mod residents;
mod risks;
mod scene;
mod trial;
mod workload;

pub use concern::{Outlook, first_few};
pub use forecast::{Forecast, Forecaster, WorkloadSet};
pub use pools::Balance;
pub use residents::Residents;
pub use workload::{
    ClaimName, IntOrPercent, LeftOut, PlannedWorkload, PodGroup, Replicas, RollingUpdate, Spacing,
};
