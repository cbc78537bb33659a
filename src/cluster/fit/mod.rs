//! Whether a pod can ever be scheduled: on which nodes of an idle cluster, and at which tier.

mod allocator;
mod bench;
mod demand;
mod judge;
mod offers;
mod outcome;
mod placement;
mod reason;
mod shapes;
mod verdict;

pub use judge::Judge;
pub use verdict::{Fit, Verdict};
