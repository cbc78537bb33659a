//! Other sources see a release's values as loose limits. Those findings give way to the release's own.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::documents::Documents;
use super::installation::Installation;
use crate::deploy::{ChartSource, Deployer, Release, ValuesLayer, ValuesOrigin};
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART};
use crate::migrate::{Context, limits_in};
use crate::model::{DataPath, Finding, Plan};
use crate::text::Span;

#[derive(Default)]
pub struct Accounts(HashMap<Arc<Path>, Accounted>);

/// The text that the releases account for, in one file.
#[derive(Default)]
struct Accounted {
    parts: Vec<Span>,
    /// Parameters or patches that compute a limit. Other sources report it anywhere in their object.
    computed: Vec<Span>,
    /// Patches of a kustomization that only take limits away, and name them to test them first.
    removals: Vec<Span>,
}

fn removing_patches(release: &Installation) -> Vec<Span> {
    let parsed = release.documents.get(&release.release.declaration);
    let Some(parsed) = parsed.filter(|_| release.shares_patches()) else {
        return Vec::new();
    };
    let removing = release.patches().unwrap_or_default().iter().filter(|patch| {
        let limits = patch.limits(&release.cx.config.catalog);
        !limits.is_empty() && limits.iter().all(|(_, count)| count.is_null())
    });
    removing.filter_map(|patch| parsed.tree.value_span(&patch.at)).collect()
}

impl Accounts {
    pub fn of(releases: &[Installation]) -> Self {
        let mut accounts = Self::default();
        for installation @ Installation { cx, documents, release, .. } in releases {
            let declared = accounts.0.entry(release.declaration.file.path.clone()).or_default();
            declared.removals.extend(removing_patches(installation));
            // An Application's other sources may be charts of this repository.
            if release.deployer != Deployer::ArgoCd {
                declared.parts.push(documents.extent(&release.declaration));
            }
            release.values.iter().for_each(|layer| accounts.add_limits(cx, documents, layer));
        }
        accounts
    }

    /// A chart of this repository is rendered with these values, and accounts for their limits. A
    /// file that holds nothing but values is the chart's own already.
    pub fn of_local_releases<'d>(
        cx: &Context,
        documents: &Documents<'d>,
        releases: &'d [Release],
    ) -> Self {
        let mut accounts = Self::default();
        let local = releases.iter().filter(|it| matches!(it.chart, ChartSource::Local(_)));
        for layer in local.flat_map(|release| &release.values) {
            if !matches!(&layer.origin, ValuesOrigin::Mapping(written) if written.at.0.is_empty()) {
                accounts.add_limits(cx, documents, layer);
            }
        }
        accounts
    }

    fn add_limits<'d>(&mut self, cx: &Context, documents: &Documents<'d>, layer: &'d ValuesLayer) {
        let limits = limits_in(&layer.data, &cx.config.catalog);
        let places = limits.iter().map(|at| documents.locate_in(layer, at));
        let string = match &layer.origin {
            ValuesOrigin::Text { string, .. } => Some(documents.locate(string, &DataPath::ROOT)),
            _ => None,
        };
        for place in places.chain(string) {
            let file = self.0.entry(place.path).or_default();
            match layer.origin {
                ValuesOrigin::Computed(_) => file.computed.push(place.span),
                _ => file.parts.push(place.span),
            }
        }
    }

    /// Only in the files that `is_concerned` accepts.
    pub fn drop_from(&self, plan: &mut Plan, is_concerned: &dyn Fn(&Path) -> bool) {
        let is_repeat = |finding: &Finding| {
            let path = &finding.location.path;
            self.0.get(path).is_some_and(|file| file.covers(finding) && is_concerned(path))
        };
        plan.findings.retain(|finding| !is_repeat(finding));
        plan.refused.retain_mut(|refusal| {
            refusal.findings.retain(|finding| !is_repeat(finding));
            !refusal.findings.is_empty()
        });
    }
}

impl Accounted {
    fn covers(&self, finding: &Finding) -> bool {
        let is_within = |parts: &[Span]| parts.iter().any(|it| it.contains(finding.location.span));
        if [&EXTERNAL_CHART, &EMBEDDED_LIMIT].contains(&finding.rule) {
            return is_within(&self.parts)
                || self.computed.iter().any(|place| finding.extent.contains(*place));
        }
        finding.rule.id == "kustomize-build"
            && finding.message.starts_with("this patch sets a limit")
            && is_within(&self.removals)
    }
}
