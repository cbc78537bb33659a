//! The diff of a change, from git.

use std::path::Path;

use super::Place;
use crate::support::process::{Run, isolated};

fn git(repository: &Path, args: &[&str]) -> String {
    isolated("git").current_dir(repository).args(args).run().success().stdout
}

#[derive(Clone)]
pub struct File {
    /// `A`, `D`, `M` or `R`.
    pub status: char,
    pub old_path: String,
    pub path: String,
    pub patch: String,
}

impl File {
    /// For each hunk, the old and new numbers of its lines on the new side.
    pub fn hunks(&self) -> Vec<Vec<(Option<usize>, usize)>> {
        let mut hunks: Vec<Vec<_>> = Vec::new();
        let (mut old, mut new) = (0, 0);
        for line in self.patch.lines() {
            if line.starts_with("@@") {
                let start = |field: usize| {
                    line.split(' ').nth(field).unwrap()[1..]
                        .split(',')
                        .next()
                        .unwrap()
                        .parse()
                        .unwrap()
                };
                (old, new) = (start(1), start(2));
                hunks.push(Vec::new());
            } else if line.starts_with([' ', '+']) {
                hunks.last_mut().unwrap().push((line.starts_with(' ').then_some(old), new));
                new += 1;
            }
            old += usize::from(line.starts_with([' ', '-']));
        }
        hunks
    }
}

pub fn files(repository: &Path, base: &str, head: &str) -> Vec<File> {
    let range = format!("{base}...{head}");
    let names = git(repository, &["diff", "-M", "--name-status", "-z", &range]);
    let whole = format!("\n{}", git(repository, &["diff", "-M", &range]));
    let mut fields = names.split_terminator('\0');
    let file = |section: &str| {
        let status = fields.next().unwrap().chars().next().unwrap();
        let old_path = fields.next().unwrap().to_owned();
        let path = if status == 'R' { fields.next().unwrap().to_owned() } else { old_path.clone() };
        let patch = section.find("\n@@ ").map_or("", |start| &section[start + 1..]).to_owned();
        File { status, old_path, path, patch }
    };
    whole.split("\ndiff --git ").skip(1).map(file).collect()
}

/// Moves a comment to `head` unless one of its lines changed on the way.
pub fn follow(repository: &Path, place: &mut Place, head: &str) {
    let patch = git(repository, &["diff", "-U100000", &place.commit, head, "--", &place.path]);
    if let Some(start) = patch.find("\n@@ ") {
        let file = File {
            status: 'M',
            old_path: String::new(),
            path: String::new(),
            patch: patch[start + 1..].to_owned(),
        };
        let is_commented =
            |old: &Option<usize>| old.is_some_and(|old| (place.first..=place.last).contains(&old));
        let kept: Vec<usize> = file
            .hunks()
            .concat()
            .into_iter()
            .filter(|(old, _)| is_commented(old))
            .map(|(_, new)| new)
            .collect();
        if kept.len() != place.last - place.first + 1 {
            return;
        }
        (place.first, place.last) = (kept[0], kept[kept.len() - 1]);
    }
    head.clone_into(&mut place.commit);
}
