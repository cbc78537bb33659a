//! `--since`: takes from a plan what an earlier commit had too, and adds what the change breaks.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::revision;
use crate::config::Config;
use crate::git::Git;
use crate::model::{AcceleratorRequest, Finding, Plan};
use crate::report::Subjects;
use crate::repository::{Repository, Topics, UNUSED_IGNORE};
use crate::rules;
use crate::sources::Sources;
use crate::text::SourceFile;

/// The repository where the work on `HEAD` branched from `name`. Later commits of `name` do not count:
/// what they fixed is not new here.
pub fn baseline(repository: &Repository, config: &Config, name: &str) -> Result<Repository> {
    let git =
        Git::at(repository.root()).context("`--since` needs PATH to be in a git repository")?;
    let named = git.commit(name)?;
    if named.is_none() && name == "HEAD" {
        // Before the first commit, everything is new.
        return Ok(repository.clone().retaining(|_| false));
    }
    let named = named.with_context(|| {
        format!("this clone has no commit `{name}`; check the name, or fetch it (in CI, with `fetch-depth: 0` or `GIT_DEPTH: 0`)")
    })?;
    let commit = git.merge_base(&named, "HEAD")?.unwrap_or(named);
    revision::at(repository, config, &git, &commit)
}

/// Adds the findings that take both revisions to see, such as a spec that changed under its name.
pub fn add_breakages(plan: &mut Plan, config: &Config, before: &Repository, now: &Repository) {
    if before.files_with(Topics::DRA).next().is_none() {
        return;
    }
    let [before, now] = [before, now].map(|repository| Sources::discover(repository, config, None));
    let (ignores, mut seen) = (&now.context.ignores, HashSet::new());
    let place = |finding: &Finding| (finding.location.path.clone(), finding.location.span);
    for finding in rules::check_change(&before, &now) {
        let Finding { rule, location, extent, message, .. } = &finding;
        let severity = config.settings(&location.path).severity(rule, finding.severity);
        // Each overlay that uses a file finds it anew.
        let is_wanted = !ignores.silences(rule, &location.path, *extent)
            && seen.insert((place(&finding), message.clone()));
        let severity = severity.filter(|_| is_wanted);
        plan.findings.extend(severity.map(|severity| Finding { severity, ..finding }));
    }
    // The plan was made without these findings, so it took their ignore comments for unused.
    let unused = HashSet::<_>::from_iter(ignores.unused(&[]).iter().map(place));
    plan.findings.retain(|it| it.rule != &UNUSED_IGNORE || unused.contains(&place(it)));
}

/// Each old finding accounts for one current finding, so a copy of an old workload is new.
pub fn keep_new(plan: &mut Plan, repository: &Repository, old: (&Plan, &Repository)) {
    let hasher = RandomState::new();
    let requests = [&*plan, old.0].map(|plan| request_keys(plan, &hasher));
    let mut is_new = unmatched(&requests[0], &requests[1]).into_iter();
    plan.requests.retain(|_| is_new.next().unwrap_or(true));

    let (current, old) = (keys(plan, repository, &hasher), keys(old.0, old.1, &hasher));
    let mut is_new = unmatched(&current, &old).into_iter();
    let mut next_is_new = || is_new.next().unwrap_or(true);

    // In the order of `Plan::all_findings`.
    plan.migrations.retain_mut(|migration| {
        migration.findings.retain(|finding| next_is_new() || !finding.fixable);
        migration.findings.iter().any(|finding| finding.fixable)
    });
    plan.refused.retain_mut(|refusal| {
        refusal.findings.retain(|_| next_is_new());
        !refusal.findings.is_empty()
    });
    plan.findings.retain(|_| next_is_new());
}

fn request_keys(plan: &Plan, hasher: &RandomState) -> Vec<Keys> {
    let of_request = |request: &AcceleratorRequest| {
        let anywhere =
            hasher.hash_one((request.status.name(), &request.resource, &request.workload));
        let in_file = hasher.hash_one((anywhere, &request.location.path));
        [hasher.hash_one((in_file, &request.count)), in_file, anywhere]
    };
    plan.requests.iter().map(of_request).collect()
}

/// What makes two findings the same, from strict to loose: the same text of the object, the same
/// file, and anywhere. Lines and offsets are in none of them.
type Keys = [u64; 3];

fn keys(plan: &Plan, repository: &Repository, hasher: &RandomState) -> Vec<Keys> {
    let subjects = Subjects::of(plan);
    let mut last: Option<Arc<SourceFile>> = None;
    let mut object_hash = |finding: &Finding| {
        let path: &Path = &finding.location.path;
        if last.as_ref().is_none_or(|file| *file.path != *path) {
            last = repository.read(path).ok();
        }
        let text = last.as_ref().and_then(|file| file.text.get(finding.extent.range()));
        hasher.hash_one(text.map(str::trim))
    };
    let of_finding = |(finding, _): (&Finding, _)| {
        let anywhere = hasher.hash_one((finding.rule.id, subjects.name(finding), &finding.message));
        let in_file = hasher.hash_one((anywhere, &finding.location.path));
        [hasher.hash_one((in_file, object_hash(finding))), in_file, anywhere]
    };
    plan.all_findings().map(of_finding).collect()
}

fn unmatched(current: &[Keys], old: &[Keys]) -> Vec<bool> {
    let mut is_new = vec![true; current.len()];
    let mut left: Vec<&Keys> = old.iter().collect();
    for level in 0..Keys::default().len() {
        let mut waiting: HashMap<u64, Vec<&Keys>> = HashMap::new();
        left.iter().for_each(|keys| waiting.entry(keys[level]).or_default().push(keys));
        for (keys, is_new) in current.iter().zip(&mut is_new).filter(|(_, is_new)| **is_new) {
            *is_new = waiting.get_mut(&keys[level]).and_then(Vec::pop).is_none();
        }
        left = waiting.into_values().flatten().collect();
    }
    is_new
}
