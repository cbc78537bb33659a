//! What `fence` does about each Xid.

use serde::Deserialize;

/// The `[fence]` table of `gpu2dra.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct FencePolicy {}
