//! Lists what the decision gives a workload for each combination of limits that the program shows.

use serde_json::Value;

use super::listing::{ListedClaim, Listing, PodLimits};
use super::table::{nic_of_class, spec_of};
use crate::catalog::Device;
use crate::catalog::sharing::SHARING;
use crate::migrate::findings::{UNKNOWN_VALUE, UNSUPPORTED_OPTION};
use crate::migrate::sharing::shared_claim_for;
use crate::migrate::{Migrated, SIDES};
use crate::model::{Count, Data, DataPath, Demand, Problem};
use crate::render::cdk8s::{AmountReader, Limit, MAX_COMBINATIONS};
use crate::sources::cdk8s::candidate::Candidate;
use crate::sources::cdk8s::rules::{UNTRACEABLE_LIMIT, pods_differ};

/// The resources whose limits become claims together with those for `resource`.
pub(super) fn companions(candidate: &Candidate, resource: &str) -> Vec<String> {
    let (hami, construct) = (&SHARING.hami, candidate.construct);
    let is_metered =
        resource == hami.count && !construct.limits_for(|name| hami.is_meter(name)).is_empty();
    let meters = hami.meters().into_iter().filter(|_| is_metered).map(|it| it.resource.clone());
    let is_beside = |nic: &&Limit| {
        candidate.limits.iter().any(|it| it.resource == resource && it.pod() == nic.pod())
    };
    meters.chain(candidate.nics.iter().filter(is_beside).map(|nic| nic.resource.clone())).collect()
}

/// For each pod, every combination of its limits for `resource` and for the `companions`.
///
/// Where the claim `is_shared` only a count of 1 has one, so the program need not show its counts.
pub fn pod_limits<'p>(
    candidate: &Candidate<'_, 'p>,
    (resource, companions): (&str, &[String]),
    is_shared: bool,
) -> Result<Vec<PodLimits>, Problem> {
    let Candidate { analysis, construct, .. } = *candidate;
    let beside = construct.limits_for(|name| companions.iter().any(|it| it == name));
    let counts = candidate.limits.iter().filter(|limit| limit.resource == resource);
    let mut limits = Vec::from_iter(counts.chain(&beside));
    limits.retain(|it| it.is_in_pod() && it.path.parent().last_key() == Some("limits"));
    limits.sort_by_cached_key(|limit| {
        let container = limit.container();
        let is_app = container.parent().last_key() == Some("containers");
        (limit.pod(), is_app, container, companions.iter().position(|it| *it == limit.resource))
    });
    let reader = AmountReader { analysis, construct, assumed: is_shared.then(|| 1.into()) };
    let mut all = Vec::new();
    for of_pod in limits.chunk_by(|a, b| a.pod() == b.pod()) {
        if of_pod.iter().all(|limit| limit.resource != resource) {
            continue;
        }
        if let Some(limit) = of_pod.iter().find(|limit| !is_shared && limit.count().is_open()) {
            return Err(unknown_amount(limit));
        }
        let combinations = reader.combinations(of_pod).ok_or_else(|| too_many(of_pod[0]))?;
        let pod = of_pod[0].pod();
        all.extend(combinations.into_iter().map(|amounts| PodLimits { pod: pod.clone(), amounts }));
    }
    Ok(all)
}

pub(super) struct Lister<'c, 'a, 'p> {
    pub candidate: &'c Candidate<'a, 'p>,
    pub device: &'c Device<'a>,
    pub companions: &'c [String],
    /// The workload without accelerator limits.
    pub bare: &'c Value,
}

impl Lister<'_, '_, '_> {
    pub fn listing(&self, is_shared: bool) -> Result<Listing, Problem> {
        let (resource, mut listing) = (&*self.device.resource, Listing::default());
        for limits in pod_limits(self.candidate, (resource, self.companions), is_shared)? {
            if !limits.asks_for(resource) {
                continue;
            }
            let one = Listing([(limits.key(self.bare), self.claims(&limits)?)].into());
            if !listing.absorb(&one) {
                return Err(pods_differ(limits.amounts[0].0.clone()));
            }
        }
        Ok(listing)
    }

    fn claims(&self, limits: &PodLimits) -> Result<Vec<ListedClaim>, Problem> {
        let mut object = self.bare.clone();
        remove_limits(&mut object, &limits.pod, self.companions);
        limits.amounts.iter().for_each(|(at, amount)| at.set(&mut object, amount.clone()));
        let migrated = self.candidate.migrate_afresh(&object).map_err(|blockers| {
            let blocker = blockers.first().clone();
            let message = format!("with {}, {}", limits.key(self.bare), blocker.message);
            Problem { message: message.into(), ..blocker }
        })?;
        let decided = migrated.as_ref().map_or(&object, |migrated| &migrated.object);
        let kept = limits.amounts.iter().find(|(at, _)| !at.get(decided).is_null());
        let (None, Some(migrated)) = (kept, &migrated) else {
            return Err(stays_a_limit(&kept.unwrap_or(&limits.amounts[0]).0));
        };
        let entries = limits.pod.key("resourceClaims");
        let added = entries.get(decided).items().iter().skip(entries.get(&object).items().len());
        let containers = limits.containers();
        let listed = |entry: &Value| {
            let is_user = |position: &usize| {
                let used = containers[*position].keys("resources.claims").get(decided).items();
                used.iter().any(|it| it["name"] == entry["name"])
            };
            let users = (0..containers.len()).filter(is_user).collect();
            match entry["resourceClaimName"].as_str() {
                Some(name) => self.shared_claim(name, users),
                None => self.template(migrated, entry["resourceClaimTemplateName"].text(), users),
            }
        };
        added.map(listed).collect::<Option<_>>().ok_or_else(|| stays_a_limit(&limits.amounts[0].0))
    }

    fn shared_claim(&self, name: &str, users: Vec<usize>) -> Option<ListedClaim> {
        let options = &self.candidate.settings.claims;
        let demand = Demand { resource: self.device.resource.clone(), count: Count::Exact(1) };
        let claim = shared_claim_for(&demand, options, self.candidate.analysis.catalog)?;
        (claim.template_name("") == name).then(|| ListedClaim {
            name: self.device.name.clone(),
            users,
            id: name.to_owned(),
            shared: true,
            devices: claim.devices(options.version),
        })
    }

    /// Its id, such as `gpu-2-efa-8-HASH`, follows from its spec alone, so it is the same for every workload.
    fn template(&self, migrated: &Migrated, name: &str, users: Vec<usize>) -> Option<ListedClaim> {
        let template = migrated.templates.iter().find(|template| template.name() == name)?;
        let devices = template["spec"]["spec"]["devices"].clone();
        let spec = spec_of(&devices);
        let mut counts = vec![(self.device.name.clone(), 0)];
        for best in spec.requests.iter().map(|request| &request.alternatives[0]) {
            let nic = nic_of_class(self.candidate.cx.config, best.class.shown());
            let name = nic.map_or_else(|| self.device.name.clone(), |row| row.name());
            match counts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, count)) => *count += best.device_count()?,
                None => counts.push((name, best.device_count()?)),
            }
        }
        counts.retain(|(_, count)| *count > 0);
        let id = String::from_iter(counts.iter().map(|(name, count)| format!("{name}-{count}-")));
        let name = counts.first()?.0.clone();
        Some(ListedClaim { name, users, id: id + &spec.name_hash(), shared: false, devices })
    }
}

/// Takes `resources` out of the limits and requests of a pod's containers.
pub fn remove_limits(workload: &mut Value, pod: &DataPath, resources: &[String]) {
    for list in ["initContainers", "containers"] {
        for side in SIDES {
            for at in pod.expand(workload, &format!("{list}.*.resources.{side}")) {
                if let Some(Value::Object(amounts)) = at.get_mut(workload) {
                    amounts.retain(|name, _| !resources.contains(name));
                }
            }
        }
    }
}

fn unknown_amount(limit: &Limit) -> Problem {
    let message = format!(
        "the claim depends on several limits, and the amount of `{}` is known only at run time",
        limit.resource
    );
    let help = "give it as a literal or a constant, here or where the construct is used, or pipe what `cdk8s synth` makes through `gpu2dra -`";
    Problem::new(&UNKNOWN_VALUE, limit.path.clone(), message, help)
}

fn too_many(limit: &Limit) -> Problem {
    let message =
        format!("the limits of this pod come in more than {MAX_COMBINATIONS} combinations");
    let help = "offer fewer sizes, or pipe what `cdk8s synth` makes through `gpu2dra -`";
    Problem::new(&UNTRACEABLE_LIMIT, limit.path.clone(), message, help)
}

fn stays_a_limit(at: &DataPath) -> Problem {
    let message = format!("`{}` would get no claim", at.last_key().unwrap_or_default());
    Problem::new(&UNSUPPORTED_OPTION, at.clone(), message, "pass the options of the first run")
}
