//! Keeps a pod's GPUs and NICs aligned, or says that they no longer are.

mod audit;
mod limits;
mod machines;
mod rewrite;

use tracing::debug;

use super::context::Context;
use super::hazards::NIC_ALIGNMENT;
use super::outcome::Migrated;
use super::pod::PodPlan;
use super::subject::Subject;
use crate::model::{Data, Problem};
use limits::NicLimit;
use machines::Footprint;

/// `migrated` has the audited GPU claims of `pods`, in templates whose names start with `owner`.
pub(super) fn align(
    cx: &Context,
    subject: Subject,
    pods: &[PodPlan],
    owner: &str,
    migrated: &mut Migrated,
) -> Result<(), Problem> {
    for pod in pods {
        let (claimed, kept): (Vec<_>, Vec<_>) = limits::of(subject, pod.site, &cx.config.nics)
            .partition(|limit| subject.settings.align_nics && limit.class().is_some());
        let unaligned = kept.iter().find(|limit| {
            let footprint = Footprint::of(pod, limit, &migrated.object);
            debug!("`{}` stays a limit, and the pod takes {footprint:?}", limit.resource);
            footprint != Footprint::WholeNode
        });
        migrated.problems.extend(unaligned.map(lost_alignment));
        if !claimed.is_empty() {
            let before = (migrated.object.clone(), migrated.templates.clone());
            rewrite::pod(subject, pod, &claimed, owner, migrated)?;
            audit::pod(pod.site, &claimed, (&before.0, &before.1), migrated, &cx.config.nics)?;
        }
    }
    if subject.settings.align_nics {
        drop_replaced_templates(pods, migrated);
    }
    Ok(())
}

fn lost_alignment(limit: &NicLimit) -> Problem {
    let resource = limit.resource;
    let message = format!(
        "`{resource}` stays a limit, so the pod may get NICs that are far from the GPUs that it claims"
    );
    let help = match limit.class() {
        Some(_) => "pass `--align-nics` to claim them together",
        None => {
            "give it a `class` under `[[nics]]` in gpu2dra.toml, and pass `--align-nics` to claim them together"
        }
    };
    Problem::new(&NIC_ALIGNMENT, limit.at.clone(), message, help)
}

/// Pods may have shared a template for their GPUs, so it goes only once all of them are rewritten.
fn drop_replaced_templates(pods: &[PodPlan], migrated: &mut Migrated) {
    let Migrated { object, templates, .. } = migrated;
    let entries = || pods.iter().flat_map(|pod| pod.site.claims().get(object).items());
    templates.retain(|template| {
        template["kind"] != "ResourceClaimTemplate"
            || entries().any(|entry| entry["resourceClaimTemplateName"] == template.name())
    });
}
