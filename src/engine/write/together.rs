//! Makes several renames one step, across a failure or a crash.
//!
//! While a batch's journal exists, each of its files has either been renamed into place or is still
//! staged, and has its old contents beside it.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::disk::Disk;
use super::journal;
use super::names::{self, kept, staged};
use crate::repository::Patch;
use crate::text::SourceFile;

pub(super) fn is_pending(root: &Path, patches: &[Patch]) -> bool {
    patches.len() > 1 && names::journal(root, patches[0].path).exists()
}

/// Renames the staged files into place, or if one fails, puts back those before it.
pub(super) fn rename_together(
    disk: &dyn Disk,
    root: &Path,
    patches: &[Patch],
    originals: &[Arc<SourceFile>],
) -> Result<()> {
    let journal = names::journal(root, patches[0].path);
    let targets: Vec<PathBuf> = patches.iter().map(|patch| root.join(patch.path)).collect();
    let begin = || {
        for ((patch, target), original) in patches.iter().zip(&targets).zip(originals) {
            match patch.base {
                Some(_) => disk.create(
                    &kept(target),
                    &original.encoding.encode(original.text.clone()),
                    Some(target),
                )?,
                None => disk.discard(&kept(target)),
            }
        }
        let listing = journal::encode(root, patches.iter().map(|patch| &**patch.path));
        disk.create(&staged(&journal), &listing, None)?;
        disk.rename(&staged(&journal), &journal)
    };
    let mut result = begin().context("cannot prepare the files of the fix");
    for (done, target) in targets.iter().enumerate() {
        if result.is_ok() {
            result = disk
                .rename(&staged(target), target)
                .with_context(|| format!("cannot replace {}", patches[done].path.display()));
            if result.is_err() {
                targets[..done]
                    .iter()
                    .try_for_each(|target| undo(disk, target))
                    .context("the fix is written in part")?;
            }
        }
    }
    [staged(&journal), journal]
        .into_iter()
        .chain(targets.iter().map(|target| kept(target)))
        .for_each(|path| disk.discard(&path));
    result
}

/// Stages the new contents again first, so that the journal holds true at every step.
fn undo(disk: &dyn Disk, target: &Path) -> std::io::Result<()> {
    if !kept(target).exists() {
        return disk.rename(target, &staged(target));
    }
    let spare = names::spare(target);
    for (from, to) in [(target, staged(target)), (&kept(target), target.to_owned())] {
        disk.create(&spare, &fs::read(from)?, Some(target))
            .and_then(|()| disk.rename(&spare, &to))
            .inspect_err(|_| disk.discard(&spare))?;
    }
    Ok(())
}
