//! The function that a program calls for a ladder, and where its counts are known only at run time.
//!
//! `claim.ts` picks a claim by its count. Where that does not tell the claim, `lookup.ts` finds a pod's
//! claims in a listing. Both end with `pod.ts`.
//!
//! A helper is a stored format. Only `--refresh` edits its file again, and later runs rely on its stamp
//! and on this: it takes a workload and returns it, with every limit for its resource made a claim.

mod evaluate;
mod files;
mod listed;
mod listing;
mod selectors;
mod source;
mod stored;
mod table;
mod wanted;

pub(super) use files::{EarlierHelpers, HelperFiles, RefreshedHelpers};
pub(super) use listed::{pod_limits, remove_limits};
pub(super) use listing::{ListedClaim, Listing, PodLimits};
pub(super) use selectors::lost_selectors;
pub(super) use source::{Helper, PHASES, camel_case};
pub(super) use stored::{StoredHelper, StoredHelpers};
pub(super) use table::{device_of, nic_of_class, spec_of};
pub(super) use wanted::helpers;
