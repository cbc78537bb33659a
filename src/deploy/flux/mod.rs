//! Flux: its Kustomizations and HelmReleases.

mod helm_release;
mod kustomization;
mod source;

pub use helm_release::release;
pub use kustomization::{
    bootstrapped_cluster, deliveries, is_bootstrap, lacks_variables, sync_path,
};

pub const HELM_GROUP: &str = "helm.toolkit.fluxcd.io";
pub const SOURCE_GROUP: &str = "source.toolkit.fluxcd.io";
