//! The transformers of one kustomization, in Kustomize's order.

use serde_json::{Value, json};

use super::select::Selector;
use super::{Build, Id, Resource, fields, patches};
use crate::model::{Data, DataPath};
use crate::render::kustomize::site::Site;
use crate::render::kustomize::workspace::Workspace;

/// Built-in transformers that can change neither a pod's devices nor a template's identity.
const HARMLESS: [&str; 4] =
    ["ImageTagTransformer", "ReplicaCountTransformer", "HashTransformer", "SortOrderTransformer"];
/// What a migration writes or depends on.
const INVOLVED: [&str; 5] =
    ["resources", "tolerations", "resourceClaims", "schedulerName", "nodeName"];

pub(super) fn apply(workspace: &Workspace, site: &Site, build: &mut Build) {
    let kustomization = workspace.get(site);
    patches::apply(workspace, site, "patchesStrategicMerge", build);
    patches::apply(workspace, site, "patches", build);
    set_namespace(build, kustomization["namespace"].text(), false);
    rename(build, kustomization["namePrefix"].text(), kustomization["nameSuffix"].text());
    let common = json!({"pairs": kustomization["commonLabels"], "includeSelectors": true});
    for labels in kustomization["labels"].items().iter().chain([&common]) {
        let in_pods = labels["includeSelectors"] == true || labels["includeTemplates"] == true;
        let specs = [fields::own("labels")]
            .into_iter()
            .chain(fields::in_templates("labels").into_iter().filter(|_| in_pods));
        annotate(
            build,
            &labels["pairs"],
            &specs.chain(labels["fields"].items().iter().cloned()).collect::<Vec<_>>(),
        );
    }
    let specs = [vec![fields::own("annotations")], fields::in_templates("annotations")].concat();
    annotate(build, &kustomization["commonAnnotations"], &specs);
    patches::apply(workspace, site, "patchesJson6902", build);

    for at in DataPath::ROOT.expand(&kustomization, "replacements.*") {
        let written = at.get(&kustomization);
        let from_file = super::file(workspace, site, &written["path"])
            .map(|file| workspace.get(&Site::new(&file, 0)));
        let replacements = from_file.as_deref().unwrap_or(written);
        replacements
            .items()
            .iter()
            .chain([replacements])
            .for_each(|replacement| check_replacement(build, replacement, site, &at));
    }
    for at in DataPath::ROOT.expand(&kustomization, "transformers.*") {
        let is_followed = patches::documents(workspace, site, &at).is_some_and(|sites| {
            sites.iter().all(|config| transformer(build, &workspace.get(config), site, &at))
        });
        if !is_followed {
            build.obstruct(site, at, "gpu2dra cannot follow this transformer");
        }
    }
}

/// False for one whose effect is unknown.
fn transformer(build: &mut Build, config: &Value, site: &Site, at: &DataPath) -> bool {
    let specs = config["fieldSpecs"].items();
    let renames_all = specs.len() == 1 && specs[0] == json!({"path": "metadata/name"});
    match config["kind"].text() {
        _ if config.is_null() => {}
        _ if config["apiVersion"] != "builtin" => return false,
        "NamespaceTransformer" => set_namespace(
            build,
            config["metadata"]["namespace"].text(),
            config["unsetOnly"] == true,
        ),
        "PrefixSuffixTransformer" | "PrefixTransformer" | "SuffixTransformer" if renames_all => {
            rename(build, config["prefix"].text(), config["suffix"].text())
        }
        "LabelTransformer" => annotate(build, &config["labels"], specs),
        "AnnotationsTransformer" => annotate(build, &config["annotations"], specs),
        "ReplacementTransformer" => config["replacements"]
            .items()
            .iter()
            .for_each(|replacement| check_replacement(build, replacement, site, at)),
        other => return HARMLESS.contains(&other),
    }
    true
}

fn set_namespace(build: &mut Build, namespace: &str, only_unset: bool) {
    let is_moved = |resource: &&mut Resource| {
        let is_kept = only_unset && resource.value.namespace().is_some();
        !is_kept && !resource.id().is_cluster_scoped()
    };
    for resource in build.resources.iter_mut().filter(|_| !namespace.is_empty()).filter(is_moved) {
        resource.remember_id();
        resource.set_metadata("namespace", namespace);
    }
}

fn rename(build: &mut Build, prefix: &str, suffix: &str) {
    for resource in build.resources.iter_mut().filter(|_| !prefix.is_empty() || !suffix.is_empty())
    {
        let Id { name, .. } = resource.id();
        resource.remember_id();
        resource.prefixes.extend(Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty()));
        resource.suffixes.extend(Some(suffix.to_owned()).filter(|suffix| !suffix.is_empty()));
        resource.set_metadata("name", format!("{prefix}{name}{suffix}"));
    }
}

fn annotate(build: &mut Build, pairs: &Value, specs: &[Value]) {
    for resource in build.resources.iter_mut().filter(|_| pairs.entries().next().is_some()) {
        for spec in specs {
            fields::visit(resource.value_mut(), spec, &mut |map| {
                if let Value::Object(map) = map {
                    map.extend(pairs.entries().map(|(key, value)| (key.clone(), value.clone())));
                }
            });
        }
    }
}

/// Replacements are not evaluated, so one that reads or writes what the migration changes stops it.
fn check_replacement(build: &mut Build, replacement: &Value, site: &Site, at: &DataPath) {
    let is_involved = |path: &Value| {
        let ends_above =
            ["spec", "template", "containers"].iter().any(|field| path.text().ends_with(field))
                || path.text().ends_with(']')
                    && !path.text().contains("annotations")
                    && !path.text().contains("labels");
        let is_other_resource =
            ["cpu", "memory", "storage"].iter().any(|name| path.text().ends_with(name));
        !is_other_resource
            && (ends_above || path.text().split('.').any(|field| INVOLVED.contains(&field)))
    };
    let source = Selector::new(&replacement["source"]);
    for resource in build.resources.iter_mut().filter(|resource| resource.is_whole) {
        let is_template = resource.value["kind"] == "ResourceClaimTemplate";
        let is_written = |target: &Value| {
            let selects = |selector: &Value| {
                Some(Selector::new(selector)).is_some_and(|selector| {
                    selector.selects_any_id(resource) && selector.selects_metadata(resource)
                })
            };
            let paths = target["fieldPaths"].items();
            selects(&target["select"])
                && !target["reject"].items().iter().any(selects)
                && (is_template
                    || paths.iter().any(|path| is_involved(path) || path == "metadata.namespace"))
        };
        let is_read =
            source.selects_any_id(resource) && is_involved(&replacement["source"]["fieldPath"]);
        if is_read || replacement["targets"].items().iter().any(is_written) {
            resource.obstruct(
                site,
                at,
                "this replacement reads or writes what the migration changes",
            );
        }
    }
}
