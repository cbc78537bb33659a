//! `--verify`: builds before and after with the real Kustomize.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::solve::Survey;
use super::{UNFOLLOWED, compare};
use crate::migrate::Outcome;
use crate::model::{DataPath, Fix, Problem, Render};
use crate::render::kustomize::build::Id;
use crate::repository::Repository;
use crate::syntax::yaml;

pub fn verify(
    survey: &Survey,
    fix: &Fix,
    roots: &BTreeSet<&Arc<Path>>,
) -> Result<Vec<Render>, Problem> {
    renders(survey, fix, roots).map_err(|error| {
        Problem::new(
            &UNFOLLOWED,
            DataPath::ROOT,
            format!("--verify failed: {error:#}"),
            "correct that, or run without --verify to see the change",
        )
    })
}

fn renders(survey: &Survey, fix: &Fix, roots: &BTreeSet<&Arc<Path>>) -> Result<Vec<Render>> {
    let repository = survey.cx.repository;
    let (old, new) = (copy(survey, repository)?, copy(survey, &repository.with_fixes([fix])?)?);
    let render = |root: &&Arc<Path>| {
        let folder = root.parent().unwrap_or(root);
        let name = repository.display(folder).join("").display().to_string();
        let before = build(&old.path().join(folder))
            .with_context(|| format!("cannot build ./{name} as it is"))?;
        let after = build(&new.path().join(folder))
            .with_context(|| format!("./{name} would no longer build"))?;
        judge(survey, root, &before, &after)
            .with_context(|| format!("./{name} would build to something else"))?;
        Ok(Render { folder: folder.to_owned(), before, after })
    };
    roots.iter().map(render).collect()
}

fn copy(survey: &Survey, repository: &Repository) -> Result<tempfile::TempDir> {
    let target = tempfile::TempDir::with_prefix("gpu2dra-")?;
    let folders = survey.family.iter().filter_map(|path| path.parent());
    let files = survey.family.iter().flat_map(|path| survey.graph.uses(path)).map(|path| &**path);
    repository.copy_to(folders.chain(files).collect::<BTreeSet<_>>(), target.path())?;
    Ok(target)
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

/// Each object is as it was, or is its own migration; and only templates are new.
fn judge(survey: &Survey, root: &Path, before: &str, after: &str) -> Result<()> {
    let parse = |text| yaml::values(text).map_err(|error| anyhow::anyhow!(error.message));
    let (old, new) = (parse(before)?, parse(after)?);
    let is_template = |object: &&Value| object["kind"] == "ResourceClaimTemplate";
    ensure!(
        old.iter().filter(|object| !is_template(object)).count()
            == new.iter().filter(|object| !is_template(object)).count(),
        "objects are added or lost"
    );
    for object in &old {
        let id = Id::of(object);
        let result = new
            .iter()
            .find(|other| Id::of(other) == id)
            .with_context(|| format!("{id} is gone"))?;
        let gains_quota_key = |at: &DataPath| {
            at.last_key().is_some_and(|key| key.ends_with(".deviceclass.resource.k8s.io/devices"))
        };
        if DataPath::differences(object, result).iter().all(gains_quota_key) {
            continue;
        }
        let modelled = survey.builds[root]
            .resources
            .iter()
            .find(|resource| resource.id().kind == id.kind && resource.id().name == id.name);
        let outcome = modelled.map(|resource| {
            survey.migrate(&resource.lineage.origin, object, &survey.settings(resource))
        });
        let wanted = match outcome {
            Some(Outcome::Migrated(migrated)) => compare::inlined(
                &migrated.object,
                migrated.templates.iter().chain(old.iter().filter(is_template)),
            ),
            _ => compare::inlined(object, old.iter().filter(is_template)),
        };
        if let Some(wrong) =
            compare::corrections(&compare::inlined(result, new.iter().filter(is_template)), &wanted)
                .first()
        {
            bail!("{id} differs at `{}`", wrong.at);
        }
    }
    Ok(())
}
