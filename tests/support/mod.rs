//! What the two test programs share. They declare it `pub`, since each uses only a part.

pub mod cluster;
pub mod devices;
pub mod fixture;
pub mod judge;
pub mod layout;
pub mod objects;
pub mod process;
pub mod tools;
pub mod tree;
pub mod workloads;
