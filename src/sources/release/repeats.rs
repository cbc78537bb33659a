//! Other sources see a release's values as loose limits. Those findings give way to the release's own.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::installation::Installation;
use crate::deploy::{Deployer, ValuesOrigin, Written};
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART};
use crate::migrate::limits_in;
use crate::model::{DataPath, Finding, Plan};
use crate::text::Span;

/// The text that the releases account for, in one file.
#[derive(Default)]
struct Accounted {
    parts: Vec<Span>,
    /// Where values with a limit are computed. The limit itself is somewhere in the same object.
    computed: Vec<Span>,
    /// Patches of a kustomization that only take limits away, and name them to test them first.
    removals: Vec<Span>,
}

fn removing_patches(release: &Installation) -> Vec<Span> {
    let parsed = release.documents.get(&release.release.declaration);
    let Some(parsed) = parsed.filter(|_| release.release.deployer == Deployer::Kustomize) else {
        return Vec::new();
    };
    let removing = release.patches().unwrap_or_default().iter().filter(|patch| {
        let limits = patch.limits(&release.cx.config.catalog);
        !limits.is_empty() && limits.iter().all(|(_, count)| count.is_null())
    });
    removing.filter_map(|patch| parsed.tree.value_span(&patch.at)).collect()
}

pub fn drop_from(plan: &mut Plan, releases: &[Installation]) {
    let mut files: HashMap<Arc<Path>, Accounted> = HashMap::new();
    for installation @ Installation { cx, documents, release, .. } in releases {
        let removals = removing_patches(installation);
        files.entry(release.declaration.file.path.clone()).or_default().removals.extend(removals);
        let mut add = |written: &Written, span| {
            files.entry(written.file.path.clone()).or_default().parts.push(span)
        };
        // An Application's other sources may be charts of this repository.
        if release.deployer != Deployer::ArgoCd {
            add(&release.declaration, documents.extent(&release.declaration));
        }
        for layer in &release.values {
            let limits = limits_in(&layer.data, &cx.config.catalog);
            let places = limits.iter().map(|at| documents.locate_in(layer, at));
            let string = match &layer.origin {
                ValuesOrigin::Text { string, .. } => {
                    Some(documents.locate(string, &DataPath::ROOT))
                }
                _ => None,
            };
            for place in places.chain(string) {
                let file = files.entry(place.path).or_default();
                match layer.origin {
                    ValuesOrigin::Computed(_) => file.computed.push(place.span),
                    _ => file.parts.push(place.span),
                }
            }
        }
    }
    let is_repeat = |finding: &Finding| {
        let is_loose = [&EXTERNAL_CHART, &EMBEDDED_LIMIT].contains(&finding.rule);
        let file = files.get(&finding.location.path);
        let is_stray_patch = finding.rule.id == "kustomize-build"
            && finding.message.starts_with("this patch sets a limit");
        file.filter(|_| is_stray_patch)
            .is_some_and(|file| file.removals.iter().any(|it| it.contains(finding.location.span)))
            || file.filter(|_| is_loose).is_some_and(|file| {
                file.parts.iter().any(|part| part.contains(finding.location.span))
                    || file.computed.iter().any(|place| finding.extent.contains(*place))
            })
    };
    plan.findings.retain(|finding| !is_repeat(finding));
    plan.refused.retain_mut(|refusal| {
        refusal.findings.retain(|finding| !is_repeat(finding));
        !refusal.findings.is_empty()
    });
}
