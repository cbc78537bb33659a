//! Imports point one way: down the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

#[test]
fn each_folder_imports_only_from_the_rows_below_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('|').nth(1).unwrap());
    let names = |(depth, row): (usize, &'_ str)| {
        row.split('`').skip(1).step_by(2).map(|name| (name.to_owned(), depth)).collect::<Vec<_>>()
    };
    let depths: BTreeMap<String, usize> = rows.enumerate().flat_map(names).collect();

    let import = Regex::new(r"crate::(\w+|\{[^;]*\})").unwrap();
    let mut upward = Vec::new();
    for entry in ignore::Walk::new(root.join("src"))
        .map(Result::unwrap)
        .filter(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"))
    {
        let path = entry.path().strip_prefix(root.join("src")).unwrap();
        let own = path.iter().next().unwrap().to_str().unwrap().trim_end_matches(".rs");
        if ["lib", "main", "fuzzing"].contains(&own) {
            continue;
        }
        let depth = depths.get(own).unwrap_or_else(|| panic!("`{own}` is not in the table"));
        let text = fs::read_to_string(entry.path()).unwrap();
        let used = import
            .captures_iter(&text)
            .flat_map(|found| found.extract::<1>().1[0].split(|c: char| !c.is_alphanumeric()));
        let wrong = used
            .filter(|name| *name != own && depths.get(*name).is_some_and(|other| other <= depth));
        upward.extend(wrong.map(|name| format!("{} imports {name}", path.display())));
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

/// Among the files and folders of one folder. What a `mod.rs` holds is open to all of them.
#[test]
fn no_modules_import_each_other_in_a_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let import = Regex::new(r"\b(crate|super)((?:::\w+)*)(?:::\{([^;]*)\})?").unwrap();
    let mut imports: BTreeMap<PathBuf, BTreeSet<PathBuf>> = BTreeMap::new();
    for entry in ignore::Walk::new(&source).map(Result::unwrap) {
        let Some(name) = entry.path().to_str().unwrap().strip_suffix(".rs") else { continue };
        let own = Path::new(name.trim_end_matches("/mod"));
        let text = fs::read_to_string(entry.path()).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        for found in import.captures_iter(code).filter(|_| !name.contains("tests")) {
            let start = if &found[1] == "crate" { &source } else { own.parent().unwrap() };
            let mut path = start.to_owned();
            for word in found[2].split("::").skip(1) {
                path =
                    if word == "super" { path.parent().unwrap().into() } else { path.join(word) };
            }
            let listed = found.get(3).map_or("", |names| names.as_str()).split(',');
            for used in listed.map(|name| path.join(name.trim().split("::").next().unwrap())) {
                let shared = own.ancestors().find(|folder| used.starts_with(folder)).unwrap();
                let child =
                    |path: &Path| Some(shared.join(path.strip_prefix(shared).ok()?.iter().next()?));
                if let Some((from, to)) = child(own).zip(child(&used)) {
                    imports.entry(from).or_default().insert(to);
                }
            }
        }
    }
    assert!(imports.len() > 100);
    // What is left once every module that imports none of the others is gone lies on a circle, or leads to one.
    while let Some(leaf) = imports
        .iter()
        .find(|(_, used)| !used.iter().any(|other| imports.contains_key(other)))
        .map(|(own, _)| own.clone())
    {
        imports.remove(&leaf);
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}
