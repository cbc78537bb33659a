//! Limits that mean a part of a GPU, and whole GPUs on a driver that shares them.

mod audit;
mod hami;
mod hosts;
mod limit;
mod notices;
mod read;
mod reading;
mod shared_claims;
mod signs;

pub(super) use audit::takes;
pub(super) use notices::unfit_for_shared_claim;
pub use read::allotments;
pub(super) use read::read;
pub(super) use reading::Reading;
pub use shared_claims::provide_claims;
