//! One pod spec that asks for accelerators, with what is known around it.

use std::path::Path;

use serde_json::Value;

use crate::catalog::{Device, Kind};
use crate::config::Settings;
use crate::model::DataPath;

pub struct AssessedPod<'a> {
    /// The object that is applied; all paths start here.
    pub object: &'a Value,
    pub kind: &'a Kind,
    pub spec: &'a DataPath,
    /// The containers with a limit.
    pub containers: Vec<&'a DataPath>,
    /// Each once.
    pub devices: Vec<&'a Device<'a>>,
    /// The namespaces that it may end up in; empty if that could be any.
    pub namespaces: &'a [String],
    pub file: &'a Path,
    pub settings: &'a Settings,
}

impl<'a> AssessedPod<'a> {
    pub(super) fn class(&self, device: &'a Device) -> &'a str {
        self.settings.claims.class(device)
    }
}
