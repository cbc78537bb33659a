//! Refreshes, resizes and rolls back a migrated workload.
