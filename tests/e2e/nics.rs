//! Allocates GPUs with the NICs of their own PCIe roots.
