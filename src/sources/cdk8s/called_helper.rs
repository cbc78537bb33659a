//! A helper of an earlier run with the workloads that call it, and what it would get wrong for them.

use serde_json::Value;

use super::candidate::Candidate;
use super::helper::{self, ListedClaim, Listing, StoredHelper, nic_of_class, spec_of};
use super::rules::OUTDATED_HELPER;
use crate::migrate::Context;
use crate::migrate::findings::UNSUPPORTED_OPTION;
use crate::model::{Count, Data, Finding, Location, Severity};
use crate::render::cdk8s::{Analysis, Construct, HelperFile};
use crate::text::Span;

pub(super) struct CalledHelper<'a, 'p> {
    pub cx: &'a Context<'a>,
    pub analysis: &'a Analysis<'p>,
    pub file: &'a HelperFile,
    /// `None` if it was edited beyond recognition.
    pub stored: Option<&'a StoredHelper>,
    pub users: Vec<&'a Construct<'p>>,
}

/// A request of a claim with NICs. A machine's layout decides how many there are, and their sizes.
#[derive(PartialEq)]
struct DeviceGroup {
    is_nic: bool,
    count: Option<u64>,
    /// Whether its alignment is only preferred, which suits any machine.
    is_preferred: bool,
}

impl<'a, 'p> CalledHelper<'a, 'p> {
    /// With the limits that it hands to this helper.
    pub fn candidate(&self, user: &'a Construct<'p>) -> Candidate<'a, 'p> {
        let mut limits = self.analysis.handed_to_helpers(user);
        limits.retain(|limit| self.file.stamp.takes(&limit.resource));
        Candidate::new(self.cx, self.analysis, user, limits).already_migrated()
    }

    /// The line of the stamp.
    pub fn location(&self) -> Location {
        let (file, line) = (&self.file.file, self.file.stamp.line());
        let start = file.text.find(&line).unwrap_or(0);
        Location::new(file, Span::new(start, start + line.len()))
    }

    pub fn listing(&self) -> Option<&'a Listing> {
        self.stored?.listing.as_ref()
    }

    /// A claim that suits only some callers of a construct, which a first run refuses too.
    pub fn disputed(&self) -> Option<Finding> {
        self.users.iter().find_map(|user| {
            let candidate = self.candidate(user);
            let migrated = candidate.migrate(&candidate.sample).ok()??;
            let problem = candidate.check_optional_placement(&migrated).err()?;
            let location = user.locate(&problem.at);
            (!candidate.is_silenced(problem.rule)).then(|| problem.found_at(location))
        })
    }

    /// Limits for which the helper has no claim, or a wrong one. That does not depend on the options.
    pub fn unserved(&self) -> Option<Finding> {
        self.unclaimable().or_else(|| self.unlisted()).or_else(|| self.for_other_machine())
    }

    pub fn unclaimable(&self) -> Option<Finding> {
        let stored = self.stored.filter(|it| it.listing.is_none())?;
        let resource = &self.file.stamp.resource;
        let (count, limit) = self.users.iter().find_map(|user| {
            let limits = self.analysis.handed_to_helpers(user);
            limits.iter().filter(|limit| limit.resource == *resource).find_map(|limit| {
                let known = limit.known_counts();
                let mut counts = known.iter().filter_map(|it| Count::of(it)?.exact());
                let count = counts.find(|count| !stored.claims.contains_key(count))?;
                Some((count, user.locate(&limit.path)))
            })
        })?;
        let message =
            format!("this helper has no claim for {resource}={count}, so `cdk8s synth` would stop");
        let help = "ask for a count that it has a claim for; for a shared GPU that is 1";
        Some(self.error(message, help, limit))
    }

    fn unlisted(&self) -> Option<Finding> {
        let (listing, stamp) = (self.listing()?, &self.file.stamp);
        let (key, limit) = self.users.iter().find_map(|user| {
            let (candidate, resources) =
                (self.candidate(user), (&*stamp.resource, &*stamp.companions));
            let all = helper::pod_limits(&candidate, resources, listing.is_shared()).ok()?;
            let asking = all.iter().filter(|limits| limits.asks_for(&stamp.resource));
            let mut keys = asking.map(|it| (it.key(&candidate.bare), &it.amounts[0].0));
            keys.find(|(key, _)| !listing.0.contains_key(key))
                .map(|(key, at)| (key, user.locate(at)))
        })?;
        let message = format!("this helper lists no claim for {key}, so `cdk8s synth` would stop");
        let help = "run `gpu2dra --write --refresh`, with the options of the first run";
        Some(self.error(message, help, limit))
    }

    /// A listing goes by limits alone, so a caller on another machine type gets the first one's claim.
    fn for_other_machine(&self) -> Option<Finding> {
        let listing = self.listing()?;
        let is_for_one_layout = |claims: &[ListedClaim]| {
            let groups = self.groups(claims);
            !groups.is_empty() && groups.iter().all(|group| !group.is_preferred)
        };
        if !listing.0.values().any(|claims| is_for_one_layout(claims)) {
            return None;
        }
        let companions = &self.file.stamp.companions;
        let limit = self.users.iter().find_map(|user| {
            let candidate = self.aligning_candidate(user)?;
            let paths = Vec::from_iter(candidate.limits.iter().map(|limit| limit.path.clone()));
            let first = paths.first()?.clone();
            let differs = |(key, wanted): (&String, &Vec<ListedClaim>)| {
                let listed = listing.0.get(key).filter(|listed| is_for_one_layout(listed));
                listed.is_some_and(|listed| self.groups(listed) != self.groups(wanted))
            };
            let is_unsuited =
                match helper::helpers(&candidate, &candidate.bare, paths, Some(companions)) {
                    Ok(wanted) => wanted.first()?.listing()?.0.iter().any(differs),
                    // Under Kueue, for one, NICs are refused where the layout is not known.
                    Err(refusal) => {
                        refusal.rule == &UNSUPPORTED_OPTION
                            && companions.iter().any(|it| refusal.at.last_key() == Some(it))
                    }
                };
            is_unsuited.then(|| user.locate(&first))
        })?;
        let message = "this helper pairs GPUs and NICs for one machine type, and a workload that calls it may now run on another";
        let help =
            "run `gpu2dra --write --refresh --align-nics`, with the other options of the first run";
        Some(self.error(message.into(), help, limit))
    }

    /// With the options that the helper itself shows: `--align-nics`, and the labels of `--node-selector`.
    fn aligning_candidate(&self, user: &'a Construct<'p>) -> Option<Candidate<'a, 'p>> {
        let (mut candidate, labels) = (self.candidate(user), self.stored?.node_selector.entries());
        let settings = candidate.settings.to_mut();
        settings.align_nics = true;
        settings.node_selector.extend(labels.map(|(key, it)| (key.clone(), it.text().to_owned())));
        Some(candidate)
    }

    /// The requests of those claims that have a NIC.
    fn groups(&self, claims: &[ListedClaim]) -> Vec<DeviceGroup> {
        let of_claim = |devices: &Value| {
            let spec = spec_of(devices);
            let groups = spec.requests.iter().filter_map(|request| {
                let best = request.alternatives.iter().next()?;
                Some(DeviceGroup {
                    is_nic: nic_of_class(self.cx.config, best.class.shown()).is_some(),
                    count: best.device_count(),
                    is_preferred: request.is_first_available,
                })
            });
            Vec::from_iter(groups)
        };
        let all = claims.iter().map(|claim| of_claim(&claim.devices));
        all.filter(|groups| groups.iter().any(|group| group.is_nic)).flatten().collect()
    }

    fn error(&self, message: String, help: &'static str, limit: Location) -> Finding {
        let finding = Finding::new(&OUTDATED_HELPER, self.location(), message, help);
        Finding { severity: Severity::Error, ..finding.with_related(limit, "asked for here") }
    }
}
