//! What deployers mean for the plan of every source.

use std::collections::HashMap;
use std::path::Path;

use crate::deploy::Deployers;
use crate::migrate::Context;
use crate::migrate::findings::EMBEDDED_LIMIT;
use crate::model::{DataPath, Finding, Plan, rules};
use crate::render::kustomize::Workspace;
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
    if !plan.findings.iter().any(|finding| finding.rule == &EMBEDDED_LIMIT) {
        return;
    }
    let workspace = Workspace::new(cx.repository, &cx.config.catalog);
    let mut followed: HashMap<&Path, Vec<Span>> = HashMap::new();
    for overlay in &deployers.overlays {
        let entries = overlay.written_patches(&workspace).into_iter();
        let extents = entries.map(|entry| workspace.locate(&entry, &DataPath::ROOT).1);
        followed.entry(&overlay.declaration.file).or_default().extend(extents);
    }
    followed.values_mut().for_each(|extents| extents.sort_by_key(|extent| extent.start));
    plan.findings.retain(|Finding { rule, location, .. }| {
        let extents = followed.get(&*location.path).map_or(&[][..], Vec::as_slice);
        let before = &extents[..extents.partition_point(|it| it.start <= location.span.start)];
        *rule != &EMBEDDED_LIMIT || before.last().is_none_or(|it| it.end <= location.span.start)
    });
}
