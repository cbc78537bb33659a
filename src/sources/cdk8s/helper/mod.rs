//! The function that a program calls where its counts are known only at run time.
//!
//! A helper is a stored format. Its file is never edited again, and later runs rely on its stamp and
//! on this: it takes a workload and returns it, with every limit for its resource made a claim.

mod files;
mod source;
mod table;

pub(super) use files::HelperFiles;
pub(super) use source::{Helper, PHASES, camel_case};
pub(super) use table::DeviceTable;
