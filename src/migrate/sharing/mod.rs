//! Limits that mean a part of a GPU, and whole GPUs on a driver that shares them.

mod audit;
mod hami;
mod hosts;
mod reading;
mod shared_claims;
mod signs;

pub(super) use audit::takes;
pub use reading::allotments;
pub(super) use reading::{Reading, unfit_for_shared_claim};
pub use shared_claims::{provide_claims, provide_shared_claims};
