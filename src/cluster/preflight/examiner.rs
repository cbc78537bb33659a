//! The verdict on one object, with the claims that it names.

use std::collections::HashSet;

use super::claims::{Claims, has_claims};
use super::origins::{Identity, Origins};
use super::replicas::{replicas, spacing};
use crate::cluster::Inventory;
use crate::cluster::fit::{Judge, Verdict};
use crate::cluster::together::{ClaimName, PodGroup};
use crate::config::Config;
use crate::dra::{ClaimSpec, Field};
use crate::migrate::findings::UNSUPPORTED_OPTION;
use crate::migrate::{Site, limits_in, sites};
use crate::model::{Data, DataPath, Finding};
use crate::render::Bundle;
use crate::render::bundle::Object;

pub fn refused(verdict: Verdict, refusal: Option<&Finding>) -> Verdict {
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

pub struct Examiner<'a> {
    pub inventory: &'a Inventory,
    pub config: &'a Config,
    pub judge: Judge<'a>,
    pub bundles: &'a [Bundle],
    pub claims: Claims<'a>,
    pub refusals: Origins<'a, &'a Finding>,
}

impl<'a> Examiner<'a> {
    /// With those of its pods that fit. `None` for an object that asks for no devices.
    pub fn verdict(
        &mut self,
        object: &'a Object,
        bundle: usize,
    ) -> Option<(Verdict, Vec<PodGroup>)> {
        let (value, catalog) = (&object.value, &self.config.catalog);
        if catalog.kind_of(value).is_some_and(|kind| kind.inert) {
            return None;
        }
        let (kind, limits) = (value["kind"].text(), limits_in(value, catalog));
        let related = || match limits.is_empty() {
            true => None,
            false => self.refusals.source_of(object, &self.bundles[bundle]),
        };
        let refusal = self.refusals.get(Identity::of(object)).or_else(related).copied();
        let root = object.root();
        let asks = |site: &Site| {
            let is_own =
                |limit: &DataPath| site.containers.iter().any(|c| limit.starts_with(&c.resources));
            !site.spec.get(value)["resourceClaims"].items().is_empty() || limits.iter().any(is_own)
        };
        let sites = sites(value, catalog).into_iter().filter(asks);
        let (verdicts, groups): (Vec<_>, Vec<_>) =
            sites.map(|site| self.of_site(&root, &site, bundle)).unzip();
        let verdict = verdicts.into_iter().reduce(Verdict::and);
        let is_opaque =
            || refusal.is_some() || (catalog.kind_of(value).is_none() && has_claims(value));
        let doubt = || Verdict::Unknown(format!("the pods of the kind {kind} are not modelled"));
        let verdict = verdict.or_else(|| is_opaque().then(doubt))?;
        let verdict = match refusal {
            None if !limits.is_empty() => keeping(verdict, "keeps its limit".into()),
            _ => refused(verdict, refusal),
        };
        Some((verdict, groups.into_iter().flatten().collect()))
    }

    fn of_site(
        &mut self,
        object: &Field,
        site: &Site,
        bundle: usize,
    ) -> (Verdict, Option<PodGroup>) {
        let entries = object.descend(&site.spec).key("resourceClaims");
        let listed = entries.list(|_| ());
        let unclear = listed.rest.or_else(|| entries.branches_within());
        let mut doubt = unclear.map(|why| format!("its `resourceClaims` is not known: {why}"));
        let (mut claims, mut shared, mut unserved) = (Vec::new(), HashSet::new(), None);
        let mut names = Vec::new();
        for entry in entries.items().iter().filter(|entry| !entry.is_conditional()) {
            if entry.value["resourceClaimName"].as_str().is_some_and(|name| !shared.insert(name)) {
                continue;
            }
            match self.claims.find(entry, object, bundle).map(Object::root) {
                Ok(claim) => {
                    let version = claim.key("apiVersion").literal();
                    unserved = unserved.or_else(|| self.inventory.api.lacks(version?));
                    let is_shared = claim.value["kind"] == "ResourceClaim";
                    names.push(ClaimName { name: claim.value.name().to_owned(), is_shared });
                    claims.extend(ClaimSpec::of(&claim));
                }
                Err(why) => doubt = Some(why),
            }
        }
        let judged = self.judge.judge(object, site, &claims);
        let verdict =
            judged.as_ref().map_or_else(Verdict::clone, |pod| Verdict::Fits(pod.fit.clone()));
        let verdict = match unserved {
            Some(reason) if self.inventory.api.is_live => Verdict::Never(reason),
            Some(caveat) => verdict.with_caveat(caveat),
            None => verdict,
        };
        let group = judged.ok().map(|pod| PodGroup {
            replicas: replicas(object, site, pod.fit.nodes.len()),
            spacing: spacing(object.value, site),
            claims: names,
            pod,
        });
        (doubt.into_iter().map(Verdict::Unknown).fold(verdict, Verdict::and), group)
    }
}
