//! Claims that hold GPUs together with the NICs beside them.
