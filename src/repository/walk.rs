//! Lists and scans the tree in parallel.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use ignore::{DirEntry, ParallelVisitor, ParallelVisitorBuilder, WalkBuilder, WalkState};
use rayon::prelude::*;
use tracing::Level;

use super::format::{Format, SHEBANG};
use super::index::{self, IndexedFile, MAX_FILE_SIZE, ends_in_foreign, is_foreign, relative};
use super::locate::Place;
use super::rules::SKIPPED_FILE;
use super::scan::{Scanner, Topics};
use super::{skip_log, tracked};
use crate::config::{FILE_NAME, Globs};
use crate::model::{Finding, Location};
use crate::text::SourceFile;

/// How many bytes of the files that name an accelerator or DRA stay in memory.
const KEPT_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Found {
    entries: Vec<IndexedFile>,
    /// Since `entries` were last sorted.
    has_grown: bool,
    skipped: Vec<Finding>,
    /// The tops of submodules and nested repositories, as absolute paths.
    work_trees: Vec<PathBuf>,
}

pub(super) fn index(
    place: &Place,
    exclude: &Globs,
    scanner: &Scanner,
) -> (Vec<IndexedFile>, Vec<Finding>) {
    let (all, room) = (Mutex::new(Found::default()), AtomicUsize::new(KEPT_BYTES));
    let sorted = || {
        let mut found = all.lock().unwrap_or_else(PoisonError::into_inner);
        if std::mem::take(&mut found.has_grown) {
            index::sort(&mut found.entries);
        }
        found
    };
    let visitor = || Visitor {
        place,
        exclude,
        scanner,
        all: &all,
        room: &room,
        found: Found::default(),
        buffer: Vec::new(),
        starts_at_root: place.working_directory == place.root,
    };
    let walk = |starts: Vec<&Path>, honour_parents: bool| {
        let Some(mut walk) = builder(&place.root, &starts) else { return };
        walk.git_global(false).require_git(false).parents(honour_parents);
        walk.threads(rayon::current_num_threads()).build_parallel().visit(&mut visitor());
    };
    if place.whole {
        walk(vec![Path::new("")], true);
    }
    // What is named on the command line is read whatever its name, and even if an ignore file hides it.
    let unreached = {
        let mut found = sorted();
        found
            .entries
            .retain(|it| it.topics.any_of(Topics::ANYTHING) || !place.paths.contains(&*it.path));
        let paths = place.paths.iter().map(PathBuf::as_path);
        paths.filter(|asked| index::under(&found.entries, asked).next().is_none()).collect()
    };
    walk(unreached, false);
    // What git tracks is deployed, whatever `.gitignore` says.
    let hidden = {
        let found = sorted();
        tracked::unreached(place, &found.entries, &found.work_trees)
    };
    hidden.par_iter().for_each_init(visitor, |visitor, path| visitor.tracked(path));

    let Found { entries, mut skipped, .. } = std::mem::take(&mut *sorted());
    skipped.retain(|finding| {
        place.covers(&finding.location.path) && !exclude.matches(&finding.location.path)
    });
    if tracing::enabled!(Level::DEBUG) {
        skip_log::explain(place, exclude, &entries);
    }
    (entries, skipped)
}

fn builder(root: &Path, starts: &[&Path]) -> Option<WalkBuilder> {
    let (first, others) = starts.split_first()?;
    let mut builder = WalkBuilder::new(root.join(first));
    for start in others {
        builder.add(root.join(start));
    }
    builder.hidden(false);
    Some(builder)
}

struct Visitor<'a> {
    place: &'a Place,
    exclude: &'a Globs,
    scanner: &'a Scanner,
    all: &'a Mutex<Found>,
    /// What is left of [`KEPT_BYTES`].
    room: &'a AtomicUsize,
    found: Found,
    buffer: Vec<u8>,
    /// Whether the working directory is the root.
    starts_at_root: bool,
}

impl<'a> ParallelVisitorBuilder<'a> for Visitor<'a> {
    fn build(&mut self) -> Box<dyn ParallelVisitor + 'a> {
        Box::new(Visitor { found: Found::default(), buffer: Vec::new(), ..*self })
    }
}

impl ParallelVisitor for Visitor<'_> {
    fn visit(&mut self, entry: Result<DirEntry, ignore::Error>) -> WalkState {
        match entry {
            Ok(entry) if entry.depth() > 0 && ends_in_foreign(entry.path()) => {
                let top = entry.path().parent().filter(|_| entry.file_name() == ".git");
                self.found.work_trees.extend(top.map(Path::to_owned));
                return WalkState::Skip;
            }
            Ok(entry) => match entry.file_type() {
                Some(kind) if kind.is_file() => self.file(entry.path(), entry.depth() == 0),
                Some(kind) if kind.is_symlink() => self.link(entry.path()),
                _ => {}
            },
            Err(error) => self.unlisted(&error),
        }
        WalkState::Continue
    }
}

impl Visitor<'_> {
    fn relative(&self, path: &Path) -> Arc<Path> {
        relative(&self.place.root, path).unwrap_or(path).into()
    }

    /// A tracked file may have been deleted, or left out of a sparse checkout.
    fn tracked(&mut self, path: &Path) {
        match path.symlink_metadata() {
            Ok(found) if found.is_file() => self.file(path, false),
            Ok(found) if found.is_symlink() => self.link(path),
            _ => {}
        }
    }

    fn file(&mut self, absolute: &Path, is_named: bool) {
        let path = self.relative(absolute);
        let mut topics = Topics::default();
        let is_script = || path.extension().is_none() && starts_with_shebang(absolute);
        if !self.exclude.matches(&path)
            && (is_named || Format::of(&path) != Format::Other || is_script())
        {
            self.buffer.clear();
            // The system looks up each folder in a name, so the shorter one opens sooner.
            match File::open(if self.starts_at_root { &path } else { absolute })
                .and_then(|file| file.take(MAX_FILE_SIZE + 1).read_to_end(&mut self.buffer))
            {
                Ok(_) => topics = self.scanner.scan(&self.buffer),
                Err(error) => self.skip(
                    absolute,
                    format!("cannot read this file: {error}"),
                    "check its permissions",
                ),
            }
            if self.buffer.len() as u64 > MAX_FILE_SIZE
                && !topics.any_of(Topics::ACCELERATOR | Topics::DRA)
            {
                let message =
                    "this file is larger than the limit of 64 MiB, and only that much was searched";
                self.skip(absolute, message.into(), "split it, or leave it out with `--exclude`");
            }
        } else if path.ends_with(FILE_NAME) && *path != *Path::new(FILE_NAME) {
            let help = "name its folder as PATH, or move its settings to `[[overrides]]` at the top of the repository";
            self.skip(
                absolute,
                "this configuration is below the top of the repository, and was not used".into(),
                help,
            );
        }
        let is_needed = topics.any_of(Topics::ACCELERATOR | Topics::DRA);
        let kept = is_needed.then(|| self.keep(&path)).flatten();
        self.found.entries.push(IndexedFile { path, topics, kept });
        if self.buffer.len() as u64 > MAX_FILE_SIZE {
            self.buffer = Vec::new();
        }
    }

    /// The file that was just read, if there is room for it.
    fn keep(&self, path: &Arc<Path>) -> Option<Arc<SourceFile>> {
        let take = |room: usize| room.checked_sub(self.buffer.len());
        self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        SourceFile::decode(path.clone(), &self.buffer).ok().map(Arc::new)
    }

    /// A file is known by its real path, so that it is edited once and its links stay links.
    fn link(&mut self, link: &Path) {
        let help = "run gpu2dra on what it leads to";
        let is_manifest = Format::of(link) == Format::Manifest;
        match link.canonicalize() {
            Ok(real) if real.is_file() && !is_manifest => {}
            Ok(real) => match real.strip_prefix(&self.place.root) {
                Ok(path) if !self.place.covers(path) => self.skip(
                    link,
                    "this link leads outside PATH, and was not followed".into(),
                    help,
                ),
                Ok(_) if real.is_file() => self.file(&real, true),
                Ok(_) => {}
                Err(_) => self.skip(
                    link,
                    "this link leaves the repository, and was not followed".into(),
                    help,
                ),
            },
            Err(error) if is_manifest => {
                self.skip(link, format!("this link leads nowhere: {error}"), "repair or remove it")
            }
            Err(_) => {}
        }
    }

    fn unlisted(&mut self, error: &ignore::Error) {
        match error {
            ignore::Error::WithDepth { err, .. } => self.unlisted(err),
            ignore::Error::WithPath { path, err } if err.is_io() => {
                let cause = err.io_error().map_or(io::ErrorKind::Other, io::Error::kind);
                self.skip(
                    path,
                    format!("cannot list this folder: {cause}"),
                    "check its permissions",
                );
            }
            // A bad pattern in an ignore file hides nothing.
            _ => {}
        }
    }

    fn skip(&mut self, path: &Path, message: String, help: &'static str) {
        self.found.skipped.push(Finding::new(
            &SKIPPED_FILE,
            Location::of_file(self.relative(path)),
            message,
            help,
        ));
    }
}

fn starts_with_shebang(path: &Path) -> bool {
    let mut start = [0; SHEBANG.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start == SHEBANG.as_bytes()
}

impl Drop for Visitor<'_> {
    fn drop(&mut self) {
        let mut all = self.all.lock().unwrap_or_else(PoisonError::into_inner);
        all.has_grown |= !self.found.entries.is_empty();
        all.entries.append(&mut self.found.entries);
        all.work_trees.append(&mut self.found.work_trees);
        all.skipped.append(&mut self.found.skipped);
    }
}

/// Copies the file or folder `path` from `root` to `target`. Links within `root` are followed.
pub(super) fn copy(root: &Path, path: &Path, target: &Path) -> io::Result<()> {
    let inside = root.to_owned();
    let is_wanted = move |entry: &DirEntry| {
        !is_foreign(entry.file_name())
            && (!entry.path_is_symlink()
                || entry.path().canonicalize().is_ok_and(|real| real.starts_with(&inside)))
    };
    let walk = WalkBuilder::new(root.join(path))
        .standard_filters(false)
        .follow_links(true)
        .filter_entry(is_wanted)
        .build();
    for entry in walk.flatten().filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()))
    {
        let copy = target.join(entry.path().strip_prefix(root).map_err(io::Error::other)?);
        fs::create_dir_all(copy.parent().unwrap_or(target))?;
        io::copy(&mut File::open(entry.path())?, &mut File::create(copy)?)?;
    }
    Ok(())
}
