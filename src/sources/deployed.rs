//! Sees to it that a new template is deployed with its workload.

use std::ffi::OsStr;
use std::path::Path;

use serde_json::Value;

use crate::deploy::Deployers;
use crate::migrate::findings::{EMBEDDED_LIMIT, EXTERNAL_CHART, unparsable};
use crate::migrate::{Context, Migrated};
use crate::model::{Data, DataPath, Extents, Finding, Fix, Plan, Problem, Refusal, Unknown, rules};
use crate::render::kustomize::{LOCAL_CONFIG, Workspace};
use crate::repository::{Format, Topics};
use crate::syntax::yaml;

rules! {
    /// Argo CD would refuse to deploy the ResourceClaimTemplate of this workload.
    ///
    /// The workload's Application belongs to an AppProject whose `namespaceResourceWhitelist` lacks
    /// that kind, or whose `namespaceResourceBlacklist` has it. The whole sync would fail. Permit
    /// the kind ResourceClaimTemplate of the group `resource.k8s.io` in the project, or
    /// ResourceClaim if you use `--sharing claim`. Let Argo CD apply the project, and then run
    /// gpu2dra again.
    TEMPLATE_NOT_ADMITTED = error "template-not-admitted";

    /// The patch that gives a release its claim no longer applies, so the release fails.
    ///
    /// The patch tests the limits that it replaces, and whatever else it relies on. It fails once a
    /// limit is deleted from the values or set to 0, the values gain or lose `tolerations`, or the
    /// chart prints the workload differently. Undo that change. If the workload is to have no
    /// device, run `gpu2dra --write` with a copy of the chart, which removes the patch. Otherwise
    /// delete the patch and migrate the release again.
    STALE_PATCH = error "stale-patch";
}

/// Whatever selects the workload by its labels, such as `kubectl apply -l`, then takes its templates too.
/// Where Kustomize leaves the workload out of its output, it leaves them out.
pub fn label_templates(migrated: &mut Migrated) {
    let metadata = migrated.object.field("metadata");
    let local = metadata.field("annotations").field(LOCAL_CONFIG);
    for template in &mut migrated.templates {
        set_labels(template, metadata.field("labels"));
        if !local.is_null() {
            template["metadata"]["annotations"][LOCAL_CONFIG] = local.clone();
        }
    }
}

pub fn set_labels(template: &mut Value, labels: &Value) {
    let Some(metadata) = template["metadata"].as_object_mut() else { return };
    metadata.shift_remove("labels");
    if labels.entries().next().is_some() {
        let position = metadata.keys().take_while(|key| *key != "annotations").count();
        metadata.shift_insert(position, "labels".into(), labels.clone());
    }
}

pub fn not_admitted(why: &Unknown) -> Problem {
    let Unknown { cause, help, location } = why.clone();
    let problem = Problem::new(&TEMPLATE_NOT_ADMITTED, DataPath::ROOT, cause, help);
    location.iter().fold(problem, |problem, list| problem.caused_by(list, "set here"))
}

/// Gives up each migration whose templates or claims an AppProject keeps out.
pub fn refuse_unadmitted(deployers: &Deployers, plan: &mut Plan) {
    for migration in std::mem::take(&mut plan.migrations) {
        let mut files = migration.workloads.iter().map(|workload| &workload.location.path);
        let is_deployed = |kind: &str| deploys(&migration.fix, kind);
        match files.find_map(|file| deployers.barred_in(file)?.reason_for(is_deployed)) {
            Some(why) => plan.refuse(migration, |limit| not_admitted(why).found_at(limit)),
            None => plan.migrations.push(migration),
        }
    }
}

/// Goes by the references that a fix writes. A chart's helper may write them instead, for templates.
fn deploys(fix: &Fix, kind: &str) -> bool {
    let mut edits = fix.changes.iter().flat_map(|change| &change.edits);
    let shares_claim = edits.clone().any(|edit| edit.text.contains("resourceClaimName"));
    match kind {
        "ResourceClaim" => shares_claim,
        _ => !shares_claim || edits.any(|edit| edit.text.contains("resourceClaimTemplateName")),
    }
}

/// No deployer applies a file such as `release.yaml.j2`, so its limit is text like any template's.
pub fn excuse_templated_releases(plan: &mut Plan) {
    let is_templated = |refusal: &mut Refusal| {
        let Finding { rule, location, .. } = &refusal.findings[0];
        *rule == &EXTERNAL_CHART
            && refusal.workload.kind != "Release"
            && is_template(&location.path)
    };
    for Refusal { workload, .. } in plan.refused.extract_if(.., is_templated) {
        let message = "this limit is in a template of a release, and is not rewritten";
        let finding = Finding::new(&EMBEDDED_LIMIT, workload.location, message, FOR_TEMPLATES);
        plan.findings.push(finding.within(workload.extent));
    }
}

/// Values such as ollama's `gpu:` ask for a device without naming it, so no source takes their file.
pub fn broken_releases(cx: &Context) -> Vec<Finding> {
    let repository = cx.repository;
    let is_unclaimed = |path: &Path| {
        Format::of(path) == Format::Manifest
            && !repository.mentions(path, Topics::ACCELERATOR | Topics::DRA)
            && repository.in_scope(path)
    };
    let fault = |path: &Path| {
        let file = repository.read(path).ok().filter(|file| file.text.contains(" gpu:"))?;
        let is_templated = ["{{", "{%", "<%"].iter().any(|opener| file.text.contains(opener));
        Some(unparsable(&file, &yaml::parse(&file.text).err().filter(|_| !is_templated)?))
    };
    let files = repository.files_with(Topics::DEPLOYER).filter(|path| is_unclaimed(path));
    files.filter_map(|path| fault(path)).collect()
}

/// The step for a limit in a file of which [`is_template`] holds.
pub const FOR_TEMPLATES: &str = "migrate the file that it makes, and make the same change here";

/// Whether it is another engine's template of a manifest.
pub fn is_template(path: &Path) -> bool {
    let inner = Path::new(path.file_stem().unwrap_or_default()).extension().unwrap_or_default();
    let is_yaml = |extension: &OsStr| ["yaml", "yml", "json"].iter().any(|it| extension == *it);
    is_yaml(inner) && !path.extension().is_some_and(is_yaml)
}

/// To the source that has a deployer's file, a limit in its patches is only text. The Kustomize
/// source has followed those patches, and reports on them.
pub fn drop_findings_in_patches(cx: &Context, deployers: &Deployers, plan: &mut Plan) {
    if deployers.overlays.is_empty() {
        return;
    }
    let workspace = Workspace::new(cx.repository, &cx.config.catalog);
    let mut patches = Vec::new();
    let has_limit = |path| cx.repository.mentions(path, Topics::ACCELERATOR);
    for overlay in deployers.overlays.iter().filter(|it| has_limit(&it.declaration.file)) {
        let entries = overlay.written_patches(&workspace).into_iter();
        let extents = entries.map(|entry| workspace.locate(&entry, &DataPath::ROOT).1);
        patches.extend(extents.map(|extent| (&*overlay.declaration.file, extent)));
    }
    let followed = Extents::from_iter(patches);
    let is_followed = |finding: &Finding| followed.cover(&finding.location);
    plan.findings.retain(|finding| finding.rule != &EMBEDDED_LIMIT || !is_followed(finding));
    plan.refused.retain(|Refusal { workload, findings, .. }| {
        !(workload.kind.starts_with("Application") && findings.iter().all(is_followed))
    });
}
