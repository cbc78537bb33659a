//! Opens a repository, asks every source and rule, and settles on one plan.

#[cfg(test)]
mod rendered_fixtures;
pub mod revision;
mod settle;
pub mod since;
mod unused;
pub mod write;

use anyhow::Result;

use crate::config::Config;
use crate::deploy;
use crate::inventory;
use crate::migrate::Gate;
use crate::migrate::{claim_rules, hazards};
use crate::model::{Plan, Rule};
use crate::repository::{self, IGNORE_NEEDLE, Place, Repository, Scanner, Topics};
use crate::rules;
use crate::sources::{self, DRA_NEEDLES, Sources};
use crate::text::SourceFile;

/// Every rule that a plan can hold.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    sources::rules().chain(
        [
            claim_rules::RULES,
            rules::RULES,
            hazards::RULES,
            inventory::RULES,
            repository::RULES,
            write::RULES,
        ]
        .into_iter()
        .flatten()
        .copied(),
    )
}

pub fn open(place: Place, config: &Config) -> Result<Repository> {
    Ok(Repository::open(place, config.exclude.clone(), scanner(config)?))
}

pub fn open_stream(file: SourceFile, config: &Config) -> Result<Repository> {
    Ok(Repository::of_stream(file, scanner(config)?))
}

fn scanner(config: &Config) -> Result<Scanner> {
    let accelerators =
        config.catalog.needles().into_iter().map(|needle| (needle, Topics::ACCELERATOR));
    let others = (DRA_NEEDLES.into_iter().map(|needle| (needle, Topics::DRA)))
        .chain(hazards::needles().map(|needle| (needle, Topics::SURROUNDINGS)))
        .chain(deploy::needles(&config.catalog).map(|needle| (needle, Topics::DEPLOYER)))
        .chain([(IGNORE_NEEDLE, Topics::IGNORE_COMMENT)]);
    Scanner::new(
        &accelerators
            .chain(others.map(|(needle, topic)| (needle.to_owned(), topic)))
            .collect::<Vec<_>>(),
    )
}

/// The fixes in the result are within PATH, and can be applied in any combination.
pub fn plan(repository: &Repository, config: &Config, gate: Option<&Gate>) -> Plan {
    let sources = Sources::discover(repository, config, gate);
    let mut plan = sources.plan();
    let (pruning, mut judged) = (unused::plan(&sources.context, &plan), rules::check(&sources));
    unused::drop_findings_in_pruned(&mut judged, &pruning);
    plan.absorb(judged);
    plan.absorb(pruning);
    plan.findings.extend(repository.skipped.iter().cloned());
    let mut plan = settle::settle(plan, &sources, &rules().collect::<Vec<_>>());
    sources.context.surroundings.drop_advice_for_other_clusters(&mut plan);
    plan
}

/// A plan that holds nothing but every request within PATH.
pub fn inventory(repository: &Repository, config: &Config, gate: Option<&Gate>) -> Plan {
    let sources = Sources::discover(repository, config, gate);
    let plan = settle::applicable(sources.plan(), &sources.context);
    Plan { requests: inventory::all_requests(&plan, &sources), ..Plan::default() }
}
