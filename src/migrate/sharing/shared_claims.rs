//! Writes the ResourceClaim of `--sharing claim` once for each namespace.
//!
//! A decision only makes a pod name the claim. Where it goes depends on all the others, so it is
//! settled here, on what the fixes render. Each fix that needs a claim gains the same edit, which is
//! made once whichever of them are applied.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use serde_json::Value;
use tracing::debug;

use super::hosts::{self, Deployed};
use super::notices;
use crate::catalog::sharing::SHARING;
use crate::dra::{self, Allotment, Claim, ClaimForm, Portion};
use crate::migrate::context::Context;
use crate::migrate::findings::{SHARED_CLAIM, UNDEPLOYED_CLAIM, UNSUPPORTED_OPTION};
use crate::model::{Data, Finding, Fix, Migration, Plan};
use crate::render::Bundle;
use crate::repository::Repository;
use crate::syntax::yaml::Layout;

/// Everything about DRA that a repository would apply.
type Renderer<'r> = &'r dyn Fn(&Repository) -> Vec<Bundle>;

/// The fix that deploys an object with the release whose bundle has this path. `None` for other bundles.
type BesideRelease<'r> = &'r dyn Fn(&Path, &Value) -> Option<Fix>;

/// A migration, and the claims that its pods may name.
struct Sharer {
    migration: Migration,
    claims: BTreeMap<String, Claim>,
}

/// Refuses the migrations whose claim is not in the repository, and cannot be put there.
pub fn provide_claims(
    cx: &Context,
    plan: &mut Plan,
    layout: Layout,
    render: Renderer,
    beside_release: BesideRelease,
) {
    if cx.config.hides_edits {
        return;
    }
    let shares = |it: &mut Migration| it.findings.iter().any(|found| found.rule == &SHARED_CLAIM);
    let sharer = |migration| Sharer { claims: claims_of(cx, &migration), migration };
    let mut sharers = Vec::from_iter(plan.migrations.extract_if(.., shares).map(sharer));
    if sharers.is_empty() {
        return;
    }
    add_claims(cx, &mut sharers, layout, render, beside_release);
    let served = served(cx, &sharers, render).unwrap_or_default();
    for (at, Sharer { migration, claims }) in sharers.into_iter().enumerate() {
        let disputed = served.get(&at);
        if disputed == Some(&None) {
            plan.migrations.push(migration);
            continue;
        }
        plan.refuse(migration, |limit| {
            if let Some(Some(label)) = disputed {
                let message = format!(
                    "a shared claim is on one node, and the pods that would name it select different values of `{label}`"
                );
                return Finding::new(&UNSUPPORTED_OPTION, limit, message, notices::OTHER_MODE);
            }
            let version = cx.config.settings(&limit.path).claims.version;
            let objects = claims.values().map(|claim| dra::shared_claim(claim, None, version));
            let help = objects.fold(
                "add this to a manifest that is applied to its namespace, and run gpu2dra again:"
                    .to_owned(),
                |help, object| format!("{help}\n{object}"),
            );
            let message = "no place was found from which its shared ResourceClaim is deployed";
            Finding::new(&UNDEPLOYED_CLAIM, limit, message, help)
        });
    }
}

fn claims_of(cx: &Context, migration: &Migration) -> BTreeMap<String, Claim> {
    let (catalog, mut claims) = (&cx.config.catalog, BTreeMap::new());
    for finding in &migration.findings {
        for demand in &finding.demands {
            let mut options = cx.config.settings(&finding.location.path).claims.clone();
            let allotment = Allotment { slice: None, portion: Portion::SharedClaim };
            options.allotments.insert(demand.resource.clone(), allotment);
            let device = (catalog.device(&demand.resource))
                .or_else(|| SHARING.shares.replica(catalog, &demand.resource));
            let claim = device
                .and_then(|it| Claim::new(&it, &demand.count, &options, ClaimForm::Plain).ok());
            claims.extend(claim.map(|claim| (claim.template_name(""), claim)));
        }
    }
    claims
}

fn with_fixes(cx: &Context, sharers: &[Sharer]) -> Option<Repository> {
    cx.repository.with_fixes(sharers.iter().map(|it| &it.migration.fix)).ok()
}

/// For each sharer, the rendered workloads that it makes name one of its claims.
fn users_of<'a>(sharers: &[Sharer], users: &[Deployed<'a>]) -> Vec<Vec<Deployed<'a>>> {
    let (mut by_file, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for user in users {
        by_file.entry(&*user.object.path).or_default().push(*user);
        by_name.entry(user.object.value.name()).or_default().push(*user);
    }
    let of_sharer = |Sharer { migration, claims }: &Sharer| {
        let is_changed = |user: &&Deployed| {
            migration.fix.changes.iter().any(|change| change.path == user.object.path)
        };
        let mut own = Vec::new();
        for workload in &migration.workloads {
            let named = by_name.get(workload.name.as_str()).into_iter().flatten();
            let mut found = Vec::from_iter(named.filter(is_changed));
            // A build, or a chart, may give it another name than it is reported under.
            if found.is_empty() {
                found.extend(by_file.get(&*workload.location.path).into_iter().flatten());
            }
            own.extend(found.into_iter().filter(|user| claims.contains_key(user.claim)));
        }
        own
    };
    sharers.iter().map(of_sharer).collect()
}

fn add_claims(
    cx: &Context,
    sharers: &mut [Sharer],
    layout: Layout,
    render: Renderer,
    beside_release: BesideRelease,
) {
    let Some(migrated) = with_fixes(cx, sharers) else { return };
    let bundles = render(&migrated);
    let (users, mut providers) = hosts::survey(cx, &bundles);
    let mut copies: HashMap<_, Vec<Deployed>> = HashMap::new();
    users.iter().for_each(|user| copies.entry(user.source()).or_default().push(*user));
    let own_users = users_of(sharers, &users);

    let mut candidates = Vec::new();
    for (sharer, users) in sharers.iter().zip(&own_users) {
        candidates.extend(users.iter().map(|user| (user, &sharer.claims[user.claim])));
    }
    // A base that many overlays build serves them all.
    candidates.sort_by_key(|(user, _)| std::cmp::Reverse(copies[&user.source()].len()));
    let host = |user: &Deployed, claim| {
        let version = cx.config.settings(&user.object.path).claims.version;
        let object = dra::shared_claim(claim, user.object.value.namespace(), version);
        beside_release(&user.bundle.path, &object)
            .or_else(|| user.host(cx, &migrated, claim, layout).map(|edit| Fix::from_iter([edit])))
    };
    let mut fixes = HashMap::new();
    for (user, claim) in candidates {
        if providers.of(user).next().is_none()
            && let Some(fix) = host(user, claim)
        {
            debug!("{}: gains the ResourceClaim `{}`", user.object.path.display(), user.claim);
            copies[&user.source()].iter().for_each(|copy| providers.add(*copy));
            fixes.insert(user.source(), fix);
        }
    }
    for (sharer, users) in sharers.iter_mut().zip(&own_users) {
        let hosts = users.iter().filter_map(|user| providers.of(user).next());
        for fix in hosts.filter_map(|host| fixes.get(&host.source())) {
            fix.changes.iter().for_each(|change| sharer.migration.fix.add(change.clone()));
        }
    }
}

/// The positions of the sharers whose pods all get their claim, once. Each comes with a node label
/// on which those pods disagree with the claim's other users, if there is one.
fn served(
    cx: &Context,
    sharers: &[Sharer],
    render: Renderer,
) -> Option<HashMap<usize, Option<String>>> {
    let bundles = render(&with_fixes(cx, sharers)?);
    let (users, providers) = hosts::survey(cx, &bundles);
    let has_claim = |user| providers.of(user).next().is_some() && !providers.is_repeated_for(user);
    let own_users = users_of(sharers, &users);
    let is_served = |at: &usize| match &own_users[*at][..] {
        // Its pods cannot be rendered, so the claim's name is all that there is to go by.
        [] => sharers[*at].claims.keys().any(|name| providers.has_any(name)),
        users => users.iter().all(has_claim),
    };
    let wishes = |user| {
        let host = providers.of(user).next().map(|host| (&host.bundle.path, host.source()));
        let labels = Deployed::node_labels(user, cx).into_iter();
        labels.map(move |(label, value)| ((host, label), value))
    };
    let mut wanted: HashMap<_, HashSet<&Value>> = HashMap::new();
    for (label, value) in users.iter().flat_map(wishes) {
        wanted.entry(label).or_default().insert(value);
    }
    let disputed = |at: usize| {
        let mut own = own_users[at].iter().flat_map(wishes).map(|(label, _)| label);
        own.find(|label| wanted[label].len() > 1).map(|(_, label)| label.clone())
    };
    Some((0..sharers.len()).filter(is_served).map(|at| (at, disputed(at))).collect())
}
