//! Generated templates that nothing names any more, in the places that only a release has: a chart's
//! extra objects, a wrapper's templates, the chart that helmfile adds, and names with a variable.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::examine::Verdict;
use super::installation::Installation;
use super::layers::Layers;
use super::names;
use super::present::{self, PresentTemplates};
use super::proposal::Proposal;
use super::values::Operation;
use crate::deploy::Companion;
use crate::dra::Generated;
use crate::migrate::Context;
use crate::migrate::claim_rules::{UNUSED_TEMPLATE, unused_template};
use crate::model::{Change, Data, DataPath, Finding, Location, Step};
use crate::repository::Topics;
use crate::text::{Edit, Span};

/// Warns of each, and with `--prune` proposes its removal. A release that changes in this run keeps them.
pub fn report(cx: &Context, releases: &[Installation], verdicts: &mut [Verdict]) {
    // Another release may be about to name one again.
    let proposals = verdicts.iter().filter_map(|verdict| verdict.proposal.as_ref());
    let pending = proposals
        .flat_map(|it| it.layers.iter().chain(it.patches.iter().flatten().map(|it| &it.body)));
    let pending = String::from_iter(pending.map(Value::to_string));
    let named = LazyCell::new(|| named_anywhere(cx, &pending));
    for (release, verdict) in releases.iter().zip(verdicts) {
        let is_settled = verdict.proposal.is_none() && verdict.blockers.is_empty();
        if is_settled && release.release.unknown_values.is_empty() {
            Pruning { release, is_named_elsewhere: &|name| named.contains(name) }.add_to(verdict);
        }
    }
}

/// Values that no deployer is seen to use may name a template too.
fn named_anywhere(cx: &Context, pending: &str) -> HashSet<String> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"ClaimTemplate\w*\\?["']?[:=]\s*\\?["']?((?:[\w.-]|\$\{\w+\})+)"#)
            .expect("a valid pattern")
    });
    let names_in =
        |text: &str| Vec::from_iter(REFERENCE.captures_iter(text).map(|it| it[1].to_owned()));
    let mut names = HashSet::from_iter(names_in(pending));
    for file in cx.repository.files_with(Topics::DRA).filter_map(|it| cx.repository.read(it).ok()) {
        names.extend(names_in(&file.text));
    }
    names
}

struct Pruning<'p, 'a> {
    release: &'p Installation<'a>,
    is_named_elsewhere: &'p dyn Fn(&str) -> bool,
}

impl Pruning<'_, '_> {
    fn add_to(&self, verdict: &mut Verdict) {
        let (release, mut layers) = (self.release, Layers::new(self.release));
        let variable = names::variable_name(release);
        // The engine prunes manifests, but cannot tell what a variable in a name stands for.
        let is_manifest = matches!(release.release.companion, Companion::Folder { .. });
        let files = if is_manifest && variable.is_none() {
            Vec::new()
        } else {
            present::own_files(release)
        };
        let values = release.merge(&layers.data);
        if files.is_empty() && present::extra_objects(release, &values).is_empty() {
            return;
        }
        let (present, mut proposal) = (PresentTemplates::of(release, &values), Proposal::default());
        let mut found = Vec::new();
        for (file, templates) in files.iter().map(|it| (&it.file, &it.templates)) {
            for (document, template) in templates {
                let name = self.written_name(template);
                let Some(start) = document.of(&file.text).find(&name) else { continue };
                let start = document.start + start;
                let place = Location::new(file, Span::new(start, start + name.len()));
                let Some(finding) = self.finding(&present, template, place, *document) else {
                    continue;
                };
                let removal = Change::edit(file, vec![Edit::delete(*document)]);
                proposal.template_edits.extend(finding.fixable.then_some(removal));
                found.push(finding);
            }
        }
        // From the end, so that the items still to go keep their positions.
        for (at, template) in present.in_values.iter().rev() {
            let (place, extent) = release.documents.locate_value(release.release, at);
            let Some(mut finding) = self.finding(&present, template, place, extent) else {
                continue;
            };
            let old = release.merge(&layers.data);
            finding.fixable = finding.fixable && layers.change(&old, &without(&old, at), 0).is_ok();
            found.push(finding);
        }
        layers.finish(&mut proposal);
        verdict.proposal = found.iter().any(|finding| finding.fixable).then_some(proposal);
        verdict.requests.clear();
        verdict.warnings.extend(found);
    }

    fn written_name(&self, template: &Value) -> String {
        let mut template = template.clone();
        if let Some(variable) = names::variable_name(self.release) {
            names::respell(&mut template, &variable);
        }
        template.name().to_owned()
    }

    fn finding(
        &self,
        present: &PresentTemplates,
        template: &Value,
        place: Location,
        extent: Span,
    ) -> Option<Finding> {
        let (cx, name) = (self.release.cx, self.written_name(template));
        let is_unused = !present.is_named(template)
            && Generated::read(template, &cx.config.catalog).is_some_and(|it| it.is_untouched)
            && cx.repository.in_scope(&place.path)
            && ![template.name(), &name].into_iter().any(self.is_named_elsewhere)
            && !cx.ignores.silences(&UNUSED_TEMPLATE, &place.path, extent);
        let is_pruned = cx.config.settings(&place.path).prune;
        is_unused.then(|| unused_template(&name, place, is_pruned).within(extent))
    }
}

fn without(values: &Value, at: &DataPath) -> Value {
    let mut rest = values.clone();
    match (at.parent().get_mut(&mut rest), at.0.last()) {
        (Some(Value::Array(items)), Some(Step::Index(index))) => drop(items.remove(*index)),
        _ => Operation::Remove.apply(&mut rest, at),
    }
    rest
}
