//! Where the helpers of a program live, and how its files import them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::source::Helper;
use super::stored::StoredHelpers;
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

/// The helpers of earlier runs.
#[derive(Clone, Copy)]
pub struct EarlierHelpers<'a> {
    pub project: &'a Project,
    pub stored: &'a StoredHelpers<'a>,
    pub refreshed: &'a RefreshedHelpers,
}

/// The calls of one helper in one package.
struct HelperUse<'a> {
    helper: Helper,
    package: &'a Path,
    /// Each file that calls it, with the stamp of the helper that its workload alone would get.
    users: Vec<(&'a Stamp, &'a Module)>,
}

impl HelperFiles {
    pub fn place<'a>(
        repository: &Repository,
        earlier: EarlierHelpers,
        uses: impl Iterator<Item = (&'a Helper, &'a Module)>,
    ) -> Self {
        let (mut files, mut new) = (Self::default(), Vec::<HelperUse>::new());
        for group in HelperUse::group(repository, uses) {
            if let Some(stem) = group.existing(repository, earlier) {
                let change = earlier.refreshed.get(stem).map(|(_, change)| change.clone());
                files.connect(repository, &group, stem, change);
            } else if !new.iter_mut().any(|known| known.absorb(&group)) {
                new.push(group);
            }
        }
        for group in new {
            let (stem, change) = files.create(repository, &group);
            files.connect(repository, &group, &stem, Some(change));
        }
        files
    }

    /// Lets the group's users import the file at `stem`, which `change` makes or refreshes.
    fn connect(
        &mut self,
        repository: &Repository,
        group: &HelperUse,
        stem: &str,
        change: Option<Change>,
    ) {
        let position = change.is_some().then_some(self.changes.len());
        self.changes.extend(change);
        let usual = group.users.iter().find_map(|(_, user)| import_extension(user));
        let usual = usual.unwrap_or_else(|| {
            if manifest::is_es_module(repository, group.package) { ".js" } else { "" }
        });
        for &(stamp, user) in &group.users {
            let extension =
                if group.is_mts() { ".mjs" } else { import_extension(user).unwrap_or(usual) };
            let specifier = resolve::specifier(&user.path, &format!("{stem}.ts")) + extension;
            let import = HelperImport { specifier, change: position };
            self.imports.insert((stamp.clone(), user.path.clone()), import);
        }
    }

    /// A file in the deepest folder that holds all its users, with its path without the extension.
    fn create(&mut self, repository: &Repository, group: &HelperUse) -> (String, Change) {
        let HelperUse { helper, users, .. } = group;
        let (_, first) = users[0];
        let mut folder = resolve::folder_of(&first.path);
        while !users.iter().all(|(_, user)| resolve::is_inside(&user.path, folder)) {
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
        let text = helper.text(&Style::of(first));
        let change = Change::create(&path(&stem), text.clone());
        self.new.push(SourceFile::new(path(&stem).into(), text, Encoding::Utf8));
        (stem, change)
    }

    pub fn import(&self, helper: &Helper, user: &Module) -> &HelperImport {
        &self.imports[&(helper.stamp.clone(), user.path.clone())]
    }
}

impl<'a> HelperUse<'a> {
    fn group(
        repository: &Repository,
        uses: impl Iterator<Item = (&'a Helper, &'a Module)>,
    ) -> Vec<Self> {
        let (mut groups, mut positions, mut seen) = (Vec::new(), HashMap::new(), HashSet::new());
        for (helper, user) in uses {
            let package = manifest::package_of(repository, &user.file.path);
            let at = *positions.entry((&helper.stamp, package)).or_insert_with(|| {
                groups.push(Self { helper: helper.clone(), package, users: Vec::new() });
                groups.len() - 1
            });
            groups[at].helper.has_init_containers |= helper.has_init_containers;
            groups[at].users.extend(seen.insert((at, &user.path)).then_some((&helper.stamp, user)));
        }
        groups
    }

    /// One listing can serve workloads with different limits.
    fn absorb(&mut self, other: &Self) -> bool {
        let has_room = self.package == other.package && self.helper.absorb(&other.helper);
        self.users.extend(other.users.iter().filter(|_| has_room));
        has_room
    }

    fn is_mts(&self) -> bool {
        self.users[0].1.path.ends_with(".mts")
    }

    /// The path, without the extension, of a helper from an earlier run with the same options. One that has
    /// the first release's claims serves until `--refresh` rewrites it.
    fn existing<'e>(
        &self,
        repository: &Repository,
        earlier: EarlierHelpers<'e>,
    ) -> Option<&'e str> {
        let Helper { stamp: wanted, former_digest, has_init_containers, .. } = &self.helper;
        let files =
            earlier.project.helpers.iter().map(|(stem, file)| match earlier.refreshed.get(stem) {
                Some((helper, _)) => (stem, &helper.stamp, helper.listing()),
                None => (
                    stem,
                    &file.stamp,
                    earlier.stored.get(&**stem).and_then(|it| it.listing.as_ref()),
                ),
            });
        let has_same_claims = |stamp: &Stamp| {
            stamp.resources().eq(wanted.resources())
                && (stamp.digest == wanted.digest || Some(&stamp.digest) == former_digest.as_ref())
                && (stamp.format > 1 || !has_init_containers)
        };
        let serving = files.filter(|(stem, stamp, listing)| {
            (has_same_claims(stamp) || self.helper.is_part_of(stamp, *listing))
                && manifest::package_of(repository, Path::new(stem)) == self.package
        });
        let best = serving.min_by_key(|(_, stamp, _)| stamp.digest != wanted.digest);
        best.map(|(stem, ..)| stem.as_str())
    }
}

/// What a file puts at the end of its relative imports, such as `.js`.
fn import_extension(module: &Module) -> Option<&str> {
    let relative =
        specifiers(module.text()).find(|it| it.starts_with('.') && !it.ends_with(".json"))?;
    Some(&relative[resolve::stem(relative).len()..])
}
