//! `gpu2dra review` against forges on loopback.

mod change;
mod charts;
mod faults;
mod mock;
mod reruns;
mod since;
mod slips;
mod suggestions;
mod untrusted;
mod wording;
