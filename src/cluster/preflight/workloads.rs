//! Finds the workloads of a repository with their claims, and judges each.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use super::claims::Claims;
use super::contents::{BundleContents, DeclaredWorkload};
use super::examiner::{Examiner, refused};
use super::origins::{Identity, Origins};
use crate::cluster::Inventory;
use crate::cluster::fit::{Judge, Verdict};
use crate::config::Config;
use crate::model::{Data, Finding, Plan, Workload};
use crate::render::Bundle;
use crate::render::bundle::Object;
use crate::repository::{Repository, Topics};
use crate::sources::Sources;

const NOT_RENDERED: &str =
    "its pods are not known offline; pipe the rendered manifests through `gpu2dra preflight -`";

pub struct Row {
    pub kind: String,
    pub name: String,
    pub path: String,
    pub verdict: Verdict,
    /// The overlay or chart that it was judged in, where others give another verdict.
    pub variant: Option<String>,
}

/// The rows are sorted by file.
pub fn judge(
    inventory: &Inventory,
    repository: &Repository,
    config: &Config,
    plan: &Plan,
) -> Result<(Vec<Row>, Vec<BundleContents>)> {
    let migrated = repository.with_fixes(plan.migrations.iter().map(|migration| &migration.fix))?;
    let sources = Sources::discover(&migrated, config, None);
    let bundles = sources.bundles(Topics::ACCELERATOR | Topics::DRA);
    let mut examiner = Examiner {
        inventory,
        config,
        judge: Judge::new(inventory, &config.catalog),
        bundles: &bundles,
        claims: Claims::of(&bundles),
        refusals: plan
            .refused
            .iter()
            .map(|refusal| ((&refusal.workload).into(), &refusal.findings[0]))
            .collect(),
    };
    let display = |path: &Path| repository.display(path).display().to_string();
    let row = |Identity { kind, name, path }: Identity, verdict, variant| Row {
        kind: kind.to_owned(),
        name: name.to_owned(),
        path: display(path),
        verdict,
        variant,
    };

    let (mut rows, mut judged, mut contents) = (Vec::new(), Vec::new(), Vec::new());
    for (index, bundle) in bundles.iter().enumerate() {
        let is_asked = |object: &&Object| {
            repository.in_scope(&bundle.path) || repository.in_scope(&object.path)
        };
        let mut of_bundle = BundleContents::of(bundle, &migrated, &sources.deployers);
        for object in bundle.objects.iter().filter(is_asked) {
            let Some((verdict, groups)) = examiner.verdict(object, index) else { continue };
            let path = display(&object.path);
            let declared = DeclaredWorkload::of(object, &of_bundle, path, &verdict, groups);
            of_bundle.workloads.push(declared);
            let variant = (*bundle.path != *object.path).then(|| display(&bundle.path));
            rows.push(row(Identity::of(object), verdict, variant));
            judged.push((object, bundle));
        }
        contents.push(of_bundle);
    }
    for (workload, refusal) in unjudged(plan, &judged) {
        tracing::debug!("preflight: no source renders {} {}", workload.kind, workload.name);
        let verdict = refused(Verdict::Unknown(NOT_RENDERED.into()), refusal);
        let path = repository.display(&workload.location.path);
        contents.push(BundleContents::unrendered(workload, &verdict, &path, &sources.deployers));
        rows.push(row(workload.into(), verdict, None));
    }
    Ok((merge_variants(rows), contents))
}

/// What the plan knows of and no source could render, each with its refusal if it has one.
fn unjudged<'p>(
    plan: &'p Plan,
    judged: &[(&'p Object, &'p Bundle)],
) -> Vec<(&'p Workload, Option<&'p Finding>)> {
    let migrated = plan.migrations.iter().flat_map(|migration| &migration.workloads);
    let mut all: Vec<_> = (migrated.map(|workload| (workload, None)))
        .chain(plan.refused.iter().map(|refusal| (&refusal.workload, refusal.findings.first())))
        .collect();
    let names: HashSet<_> = (judged.iter())
        .filter(|(object, _)| object.root().object_name().doubt().is_none())
        .map(|(object, _)| (object.value["kind"].text(), object.value.name()))
        .collect();
    all.retain(|(workload, _)| !names.contains(&(&workload.kind, &workload.name)));
    // A release that can be migrated is judged through the workloads that it makes.
    let files: HashSet<&Path> =
        judged.iter().flat_map(|(object, bundle)| [&*object.path, &*bundle.path]).collect();
    all.retain(|(workload, refusal)| {
        workload.kind != "Release" || refusal.is_some() || !files.contains(&*workload.location.path)
    });
    let mut left: Origins<()> = all.iter().map(|(workload, _)| ((*workload).into(), ())).collect();
    judged.iter().for_each(|(object, bundle)| left.remove_near(object, bundle));
    all.retain(|(workload, _)| left.get((*workload).into()).is_some());
    all
}

/// A base that several overlays use gets one row for each verdict.
fn merge_variants(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by(|a, b| a.path.cmp(&b.path));
    let mut seen = HashSet::new();
    rows.retain_mut(|row| {
        let key = (row.path.clone(), row.kind.clone(), row.name.clone(), row.verdict.clone());
        let is_kept = seen.insert(key) || row.variant.is_none();
        row.variant.take_if(|folder| Path::new(&row.path).starts_with(folder));
        is_kept
    });
    rows
}
