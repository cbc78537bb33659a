//! Sees to it that a new template is deployed with its workload.

use std::collections::HashMap;
use std::path::Path;

use crate::deploy::Deployers;
use crate::migrate::findings::EMBEDDED_LIMIT;
use crate::migrate::{Context, Migrated};
use crate::model::{Data, DataPath, Finding, Plan, Refusal, rules};
use crate::render::kustomize::Workspace;
use crate::repository::Topics;
use crate::text::Span;

rules! {
    /// Argo CD would refuse to deploy the ResourceClaimTemplate of this workload.
    ///
    /// The Application that deploys it belongs to an AppProject whose `namespaceResourceWhitelist`
    /// lacks the kind, or whose `namespaceResourceBlacklist` has it. The whole sync would fail. Admit
    /// the kind ResourceClaimTemplate of the group `resource.k8s.io`, let Argo CD apply the project,
    /// and run gpu2dra again.
    TEMPLATE_NOT_ADMITTED = error "template-not-admitted";
}

/// Whatever selects the workload by its labels, such as `kubectl apply -l`, then takes its templates too.
pub fn label_templates(migrated: &mut Migrated) {
    let labels = &migrated.object["metadata"]["labels"];
    for template in migrated.templates.iter_mut().filter(|_| labels.entries().next().is_some()) {
        if let Some(metadata) = template["metadata"].as_object_mut() {
            let position = metadata.keys().take_while(|key| *key != "annotations").count();
            metadata.shift_insert(position, "labels".into(), labels.clone());
        }
    }
}

/// Gives up each migration whose templates an AppProject keeps out.
pub fn refuse_unadmitted(deployers: &Deployers, plan: &mut Plan) {
    for migration in std::mem::take(&mut plan.migrations) {
        let mut files = migration.workloads.iter().map(|workload| &workload.location.path);
        let Some(why) = files.find_map(|file| deployers.obstacle_for(file)) else {
            plan.migrations.push(migration);
            continue;
        };
        plan.refuse(migration, |limit| {
            let finding =
                Finding::new(&TEMPLATE_NOT_ADMITTED, limit, why.cause.clone(), why.help.clone());
            why.location.iter().fold(finding, |it, list| it.with_related(list.clone(), "set here"))
        });
    }
}

/// To the source that has a deployer's file, a limit in its patches is only text. The Kustomize
/// source has followed those patches, and reports on them.
pub fn drop_findings_in_patches(cx: &Context, deployers: &Deployers, plan: &mut Plan) {
    if deployers.overlays.is_empty() {
        return;
    }
    let workspace = Workspace::new(cx.repository, &cx.config.catalog);
    let mut followed: HashMap<&Path, Vec<Span>> = HashMap::new();
    let has_limit = |path| cx.repository.mentions(path, Topics::ACCELERATOR);
    for overlay in deployers.overlays.iter().filter(|it| has_limit(&it.declaration.file)) {
        let entries = overlay.written_patches(&workspace).into_iter();
        let extents = entries.map(|entry| workspace.locate(&entry, &DataPath::ROOT).1);
        followed.entry(&overlay.declaration.file).or_default().extend(extents);
    }
    followed.values_mut().for_each(|extents| extents.sort_by_key(|extent| extent.start));
    let is_followed = |Finding { location, .. }: &Finding| {
        let extents = followed.get(&*location.path).map_or(&[][..], Vec::as_slice);
        let before = &extents[..extents.partition_point(|it| it.start <= location.span.start)];
        before.last().is_some_and(|extent| location.span.start < extent.end)
    };
    plan.findings.retain(|finding| finding.rule != &EMBEDDED_LIMIT || !is_followed(finding));
    plan.refused.retain(|Refusal { workload, findings, .. }| {
        !(workload.kind.starts_with("Application") && findings.iter().all(is_followed))
    });
}
