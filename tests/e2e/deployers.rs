//! What Flux and Argo CD would build before and after, with their settings given to the real kustomize.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::fixture::Fixture;
use crate::support::judge::assert_equivalent;
use crate::support::objects;
use crate::support::process::Run;
use crate::support::tools::kustomize_build;
use crate::support::tree::Tree;

/// Each folder that a Flux Kustomization or an Application changes, with its settings.
fn deployed_folders(tree: &Tree) -> Vec<(String, Value)> {
    let mut found = Vec::new();
    for path in tree.files().keys().filter(|path| path.ends_with(".yaml")) {
        for object in objects::parse(&tree.read(path)) {
            let (spec, source) = (&object["spec"], &object["spec"]["source"]);
            if let Some(folder) = spec["path"].as_str().filter(|_| spec["sourceRef"].is_object()) {
                let mut settings = spec.clone();
                settings["namespace"] = spec["targetNamespace"].clone();
                found.push((folder.trim_start_matches("./").to_owned(), settings));
            } else if let Some(folder) = source["path"].as_str() {
                found.push((folder.to_owned(), source["kustomize"].clone()));
            }
        }
    }
    found.retain(|(folder, _)| !folder.starts_with("clusters/"));
    found
}

/// Edits the folder's kustomization, or generates one, in a copy of the tree.
fn build(tree: &Tree, folder: &str, settings: &Value) -> String {
    let (copy, path) = (Tree::copy_of(tree.path()), format!("{folder}/kustomization.yaml"));
    let files = tree.files();
    let mut kustomization = if files.contains_key(&path) {
        yaml_serde::from_str(&tree.read(&path)).unwrap()
    } else {
        let inside = files.keys().filter_map(|file| Path::new(file).strip_prefix(folder).ok());
        // A subfolder with a kustomization is taken whole.
        let is_built = |sub: &&Path| {
            files.contains_key(&format!("{folder}/{}/kustomization.yaml", sub.display()))
        };
        let listed =
            inside.map(|file| file.ancestors().skip(1).filter(is_built).last().unwrap_or(file));
        json!({"resources": BTreeSet::from_iter(listed)})
    };
    for key in ["namespace", "namePrefix", "nameSuffix", "components", "patches"] {
        match (&mut kustomization[key], &settings[key]) {
            (_, Value::Null) => {}
            (Value::Array(own), Value::Array(more)) => own.extend(more.clone()),
            (own, setting) => *own = setting.clone(),
        }
    }
    kustomization.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    copy.write(path, kustomization.to_string());
    kustomize_build(copy.join(folder))
}

fn assert_all_migrated(name: &str, old: &Tree, new: &Tree) {
    let mut migrated = 0;
    for ((folder, before), (_, after)) in deployed_folders(old).iter().zip(deployed_folders(new)) {
        let before = build(old, folder, before);
        if !before.contains("kind: HelmRelease") {
            let verdict = assert_equivalent(&before, &build(new, folder, &after));
            assert_eq!(verdict.left, 0, "{name}: {folder}");
            migrated += verdict.migrated;
        }
    }
    assert!(migrated > 0, "nothing was migrated in {name}");
}

#[test]
fn each_deployer_builds_the_migration_of_what_it_built() {
    for name in [
        "flux-prefix-and-patch",
        "flux-component",
        "flux-scan",
        "flux-scan-prefix",
        "argocd-kustomize-options",
    ] {
        let fixture = Fixture::named(&format!("deploy/{name}"));
        assert_all_migrated(name, &fixture.tree(), &fixture.migrated());
    }
}

#[test]
fn each_application_of_a_set_keeps_its_references() {
    let fixture = Fixture::named("deploy/argocd-application-set");
    let (old, new, settings) = (fixture.tree(), fixture.migrated(), json!({"namePrefix": "prod-"}));
    for folder in ["apps/chat", "apps/search"] {
        let verdict =
            assert_equivalent(&build(&old, folder, &settings), &build(&new, folder, &settings));
        assert_eq!((verdict.migrated, verdict.left), (1, 0), "{folder}");
    }
}

#[test]
fn the_examples_build_to_their_migration() {
    for example in ["examples/flux", "examples/argocd"] {
        let (old, new) = (Tree::copy_of(example), Tree::copy_of(example));
        new.command(&["--write"]).run().success();
        assert_all_migrated(example, &old, &new);
    }
}
