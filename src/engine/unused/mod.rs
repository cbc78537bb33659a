//! Warns of generated templates that nothing names, and with `--prune` removes them.
//!
//! A name may stand where no renderer looks, such as in a script or in the values of a remote chart.
//! So this searches text, and takes whatever might name a template for a use of it.

mod definitions;
mod mentions;
mod removal;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use definitions::WrittenTemplate;
use mentions::Mentions;
use rayon::prelude::*;

use crate::migrate::Context;
use crate::migrate::claim_rules::{UNUSED_TEMPLATE, unused_template};
use crate::model::{Extents, Finding, Migration, Plan};
use crate::render::kustomize::Graph;
use crate::repository::{Format, Repository, Topics};

/// `pending` has the other fixes of this run, which may come to name a template again.
pub(super) fn plan(cx: &Context, pending: &Plan) -> Plan {
    let repository = cx.repository;
    let manifests = repository.files_with(Topics::DRA).filter(|path| is_manifest(repository, path));
    let manifests = Vec::from_iter(manifests);
    let is_suspect = |path: &&Arc<Path>| {
        repository.in_scope(path)
            && repository.read(path).is_ok_and(|file| definitions::may_have_unused(&file.text))
    };
    if !manifests.par_iter().any(is_suspect) {
        return Plan::default();
    }
    let templates: Vec<WrittenTemplate> =
        manifests.par_iter().flat_map_iter(|path| definitions::all_in(cx, path)).collect();
    let mentions = Mentions::search(repository, &templates, pending);
    let mut unused = Vec::from_iter(templates.iter().filter(|template| {
        repository.in_scope(template.path())
            && !mentions.may_name(template)
            && !cx.ignores.silences(&UNUSED_TEMPLATE, template.path(), template.extent)
    }));
    if unused.is_empty() {
        return Plan::default();
    }
    let graph = Graph::read(repository, &|_| false);
    let selected = selected_by_kind(repository, &graph);
    unused.retain(|template| !selected.contains(template.path()));

    let changes = pending.migrations.iter().flat_map(|migration| &migration.fix.changes);
    let edited = changes.map(|change| &*change.path).collect();
    let pruner = removal::Pruner { cx, graph: &graph, mentions: &mentions, edited };
    let mut plan = Plan::default();
    let mut pruned = Vec::new();
    for template in unused {
        match cx.config.settings(template.path()).prune && template.is_untouched {
            true => pruned.push(template),
            false => plan.findings.push(warning(template)),
        }
    }
    for (templates, fix) in pruner.fixes(&pruned) {
        let findings = templates.iter().map(|template| warning(template));
        match fix {
            Ok(fix) => {
                let findings = findings.map(Finding::fixable).collect();
                plan.migrations.push(Migration { fix, findings, ..Migration::default() });
            }
            Err(why) => plan.findings.extend(findings.map(|finding| Finding {
                help: format!("remove it by hand: {why}").into(),
                ..finding
            })),
        }
    }
    plan
}

/// Takes from `others` what is about a template that `pruning` removes.
pub(super) fn drop_findings_in_pruned(others: &mut Plan, pruning: &Plan) {
    let pruned = pruning.migrations.iter().flat_map(|migration| &migration.findings);
    let removed = Extents::from_iter(pruned.map(|it| (&*it.location.path, it.extent)));
    let is_gone = |finding: &Finding| removed.cover(&finding.location);
    others.findings.retain(|finding| !is_gone(finding));
    others.migrations.retain(|migration| !migration.findings.iter().any(is_gone));
}

fn warning(template: &WrittenTemplate) -> Finding {
    let finding = unused_template(&template.name, template.location.clone(), false);
    let help = match template.is_untouched {
        true => finding.help.clone(),
        false => "it has been edited, so remove it by hand once no old pod needs it".into(),
    };
    Finding { help, ..finding }.within(template.extent)
}

/// The templates of a chart or of a cdk8s program's output are their source's concern.
fn is_manifest(repository: &Repository, path: &Path) -> bool {
    Format::of(path) == Format::Manifest
        && !path.to_string_lossy().ends_with(".k8s.yaml")
        && !repository.is_in_chart(path)
}

/// The files of Kustomize trees in which a replacement or a variable may read a template's name.
fn selected_by_kind(repository: &Repository, graph: &Graph) -> HashSet<Arc<Path>> {
    let reads_template = |path: &&Arc<Path>| {
        repository.mentions(path, Topics::DRA)
            && repository.read(path).is_ok_and(|file| {
                file.text.contains("kind: ResourceClaimTemplate")
                    && ["source:", "objref:"].iter().any(|key| file.text.contains(key))
                    && (graph.is_kustomization(path) || file.text.contains("fieldPath"))
            })
    };
    let mut selected = HashSet::new();
    for family in graph.families(repository, Topics::DRA) {
        let files = || family.iter().flat_map(|path| graph.uses(path).iter().chain([path]));
        if files().any(|path| reads_template(&path)) {
            selected.extend(files().cloned());
        }
    }
    selected
}
