//! Fills shared GPUs with migrated pods.
