//! The function that a program calls for a ladder, and where its counts are known only at run time.
//!
//! A helper is a stored format. Only `--refresh` edits its file again, and later runs rely on its stamp
//! and on this: it takes a workload and returns it, with every limit for its resource made a claim.

mod evaluate;
mod files;
mod source;
mod stored;
mod table;
mod wanted;

pub(super) use files::{HelperFiles, RefreshedHelpers};
pub(super) use source::{Helper, PHASES, camel_case};
pub(super) use stored::{StoredHelper, StoredHelpers, spec_of};
pub(super) use table::device_of;
pub(super) use wanted::helpers;
