//! Keeps new templates intact, unique and within reach on their way through a build.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::draft::{Draft, REFERENCES};
use crate::migrate;
use crate::model::{Data, DataPath, Step};
use crate::render::kustomize::{Graph, ListedPatch, ObjectOrigin, Resource, Target};
use crate::sources::kustomize::survey::Survey;
use crate::syntax::yaml;

/// Where overlays rename a workload and are built together, each has templates of its own name.
/// Those of the base would be in that build twice, so the overlay deletes them.
pub fn drop_superseded(survey: &Survey, draft: &mut Draft, target: &Target) {
    let build = draft.rebuild(target);
    let is_renamed_here = |resource: &&std::rc::Rc<Resource>| {
        resource.patched_name.as_ref().is_some_and(|(_, by)| by == target.file())
            && survey.decisions.named_by_patch.contains(&resource.lineage.origin)
    };
    let renamed: HashSet<_> = build
        .resources
        .iter()
        .filter(is_renamed_here)
        .map(|resource| &resource.lineage.origin)
        .collect();
    for template in build.resources.iter().filter(|_| !renamed.is_empty()) {
        let (kind, name) = (&template.id.kind, &template.first_id().name);
        for owner in
            draft.owners_of(&template.lineage.origin).iter().filter(|owner| renamed.contains(owner))
        {
            let deletion = json!({"$patch": "delete", "kind": kind, "metadata": {"name": name}});
            let patch = yaml::emit(&deletion, &yaml::Style::default());
            let entry = json!({"target": {"kind": kind, "name": name}, "patch": patch});
            if let Some(holder) = target.patch_holder() {
                draft.append(&holder, "patches", entry, owner);
            }
        }
    }
}

/// Narrows each target that would harm a new template to the kinds that it selected before.
pub fn keep_patches_off(survey: &Survey, draft: &mut Draft, target: &Target) {
    let build = draft.rebuild(target);
    if build.inherited.has_unseen {
        return;
    }
    let failed = build.resources.iter().filter(|resource| resource.wholly_unknown().is_some());
    let failed: HashSet<_> = failed.map(|resource| &resource.lineage.origin).collect();
    let mut harmful: BTreeMap<&ListedPatch, Vec<ObjectOrigin>> = BTreeMap::new();
    for applied in build.log.applied.iter().filter(|applied| draft.is_added(&applied.origin)) {
        if failed.contains(&applied.origin)
            || !changes_only_metadata(&draft.workspace.get(&applied.listed.patch))
        {
            harmful.entry(&applied.listed).or_default().extend(draft.owners_of(&applied.origin));
        }
    }
    for (listed, owners) in harmful {
        let Some(used) = survey.patches.get(&listed.patch).filter(|used| !used.kinds.is_empty())
        else {
            continue;
        };
        let pattern = Vec::from_iter(used.kinds.iter().map(String::as_str)).join("|");
        draft.try_edit(&listed.entry.join(&DataPath::ROOT.keys("target.kind")), |kind| {
            *kind = pattern.into()
        });
        owners.iter().for_each(|owner| draft.credit(&listed.entry, owner));
    }
    draft.rebuild(target);
}

fn changes_only_metadata(patch: &Value) -> bool {
    let is_metadata = |operation: &Value| {
        operation["path"].text().starts_with("/metadata/") && operation["path"] != "/metadata/name"
    };
    patch.items().iter().all(is_metadata)
        && patch
            .entries()
            .all(|(key, _)| ["apiVersion", "kind", "metadata"].contains(&key.as_str()))
}

/// Kustomize renames a template without its references, unless a configuration tells it where they are.
pub fn link_renamed<'t>(
    graph: &Graph,
    chosen: &BTreeSet<ObjectOrigin>,
    draft: &mut Draft,
    targets: impl Iterator<Item = &'t Target>,
) {
    // The field specs that each kustomization has gained. The builds are from before that.
    let mut gained: HashMap<Arc<Path>, Vec<Value>> = HashMap::new();
    for target in targets {
        let build = draft.build(target);
        let added = Vec::from_iter(
            build.resources.iter().filter(|resource| draft.is_added(&resource.lineage.origin)),
        );
        if added.iter().all(|template| template.id.name == template.first_id().name) {
            continue;
        }
        let present: HashSet<_> =
            added.iter().map(|template| (&*template.id.namespace, &*template.id.name)).collect();
        let lister_of = |template: &Resource| {
            let lister = &template.lineage.route[0].file;
            if graph.is_kustomization(lister) {
                lister.clone()
            } else {
                draft.configurer_of(target)
            }
        };
        let listers =
            Vec::from_iter(added.iter().rev().map(|it| (&*it.first_id().name, lister_of(it))));
        let mut inherited = HashMap::new();
        for (_, lister) in &listers {
            inherited.extend(
                gained.get(lister).into_iter().flatten().map(|spec| (spec.clone(), lister.clone())),
            );
        }
        let listers: HashMap<_, _> = listers.into_iter().collect();
        for owner in
            build.output().iter().filter(|resource| chosen.contains(&resource.lineage.origin))
        {
            let object = owner.value.read();
            let pods = migrate::sites(&object, draft.workspace.catalog).into_iter();
            for at in
                pods.flat_map(|pod| pod.claims().expand(&object, "*.resourceClaimTemplateName"))
            {
                let name = at.get(&object).text();
                let is_dangling = !present.contains(&(&*owner.id.namespace, name));
                let Some(lister) = listers.get(name).filter(|_| is_dangling) else { continue };
                let spec = field_spec(owner, &at);
                let lister = inherited.get(&spec).unwrap_or(lister);
                let specs = gained.entry(lister.clone()).or_default();
                if !specs.contains(&spec) {
                    specs.push(spec);
                }
                if !graph.is_kustomization(lister) {
                    draft.add_kustomization(lister, target, &owner.lineage.origin);
                }
                let file =
                    draft.new_file(lister, "configurations", REFERENCES, &owner.lineage.origin);
                let reference = json!({"kind": "ResourceClaimTemplate", "group": "resource.k8s.io", "fieldSpecs": specs});
                *draft.documents_of_new(&file) = vec![json!({"nameReference": [reference]}).into()];
            }
        }
    }
}

fn field_spec(owner: &Resource, at: &DataPath) -> Value {
    let keys = at.0.iter().filter_map(|step| match step {
        Step::Key(key) => Some(key.replace('/', "\\/")),
        Step::Index(_) => None,
    });
    json!({"kind": owner.id.kind, "path": Vec::from_iter(keys).join("/")})
}
