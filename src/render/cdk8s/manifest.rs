//! What `cdk8s.yaml` and `package.json` say of a project.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::Data;
use crate::repository::{Format, Repository};
use crate::syntax::yaml;

pub const NAME: &str = "cdk8s.yaml";
const PACKAGE: &str = "package.json";
/// The minor version of Kubernetes that `cdk8s import` takes a bare `k8s` for.
const DEFAULT_IMPORT: u8 = 25;

fn read(repository: &Repository, path: &Path) -> Option<Value> {
    let file = repository.has(path).then(|| repository.read(path).ok())??;
    yaml::parse_section(&file.text, (0..file.text.len()).into()).ok()?.first()?.value().ok()
}

pub fn is_project(repository: &Repository, folder: &Path) -> bool {
    let depends = |package: Value| {
        ["dependencies", "devDependencies"].iter().any(|list| !package[list]["cdk8s"].is_null())
    };
    repository.has(&folder.join(NAME))
        || read(repository, &folder.join(PACKAGE)).is_some_and(depends)
}

/// Whether the repository has TypeScript, and a folder that is a cdk8s project.
pub fn has_project(repository: &Repository) -> bool {
    let is_manifest = |path: &Path| path.file_name().is_some_and(|it| it == NAME || it == PACKAGE);
    let manifests = repository.files().filter(|path| is_manifest(path));
    repository.files().any(|path| Format::of(path) == Format::TypeScript)
        && manifests.filter_map(|path| path.parent()).any(|folder| is_project(repository, folder))
}

/// `None` where the output lies among the sources.
pub fn output_folder(repository: &Repository, project: &Path) -> Option<PathBuf> {
    let settings = read(repository, &project.join(NAME)).unwrap_or_default();
    let folder = repository.resolve(project, settings["output"].as_str().unwrap_or("dist"))?;
    (!project.starts_with(&folder)).then_some(folder)
}

/// The minor version of Kubernetes whose classes the project around `file` imports.
pub fn imported_version(repository: &Repository, file: &Path) -> Option<u8> {
    let settings =
        file.ancestors().skip(1).find_map(|folder| read(repository, &folder.join(NAME)))?;
    settings["imports"].items().iter().find_map(|import| {
        match import.text().rsplit(":=").next()? {
            "k8s" => Some(DEFAULT_IMPORT),
            named => named.strip_prefix("k8s@")?.split('.').nth(1)?.parse().ok(),
        }
    })
}

/// The folder of the nearest `cdk8s.yaml` or `package.json`, or else the top.
pub fn package_of<'f>(repository: &Repository, file: &'f Path) -> &'f Path {
    let is_package =
        |folder: &&Path| [NAME, PACKAGE].iter().any(|name| repository.has(&folder.join(name)));
    file.ancestors().skip(1).find(is_package).unwrap_or(Path::new(""))
}

pub fn is_es_module(repository: &Repository, package: &Path) -> bool {
    read(repository, &package.join(PACKAGE)).is_some_and(|package| package["type"] == "module")
}
