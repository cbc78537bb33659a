//! Tells whether a deployer's Git source is the repository at hand.

use std::fs;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Checkout {
    /// Each as `host/owner/name`.
    remotes: Vec<String>,
    /// Where the root of the run is in the Git repository, at whose top deployers start.
    prefix: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Other,
    /// There is nothing to compare.
    Undecided,
    /// A remote has its address, or its name, as a fork or a mirror would.
    Same,
}

impl Checkout {
    pub fn of(root: &Path) -> Self {
        let mut folders = root.ancestors().filter(|folder| folder.is_absolute());
        let Some(top) = folders.find(|folder| folder.join(".git").exists()) else {
            return Self::default();
        };
        let prefix = root.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        Self { remotes: remotes(&git_config(top).unwrap_or_default()), prefix }
    }

    pub fn likeness(&self, url: &str) -> Likeness {
        let url = address(url);
        let has_its_name = |remote: &String| remote.rsplit('/').next() == url.rsplit('/').next();
        if self.remotes.is_empty() || url.is_empty() || url.contains('{') {
            Likeness::Undecided
        } else if self.remotes.iter().any(has_its_name) {
            Likeness::Same
        } else {
            Likeness::Other
        }
    }

    /// A deployer's path, from the root of the run. One that starts elsewhere is taken as it is, since
    /// a copy of a repository may lie inside another.
    pub fn relative<'p>(&self, path: &'p str) -> &'p Path {
        let path = Path::new(path.trim_start_matches("./").trim_start_matches('/'));
        path.strip_prefix(&self.prefix).unwrap_or(path)
    }
}

/// In a worktree or a submodule, `.git` is a file that names the folder.
fn git_config(top: &Path) -> Option<String> {
    let read = |path: PathBuf| fs::read_to_string(Some(path).filter(|path| path.is_file())?).ok();
    let folder = match read(top.join(".git")) {
        Some(link) => top.join(link.strip_prefix("gitdir:")?.trim()),
        None => top.join(".git"),
    };
    let common = read(folder.join("commondir")).unwrap_or_default();
    read(folder.join(common.trim()).join("config"))
}

fn remotes(config: &str) -> Vec<String> {
    let (mut found, mut is_remote) = (Vec::new(), false);
    for line in config.lines().map(str::trim) {
        if line.starts_with('[') {
            is_remote = line.starts_with("[remote");
        } else if let Some((key, url)) = line.split_once('=')
            && is_remote
            && key.trim() == "url"
            // A clone of a folder says nothing of where the repository is hosted.
            && url.contains(':')
            && !url.contains("file://")
        {
            found.push(address(url.trim().trim_matches('"')));
        }
    }
    found
}

/// Without scheme, user and `.git`.
fn address(url: &str) -> String {
    let url = url.split_once("://").map_or(url, |(_, rest)| rest);
    let url = url.rsplit_once('@').map_or(url, |(_, rest)| rest).trim_end_matches('/');
    url.trim_end_matches(".git").replace(':', "/").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_compared_with_the_hosted_remotes() {
        let of = |config| Checkout { remotes: remotes(config), ..Checkout::default() };
        let hosted = of("[remote \"origin\"]\n\turl = git@example.com:team/Infra.git\n\
            [submodule \"charts\"]\n\turl = https://example.com/team/charts\n");
        assert_eq!(hosted.likeness("ssh://git@example.com/team/infra"), Likeness::Same);
        assert_eq!(hosted.likeness("https://example.com/team/charts.git"), Likeness::Other);
        assert_eq!(hosted.likeness("https://${HOST}/team/x"), Likeness::Undecided);
        let cloned = of("[remote \"origin\"]\n\turl = /srv/copy\n");
        assert_eq!(cloned.likeness("https://example.com/team/infra"), Likeness::Undecided);
    }
}
