//! Limits that mean a part of a GPU, and whole GPUs on a driver that shares them.

mod audit;
mod beside;
mod hami;
mod hosts;
mod limit;
mod notices;
mod read;
mod reading;
mod shared_claims;
mod signs;

pub(super) use audit::takes;
pub use hosts::claim_file_of_chart;
pub(super) use notices::unfit_for_shared_claim;
pub use read::allotments;
pub(super) use read::read;
pub(super) use reading::Reading;
pub use shared_claims::{RenderedRepository, provide_claims, shared_claim_for};
