//! Lists a chart's folder as Helm does: whatever git ignores, but not what `.helmignore` hides.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::file::ChartFile;
use super::helmignore::HelmIgnore;
use crate::repository::Repository;

#[derive(Default)]
pub struct Listing {
    /// By name, each with its real path in the repository. Without the folders in `charts/`.
    pub files: BTreeMap<String, (ChartFile, PathBuf)>,
    /// The real folders of the charts in `charts/`.
    pub subcharts: BTreeSet<PathBuf>,
}

struct Lister<'a> {
    repository: &'a Repository,
    folder: &'a Path,
    ignore: HelmIgnore,
    /// Each is followed once, which ends circles.
    followed_links: BTreeSet<PathBuf>,
    listing: Listing,
}

pub fn list(repository: &Repository, folder: &Path) -> Listing {
    let rules = repository.resolve(folder, ".helmignore").filter(|path| path.starts_with(folder));
    let rules = rules.and_then(|path| repository.read(&path).ok());
    let ignore = HelmIgnore::parse(rules.as_ref().map_or("", |file| &file.text));
    let mut lister = Lister {
        repository,
        folder,
        ignore,
        followed_links: BTreeSet::new(),
        listing: Listing::default(),
    };
    if repository.root().is_absolute() {
        lister.walk(folder, "");
    }
    lister.add_pending();
    lister.listing
}

impl Lister<'_> {
    fn walk(&mut self, real_folder: &Path, prefix: &str) {
        let Ok(entries) = fs::read_dir(self.repository.root().join(real_folder)) else { return };
        let mut entries: Vec<_> = entries.flatten().collect();
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        for entry in entries {
            let Ok(kind) = entry.file_type() else { continue };
            let own_name = entry.file_name();
            let name = format!("{prefix}{}", own_name.to_string_lossy());
            let is_folder = kind.is_dir() || (kind.is_symlink() && entry.path().is_dir());
            if own_name == ".git"
                || own_name == "node_modules"
                || self.ignore.hides(&name, is_folder)
            {
                continue;
            }
            let path = real_folder.join(&own_name);
            let is_dependency = prefix == "charts/";
            let real = if kind.is_symlink() {
                self.follow(&path, is_dependency)
            } else {
                Some(path.clone())
            };
            match real {
                Some(real) if is_folder && is_dependency => self.add_subchart(&name, real),
                Some(real) if is_folder => self.walk(&real, &format!("{name}/")),
                Some(real) => self.add_file(name, real),
                None => drop(
                    self.listing.files.insert(name.clone(), (ChartFile::out_of_reach(name), path)),
                ),
            }
        }
    }

    /// A link must stay in the chart. One to a dependency may lead anywhere in the repository, as `file://` may.
    fn follow(&mut self, link: &Path, is_dependency: bool) -> Option<PathBuf> {
        let absolute = self.repository.root().join(link).canonicalize().ok()?;
        let real = absolute.strip_prefix(self.repository.root()).ok()?;
        let is_allowed = is_dependency || real.starts_with(self.folder);
        (is_allowed && self.followed_links.insert(link.to_owned())).then(|| real.to_owned())
    }

    fn add_file(&mut self, name: String, real: PathBuf) {
        let file = ChartFile::on_disk(name.clone(), self.repository.root().join(&real));
        self.listing.files.insert(name, (file, real));
    }

    fn add_subchart(&mut self, name: &str, real: PathBuf) {
        if !name["charts/".len()..].starts_with(['_', '.'])
            && self.repository.exists(&real.join("Chart.yaml"))
        {
            self.listing.subcharts.insert(real);
        }
    }

    /// Adds the files that the repository holds in memory only.
    fn add_pending(&mut self) {
        for path in self.repository.files_under(self.folder) {
            let Ok(relative) = path.strip_prefix(self.folder) else { continue };
            let name = relative.to_string_lossy().replace('\\', "/");
            let below_charts = name.strip_prefix("charts/").and_then(|rest| rest.split_once('/'));
            if below_charts.is_some_and(|(_, rest)| rest != "Chart.yaml")
                || self.listing.files.contains_key(&name)
            {
                continue;
            }
            let mut folders = name.match_indices('/').map(|(end, _)| &name[..end]);
            if self.ignore.hides(&name, false)
                || folders.any(|folder| self.ignore.hides(folder, true))
            {
                continue;
            }
            match below_charts {
                Some((subchart, _)) => {
                    self.add_subchart(&name, self.folder.join("charts").join(subchart))
                }
                None => self.add_file(name, path.to_path_buf()),
            }
        }
    }
}
