//! Claims that hold a container's fabric NICs, with its GPUs or beside them.

mod claim;
mod generated;
mod groups;

pub use claim::{FabricClaim, Nics};
pub use generated::GeneratedNics;
