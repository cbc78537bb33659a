//! Limits that mean a part of a GPU, and whole GPUs on a driver that shares them.

mod hosts;
mod shared_claims;

pub use shared_claims::provide_shared_claims;
