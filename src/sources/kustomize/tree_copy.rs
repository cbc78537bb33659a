//! A family's files in a temporary folder, where the real Kustomize builds them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::survey::Survey;
use crate::model::Fix;
use crate::render::kustomize::{Target, Workspace};
use crate::repository::Repository;

pub struct TreeCopy {
    root: TempDir,
    repository: Repository,
    new_files: Vec<Arc<Path>>,
}

impl TreeCopy {
    pub fn new(survey: &Survey, fixes: &[&Fix]) -> Result<Self> {
        let repository = survey.cx.repository.with_fixes(fixes.iter().copied())?;
        let folders = BTreeSet::from_iter(survey.family.iter().filter_map(|path| path.parent()));
        let used = survey.family.iter().flat_map(|path| survey.graph.uses(path));
        let files = used.filter(|path| repository.exists(path)).map(|path| &**path);
        let is_outermost =
            |path: &&Path| !path.ancestors().skip(1).any(|above| folders.contains(above));
        let paths = BTreeSet::from_iter(folders.iter().copied().chain(files).filter(is_outermost));
        let root = TempDir::with_prefix("gpu2dra-")?;
        repository.copy_to(paths, root.path())?;
        let created = fixes.iter().flat_map(|fix| &fix.changes).filter(|it| it.base.is_none());
        let new_files = created.map(|change| change.path.clone()).collect();
        Ok(Self { root, repository, new_files })
    }

    /// For a deployer's target, edits the folder's kustomization as the deployer does, and then restores it.
    pub fn build(&self, survey: &Survey, target: &Target) -> Result<String> {
        let folder = self.root.path().join(target.folder());
        let Some(overlay) = &target.overlay else { return build(&folder) };
        let mut workspace = Workspace::new(&self.repository, survey.workspace.catalog);
        workspace.created.extend(self.new_files.iter().map(|path| (path.clone(), Vec::new())));
        let own = overlay.contents.kustomization().map(|path| self.root.path().join(path));
        let file = own.unwrap_or_else(|| folder.join("kustomization.yaml"));
        let written = fs::read(&file).ok();
        fs::write(&file, overlay.whole_kustomization(&workspace).to_string())?;
        let built = build(&folder);
        written.map_or_else(|| fs::remove_file(&file), |text| fs::write(&file, text))?;
        built
    }
}

fn build(folder: &Path) -> Result<String> {
    let run = |program, command| {
        Command::new(program).arg(command).arg(folder).stdin(Stdio::null()).output()
    };
    let output = run("kustomize", "build")
        .or_else(|_| run("kubectl", "kustomize"))
        .context("neither kustomize nor kubectl is on the PATH")?;
    let complaint =
        String::from_utf8_lossy(&output.stderr).replace(&folder.display().to_string(), ".");
    ensure!(output.status.success(), "{}", complaint.lines().last().unwrap_or_default());
    Ok(String::from_utf8(output.stdout)?)
}
