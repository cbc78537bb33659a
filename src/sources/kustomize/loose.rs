//! Limits in a Kustomize tree that reach no pod that can be seen.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::solve::Survey;
use super::{UNFOLLOWED, patch};
use crate::catalog::Catalog;
use crate::migrate::Context;
use crate::migrate::findings::{EXTERNAL_CHART, unparsable};
use crate::migrate::{self, Outcome};
use crate::model::{Data, DataPath, Finding, Plan, Problem, Refusal};
use crate::render::bundle;
use crate::render::kustomize::build::patches;
use crate::render::kustomize::site::{Origin, Site};
use crate::render::kustomize::workspace::Workspace;
use crate::repository::Topics;
use crate::syntax::yaml;

const PATCH_LISTS: [&str; 4] =
    ["patches.*", "patchesStrategicMerge.*", "patchesJson6902.*", "transformers.*"];

/// For the files of a family, apart from what its candidates account for.
pub fn findings(survey: &Survey) -> Plan {
    let Survey { cx, graph, workspace, .. } = survey;
    let mut plan = Plan::default();
    let accounted: BTreeSet<&Site> = survey
        .candidates
        .values()
        .flat_map(|candidate| &candidate.sites)
        .map(|(site, _)| site)
        .collect();
    let files: BTreeSet<&Arc<Path>> =
        survey.family.iter().flat_map(|path| graph.uses(path).iter().chain([path])).collect();
    let mut patches = BTreeSet::new();
    for path in survey.family {
        let site = Site::new(path, 0);
        let entries =
            PATCH_LISTS.iter().flat_map(|list| DataPath::ROOT.expand(&workspace.get(&site), list));
        patches
            .extend(entries.flat_map(|entry| {
                patches::documents(workspace, &site, &entry).unwrap_or_default()
            }));
    }
    for file in files.into_iter().filter(|file| {
        cx.repository.in_scope(file)
            && graph.mentions(cx.repository, file, Topics::ACCELERATOR | Topics::DRA)
    }) {
        let Some(documents) = workspace.documents(file) else {
            plan.findings.extend(unreadable(cx, file));
            continue;
        };
        if graph.nodes.contains_key(file) {
            chart_values(cx, workspace, &Site::new(file, 0), &mut plan);
        } else {
            documents
                .iter()
                .filter(|site| !patches.contains(site))
                .for_each(|site| manifests(survey, site, &mut plan));
        }
    }
    for site in patches
        .iter()
        .filter(|site| cx.repository.in_scope(&site.file) && !accounted.contains(site))
    {
        stray_patch(cx, workspace, site, &mut plan);
    }
    plan
}

fn unreadable(cx: &Context, path: &Path) -> Option<Finding> {
    match cx.repository.read(path) {
        Ok(file) => yaml::values(&file.text).err().map(|error| unparsable(&file, &error)),
        Err(finding) => Some(*finding),
    }
}

/// Objects that are no candidates: their limit is in text or in a field of its own, or no build holds them.
fn manifests(survey: &Survey, site: &Site, plan: &mut Plan) {
    let document = survey.workspace.get(site);
    for member in bundle::members(&document, &survey.cx.config.catalog) {
        let origin = Origin { site: site.clone(), member, template: None };
        let object = origin.member.get(&document);
        let locate = |at: &DataPath| survey.workspace.locate(site, &origin.member, at);
        let refusal = match Some(())
            .filter(|()| !survey.candidates.contains_key(&origin))
            .map(|()| survey.migrate(&origin, object, &survey.cx.config.settings(&site.file)))
        {
            None => continue,
            Some(Outcome::Untouched(problems)) => {
                plan.findings.extend(
                    problems.into_iter().map(|problem| (locate(&problem.at), problem)).map(
                        |((location, extent), problem)| problem.found_at(location).within(extent),
                    ),
                );
                continue;
            }
            Some(Outcome::Refused(limit, problem)) => (limit, problem.first().clone()),
            Some(Outcome::Migrated(migrated)) => {
                let (message, help) = (
                    "no kustomization here builds this workload",
                    "add an overlay that uses it, or pipe the build through `gpu2dra -`",
                );
                (migrated.limit, Problem::new(&UNFOLLOWED, DataPath::ROOT, message, help))
            }
        };
        let (location, extent) = locate(&refusal.0);
        let refused = migrate::describe(object, location, extent);
        let finding = migrate::blocker(&refused, refusal.1, |at| locate(at).0);
        plan.refused.push(Refusal::new(refused, finding));
    }
}

fn chart_values(cx: &Context, workspace: &Workspace, kustomization: &Site, plan: &mut Plan) {
    let charts = DataPath::ROOT.key("helmCharts");
    let value = workspace.get(kustomization);
    for limit in migrate::limits_in(charts.get(&value), &cx.config.catalog).into_iter().take(1) {
        let (location, extent) =
            workspace.locate(kustomization, &DataPath::ROOT, &charts.join(&limit));
        let message =
            "this kustomization passes a limit to a chart, and only the chart can add claims";
        plan.findings.push(
            Finding::new(
                &EXTERNAL_CHART,
                location,
                message,
                "migrate the chart itself, or pipe `kustomize build` through `gpu2dra -`",
            )
            .within(extent),
        );
    }
}

/// A patch with a limit, whose target is in no build that can be seen.
pub fn stray_patch(cx: &Context, workspace: &Workspace, site: &Site, plan: &mut Plan) {
    let (catalog, patch) = (&cx.config.catalog, workspace.get(site));
    let asked = patch::mentions(&patch, &|name| catalog.resource(name).is_some())
        .into_iter()
        .find(|(_, asks)| *asks)
        .map(|(at, _)| at);
    let in_text = || {
        Some(DataPath::ROOT.key("patch"))
            .filter(|at| migrate::written_limits(at.get(&patch).text(), catalog).next().is_some())
    };
    let Some(at) =
        asked.or_else(in_text).filter(|_| !catalog.kind_of(&patch).is_some_and(|kind| kind.inert))
    else {
        return;
    };
    let (location, extent) = workspace.locate(site, &DataPath::ROOT, &at);
    let refused = migrate::describe(&patch, location.clone(), extent);
    let help = "bring its base into the repository and list the patch in a kustomization, or pipe `kustomize build` through `gpu2dra -`";
    plan.refused.push(Refusal::new(
        refused,
        Finding::new(
            &UNFOLLOWED,
            location,
            "this patch sets a limit on an object that gpu2dra cannot see",
            help,
        )
        .within(extent),
    ));
}

/// Whether a file that nothing lists is a patch all the same: a container that can run has an image.
pub fn is_partial(objects: &[Value], catalog: &Catalog) -> bool {
    objects.iter().any(|object| {
        let of_built_in = migrate::sites(object, catalog)
            .into_iter()
            .filter(|site| site.kind.source.is_none() && site.kind.adapter.is_none());
        let mut containers = of_built_in.flat_map(|site| site.containers);
        object[0]["op"].is_string()
            || containers.any(|container| container.at.get(object)["image"].is_null())
    })
}
