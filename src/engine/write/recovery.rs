//! Cleans up after a `--write` that was interrupted, and keeps two from running at once.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::disk::{Disk, RealDisk};
use super::journal::{self, Fingerprint, Listed};
use super::names::{self, journals_in, kept, staged};
use crate::repository::{self, Repository};
use crate::text::listing;

/// Keeps other writers out until it is dropped, where the system can lock a folder.
pub fn lock(root: &Path) -> Result<Option<File>> {
    let Ok(folder) = File::open(root) else { return Ok(None) };
    match folder.try_lock() {
        Err(TryLockError::WouldBlock) => folder
            .lock()
            .map(|()| Some(folder))
            .context("cannot wait for another `gpu2dra --write`"),
        locked => Ok(locked.ok().map(|()| folder)),
    }
}

/// For a run that may not write: a half-written fix would be taken for a migrated workload.
pub fn refuse_if_interrupted(root: &Path) -> Result<()> {
    ensure!(
        own_journals(root)?.is_empty(),
        "a `gpu2dra --write` was interrupted in {}; run it again to finish its fix",
        root.display()
    );
    Ok(())
}

/// A journal that came with a checkout could replace files with what no reviewer has read.
fn own_journals(root: &Path) -> Result<Vec<PathBuf>> {
    let journals = journals_in(root);
    if let Some(committed) = repository::tracked_among(root, &journals).first() {
        bail!(
            "git tracks {}, the journal of an interrupted `gpu2dra --write`, so half a fix may have been committed; review that commit, then `git rm` the journal and the `.gpu2dra-*` files beside the ones that it lists",
            committed.display()
        );
    }
    Ok(journals)
}

/// What a file of an interrupted fix holds now.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// The old contents, with the new ones staged.
    Pending,
    /// The new contents.
    Written,
    /// Something that a journal of format 1 cannot tell from the new contents.
    PresumablyWritten,
    /// Nothing of the fix: it was put back, as by `git reset`, or edited before the fix reached it.
    Unwritten,
    /// It had the new contents, and was changed since.
    Edited,
}

fn state(Listed { target, old, new }: &Listed) -> State {
    let now = Fingerprint::of(target);
    let is_staged = new.as_ref() == Some(&Fingerprint::of(&staged(target)));
    match new {
        Some(new) if now == *new => State::Written,
        _ if now == *old && is_staged => State::Pending,
        _ if now == *old || is_staged => State::Unwritten,
        None if !now.is_absent() => State::PresumablyWritten,
        _ => State::Edited,
    }
}

/// Finishes each interrupted fix, or takes it back if its files have changed since. Returns a
/// sentence for each, with the files that were touched.
pub fn recover(root: &Path) -> Result<Vec<String>> {
    own_journals(root)?.iter().map(|journal| recover_one(root, journal)).collect()
}

fn recover_one(root: &Path, journal: &Path) -> Result<String> {
    let bytes = fs::read(journal).with_context(|| format!("cannot read {}", journal.display()))?;
    let files = journal::decode(root, &bytes)
        .with_context(|| format!("{} is damaged; remove it", journal.display()))?;
    let states = Vec::from_iter(files.iter().map(state));
    let having = |wanted: &[State]| {
        let found = files.iter().zip(&states).filter(|(_, state)| wanted.contains(state));
        Vec::from_iter(found.map(|(file, _)| file))
    };
    let named = |files: &[&Listed]| {
        let shown = |file: &&Listed| file.target.strip_prefix(root).unwrap_or(root).to_owned();
        listing(files.iter().map(|file| shown(file).display().to_string()), "and")
    };
    let replace = |from: PathBuf, file: &Listed| {
        (RealDisk.rename(&from, &file.target))
            .with_context(|| format!("cannot replace {}", file.target.display()))
    };
    let (pending, written) = (having(&[State::Pending]), having(&[State::Written]));
    let can_restore = |file: &&Listed| Fingerprint::of(&kept(&file.target)) == file.old;

    let (done, touched) = if having(&[State::Unwritten, State::Edited]).is_empty() {
        pending.iter().try_for_each(|file| replace(staged(&file.target), file))?;
        ("Finished the fix that an interrupted run had begun", pending)
    } else if having(&[State::Edited, State::PresumablyWritten]).is_empty()
        && written.iter().all(can_restore)
    {
        for file in &written {
            match file.old.is_absent() {
                true => fs::remove_file(&file.target)
                    .with_context(|| format!("cannot remove {}", file.target.display()))?,
                false => replace(kept(&file.target), file)?,
            }
        }
        ("Took back the fix of an interrupted run, because its files have changed since", written)
    } else {
        bail!(
            "{} changed after an interrupted `gpu2dra --write`, so its fix cannot be finished; undo the migration in {}, remove {}, and run again",
            named(&having(&[State::Unwritten, State::Edited])),
            named(&having(&[State::Written, State::PresumablyWritten, State::Edited])),
            journal.display()
        );
    };
    RealDisk.discard(journal);
    for file in &files {
        [kept, staged].iter().for_each(|sibling| RealDisk.discard(&sibling(&file.target)));
    }
    Ok(if touched.is_empty() {
        format!("{done}.")
    } else {
        format!("{done}: {}.", named(&touched))
    })
}

/// Removes the files that a run staged and never listed in a journal. Call it under the [`lock`].
pub fn remove_leftovers(repository: &Repository) {
    let root = repository.root();
    let siblings = repository.files().filter(|path| names::is_sibling(path));
    // A folder below this root can be the root of another run, which may still need its files.
    let is_in_use = |folder: &Path| {
        let is_locked = |folder: File| matches!(folder.try_lock(), Err(TryLockError::WouldBlock));
        !journals_in(folder).is_empty() || folder != root && File::open(folder).is_ok_and(is_locked)
    };
    let mut leftovers = Vec::from_iter(siblings.map(|path| root.join(path)));
    leftovers.retain(|path| !path.ancestors().skip(1).any(is_in_use));
    let tracked = repository::tracked_among(root, &leftovers);
    for leftover in leftovers.iter().filter(|path| !tracked.contains(path)) {
        tracing::debug!("{}: removing what an interrupted run left", leftover.display());
        RealDisk.discard(leftover);
    }
}
