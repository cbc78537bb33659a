//! What a source hands over to be decided on.

use std::path::Path;

use serde_json::Value;

use crate::config::Settings;
use crate::model::{Data, DataPath, Unknowns};

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub object: &'a Value,
    /// What its renderer could not tell.
    pub unknowns: &'a Unknowns,
    /// The file that it is written in.
    pub file: &'a Path,
    pub settings: &'a Settings,
    /// The namespaces that it may end up in; empty if that could be any.
    pub namespaces: &'a [String],
    /// Goes into the names of its templates, to tell them from another workload's.
    pub salt: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub(super) fn has_unknown_namespace(&self) -> bool {
        self.unknowns.at(self.object, &DataPath::ROOT.keys("metadata.namespace")).is_some()
    }

    /// The namespace that the object names, if that is known.
    pub(super) fn namespace(&self) -> Option<&'a str> {
        self.object.namespace().filter(|_| !self.has_unknown_namespace())
    }
}
