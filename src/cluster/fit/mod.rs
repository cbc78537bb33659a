//! Whether a pod can ever be scheduled: on which nodes of an idle cluster, and at which tier.

mod allocator;
mod bench;
mod demand;
mod fitting;
mod judge;
mod offers;
mod outcome;
mod placement;
mod reason;
mod shapes;
mod verdict;

pub use demand::{Alternative, Request};
pub use fitting::{FittingPod, Grant};
pub use judge::Judge;
pub use offers::{Offer, Standing};
pub use outcome::MISCOUNTS_SHARES;
pub use verdict::{Fit, Verdict};
