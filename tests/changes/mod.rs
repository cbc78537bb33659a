//! Changing a workload that has been migrated: resizing it, refreshing it, and pruning its old templates.

mod overlays;
mod prune;
mod refresh;
mod resize;
mod workload;
