//! Judges what each chart and Kustomize fixture renders before and after its migration.
//!
//! The renders are gpu2dra's own, so no other program is needed. The end-to-end tests hold those
//! to the real programs.

#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../../tests/support/judge/mod.rs"]
mod judge;
#[allow(dead_code, reason = "other tests use the rest")]
#[path = "../../tests/support/objects.rs"]
mod objects;

use std::fs;
use std::path::{Path, PathBuf};

use judge::Judge;
use serde_json::Value;
use tempfile::TempDir;

use crate::config::{Config, FILE_NAME, Layer};
use crate::render::Bundle;
use crate::repository::{self, Repository, Topics};
use crate::sources::Sources;

const AREAS: [&str; 2] = ["kustomize", "helm"];

#[test]
fn every_fixture_renders_the_migration_of_what_it_rendered() {
    for area in AREAS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(area);
        let mut fixtures: Vec<PathBuf> =
            fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        fixtures.sort();
        let migrated: usize = fixtures.iter().map(|fixture| judge_fixture(fixture)).sum();
        assert!(migrated > 0, "nothing was migrated in fixtures/{area}");
    }
}

/// Returns how many rendered containers had their limit turned into a claim.
fn judge_fixture(fixture: &Path) -> usize {
    let name = fixture.display();
    let (copy, optional) = (copy_of(&fixture.join("input")), |file| {
        fs::read_to_string(fixture.join(file)).unwrap_or_default()
    });
    let stored = Some(copy.path().join(FILE_NAME)).filter(|file| file.exists());
    let flags = flags(&optional("args"), copy.path());
    let config = Config::load(stored.as_deref(), flags, &Vec::from_iter(super::rules())).unwrap();
    let place = repository::locate(&[copy.path().to_owned()]).unwrap().remove(0);
    let old = super::open(place, &config).unwrap();
    let plan = super::plan(&old, &config, None);
    let new = old.with_fixes(plan.migrations.iter().map(|migration| &migration.fix)).unwrap();

    let render = |repository: &Repository| {
        Sources::discover(repository, &config, None).bundles(Topics::ANYTHING)
    };
    let (before, after) = (render(&old), render(&new));
    let paths =
        |bundles: &[Bundle]| Vec::from_iter(bundles.iter().map(|bundle| bundle.path.clone()));
    assert_eq!(paths(&before), paths(&after), "{name}: the targets have changed");

    let mut allowances: toml::Table = toml::from_str(&optional("judge.toml")).unwrap();
    allowances.remove("may-rewrite");
    let judge: Judge = allowances.try_into().unwrap();
    let values = |bundle: &Bundle| -> Vec<Value> {
        bundle.objects.iter().map(|object| object.value.clone()).collect()
    };
    let mut migrated = 0;
    for (before, after) in before.iter().zip(&after) {
        let verdict = judge.judge(&values(before), &values(after));
        assert!(
            verdict.wrong.is_empty(),
            "{name}, {}: {:#?}",
            before.path.display(),
            verdict.wrong
        );
        let is_explained =
            verdict.left == 0 || !plan.refused.is_empty() || !plan.findings.is_empty();
        assert!(
            is_explained,
            "{name}, {}: a limit is left without a finding",
            before.path.display()
        );
        migrated += verdict.migrated;
    }
    let has_workloads = plan.migrations.iter().any(|migration| !migration.workloads.is_empty());
    let renders = after.iter().any(|bundle| !bundle.objects.is_empty());
    assert!(renders || !has_workloads, "{name} is migrated, and renders nothing");
    migrated
}

/// Outside this repository, which would otherwise be the fixture's context.
fn copy_of(input: &Path) -> TempDir {
    let copy = TempDir::with_prefix("gpu2dra-test-").unwrap();
    let entries =
        ignore::WalkBuilder::new(input).standard_filters(false).build().map(Result::unwrap);
    for entry in entries.filter(|entry| entry.path().is_file()) {
        let target = copy.path().join(entry.path().strip_prefix(input).unwrap());
        fs::create_dir_all(target.parent().unwrap()).unwrap();
        fs::copy(entry.path(), target).unwrap();
    }
    copy
}

/// Reads each flag that shapes a migration as the key of that name in `gpu2dra.toml`.
fn flags(args: &str, input: &Path) -> Layer {
    let mut table = toml::Table::new();
    for flag in format!(" {args}").split(" --").skip(1) {
        let (key, value) = flag.trim().split_once([' ', '=']).unwrap_or((flag.trim(), ""));
        let mut push = |item: &str| {
            let list = table.entry(key).or_insert(toml::value::Array::new().into());
            list.as_array_mut().unwrap().push(item.into());
        };
        match key {
            "check" | "format" => {}
            "allow" | "exclude" => value.split(',').for_each(push),
            "values" => push(input.join(value).to_str().unwrap()),
            _ if value.is_empty() => drop(table.insert(key.into(), true.into())),
            _ => drop(table.insert(key.into(), value.into())),
        }
    }
    table
        .try_into()
        .unwrap_or_else(|error| panic!("`{args}` has no equivalent in gpu2dra.toml: {error}"))
}
