//! The files of one repository, by path and by what they mention.

use std::collections::HashMap;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use super::format::KUSTOMIZATION_NAMES;
use super::index::{self, IndexedFile, MAX_FILE_SIZE};
use super::locate::Place;
use super::rules::UNREADABLE_FILE;
use super::scan::{Scanner, Topics};
use super::walk;
use crate::config::Globs;
use crate::model::{Finding, Location};
use crate::text::{SourceFile, Span};

#[derive(Clone, Debug)]
pub struct Repository {
    place: Place,
    exclude: Globs,
    scanner: Arc<Scanner>,
    /// Sorted by the bytes of their paths.
    entries: Vec<IndexedFile>,
    has_charts: OnceLock<bool>,
    /// Contents that stand in for the disk's.
    overlay: HashMap<Arc<Path>, Arc<SourceFile>>,
    /// What the walk had to pass over.
    pub skipped: Vec<Finding>,
}

impl Repository {
    pub fn open(place: Place, exclude: Globs, scanner: Scanner) -> Self {
        let (entries, skipped) = walk::index(&place, &exclude, &scanner);
        Self {
            place,
            exclude,
            scanner: Arc::new(scanner),
            entries,
            has_charts: OnceLock::new(),
            overlay: HashMap::new(),
            skipped,
        }
    }

    /// One file that is not on the disk, such as standard input.
    pub fn of_stream(file: SourceFile, scanner: Scanner) -> Self {
        let (place, exclude) = (Place::default(), Globs::default());
        Self {
            place,
            exclude,
            scanner: Arc::new(scanner),
            entries: Vec::new(),
            has_charts: OnceLock::new(),
            overlay: HashMap::new(),
            skipped: Vec::new(),
        }
        .with_files([file])
    }

    /// The same repository with other contents for some files.
    pub fn with_files(&self, files: impl IntoIterator<Item = SourceFile>) -> Self {
        let mut changed = self.clone();
        let mut entries = Vec::new();
        for file in files {
            let topics = self.scanner.scan(file.text.as_bytes());
            entries.push(IndexedFile { path: file.path.clone(), topics, kept: None });
            changed.overlay.insert(file.path.clone(), Arc::new(file));
        }
        // Of two entries for one path, the first stays.
        entries.reverse();
        entries.append(&mut changed.entries);
        index::sort(&mut entries);
        changed.entries = entries;
        changed.has_charts.take();
        changed
    }

    /// The same repository with only the files that `is_kept` accepts.
    pub fn retaining(mut self, is_kept: impl Fn(&Path) -> bool) -> Self {
        self.entries.retain(|entry| is_kept(&entry.path));
        self.has_charts.take();
        self
    }

    /// The same repository, which reads each file as it is on the disk by then.
    pub fn uncached(&self) -> Self {
        let mut fresh = self.clone();
        fresh.entries.iter_mut().for_each(|entry| entry.kept = None);
        fresh
    }

    /// Absolute; empty for a stream.
    pub fn root(&self) -> &Path {
        &self.place.root
    }

    /// As the user would name it from the working directory.
    pub fn display(&self, path: &Path) -> PathBuf {
        self.place.display(path)
    }

    /// As a diff names it: from the working directory, or from the root where that is elsewhere.
    pub fn diff_name(&self, path: &Path) -> PathBuf {
        self.place.diff_name(path)
    }

    /// Whether it is within PATH and not excluded, so that it may be edited and reported on.
    pub fn in_scope(&self, path: &Path) -> bool {
        self.place.covers(path) && !self.exclude.matches(path)
    }

    /// Every file that git tracks or no ignore file hides, in a fixed order.
    pub fn files(&self) -> impl Iterator<Item = &Arc<Path>> {
        self.entries.iter().map(|entry| &entry.path)
    }

    /// The files that mention any of `topics`. Excluded files mention nothing.
    pub fn files_with(&self, topics: Topics) -> impl Iterator<Item = &Arc<Path>> {
        self.entries
            .iter()
            .filter(move |entry| entry.topics.any_of(topics))
            .map(|entry| &entry.path)
    }

    pub fn files_under<'s>(&'s self, folder: &'s Path) -> impl Iterator<Item = &'s Arc<Path>> {
        index::under(&self.entries, folder)
    }

    /// How many files within PATH were searched.
    pub fn searched(&self) -> usize {
        self.entries
            .iter()
            .filter(|entry| entry.topics.any_of(Topics::ANYTHING) && self.place.covers(&entry.path))
            .count()
    }

    pub fn has(&self, path: &Path) -> bool {
        self.position(path).is_ok()
    }

    /// Whether the name is taken, also by a file that is ignored.
    pub fn exists(&self, path: &Path) -> bool {
        self.has(path) || self.root().join(path).symlink_metadata().is_ok()
    }

    /// Where there are none, no search above each file is needed.
    pub fn has_charts(&self) -> bool {
        let is_chart = |path: &Arc<Path>| index::bytes(path).ends_with(b"Chart.yaml");
        *self.has_charts.get_or_init(|| self.files().any(is_chart))
    }

    pub fn is_in_chart(&self, path: &Path) -> bool {
        self.has_charts()
            && path.ancestors().skip(1).any(|folder| self.has(&folder.join("Chart.yaml")))
    }

    pub fn kustomization_in(&self, folder: &Path) -> Option<PathBuf> {
        KUSTOMIZATION_NAMES.iter().map(|name| folder.join(name)).find(|path| self.has(path))
    }

    pub fn mentions(&self, path: &Path, topics: Topics) -> bool {
        self.position(path).is_ok_and(|at| self.entries[at].topics.any_of(topics))
    }

    pub fn topics_in(&self, text: &str) -> Topics {
        self.scanner.scan(text.as_bytes())
    }

    /// What a part of a file mentions.
    pub fn topics_of(&self, file: &SourceFile, part: Span) -> Topics {
        match self.position(&file.path) {
            Ok(at) if part.len() == file.text.len() => self.entries[at].topics,
            _ => self.topics_in(part.of(&file.text)),
        }
    }

    fn position(&self, path: &Path) -> Result<usize, usize> {
        index::position(&self.entries, path)
    }

    /// Where `reference`, as written in a file of `folder`, leads: through links, and only inside
    /// the repository.
    pub fn resolve(&self, folder: &Path, reference: impl AsRef<Path>) -> Option<PathBuf> {
        let mut path = PathBuf::new();
        for component in folder.join(reference).components() {
            match component {
                Component::Normal(name) => path.push(name),
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                _ => return None,
            }
        }
        if self.has(&path) {
            return Some(path);
        }
        let real =
            self.root().join(&path).canonicalize().ok().filter(|_| self.place.is_on_disk())?;
        real.strip_prefix(self.root()).ok().map(Path::to_owned)
    }

    /// Takes a path from [`Self::files`] or [`Self::resolve`].
    pub fn read(&self, path: &Path) -> Result<Arc<SourceFile>, Box<Finding>> {
        if let Some(file) = self.overlay.get(path) {
            return Ok(file.clone());
        }
        let path: Arc<Path> = match self.position(path).map(|at| &self.entries[at]) {
            Ok(IndexedFile { kept: Some(file), .. }) => return Ok(file.clone()),
            Ok(entry) => entry.path.clone(),
            Err(_) => path.into(),
        };
        let bytes = read_bounded(&self.root().join(&path)).map_err(|error| {
            let help =
                "make the file readable and smaller than 64 MiB, or leave it out with `--exclude`";
            Finding::new(
                &UNREADABLE_FILE,
                Location::of_file(path.clone()),
                format!("cannot read this file: {error}"),
                help,
            )
        })?;
        SourceFile::decode(path, bytes).map(Arc::new).map_err(|read| Box::new(undecodable(&read)))
    }

    /// Copies folders, with ignored files and with pending contents, for a program that reads them.
    pub fn copy_to<'p>(
        &self,
        folders: impl IntoIterator<Item = &'p Path>,
        target: &Path,
    ) -> io::Result<()> {
        for folder in folders {
            walk::copy(self.root(), folder, target)?;
        }
        self.overlay.values().try_for_each(|file| {
            let path = target.join(&file.path);
            fs::create_dir_all(path.parent().unwrap_or(target))?;
            fs::write(path, file.encoding.encode(file.text.clone()))
        })
    }
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    if metadata.len() > MAX_FILE_SIZE {
        return Err(io::Error::other("it is larger than the limit of 64 MiB"));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    fs::File::open(path)?.take(MAX_FILE_SIZE).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// `read` is the text up to the first bad byte.
pub fn undecodable(read: &SourceFile) -> Finding {
    let location = Location::new(read, Span::at(read.text.len()));
    Finding::new(
        &UNREADABLE_FILE,
        location,
        "this is not valid UTF-8 or UTF-16",
        "save the file as UTF-8",
    )
}
