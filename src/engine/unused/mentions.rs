//! Searches the text of a repository for whatever may name a template.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use rayon::prelude::*;

use super::definitions::{REFERENCE, WrittenTemplate};
use crate::model::Plan;
use crate::repository::{Format, KUSTOMIZATION_NAMES, Repository};

/// A larger file of no known format is data, and is not searched.
const MAX_UNKNOWN_FILE: u64 = 1 << 20;
/// The longest name of an object.
const MAX_NAME: usize = 253;
/// Stands for a reference that cannot be read.
const ANY_NAME: &str = "${}";
const PLACEHOLDER_OPENERS: [char; 4] = ['$', '{', '<', '%'];
const PLACEHOLDER_CLOSERS: [char; 4] = ['}', ')', '>', '%'];

pub(super) struct Mentions<'t> {
    /// By name.
    templates: HashMap<&'t str, Vec<&'t WrittenTemplate>>,
    /// For a template's name, the files that have it other than as its definition.
    exact: HashMap<String, Vec<Arc<Path>>>,
    /// Parts of words that are no template's name: Kustomize may have added the rest, or a program will.
    parts: HashSet<String>,
    /// References with a placeholder in them, as the text before and after it.
    patterns: HashSet<(String, String)>,
    /// Folders with a reference that is all placeholder.
    open_folders: HashSet<Arc<Path>>,
    /// The names of templates' files that something other than a kustomization mentions.
    file_names: HashSet<String>,
}

impl<'t> Mentions<'t> {
    pub fn search(repository: &Repository, all: &'t [WrittenTemplate], pending: &Plan) -> Self {
        let (templates, exact, parts, patterns, open_folders, file_names) = Default::default();
        let mut mentions = Self { templates, exact, parts, patterns, open_folders, file_names };
        all.iter().for_each(|it| mentions.templates.entry(&it.name).or_default().push(it));
        let file_names: HashSet<&str> = all.iter().map(|it| file_name(it.path())).collect();
        let endings: HashSet<&str> = all.iter().map(WrittenTemplate::ending).collect();
        let needles = AhoCorasick::new(endings.union(&file_names)).expect("few and short needles");

        let paths = Vec::from_iter(repository.files().filter(|it| is_searched(repository, it)));
        let of_file = |path: &&Arc<Path>| match repository.read(path) {
            Ok(file) => Some((file.path.clone(), words(&file.text, &needles))),
            Err(_) => (Format::of(path) == Format::Manifest)
                .then(|| (Arc::clone(path), vec![ANY_NAME.to_owned()])),
        };
        let found: Vec<(Arc<Path>, Vec<String>)> = paths.par_iter().filter_map(of_file).collect();
        let changes = pending.migrations.iter().flat_map(|migration| &migration.fix.changes);
        let edits = changes.flat_map(|change| &change.edits);
        mentions.parts.extend(edits.flat_map(|edit| words(&edit.text, &needles)));
        let mut definitions: HashMap<(&Path, &str), usize> = HashMap::new();
        all.iter().for_each(|it| *definitions.entry((it.path(), &it.name)).or_default() += 1);
        for (path, words) in &found {
            let mut counts: HashMap<&str, usize> = HashMap::new();
            words.iter().for_each(|word| *counts.entry(word).or_default() += 1);
            for (word, count) in counts {
                if file_names.contains(word) && !KUSTOMIZATION_NAMES.contains(&file_name(path)) {
                    mentions.file_names.insert(word.to_owned());
                }
                if count > definitions.get(&(&**path, word)).copied().unwrap_or_default() {
                    mentions.add(path, word);
                }
            }
        }
        mentions
    }

    fn add(&mut self, path: &Arc<Path>, word: &str) {
        if self.templates.contains_key(word) {
            return self.exact.entry(word.to_owned()).or_default().push(path.clone());
        }
        match word.split_once(PLACEHOLDER_OPENERS) {
            Some((before, rest)) => {
                let after = rest.rsplit_once(PLACEHOLDER_CLOSERS).map_or("", |(_, after)| after);
                if before.is_empty() && after.is_empty() {
                    self.open_folders.extend(path.parent().map(Arc::from));
                } else {
                    self.patterns.insert((before.to_owned(), after.to_owned()));
                }
            }
            None => self.parts.extend(parts(word).map(str::to_owned)),
        }
    }

    pub fn may_name(&self, template: &WrittenTemplate) -> bool {
        let name = template.name.as_str();
        let mut users = self.exact.get(name).into_iter().flatten();
        let fits =
            |(before, after): &(String, String)| name.starts_with(before) && name.ends_with(after);
        users.any(|user| !self.has_own_copy(user, template))
            || self.parts.contains(name)
            || self.parts.contains(template.ending())
            || self.patterns.iter().any(fits)
            || template.path().parent().is_some_and(|folder| self.open_folders.contains(folder))
    }

    /// Each environment may have its own template of one name, in the file or folder that names it.
    fn has_own_copy(&self, user: &Path, template: &WrittenTemplate) -> bool {
        let is_own = |other: &&WrittenTemplate| match user.parent() == template.path().parent() {
            true => **other.path() == *user,
            false => other.path().parent() == user.parent(),
        };
        *user != **template.path() && self.templates[template.name.as_str()].iter().any(is_own)
    }

    /// Whether a script, for one, may apply the file by its name.
    pub fn may_name_file(&self, path: &Path) -> bool {
        self.file_names.contains(file_name(path))
    }
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn is_searched(repository: &Repository, path: &Path) -> bool {
    let is_small =
        || repository.root().join(path).metadata().is_ok_and(|it| it.len() <= MAX_UNKNOWN_FILE);
    Format::of(path) != Format::Other || !Format::is_prose(path) && is_small()
}

/// Each name-like word that holds a needle, and each reference with a placeholder.
fn words(text: &str, needles: &AhoCorasick) -> Vec<String> {
    let is_boundary = |c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '.';
    let (mut words, mut done) = (Vec::new(), 0);
    for hit in needles.find_iter(text) {
        if hit.start() >= done {
            let start = text[..hit.start()].trim_end_matches(|c| !is_boundary(c)).len();
            done = text[hit.end()..].find(is_boundary).map_or(text.len(), |rest| hit.end() + rest);
            words.push(text[start..done].trim_end_matches('.').to_owned());
        }
    }
    let references = REFERENCE.captures_iter(text).map(|found| found.extract::<1>().1[0]);
    let references = references.map(|it| if it.starts_with("ENC[") { ANY_NAME } else { it });
    words.extend(references.filter(|it| it.contains(PLACEHOLDER_OPENERS)).map(str::to_owned));
    words
}

/// What `word` may be without a prefix and a suffix. A hash belongs to the name before it.
fn parts(word: &str) -> impl Iterator<Item = &str> {
    let word = &word[..word.floor_char_boundary(MAX_NAME)];
    let dashes = move || word.match_indices('-').map(|(at, _)| at);
    let is_hash = |rest: &str| rest.len() == 6 && rest.bytes().all(|c| c.is_ascii_hexdigit());
    let ends = dashes().filter(move |at| !word[at + 1..].split('-').next().is_some_and(is_hash));
    ends.chain([word.len()]).flat_map(move |end| {
        let starts = [0].into_iter().chain(dashes().map(|at| at + 1));
        starts.filter(move |start| *start < end).map(move |start| &word[start..end])
    })
}
