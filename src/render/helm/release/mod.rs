//! What a release gives its templates: merged values, and objects such as `.Chart` and `.Capabilities`.

mod builtins;
mod coalesce;
mod layers;

pub use builtins::{has_api, top_level_objects};
pub use layers::{Layers, Release};
