//! Refuses the fixes that may not be applied, whichever source proposed them.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use tracing::debug;

use crate::migrate::Context;
use crate::migrate::findings::{OUTSIDE_PATH, unsafe_edit};
use crate::model::{Change, Finding, Location, Migration, Plan};
use crate::repository::{CROSSES_REPOSITORIES, ENCRYPTED_FILE, Repository, Topics, is_sops_file};
use crate::text::{Edit, Span};

pub(super) fn refuse_obstructed(plan: &mut Plan, cx: &Context) {
    let mut admission = Admission::new(plan, cx.repository);
    let obstacles: Vec<Option<Obstacle>> =
        plan.migrations.iter().map(|migration| admission.admit(migration).err()).collect();
    let mut is_obstructed = obstacles.iter().map(Option::is_some);
    let dropped: Vec<Migration> =
        plan.migrations.extract_if(.., |_| is_obstructed.next() == Some(true)).collect();
    for (migration, obstacle) in dropped.into_iter().zip(obstacles.into_iter().flatten()) {
        plan.refuse(migration, |location| {
            let finding = obstacle.finding(location, cx.repository);
            debug!("{}: the fix is dropped: {}", finding.location.path.display(), finding.message);
            finding
        });
    }
}

#[derive(Clone)]
enum Obstacle {
    OutsidePath(Arc<Path>),
    Encrypted(Arc<Path>),
    /// Two files that different git repositories hold.
    Boundary(Arc<Path>, Arc<Path>),
    Overlap(Arc<Path>),
}

impl Obstacle {
    fn finding(&self, location: Location, repository: &Repository) -> Finding {
        let name = |path| repository.display(path).display().to_string();
        match self {
            Self::OutsidePath(path) => Finding::new(
                &OUTSIDE_PATH,
                location,
                format!(
                    "the fix must also change {}, which is outside PATH or excluded",
                    name(path)
                ),
                "add it to PATH, so that all files of the fix change together",
            ),
            Self::Encrypted(path) => Finding::new(
                &ENCRYPTED_FILE,
                location,
                format!("SOPS has signed {}, and any edit would break its MAC", name(path)),
                "pipe the decrypted file through `gpu2dra -`, and encrypt the result again",
            ),
            Self::Boundary(one, other) => Finding::new(
                &CROSSES_REPOSITORIES,
                location,
                format!(
                    "the fix must change {} and {}, which are in different git repositories",
                    name(one),
                    name(other)
                ),
                "copy the files into one repository, or make the change in both by hand",
            ),
            Self::Overlap(path) => Finding {
                help: "apply the other fixes with `--write`, and run gpu2dra again".into(),
                ..unsafe_edit(
                    location,
                    &format!("another fix changes the same text in {}", name(path)),
                )
            },
        }
    }
}

/// Admits fixes one by one. What it has looked up is kept, since many fixes may share a file.
struct Admission<'p> {
    repository: &'p Repository,
    /// The edits admitted so far, for each file that several changes want.
    taken: HashMap<&'p OsStr, BTreeMap<Span, &'p Edit>>,
    shared: HashMap<*const Change, Result<(), Obstacle>>,
    is_encrypted: HashMap<&'p Path, bool>,
    is_work_tree: HashMap<&'p Path, bool>,
}

impl<'p> Admission<'p> {
    fn new(plan: &'p Plan, repository: &'p Repository) -> Self {
        let fixes = || plan.migrations.iter().map(|migration| &migration.fix);
        let lists: HashMap<_, _> =
            fixes().flat_map(|fix| fix.shared()).map(|list| (list.as_ptr(), &list[..])).collect();
        let changes = fixes().flat_map(|fix| &fix.changes).chain(lists.into_values().flatten());
        let mut paths: Vec<&OsStr> = changes.map(|change| change.path.as_os_str()).collect();
        paths.sort_unstable();
        let repeated = paths.windows(2).filter(|pair| pair[0] == pair[1]);
        Self {
            repository,
            taken: repeated.map(|pair| (pair[0], BTreeMap::new())).collect(),
            shared: HashMap::new(),
            is_encrypted: HashMap::new(),
            is_work_tree: HashMap::new(),
        }
    }

    fn admit(&mut self, migration: &'p Migration) -> Result<(), Obstacle> {
        for list in migration.fix.shared() {
            if !self.shared.contains_key(&list.as_ptr()) {
                let verdict = self.admit_changes(list);
                self.shared.insert(list.as_ptr(), verdict);
            }
            self.shared[&list.as_ptr()].clone()?;
        }
        self.admit_changes(&migration.fix.changes)
    }

    fn admit_changes(&mut self, changes: &'p [Change]) -> Result<(), Obstacle> {
        let paths = || changes.iter().map(|change| &change.path);
        if let Some(outside) = paths().find(|path| !self.repository.in_scope(path)) {
            return Err(Obstacle::OutsidePath(outside.clone()));
        }
        if let Some(signed) = paths().find(|path| self.is_encrypted(path)) {
            return Err(Obstacle::Encrypted(signed.clone()));
        }
        if let [first, _, ..] = changes {
            let home = self.work_tree(&first.path);
            if let Some(abroad) = paths().find(|path| self.work_tree(path) != home) {
                return Err(Obstacle::Boundary(first.path.clone(), abroad.clone()));
            }
        }
        if let Some(contested) = changes.iter().find(|change| self.overlaps(change)) {
            return Err(Obstacle::Overlap(contested.path.clone()));
        }
        for change in changes {
            if let Some(taken) = self.taken.get_mut(change.path.as_os_str()) {
                taken.extend(change.edits.iter().map(|edit| (edit.span, edit)));
            }
        }
        Ok(())
    }

    fn is_encrypted(&mut self, path: &'p Path) -> bool {
        let repository = self.repository;
        let is_signed = || repository.read(path).is_ok_and(|file| is_sops_file(&file.text));
        // A file that the walk did not search may hold anything.
        (repository.mentions(path, Topics::ENCRYPTED)
            || !repository.mentions(path, Topics::ANYTHING))
            && *self.is_encrypted.entry(path).or_insert_with(is_signed)
    }

    /// The top of the submodule or nested repository that holds a file; `None` for the outer one.
    fn work_tree(&mut self, file: &'p Path) -> Option<&'p Path> {
        let root = self.repository.root();
        let mut folders = file.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
        folders.find(|folder| {
            *self
                .is_work_tree
                .entry(folder)
                .or_insert_with(|| root.join(folder).join(".git").exists())
        })
    }

    fn overlaps(&self, change: &Change) -> bool {
        let mut spans: Vec<Span> = change.edits.iter().map(|edit| edit.span).collect();
        spans.sort();
        if spans.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return true;
        }
        let Some(taken) = self.taken.get(change.path.as_os_str()) else { return false };
        change.edits.iter().any(|edit| match taken.get(&edit.span) {
            // Insertions at one offset follow each other, but a new file has one text.
            Some(same_place) => {
                *same_place != edit && (!edit.span.is_empty() || change.base.is_none())
            }
            None => {
                let (before, after) =
                    (taken.range(..edit.span).next_back(), taken.range(edit.span..).next());
                before.is_some_and(|(span, _)| span.end > edit.span.start)
                    || after.is_some_and(|(span, _)| span.start < edit.span.end)
            }
        })
    }
}
