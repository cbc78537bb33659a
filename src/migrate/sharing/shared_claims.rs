//! Writes the ResourceClaim of `--sharing claim` once for each namespace.
//!
//! A decision only makes a pod name the claim. Where it goes depends on all the others, so it is
//! settled here, on what the fixes render. Each fix that needs a claim gains the same edit, which is
//! made once whichever of them are applied.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::Arc;

use serde_json::Value;
use tracing::debug;

use super::beside::ClaimWriter;
use super::hosts::{self, Author, ClaimMention, Providers};
use super::notices;
use crate::catalog::Catalog;
use crate::catalog::sharing::SHARING;
use crate::dra::{self, Allotment, Claim, ClaimForm, Options, Portion};
use crate::migrate::context::Context;
use crate::migrate::findings::{SHARED_CLAIM, UNDEPLOYED_CLAIM, UNSUPPORTED_OPTION};
use crate::model::{Change, Data, Demand, Finding, Fix, Location, Migration, Plan, Rollout};
use crate::render::Bundle;
use crate::repository::Repository;
use crate::syntax::yaml::Layout;

/// Everything about DRA that a repository would apply.
pub struct RenderedRepository {
    pub bundles: Vec<Bundle>,
    pub rollout: Arc<Rollout>,
    /// The templates of charts that print a claim which another Argo CD Application prints too.
    pub contested_files: HashSet<PathBuf>,
}

/// The fix that deploys an object with the release whose bundle has this path. `None` for other bundles.
type BesideRelease<'r> = &'r dyn Fn(&Path, &Value) -> Option<Fix>;

/// A migration, and the claims that its pods may name.
struct Sharer {
    migration: Migration,
    claims: BTreeMap<String, Claim>,
}

/// The repository with the fixes of the sharers, and what it renders.
struct Trial {
    migrated: Repository,
    rendered: RenderedRepository,
}

/// Why a sharer is refused.
#[derive(Clone)]
enum Obstacle {
    /// Nothing deploys its claim to these namespaces.
    Undeployed { namespaces: BTreeSet<Option<String>>, is_in_build: bool },
    /// The claim is in this file, which is applied only once its pods are ready.
    Late(Arc<Path>),
    /// Its pods and the claim's other users select different values of this node label.
    Disputed(String),
}

/// Refuses the migrations whose claim is not in the repository, and cannot be put there.
pub fn provide_claims(
    cx: &Context,
    plan: &mut Plan,
    layout: Layout,
    render: &dyn Fn(&Repository) -> RenderedRepository,
    beside_release: BesideRelease,
) {
    let shares = |it: &mut Migration| it.findings.iter().any(|found| found.rule == &SHARED_CLAIM);
    let sharer = |migration| Sharer { claims: claims_of(cx, &migration), migration };
    let mut sharers = Vec::from_iter(plan.migrations.extract_if(.., shares).map(sharer));
    if sharers.is_empty() {
        return;
    }
    let try_out = |sharers: &[Sharer]| {
        let migrated = cx.repository.with_fixes(sharers.iter().map(|it| &it.migration.fix)).ok()?;
        Some(Trial { rendered: render(&migrated), migrated })
    };
    let mut trial = try_out(&sharers);
    if trial.as_ref().is_some_and(|it| drop_files(&mut sharers, &it.rendered.contested_files)) {
        trial = try_out(&sharers);
    }
    if trial.as_ref().is_some_and(|it| add_claims(cx, it, &mut sharers, layout, beside_release)) {
        trial = try_out(&sharers);
    }
    let obstacles = match &trial {
        Some(trial) => obstacles(cx, trial, &sharers),
        None => vec![Some(Obstacle::undeployed(&[])); sharers.len()],
    };
    for (Sharer { migration, claims }, obstacle) in sharers.into_iter().zip(obstacles) {
        match obstacle {
            Some(obstacle) => plan.refuse(migration, |limit| obstacle.finding(cx, &claims, limit)),
            None => plan.migrations.push(migration),
        }
    }
}

/// The ResourceClaim that a limit is migrated to, if it is a replica.
pub fn shared_claim_for(demand: &Demand, options: &Options, catalog: &Catalog) -> Option<Claim> {
    let (resource, mut options) = (&demand.resource, options.clone());
    let allotment = Allotment { slice: None, portion: Portion::SharedClaim };
    options.allotments.insert(resource.clone(), allotment);
    let device = catalog.device(resource).or_else(|| SHARING.shares.replica(catalog, resource))?;
    Claim::new(&device, &demand.count, &options, ClaimForm::Plain).ok()
}

fn claims_of(cx: &Context, migration: &Migration) -> BTreeMap<String, Claim> {
    let claims = migration.findings.iter().flat_map(|finding| {
        let settings = cx.config.settings(&finding.location.path);
        let demands = finding.demands.iter();
        demands.filter_map(move |it| shared_claim_for(it, &settings.claims, &cx.config.catalog))
    });
    claims.map(|claim| (claim.template_name(""), claim)).collect()
}

/// For each sharer, the rendered workloads that it makes name one of its claims.
fn users_of<'a>(sharers: &[Sharer], users: &[ClaimMention<'a>]) -> Vec<Vec<ClaimMention<'a>>> {
    let (mut by_file, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for user in users {
        by_file.entry(&*user.object.path).or_default().push(*user);
        by_name.entry(user.object.value.name()).or_default().push(*user);
    }
    let patched = Vec::from_iter(users.iter().filter(|user| user.author == Author::Patch));
    let of_sharer = |Sharer { migration, claims }: &Sharer| {
        let is_changed = |user: &&ClaimMention| {
            user.author == Author::Patch
                || migration.fix.changes.iter().any(|change| change.path == user.object.path)
        };
        let mut own: Vec<ClaimMention> = Vec::new();
        for workload in &migration.workloads {
            let named = by_name.get(workload.name.as_str()).into_iter().flatten();
            let mut found = Vec::from_iter(named.filter(is_changed));
            // A build, or a chart, may give it another name than it is reported under.
            if found.is_empty() {
                found.extend(by_file.get(&*workload.location.path).into_iter().flatten());
            }
            if found.is_empty() {
                let is_renamed =
                    |it: &&ClaimMention| it.object.value.name().contains(&workload.name);
                found.extend(patched.iter().copied().filter(is_renamed));
            }
            own.extend(found.into_iter().filter(|user| claims.contains_key(user.claim)));
        }
        // Where deployers install a chart, its renders with other values are deployed nowhere.
        if own.iter().any(|user| user.author == Author::Chart && !user.is_unplaced()) {
            own.retain(|user| !user.is_unplaced());
        }
        own
    };
    sharers.iter().map(of_sharer).collect()
}

/// Keeps the fixes from creating these files. Returns whether any would have.
fn drop_files(sharers: &mut [Sharer], files: &HashSet<PathBuf>) -> bool {
    let is_dropped = |change: &Change| change.base.is_none() && files.contains(&*change.path);
    let mut has_dropped = false;
    for fix in sharers.iter_mut().map(|sharer| &mut sharer.migration.fix) {
        if fix.changes.iter().any(is_dropped) {
            *fix = fix.changes.iter().filter(|change| !is_dropped(change)).cloned().collect();
            has_dropped = true;
        }
    }
    has_dropped
}

/// Whether any fix gained a claim.
fn add_claims(
    cx: &Context,
    Trial { migrated, rendered }: &Trial,
    sharers: &mut [Sharer],
    layout: Layout,
    beside_release: BesideRelease,
) -> bool {
    let (users, mut providers) = hosts::survey(cx, migrated, &rendered.bundles, &rendered.rollout);
    let mut copies: HashMap<_, Vec<ClaimMention>> = HashMap::new();
    users.iter().for_each(|user| copies.entry(user.source()).or_default().push(*user));
    let own_users = users_of(sharers, &users);

    let mut candidates = Vec::new();
    for (sharer, users) in sharers.iter().zip(&own_users) {
        candidates.extend(users.iter().map(|user| (user, &sharer.claims[user.claim])));
    }
    // A base that many overlays build serves them all.
    candidates
        .sort_by_cached_key(|(user, _)| (user.precedence(), Reverse(copies[&user.source()].len())));
    let host = |user: &ClaimMention, claim| {
        let version = cx.config.settings(&user.object.path).claims.version;
        let object = dra::shared_claim(claim, user.object.value.namespace(), version);
        beside_release(&user.bundle.path, &object)
            .or_else(|| ClaimWriter { cx, migrated, layout }.beside(user, claim))
    };
    let mut fixes = HashMap::new();
    for (user, claim) in candidates {
        if providers.of(user).next().is_none()
            && let Some(fix) = host(user, claim)
        {
            debug!("{}: gains the ResourceClaim `{}`", user.source().0.display(), user.claim);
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
    !fixes.is_empty()
}

/// One for each sharer; `None` if all its pods get their claim, and can be on its node.
fn obstacles(cx: &Context, trial: &Trial, sharers: &[Sharer]) -> Vec<Option<Obstacle>> {
    let RenderedRepository { bundles, rollout, .. } = &trial.rendered;
    let (users, providers) = hosts::survey(cx, &trial.migrated, bundles, rollout);
    let wishes = |user| {
        let (copy, labels) = (copy_for(user, &providers), ClaimMention::node_labels(user, cx));
        labels.into_iter().map(move |(label, value)| ((copy, label), value))
    };
    let mut wanted: HashMap<_, HashSet<&Value>> = HashMap::new();
    for (label, value) in users.iter().flat_map(wishes) {
        wanted.entry(label).or_default().insert(value);
    }
    let own_users = users_of(sharers, &users);
    let obstacle = |(at, Sharer { migration, claims }): (usize, &Sharer)| {
        let own = &own_users[at];
        let stranded = Vec::from_iter(own.iter().filter(|user| !providers.serve(user)).copied());
        // Where its pods cannot be rendered, the claim's name is all that there is to go by.
        let is_there = |name: &String| {
            let mut files = migration.workloads.iter().map(|it| &it.location.path);
            providers.has_any(name)
                || files.all(|file| hosts::chart_has_claim(&trial.migrated, file, name))
        };
        if !stranded.is_empty() || own.is_empty() && !claims.keys().any(is_there) {
            return Some(Obstacle::undeployed(&stranded));
        }
        let late = own.iter().find_map(|user| {
            let first = providers.of(user).next()?;
            providers.of(user).all(|claim| claim.waits_for(user)).then_some(&first.object.path)
        });
        if let Some(file) = late {
            return Some(Obstacle::Late(file.clone()));
        }
        let mut labels = own.iter().flat_map(wishes).map(|(label, _)| label);
        let (_, label) = labels.find(|label| wanted[label].len() > 1)?;
        Some(Obstacle::Disputed(label.clone()))
    };
    sharers.iter().enumerate().map(obstacle).collect()
}

/// The same for the pods that are known to get one claim. Each render of a chart may be for
/// another namespace.
fn copy_for<'a>(
    user: &ClaimMention<'a>,
    providers: &Providers<'a>,
) -> (*const Bundle, Option<&'a str>, &'a str) {
    let provider = providers.of(user).next();
    (ptr::from_ref(provider.unwrap_or(user).bundle), user.namespace(), user.claim)
}

impl Obstacle {
    fn undeployed(users: &[ClaimMention]) -> Self {
        let mut namespaces =
            BTreeSet::from_iter(users.iter().map(|it| it.namespace().map(str::to_owned)));
        namespaces.extend(users.is_empty().then_some(None));
        let is_in_build = users.iter().any(|it| matches!(it.author, Author::Build | Author::Patch));
        Self::Undeployed { namespaces, is_in_build }
    }

    fn finding(&self, cx: &Context, claims: &BTreeMap<String, Claim>, limit: Location) -> Finding {
        let (namespaces, place) = match self {
            Self::Disputed(label) => {
                let message = format!(
                    "a shared claim is on one node, and the pods that would name it select different values of `{label}`"
                );
                return Finding::new(&UNSUPPORTED_OPTION, limit, message, notices::OTHER_MODE);
            }
            Self::Late(file) => {
                let message = format!(
                    "its shared ResourceClaim would come from {}, which Flux applies only once this workload is ready",
                    cx.repository.display(file).display()
                );
                let help =
                    "put the claim in this workload's Kustomization instead, and run gpu2dra again";
                return Finding::new(&UNDEPLOYED_CLAIM, limit, message, help);
            }
            Self::Undeployed { namespaces, is_in_build: true } => {
                (namespaces, "a kustomization that builds this workload and renames nothing")
            }
            Self::Undeployed { namespaces, .. } => {
                (namespaces, "a manifest outside any chart, apply it to the workload's namespace")
            }
        };
        let version = cx.config.settings(&limit.path).claims.version;
        let mut help = format!("add this to {place}, and run gpu2dra again:");
        for claim in claims.values() {
            for namespace in namespaces {
                help += &format!("\n{}", dra::shared_claim(claim, namespace.as_deref(), version));
            }
        }
        let message = "no place was found from which its shared ResourceClaim is deployed";
        Finding::new(&UNDEPLOYED_CLAIM, limit, message, help)
    }
}
