//! One folder on its way to a cluster.

use std::sync::Arc;

use super::variables::Variables;
use crate::model::Unknown;
use crate::render::kustomize::Overlay;

pub struct Delivery {
    pub overlay: Arc<Overlay>,
    /// `None` where it cannot be told.
    pub cluster: Option<Arc<str>>,
    /// For objects that name none.
    pub default_namespace: Option<String>,
    /// `None` where nothing is substituted.
    pub variables: Option<Variables>,
    /// An AppProject that does not admit templates.
    pub project_obstacle: Option<Arc<Unknown>>,
    /// Globs that a new file may not match.
    pub file_obstacle: Option<Unknown>,
    /// False for a build that no deployer is seen to ask for.
    pub is_declared: bool,
}

impl Delivery {
    pub fn new(overlay: Overlay, cluster: Option<Arc<str>>) -> Self {
        Self {
            overlay: Arc::new(overlay),
            cluster,
            default_namespace: None,
            variables: None,
            project_obstacle: None,
            file_obstacle: None,
            is_declared: true,
        }
    }
}
