//! Finds the workloads of a repository with their claims, and judges each.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::Result;
use serde_json::Value;

use super::claims::{Claims, has_branches, has_claims};
use crate::cluster::Inventory;
use crate::cluster::fit::{Judge, Verdict};
use crate::config::Config;
use crate::migrate::findings::UNSUPPORTED_OPTION;
use crate::migrate::{Site, limits_in, sites};
use crate::model::{Data, DataPath, Finding, Plan, UNKNOWN, Workload};
use crate::render::Bundle;
use crate::render::bundle::Object;
use crate::repository::{Repository, Topics};
use crate::sources::Sources;

const HOW_TO_RENDER: &str = "pipe the rendered manifests through `gpu2dra preflight -`";
/// The fields of a pod that a chart's branches commonly decide.
const PLACEMENT: [&str; 4] = ["nodeName", "nodeSelector", "affinity", "tolerations"];

pub struct Row {
    pub kind: String,
    pub name: String,
    pub path: String,
    pub verdict: Verdict,
    /// The overlay or chart that it was judged in, where others give another verdict.
    pub variant: Option<String>,
}

/// Sorted by file.
pub fn judge(
    inventory: &Inventory,
    repository: &Repository,
    config: &Config,
    plan: &Plan,
) -> Result<Vec<Row>> {
    let migrated = repository.with_fixes(plan.migrations.iter().map(|migration| &migration.fix))?;
    let bundles =
        Sources::discover(&migrated, config, None).bundles(Topics::ACCELERATOR | Topics::DRA);
    let mut examiner = Examiner {
        inventory,
        config,
        judge: Judge::new(inventory, &config.catalog),
        claims: Claims::of(&bundles),
        refusals: plan
            .refused
            .iter()
            .map(|refusal| (identity(&refusal.workload), &refusal.findings[0]))
            .collect(),
    };
    let display = |path: &Path| repository.display(path).display().to_string();
    let row = |(kind, name, path): Identity, verdict, variant| Row {
        kind: kind.to_owned(),
        name: name.replace(UNKNOWN, "…"),
        path: display(path),
        verdict,
        variant,
    };

    let (mut rows, mut judged) = (Vec::new(), Vec::new());
    for bundle in &bundles {
        let is_asked = |object: &&Object| {
            repository.in_scope(&bundle.path) || repository.in_scope(&object.path)
        };
        for object in bundle.objects.iter().filter(is_asked) {
            let Some(verdict) = examiner.verdict(object, bundle) else { continue };
            let variant = (*bundle.path != *object.path).then(|| display(&bundle.path));
            rows.push(row(identity_of(object), verdict, variant));
            judged.push((object, bundle));
        }
    }
    for (workload, refusal) in unjudged(plan, &judged) {
        let doubt = Verdict::Unknown(format!("its pods are not known offline; {HOW_TO_RENDER}"));
        rows.push(row(identity(workload), refused(doubt, refusal), None));
    }
    Ok(merge_variants(rows))
}

/// Kind, name and file.
type Identity<'a> = (&'a str, &'a str, &'a Path);

fn identity(workload: &Workload) -> Identity<'_> {
    (&workload.kind, &workload.name, &workload.location.path)
}

fn identity_of(object: &Object) -> Identity<'_> {
    (object.value["kind"].text(), object.value.name(), &object.path)
}

/// A workload's limit may be in a patch or in values, and an overlay may add to its name.
fn becomes((kind, name, path): Identity, object: &Object, bundle: &Bundle) -> bool {
    let is_near = *path == *object.path || path.starts_with(&bundle.path);
    let full_name = object.value.name();
    object.value["kind"] == kind
        && (is_near && full_name.contains(name) || full_name == name && !name.contains(UNKNOWN))
}

/// What the plan knows of and no source could evaluate, each with its refusal if it has one.
fn unjudged<'p>(
    plan: &'p Plan,
    judged: &[(&Object, &Bundle)],
) -> Vec<(&'p Workload, Option<&'p Finding>)> {
    let exact: HashSet<_> = judged.iter().map(|(object, _)| identity_of(object)).collect();
    let is_judged = |workload| {
        exact.contains(&workload)
            || judged.iter().any(|(object, bundle)| becomes(workload, object, bundle))
    };
    let migrated = plan.migrations.iter().flat_map(|migration| &migration.workloads);
    (migrated.map(|workload| (workload, None)))
        .chain(plan.refused.iter().map(|refusal| (&refusal.workload, refusal.findings.first())))
        .filter(|(workload, _)| !is_judged(identity(workload)))
        .collect()
}

/// A base that several overlays use gets one row for each verdict.
fn merge_variants(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by(|a, b| a.path.cmp(&b.path));
    let mut merged: Vec<Row> = Vec::new();
    for mut row in rows {
        let of_file = merged.iter_mut().rev().take_while(|other| other.path == row.path);
        let mut namesakes =
            of_file.filter(|other| (&other.kind, &other.name) == (&row.kind, &row.name));
        if row.variant.is_none() {
            merged.push(row);
        } else if !namesakes.any(|other| other.verdict == row.verdict) {
            row.variant.take_if(|folder| Path::new(&row.path).starts_with(folder));
            merged.push(row);
        }
    }
    merged
}

fn refused(verdict: Verdict, refusal: Option<&Finding>) -> Verdict {
    match refusal {
        None => verdict,
        // Nothing can satisfy the claim that was asked for.
        Some(why) if why.rule == &UNSUPPORTED_OPTION => Verdict::Never(why.message.to_string()),
        Some(why) => keeping(verdict, format!("keeps its limit ({})", why.rule.id)),
    }
}

fn keeping(verdict: Verdict, keeps: String) -> Verdict {
    match verdict {
        Verdict::Never(reason) => Verdict::Never(format!("{keeps}; {reason}")),
        Verdict::Unknown(reason) => Verdict::Unknown(format!("{keeps}; {reason}")),
        fits => fits.with_caveat(keeps),
    }
}

struct Examiner<'a> {
    inventory: &'a Inventory,
    config: &'a Config,
    judge: Judge<'a>,
    claims: Claims<'a>,
    refusals: BTreeMap<Identity<'a>, &'a Finding>,
}

impl<'a> Examiner<'a> {
    /// `None` for an object that asks for no devices.
    fn verdict(&mut self, object: &'a Object, bundle: &Bundle) -> Option<Verdict> {
        let (value, catalog) = (&object.value, &self.config.catalog);
        if catalog.kind_of(value).is_some_and(|kind| kind.inert) {
            return None;
        }
        let (kind, limits) = (value["kind"].text(), limits_in(value, catalog));
        let related = || {
            let mut refusals = self.refusals.iter().filter(|_| !limits.is_empty());
            refusals.find_map(|(workload, why)| becomes(*workload, object, bundle).then_some(why))
        };
        let refusal = self.refusals.get(&identity_of(object)).or_else(related).copied();
        let asks = |site: &Site| {
            let is_own =
                |limit: &DataPath| site.containers.iter().any(|c| limit.starts_with(&c.resources));
            !site.spec.get(value)["resourceClaims"].items().is_empty() || limits.iter().any(is_own)
        };
        let sites = sites(value, catalog).into_iter().filter(asks);
        let verdict = sites.map(|site| self.of_site(object, &site, bundle)).reduce(Verdict::and);
        let is_opaque =
            || refusal.is_some() || (catalog.kind_of(value).is_none() && has_claims(value));
        let doubt = || Verdict::Unknown(format!("the pods of the kind {kind} are not modelled"));
        let verdict = verdict.or_else(|| is_opaque().then(doubt))?;
        Some(match refusal {
            None if !limits.is_empty() => keeping(verdict, "keeps its limit".into()),
            _ => refused(verdict, refusal),
        })
    }

    fn of_site(&mut self, object: &Object, site: &Site, bundle: &Bundle) -> Verdict {
        let (mut specs, mut doubt, mut unserved) = (Vec::new(), None, None);
        let mut shared = HashSet::new();
        for entry in site.spec.get(&object.value)["resourceClaims"].items() {
            if entry["resourceClaimName"].as_str().is_some_and(|name| !shared.insert(name)) {
                continue;
            }
            match self.claims.find(entry, object.value.namespace(), bundle) {
                Ok((claim, spec)) => {
                    unserved =
                        unserved.or_else(|| self.inventory.api.lacks(claim["apiVersion"].text()));
                    specs.push(spec);
                }
                Err(why) => doubt = Some(why),
            }
        }
        let verdict = match unserved {
            Some(reason) if self.inventory.api.is_live => Verdict::Never(reason),
            Some(caveat) => self.of_pod(object, site, &specs).with_caveat(caveat),
            None => self.of_pod(object, site, &specs),
        };
        doubt.into_iter().map(Verdict::Unknown).fold(verdict, Verdict::and)
    }

    /// A chart's pod is read with all its branches, so it cannot fit only if its placement is not to blame.
    fn of_pod(&mut self, object: &Object, site: &Site, claims: &[&Value]) -> Verdict {
        let verdict = self.judge.verdict(&object.value, site, claims);
        let Verdict::Never(reason) = &verdict else { return verdict };
        if !has_branches(object, &site.spec) {
            return verdict;
        }
        let mut vague = object.value.clone();
        for field in PLACEMENT {
            site.spec.key(field).set(&mut vague, UNKNOWN.to_string().into());
        }
        match self.judge.verdict(&vague, site, claims) {
            Verdict::Never(_) => verdict,
            _ => Verdict::Unknown(format!(
                "with all the chart's branches, {reason}; {HOW_TO_RENDER}"
            )),
        }
    }
}
