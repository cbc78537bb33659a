//! Resizes and refreshes generated claims.
//!
//! `reopen` turns them back into limits, the usual decision is made on those, and `reconcile` keeps
//! whatever of the old claims still serves.

mod carried;
mod derived;
mod held;
mod outline;
mod reconcile;
mod reopen;
mod replanner;

use std::collections::HashSet;

use held::REFERENCE;
pub use outline::{ClaimOutline, ClaimOutlines};
use reopen::Reopened;
use replanner::Replanner;
use serde_json::Value;

use super::context::Context;
use super::decide::decide_among;
use super::existing::AppliedTemplates;
use super::limits::SIDES;
use super::outcome::{Migrated, Outcome};
use super::site::Site;
use super::sites::sites;
use super::subject::Subject;
use crate::model::Data;

/// As [`super::decide`], for a source that knows the templates that are applied with the object. A
/// limit beside a generated claim then resizes it, and `--refresh` plans every such claim anew.
pub fn replan(cx: &Context, subject: Subject, applied: &dyn AppliedTemplates) -> Outcome {
    let catalog = &cx.config.catalog;
    let sites = sites(subject.object, catalog);
    let mut outcome = match sites.iter().any(|site| may_change(cx, subject, site)) {
        true => {
            let reopened = Reopened::new(subject, &sites, applied, cx.config);
            Replanner::new(cx, subject, applied, &reopened).outcome()
        }
        false => decide_among(cx, subject, applied),
    };
    if let Outcome::Migrated(migrated) = &mut outcome {
        sort_out_templates(migrated, &sites, applied);
    }
    outcome
}

/// Looks at no template, so that a check of a migrated repository reads none.
fn may_change(cx: &Context, subject: Subject, site: &Site) -> bool {
    let has_limit = |resources: &Value| {
        let mut names = SIDES.iter().flat_map(|side| resources[side].entries());
        names.any(|(name, _)| cx.config.catalog.resource(name).is_some())
    };
    !site.claims().get(subject.object).items().is_empty()
        && (subject.settings.refresh
            || site.containers.iter().any(|it| has_limit(it.resources.get(subject.object))))
}

/// Leaves in `templates` only those that a pod names and that are not there yet.
fn sort_out_templates(migrated: &mut Migrated, sites: &[Site], applied: &dyn AppliedTemplates) {
    let object = &migrated.object;
    let entries = sites.iter().flat_map(|site| site.claims().get(object).items());
    let named: HashSet<&str> = entries.map(|entry| entry[REFERENCE].text()).collect();
    for template in std::mem::take(&mut migrated.templates) {
        if template["kind"] != "ResourceClaimTemplate" {
            migrated.templates.push(template);
        } else if named.contains(template.name()) {
            match applied.named(template.name(), object.namespace()) {
                Some(there) => {
                    let mut reused = template;
                    reused["spec"] = there["spec"].clone();
                    migrated.reused.push(reused);
                }
                None => migrated.templates.push(template),
            }
        }
    }
}
