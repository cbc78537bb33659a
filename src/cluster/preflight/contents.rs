//! What one file, overlay, chart or release would put on a cluster.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cluster::activity::{BUILT_IN, BuiltIn, Quota};
use crate::cluster::fit::Verdict;
use crate::cluster::objects::decode;
use crate::cluster::together::{LeftOut, PlannedWorkload, PodGroup};
use crate::deploy::Deployers;
use crate::migrate::SIDES;
use crate::migrate::hazards::Clusters;
use crate::model::{Data, DataPath, Workload};
use crate::render::bundle::Origin;
use crate::render::cdk8s::interpreter::STAND_IN;
use crate::render::{Bundle, Object};
use crate::repository::Repository;

pub struct BundleContents {
    /// Its file or folder, as it is shown.
    pub path: PathBuf,
    pub form: BundleForm,
    /// Where a deployer is seen to send it.
    pub clusters: Clusters,
    /// For a chart that no deployer installs: the name of the release that it is rendered as.
    assumed_release: Option<String>,
    pub workloads: Vec<DeclaredWorkload>,
    pub quotas: Vec<Quota>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum BundleForm {
    Manifest,
    /// A file that declares releases of charts.
    Release,
    /// An overlay, a chart or a program.
    Folder,
}

pub struct DeclaredWorkload {
    pub planned: PlannedWorkload,
    /// Where it starts in its file.
    pub offset: usize,
    /// Whether a second apply would meet the same object.
    pub has_fixed_name: bool,
    pub built_in: Option<&'static BuiltIn>,
    /// The container and the resource of each limit for an extended resource that it still has.
    pub limits: Vec<(String, String)>,
}

impl BundleContents {
    /// Without its workloads.
    pub fn of(bundle: &Bundle, repository: &Repository, deployers: &Deployers) -> Self {
        let is_written = |object: &Object| matches!(object.origin, Origin::Yaml { .. });
        let form = match repository.has(&bundle.path) {
            true if bundle.objects.iter().all(is_written) => BundleForm::Manifest,
            true => BundleForm::Release,
            false => BundleForm::Folder,
        };
        // One outside PATH is not part of this apply, and counts as the cluster has it.
        let is_quota = |it: &&Object| {
            it.value["kind"] == "ResourceQuota"
                && (repository.in_scope(&bundle.path) || repository.in_scope(&it.path))
                && it.root().key("spec").doubt_within().is_none()
        };
        let quotas = bundle.objects.iter().filter(is_quota);
        // The folder of an overlay says nothing, since another cluster may build one above it.
        let clusters = match repository.kustomization_in(&bundle.path) {
            Some(kustomization) => deployers.clusters_of(&kustomization).cloned(),
            None => {
                deployers.clusters_of(&bundle.path).cloned().or_else(|| of_all(bundle, deployers))
            }
        };
        let is_chart = clusters.is_none() && repository.has(&bundle.path.join("Chart.yaml"));
        let folder = repository.root().join(&bundle.path);
        Self {
            assumed_release: folder
                .file_name()
                .filter(|_| is_chart)
                .map(|it| it.display().to_string()),
            path: repository.display(&bundle.path),
            form,
            clusters: clusters.unwrap_or_default(),
            workloads: Vec::new(),
            quotas: quotas.filter_map(|quota| decode(quota.value.clone()).ok()).collect(),
        }
    }

    /// For a workload that no source renders.
    pub fn unrendered(
        workload: &Workload,
        verdict: &Verdict,
        path: &Path,
        deployers: &Deployers,
    ) -> Self {
        let Workload { kind, name, namespace, location, extent } = workload;
        let planned = PlannedWorkload {
            kind: kind.clone(),
            name: name.clone(),
            namespace: namespace.clone(),
            path: path.display().to_string(),
            left_out: left_out(verdict),
            ..PlannedWorkload::default()
        };
        let (offset, limits) = (extent.start, Vec::new());
        Self {
            path: path.to_owned(),
            form: BundleForm::Manifest,
            assumed_release: None,
            clusters: deployers.clusters_of(&location.path).cloned().unwrap_or_default(),
            workloads: vec![DeclaredWorkload {
                planned,
                offset,
                has_fixed_name: false,
                built_in: None,
                limits,
            }],
            quotas: Vec::new(),
        }
    }
}

/// The clusters that each of its files reaches.
fn of_all(bundle: &Bundle, deployers: &Deployers) -> Option<Clusters> {
    let each = bundle.objects.iter().map(|object| deployers.clusters_of(&object.path).cloned());
    each.reduce(|some, others| Some(&some? & &others?))?
}

impl DeclaredWorkload {
    pub fn of(
        object: &Object,
        bundle: &BundleContents,
        path: String,
        verdict: &Verdict,
        groups: Vec<PodGroup>,
    ) -> Self {
        let (value, root) = (&object.value, object.root());
        let (kind, name) = (value["kind"].text(), value.name());
        let has_fixed_name = root.keys("metadata.name").literal().is_some();
        let name_parts = match (root.object_name().doubt(), &bundle.assumed_release) {
            (Some(_), _) => Some(name.split(STAND_IN).map(str::to_owned).collect()),
            (None, Some(release)) => {
                let rest = name.strip_prefix(release).filter(|rest| !rest.is_empty());
                Some(vec![rest.unwrap_or(name).to_owned()])
            }
            (None, None) => None,
        };
        let is_assumed = |namespace: &&str| {
            bundle.assumed_release.is_some() && *namespace == PlannedWorkload::DEFAULT_NAMESPACE
        };
        let namespace = root.keys("metadata.namespace").literal().filter(|it| !is_assumed(it));
        let left_out = left_out(verdict);
        let planned = PlannedWorkload {
            kind: kind.to_owned(),
            name: name.to_owned(),
            name_parts,
            namespace: namespace.map(str::to_owned),
            path,
            groups: if left_out.is_none() { groups } else { Vec::new() },
            left_out,
            ..PlannedWorkload::default()
        };
        Self {
            planned,
            offset: object.extent.start,
            has_fixed_name,
            built_in: BUILT_IN.iter().find(|it| it.kind == kind && it.group == value.group()),
            limits: extended_resources(value),
        }
    }
}

fn extended_resources(object: &Value) -> Vec<(String, String)> {
    let mut found = Vec::new();
    DataPath::walk(object, &mut |at, resources| {
        if at.last_key() == Some("resources") {
            let container = at.parent().get(object)["name"].text();
            let names =
                SIDES.iter().flat_map(|side| resources[side].entries()).map(|(name, _)| name);
            found.extend(
                names.filter(|it| it.contains('/')).map(|it| (container.to_owned(), it.clone())),
            );
        }
    });
    found
}

fn left_out(verdict: &Verdict) -> Option<LeftOut> {
    match verdict {
        Verdict::Fits(_) => None,
        Verdict::Never(_) => Some(LeftOut::FitsNowhere),
        Verdict::Unknown(_) => Some(LeftOut::FitIsUnknown),
    }
}
