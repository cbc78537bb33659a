//! Which workloads of a repository run side by side. Overlays of one base, the values of one chart
//! and the folders of different clusters are alternatives, and are never added up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::contents::{BundleContents, BundleForm, DeclaredWorkload};
use crate::cluster::together::WorkloadSet;

/// By custom, each folder in one of these is for another cluster.
const TARGET_FOLDERS: [&str; 5] = ["clusters", "environments", "envs", "overlays", "stages"];

/// Bundles that are known to be applied together.
struct Unit<'c> {
    name: String,
    /// The cluster or environment that it is for, if that shows.
    target: Option<&'c str>,
    bundles: Vec<&'c BundleContents>,
}

/// Two bundles that have one of these in common are alternatives.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark<'c> {
    /// A kind, a namespace and a name.
    Object(&'c str, &'c str, &'c str),
    /// A file, and an offset in it.
    Source(&'c str, usize),
    Folder(&'c Path),
}

pub struct Sets<'c> {
    pub units: Vec<WorkloadSet<'c>>,
    /// For each target: the largest of its alternatives with all the rest, and the units in that sum.
    pub sums: Vec<(WorkloadSet<'c>, Vec<usize>)>,
}

pub fn of(bundles: &[BundleContents]) -> Sets<'_> {
    let mut units = units(bundles);
    units.retain(|unit| unit.workloads().next().is_some());
    units.sort_by(|a, b| a.name.cmp(&b.name));
    for namesakes in units.chunk_by_mut(|a, b| a.name == b.name).filter(|it| it.len() > 1) {
        namesakes.iter_mut().zip(1..).for_each(|(unit, n)| unit.name += &format!(" (variant {n})"));
    }
    let mut largest_first = Vec::from_iter(0..units.len());
    largest_first
        .sort_by_cached_key(|unit| Reverse((units[*unit].bundles.len(), units[*unit].size())));
    let mut by_target = BTreeMap::<_, Vec<_>>::new();
    largest_first
        .iter()
        .for_each(|unit| by_target.entry(units[*unit].target).or_default().push(*unit));
    let anywhere = by_target.remove(&None).unwrap_or_default();
    if by_target.is_empty() {
        by_target.insert(None, Vec::new());
    }
    let sum = |(target, mut parts): (Option<&str>, Vec<usize>)| {
        let mut taken = HashSet::new();
        parts.extend(&anywhere);
        parts.retain(|unit| {
            let marks = Vec::from_iter(units[*unit].bundles.iter().flat_map(|it| marks(it)));
            let is_new = marks.iter().all(|mark| !taken.contains(mark));
            taken.extend(marks.into_iter().filter(|_| is_new));
            is_new
        });
        let name = target.map_or("everything".into(), |target| format!("everything for {target}"));
        let bundles = Vec::from_iter(parts.iter().flat_map(|unit| &units[*unit].bundles).copied());
        (parts.len() > 1).then(|| (set(name, &bundles, false), parts))
    };
    Sets {
        sums: by_target.into_iter().filter_map(sum).collect(),
        units: units.iter().map(|unit| set(unit.name.clone(), &unit.bundles, true)).collect(),
    }
}

/// What a deployer sends to one cluster, the plain manifests of one target, or else a single bundle.
fn units(bundles: &[BundleContents]) -> Vec<Unit<'_>> {
    let (mut units, mut gathered) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for bundle in bundles {
        let target = target_by_folder(&bundle.path);
        for cluster in &bundle.clusters {
            gathered
                .entry((format!("the cluster {cluster}"), Some(&**cluster)))
                .or_default()
                .push(bundle);
        }
        if bundle.clusters.is_empty() && bundle.form == BundleForm::Manifest {
            let name =
                target.map_or("the manifests".into(), |it| format!("the manifests for {it}"));
            gathered.entry((name, target)).or_default().push(bundle);
        } else if bundle.clusters.is_empty() {
            units.push(Unit { name: shown(&bundle.path), target, bundles: vec![bundle] });
        }
    }
    for ((name, target), bundles) in gathered {
        units.extend(Unit { name, target, bundles }.without_alternatives());
    }
    units
}

impl<'c> Unit<'c> {
    /// Splits off the bundles that have an alternative in it. A manifest takes its folder along, since
    /// `prod/` and `test/` need not have all their files in common.
    fn without_alternatives(self) -> Vec<Self> {
        let Self { name, target, bundles } = self;
        let folder = |bundle: &'c BundleContents| {
            bundle.path.parent().filter(|_| bundle.form == BundleForm::Manifest)
        };
        let mut holders = HashMap::<Mark, BTreeSet<usize>>::new();
        for (index, bundle) in bundles.iter().enumerate() {
            // One cluster can run two overlays of a base, under different names.
            let counts = |mark: &Mark| {
                bundle.form != BundleForm::Folder || !matches!(mark, Mark::Source(..))
            };
            for mark in marks(bundle).filter(counts) {
                holders.entry(mark).or_default().insert(index);
            }
        }
        let (mut alone, mut folders) = (HashSet::new(), HashSet::new());
        for rivals in holders.values().filter(|rivals| rivals.len() > 1) {
            let mut by_folder = HashMap::<_, Vec<usize>>::new();
            rivals
                .iter()
                .for_each(|it| by_folder.entry(folder(bundles[*it])).or_default().push(*it));
            folders.extend(by_folder.keys().flatten().filter(|_| by_folder.len() > 1).copied());
            alone.extend(
                by_folder
                    .into_iter()
                    .filter(|(it, all)| it.is_none() || all.len() > 1)
                    .flat_map(|it| it.1),
            );
        }
        let mut parts = BTreeMap::<_, Vec<_>>::new();
        for (index, bundle) in bundles.into_iter().enumerate() {
            let key = match folder(bundle).filter(|folder| folders.contains(folder)) {
                _ if alone.contains(&index) => (shown(&bundle.path), Some(index)),
                Some(folder) => (shown(folder), None),
                None => (name.clone(), None),
            };
            parts.entry(key).or_default().push(bundle);
        }
        parts.into_iter().map(|((name, _), bundles)| Self { name, target, bundles }).collect()
    }

    fn workloads(&self) -> impl Iterator<Item = &'c DeclaredWorkload> {
        self.bundles.iter().flat_map(|bundle| &bundle.workloads)
    }

    /// In devices.
    fn size(&self) -> usize {
        let groups = self.workloads().flat_map(|workload| &workload.planned.groups);
        groups
            .map(|it| it.size().saturating_mul(it.replicas.expected))
            .fold(0, usize::saturating_add)
    }
}

fn set<'c>(
    name: String,
    bundles: &[&'c BundleContents],
    is_applied_together: bool,
) -> WorkloadSet<'c> {
    // Of an object that one bundle has twice, the later is what stays applied.
    let mut seen = HashSet::new();
    let last_first = bundles.iter().flat_map(|bundle| &bundle.workloads).rev();
    let kept = last_first.filter(|workload| identity(workload).is_none_or(|it| seen.insert(it)));
    let mut workloads = Vec::from_iter(kept.map(|workload| &workload.planned));
    workloads.reverse();
    let quotas = bundles.iter().flat_map(|bundle| &bundle.quotas).collect();
    WorkloadSet { name, workloads, quotas, is_applied_together }
}

fn marks(bundle: &BundleContents) -> impl Iterator<Item = Mark<'_>> {
    let sources = bundle.workloads.iter().map(|it| Mark::Source(&it.planned.path, it.offset));
    let is_built = bundle.form == BundleForm::Folder && !bundle.workloads.is_empty();
    let folder = is_built.then_some(Mark::Folder(&bundle.path));
    let quotas =
        bundle.quotas.iter().map(|it| Mark::Object("ResourceQuota", &it.namespace, &it.name));
    let quotas = quotas.filter(|_| bundle.form == BundleForm::Manifest);
    bundle.workloads.iter().filter_map(identity).chain(quotas).chain(sources).chain(folder)
}

fn identity(workload: &DeclaredWorkload) -> Option<Mark<'_>> {
    let planned = &workload.planned;
    workload
        .has_fixed_name
        .then(|| Mark::Object(&planned.kind, planned.likely_namespace(), &planned.name))
}

/// The `prod` of `apps/chat/overlays/prod`, or the `prod.yaml` of `envs/prod.yaml`.
fn target_by_folder(path: &Path) -> Option<&str> {
    let mut names = path.iter().filter_map(|name| name.to_str());
    names.find(|name| TARGET_FOLDERS.contains(name))?;
    names.next().filter(|name| !["base", "common"].contains(name))
}

fn shown(path: &Path) -> String {
    if path.as_os_str().is_empty() { ".".into() } else { path.display().to_string() }
}
