//! The files that Flux leaves out of a Git source.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::repository::Repository;

pub const FILE_NAME: &str = ".sourceignore";

/// Patterns with the folder that they start at, strongest first.
#[derive(Default)]
pub struct SourceIgnore<'r>(Vec<(&'r Path, Gitignore)>);

impl<'r> SourceIgnore<'r> {
    /// The files that bear on `folder`, under `inline`, which is the source's own `ignore`.
    pub fn read(repository: &'r Repository, folder: &'r Path, inline: &str) -> Self {
        let below = repository.files_under(folder).filter(|file| file.ends_with(FILE_NAME));
        let mut folders =
            Vec::from_iter(below.filter_map(|it| it.parent()).chain(folder.ancestors()));
        folders.sort_unstable_by(|a, b| b.cmp(a));
        folders.dedup();
        let from_file = |folder: &'r Path| {
            let path = Some(folder.join(FILE_NAME)).filter(|path| repository.has(path))?;
            Some((folder, patterns(&repository.read(&path).ok()?.text)))
        };
        let own = (!inline.is_empty()).then(|| (Path::new(""), patterns(inline)));
        Self(own.into_iter().chain(folders.into_iter().filter_map(from_file)).collect())
    }

    pub fn leaves_out(&self, file: &Path) -> bool {
        let mut verdicts = self.0.iter().filter_map(|(folder, patterns)| {
            Some(patterns.matched_path_or_any_parents(file.strip_prefix(folder).ok()?, false))
        });
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// A line that is no pattern matches nothing.
fn patterns(text: &str) -> Gitignore {
    let mut builder = GitignoreBuilder::new(".");
    text.lines().for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
