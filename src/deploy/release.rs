//! One installation of a chart, whichever deployer makes it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use crate::migrate::hazards::Clusters;
use crate::model::{DataPath, Location, Unknown};
use crate::text::{SourceFile, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployer {
    Flux,
    ArgoCd,
    Helmfile,
    Kustomize,
    Wrapper,
    /// One that a row of the catalog describes, such as that of k3s. It applies no patches.
    Controller,
}

/// A HelmRelease that two clusters build with other patches or variables is two releases.
#[derive(Clone, Debug)]
pub struct Release {
    pub deployer: Deployer,
    /// Helm's release name.
    pub name: String,
    /// Where its pods go; `None` if that cannot be told.
    pub namespace: Option<String>,
    /// The HelmRelease, Application or HelmChart, or the entry of `releases`, `helmCharts` or
    /// `dependencies`, as it is written.
    pub declaration: Written,
    /// That object or entry after the patches and variables of whatever builds it.
    pub applied: Value,
    pub chart: ChartSource,
    /// Weakest first, without the chart's own defaults.
    pub values: Vec<ValuesLayer>,
    /// Values that cannot be had, such as a Secret, an encrypted file or `exec`.
    pub unknown_values: Vec<Unknown>,
    pub companion: Companion,
    /// What the AppProject of its Application keeps out.
    pub barred: Option<Arc<BarredKinds>>,
    /// For a dependency of a wrapper chart, the release that installs the wrapper.
    pub outer: Option<Arc<Release>>,
    /// `None` where that cannot be told.
    pub clusters: Option<Clusters>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChartSource {
    /// A folder of this repository with a Chart.yaml. Each dependency that is not at hand is a further
    /// release, of [`Deployer::Wrapper`], with the values that are below its key.
    Local(PathBuf),
    Remote {
        name: String,
        /// As written: exact, or a range.
        version: Option<String>,
        /// An `https://` repository, or the `oci://` reference that the name is appended to.
        repository: Option<String>,
    },
    Unknown(Unknown),
}

/// A place in a YAML document.
#[derive(Clone, Debug)]
pub struct Written {
    pub file: Arc<SourceFile>,
    pub document: Span,
    pub at: DataPath,
}

impl Written {
    pub fn join(&self, below: &DataPath) -> Self {
        Self { at: self.at.join(below), ..self.clone() }
    }
}

#[derive(Clone, Debug)]
pub struct ValuesLayer {
    /// As the chart gets them.
    pub data: Value,
    pub origin: ValuesOrigin,
}

#[derive(Clone, Debug)]
pub enum ValuesOrigin {
    /// Inline values, a values file, or a part of one.
    Mapping(Written),
    /// YAML inside the string at `string`; the values are at `within` in it.
    Text { string: Written, within: DataPath },
    /// Parameters, `set`, a `targetPath`, or what a patch or a template made of the values. They can
    /// be read, and not edited.
    Computed(Location),
}

/// How a new manifest gets deployed with a release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Companion {
    /// A manifest in `folder` is applied with the release.
    Folder {
        folder: PathBuf,
        /// It must list the manifest. Without one, a scan of the folder takes it.
        kustomization: Option<Arc<Path>>,
        /// The namespace that the build stamps on it.
        stamped_namespace: Option<String>,
        /// Whether the build adds a prefix or a suffix to its name.
        is_renamed: bool,
        /// What would leave it out or break it, such as Flux's ignore patterns or a patch for any kind.
        obstacle: Option<Unknown>,
    },
    /// The `templates/` of this wrapper chart.
    Chart(PathBuf),
    /// Only the chart's own values, or an edit of the declaration, can carry one.
    None,
}

/// The kinds of claims that an AppProject does not admit, each with the list that says so.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BarredKinds(pub Vec<(&'static str, Unknown)>);

impl BarredKinds {
    pub fn reason_for(&self, is_deployed: impl Fn(&str) -> bool) -> Option<&Unknown> {
        self.0.iter().find(|(kind, _)| is_deployed(kind)).map(|(_, why)| why)
    }
}

impl ValuesOrigin {
    /// The file that the values are in, or that they are computed from.
    pub fn path(&self) -> &Arc<Path> {
        match self {
            Self::Mapping(written) | Self::Text { string: written, .. } => &written.file.path,
            Self::Computed(location) => &location.path,
        }
    }
}

impl ChartSource {
    /// `chart` is a name, `alias/name` or a whole `oci://` reference.
    pub(super) fn remote(chart: &str, version: Option<String>, repository: Option<String>) -> Self {
        let (start, name) = chart.trim_end_matches('/').rsplit_once('/').unwrap_or(("", chart));
        let repository = match repository {
            _ if start.starts_with("oci://") => Some(start.into()),
            // Argo CD and helmfile write a registry without a scheme.
            Some(registry) if !registry.contains("://") => Some(format!("oci://{registry}")),
            other => other,
        };
        Self::Remote { name: name.into(), version, repository }
    }
}
