//! Limits in a Kustomize tree that reach no pod that can be seen.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use serde_json::Value;

use super::patch;
use super::rules::UNFOLLOWED;
use super::survey::Survey;
use crate::catalog::Catalog;
use crate::migrate::findings::{EXTERNAL_CHART, unparsable};
use crate::migrate::{self, Outcome};
use crate::model::{Data, DataPath, Finding, Plan, Problem, Refusal};
use crate::render::bundle;
use crate::render::kustomize::{Address, ObjectOrigin, Workspace};
use crate::repository::{Repository, Topics};
use crate::syntax::yaml;

/// For the files of a family, apart from what its candidates account for.
pub fn findings(survey: &Survey) -> Plan {
    let Survey { cx, graph, workspace, .. } = survey;
    let mut plan = Plan::default();
    let files = BTreeSet::from_iter(
        survey.family.iter().flat_map(|path| graph.uses(path).iter().chain([path])),
    );
    for file in files.into_iter().filter(|file| {
        cx.repository.in_scope(file)
            && graph.overlay(file).is_none()
            && graph.mentions(cx.repository, file, Topics::ACCELERATOR | Topics::DRA)
    }) {
        match workspace.documents(file) {
            None => plan.findings.extend(unreadable(cx.repository, file)),
            Some(_) if graph.is_kustomization(file) => {
                plan.findings.extend(chart_values(workspace, &Address::new(file, 0)))
            }
            Some(documents) => {
                documents.iter().for_each(|document| manifests(survey, document, &mut plan))
            }
        }
    }
    let mentions = survey.candidates.values().flat_map(|candidate| &candidate.mentions);
    let accounted: HashSet<&Address> = mentions.map(|mention| &mention.address).collect();
    let strays = survey
        .patches
        .keys()
        .filter(|patch| cx.repository.in_scope(&patch.file) && !accounted.contains(patch));
    plan.refused.extend(strays.filter_map(|patch| stray_patch(workspace, patch)));
    plan
}

fn unreadable(repository: &Repository, path: &Path) -> Option<Finding> {
    match repository.read(path) {
        Ok(file) => yaml::values(&file.text).err().map(|error| unparsable(&file, &error)),
        Err(finding) => Some(*finding),
    }
}

/// Objects that are no candidates: their limit is in text or in a field of its own, or no build holds them.
fn manifests(survey: &Survey, document: &Address, plan: &mut Plan) {
    let workspace = &survey.workspace;
    for member in bundle::members(&workspace.get(document), workspace.catalog) {
        let origin = ObjectOrigin::from(document.join(&member));
        let is_patch =
            [document, &origin.address].iter().any(|address| survey.patches.contains_key(address));
        if is_patch || survey.candidates.contains_key(&origin) {
            continue;
        }
        let object = workspace.get(&origin.address);
        let locate = |at: &DataPath| workspace.locate(&origin.address, at);
        let (limit, blockers) = match &survey.as_written(&origin).outcome {
            Outcome::Untouched(problems) => {
                plan.findings.extend(problems.iter().map(|problem| {
                    let (location, extent) = locate(&problem.at);
                    problem.clone().found_at(location).within(extent)
                }));
                continue;
            }
            Outcome::Refused(limit, blockers) => (locate(limit), blockers.clone()),
            Outcome::Migrated(migrated) => {
                let message = "no kustomization here builds this workload";
                let help = "add an overlay that uses it, or pipe the build through `gpu2dra -`";
                (
                    locate(&migrated.limit),
                    Problem::new(&UNFOLLOWED, DataPath::ROOT, message, help).into(),
                )
            }
        };
        let workload = migrate::describe(&object, limit.0, limit.1);
        plan.refused.push(migrate::refusal(workload, blockers, |at| locate(at).0));
    }
}

fn chart_values(workspace: &Workspace, kustomization: &Address) -> Option<Finding> {
    let charts = DataPath::ROOT.key("helmCharts");
    let limit = migrate::limits_in(charts.get(&workspace.get(kustomization)), workspace.catalog)
        .into_iter()
        .next()?;
    let (location, extent) = workspace.locate(kustomization, &charts.join(&limit));
    let message = "this kustomization passes a limit to a chart, and only the chart can add claims";
    let help = "migrate the chart itself, or pipe `kustomize build` through `gpu2dra -`";
    Some(Finding::new(&EXTERNAL_CHART, location, message, help).within(extent))
}

/// A patch with a limit, whose target is in no build that can be seen.
pub fn stray_patch(workspace: &Workspace, address: &Address) -> Option<Refusal> {
    let (catalog, patch) = (workspace.catalog, workspace.get(address));
    if catalog.kind_of(&patch).is_some_and(|kind| kind.inert) {
        return None;
    }
    let mut mentions =
        patch::mentions(&patch, &|name| catalog.resource(name).is_some()).into_iter();
    // A PatchTransformer holds its patch as text.
    let in_text = || {
        migrate::written_limits(patch["patch"].text(), catalog)
            .next()
            .map(|_| DataPath::ROOT.key("patch"))
    };
    let at = mentions.find_map(|(at, asks)| asks.then_some(at)).or_else(in_text)?;
    let (location, extent) = workspace.locate(address, &at);
    let workload = migrate::describe(&patch, location.clone(), extent);
    let message = "this patch sets a limit on an object that gpu2dra cannot see";
    let help = "bring its base into the repository and list the patch in a kustomization, or pipe `kustomize build` through `gpu2dra -`";
    Some(Refusal::new(workload, Finding::new(&UNFOLLOWED, location, message, help).within(extent)))
}

/// Whether a file that nothing lists is a patch all the same: a container that can run has an image.
pub fn looks_like_patch(objects: &[Value], catalog: &Catalog) -> bool {
    objects.iter().any(|object| {
        let of_built_in = migrate::sites(object, catalog)
            .into_iter()
            .filter(|pod| pod.kind.source.is_none() && pod.kind.adapter.is_none());
        let mut containers = of_built_in.flat_map(|pod| pod.containers);
        object[0]["op"].is_string()
            || containers.any(|container| container.at.get(object)["image"].is_null())
    })
}
