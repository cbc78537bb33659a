//! Where the helpers of a program live, and how its files import them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::source::Helper;
use crate::model::Change;
use crate::render::cdk8s::interpreter::resolve;
use crate::render::cdk8s::{Project, Stamp, manifest};
use crate::repository::Repository;
use crate::syntax::typescript::{Module, Style, specifiers};
use crate::text::{Encoding, SourceFile};

/// The helpers that this run rewrites, by path without the extension.
pub type RefreshedHelpers = BTreeMap<String, (Helper, Change)>;

/// One file for each helper that a package needs.
#[derive(Default)]
pub struct HelperFiles {
    /// Those that no earlier run wrote.
    pub new: Vec<SourceFile>,
    /// What makes those, and what refreshes the earlier ones that are called.
    pub changes: Vec<Change>,
    /// By helper, and by the path of the file that calls it.
    imports: HashMap<(Stamp, String), HelperImport>,
}

pub struct HelperImport {
    pub specifier: String,
    /// The index of the change that the helper's file needs.
    pub change: Option<usize>,
}

/// The calls of one helper in one package.
struct HelperUse<'a> {
    helper: &'a Helper,
    package: &'a Path,
    users: Vec<&'a Module>,
    needs_current_format: bool,
}

impl HelperFiles {
    pub fn place<'a>(
        repository: &Repository,
        project: &Project,
        refreshed: &RefreshedHelpers,
        uses: impl Iterator<Item = (&'a Helper, &'a Module)>,
    ) -> Self {
        let (mut groups, mut positions, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
        for (helper, user) in uses {
            let package = manifest::package_of(repository, &user.file.path);
            let at = *positions.entry((&helper.stamp, package)).or_insert_with(|| {
                groups.push(HelperUse {
                    helper,
                    package,
                    users: Vec::new(),
                    needs_current_format: false,
                });
                groups.len() - 1
            });
            groups[at].needs_current_format |= helper.needs_current_format;
            groups[at].users.extend(seen.insert((at, &user.path)).then_some(user));
        }
        let mut files = Self::default();
        for group in groups {
            let (existing, next) =
                (group.existing(repository, project, refreshed), files.changes.len());
            let stem = existing.unwrap_or_else(|| files.create(repository, &group));
            files.changes.extend(refreshed.get(&stem).map(|(_, change)| change.clone()));
            let change = (files.changes.len() > next).then_some(next);
            let usual = group.users.iter().find_map(|user| import_extension(user));
            let usual = usual.unwrap_or(if manifest::is_es_module(repository, group.package) {
                ".js"
            } else {
                ""
            });
            for user in &group.users {
                let extension =
                    if group.is_mts() { ".mjs" } else { import_extension(user).unwrap_or(usual) };
                let specifier = resolve::specifier(&user.path, &format!("{stem}.ts")) + extension;
                let key = (group.helper.stamp.clone(), user.path.clone());
                files.imports.insert(key, HelperImport { specifier, change });
            }
        }
        files
    }

    /// Adds a file in the deepest folder that holds all its users, and returns its path without the extension.
    fn create(&mut self, repository: &Repository, group: &HelperUse) -> String {
        let HelperUse { helper, users, .. } = group;
        let mut folder = resolve::folder_of(&users[0].path);
        while !users.iter().all(|user| resolve::is_inside(&user.path, folder)) {
            folder = resolve::folder_of(folder);
        }
        let path = |stem: &str| {
            PathBuf::from(format!("{stem}.{}", if group.is_mts() { "mts" } else { "ts" }))
        };
        let is_free = |stem: &String| {
            let path = path(stem);
            !repository.exists(&path) && self.new.iter().all(|file| *file.path != path)
        };
        let plain = resolve::join(folder, &format!("claim-{}", helper.name));
        let digested = format!("{plain}-{}", helper.stamp.digest);
        let numbered = (2..).map(|number| format!("{digested}-{number}"));
        let stem =
            [plain, digested.clone()].into_iter().chain(numbered).find(is_free).unwrap_or_default();
        let text = helper.text(&Style::of(users[0]));
        self.changes.push(Change::create(&path(&stem), text.clone()));
        self.new.push(SourceFile::new(path(&stem).into(), text, Encoding::Utf8));
        stem
    }

    pub fn import(&self, helper: &Helper, user: &Module) -> &HelperImport {
        &self.imports[&(helper.stamp.clone(), user.path.clone())]
    }
}

impl HelperUse<'_> {
    fn is_mts(&self) -> bool {
        self.users[0].path.ends_with(".mts")
    }

    /// The path, without the extension, of a helper from an earlier run with the same options. One that has
    /// the first release's claims serves until `--refresh` rewrites it.
    fn existing(
        &self,
        repository: &Repository,
        project: &Project,
        refreshed: &RefreshedHelpers,
    ) -> Option<String> {
        let Helper { stamp: wanted, former_digest, .. } = self.helper;
        let stamps = project.helpers.iter().map(|(stem, file)| {
            (stem, refreshed.get(stem).map_or(&file.stamp, |(helper, _)| &helper.stamp))
        });
        let serves = |(stem, stamp): &(&String, &Stamp)| {
            stamp.resource == wanted.resource
                && (stamp.digest == wanted.digest || Some(&stamp.digest) == former_digest.as_ref())
                && (stamp.format >= wanted.format || !self.needs_current_format)
                && manifest::package_of(repository, Path::new(stem)) == self.package
        };
        let best = stamps.filter(serves).min_by_key(|(_, stamp)| stamp.digest != wanted.digest);
        best.map(|(stem, _)| stem.clone())
    }
}

/// What a file puts at the end of its relative imports, such as `.js`.
fn import_extension(module: &Module) -> Option<&str> {
    let relative =
        specifiers(module.text()).find(|it| it.starts_with('.') && !it.ends_with(".json"))?;
    Some(&relative[resolve::stem(relative).len()..])
}
