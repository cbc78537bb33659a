//! A model of Kustomize: which kustomizations there are, and what each one builds.
//!
//! [`Graph`] finds the targets, and [`Builder::build`] builds one from the files of a [`Workspace`].
//! What is not modelled makes the fields that it can reach unknown. Left out, because no decision
//! reads them, are label selectors, the hashes of generated names and the built-in name references.

mod accumulation;
mod address;
mod build;
mod builder;
mod field_specs;
mod files;
mod generators;
mod graph;
mod keys;
mod overlay;
mod packed;
mod reach;
mod references;
mod resource;
mod resource_set;
mod selector;
mod stored;
mod target;
mod transform;
mod workspace;

pub use address::{Address, ListedPatch, ObjectOrigin};
pub use build::{Build, LOCAL_CONFIG};
pub use builder::Builder;
pub use graph::Graph;
pub use keys::{as_written, respell};
pub use overlay::{Contents, Overlay};
pub use reach::may_touch_devices;
pub use resource::{Lineage, Resource, ResourceId};
pub use selector::Selector;
pub use stored::StoredValue;
pub use target::Target;
pub use transform::{json_patch, merge, patches_of};
pub use workspace::{BY_HAND, Workspace};
