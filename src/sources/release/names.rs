//! The names of a release's templates, and of the files that they go into.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::installation::Installation;
use crate::deploy::{Companion, Deployer};
use crate::model::{Data, DataPath};

/// In the little chart that helmfile adds to a release.
pub const CLAIMS_TEMPLATE: &str = "templates/claims.yaml";

/// The HelmRelease's name as it is applied and as it is written, if a variable stands in it.
pub fn variable_name(release: &Installation) -> Option<(String, String)> {
    let written = release.documents.value(&release.release.declaration);
    let is_variable = release.release.deployer == Deployer::Flux && written.name().contains("${");
    is_variable.then(|| (release.release.applied.name().to_owned(), written.name().to_owned()))
}

/// Whether the key's value is the name of a template.
pub fn is_reference(key: &str) -> bool {
    key.contains("ClaimTemplate")
}

/// Spells the names of templates with the variable of [`variable_name`], so that they serve each
/// release that is made of the same text.
pub fn respell(value: &mut Value, (applied, written): &(String, String)) {
    let mut names = Vec::new();
    DataPath::walk(value, &mut |at, name| {
        let is_name = at.last_key().is_some_and(|key| {
            is_reference(key) || key == "forceRename" || at.parent().last_key() == Some("metadata")
        });
        if let Some(rest) = name.text().strip_prefix(applied).filter(|_| is_name) {
            names.push((at.clone(), format!("{written}{rest}")));
        }
    });
    names.into_iter().for_each(|(at, name)| at.set(value, name.into()));
}

/// What the name of its file of templates starts with.
pub fn file_stem(release: &Installation) -> String {
    let is_plain =
        |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let owner = Some(release.owner).filter(is_plain).filter(|_| variable_name(release).is_none());
    format!("{}-claims", owner.unwrap_or("release"))
}

/// The paths to try for a file of templates, or under helmfile for the folder of their chart.
fn candidates(release: &Installation, stem: &str) -> impl Iterator<Item = PathBuf> {
    let beside = release.release.declaration.file.path.parent().unwrap_or(Path::new(""));
    let (folder, extension) = match &release.release.companion {
        Companion::Folder { folder, .. } => (folder.clone(), ".yaml"),
        Companion::Chart(folder) => (folder.join("templates"), ".yaml"),
        Companion::None => (beside.to_owned(), ""),
    };
    (1..).map(move |number| match number {
        1 => folder.join(format!("{stem}{extension}")),
        _ => folder.join(format!("{stem}-{number}{extension}")),
    })
}

pub fn free_path(release: &Installation, stem: &str) -> PathBuf {
    candidates(release, stem).find(|path| !release.cx.repository.exists(path)).unwrap_or_default()
}

/// The files that an earlier run may have written its templates to.
pub fn earlier_files(release: &Installation) -> Vec<PathBuf> {
    let stem = file_stem(release);
    let file = |path: PathBuf| match release.release.companion {
        Companion::None => path.join(CLAIMS_TEMPLATE),
        _ => path,
    };
    candidates(release, &stem).map(file).take_while(|it| release.cx.repository.has(it)).collect()
}
