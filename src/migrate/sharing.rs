//! Decides how a pod that shares a GPU claims it.
