//! What a pod, and the repository around it, say of how one of its resources is handed out.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::catalog::hazards::{Condition, FactKind};
use crate::catalog::sharing::{SHARING, Sign};
use crate::dra::{DriverShares, Options, Sharing};
use crate::migrate::hazards::{Fact, Facts};
use crate::model::{DataPath, Problem, Rule, Step};

static PROFILE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&SHARING.mig.profile).expect("a valid pattern"));

#[derive(Clone, Copy)]
pub(super) struct Signs<'a> {
    pub facts: &'a Facts<'a>,
    pub resource: &'a str,
}

/// How NVIDIA's driver offers its GPUs, or will once it is set up for `--sharing shares`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Offer {
    Exclusive,
    Shared(DriverShares),
    /// It shares them, and how is not known.
    Unknown,
}

impl<'a> Signs<'a> {
    fn meeting(self, conditions: &'a [Condition]) -> impl Iterator<Item = Fact<'a>> {
        let facts = conditions.iter().flat_map(move |condition| self.facts.meeting(condition));
        facts.filter(move |it| it.kind != FactKind::PluginSetting || it.value() == self.resource)
    }

    /// The places that give a setting. One that may be for another cluster counts only if all may be.
    pub fn setting(self, name: &str) -> Vec<&'a Fact<'a>> {
        let all = self.facts.of_kind(FactKind::PluginSetting);
        let mut found =
            Vec::from_iter(all.filter(|it| it.key == name && it.value() == self.resource));
        let overlap = |fact: &Fact| fact.evidence.map(|(_, overlap)| overlap);
        let surest = found.iter().map(|fact| overlap(fact)).min();
        found.retain(|fact| Some(overlap(fact)) == surest);
        found
    }

    fn values(self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let places = self.setting(name).into_iter().filter_map(|fact| fact.evidence);
        places.map(|(evidence, _)| evidence.value.as_str())
    }

    /// The first sign that the limit is a share, with what meets it. `is_metered` says whether the
    /// pod asks HAMi for an amount.
    pub fn of_share(
        self,
        mode: Option<Sharing>,
        is_metered: bool,
    ) -> Option<(&'static Sign, Fact<'a>)> {
        let counts = |sign: &&Sign| {
            (!sign.only_with_sharing || mode == Some(Sharing::Shares))
                && sign.metered.is_none_or(|wanted| wanted == is_metered)
        };
        SHARING.signs.iter().filter(counts).find_map(|sign| {
            let fact = self.meeting(&sign.when).next()?;
            self.meeting(&sign.unless).next().is_none().then_some((sign, fact))
        })
    }

    pub fn offer(self, options: &Options) -> Offer {
        if let Some(stated) = options.driver_shares {
            return Offer::Shared(stated);
        }
        let set = Vec::from_iter(self.values("driver-shares"));
        let values = match (set.is_empty(), options.sharing) {
            (false, _) => set,
            (true, Some(Sharing::Shares)) => self.values("any-replicas").collect(),
            (true, _) if self.setting("claimed-shares").is_empty() => return Offer::Exclusive,
            (true, _) => self.values("claimed-shares").filter(|it| !it.is_empty()).collect(),
        };
        let modes: Option<BTreeSet<DriverShares>> =
            values.into_iter().map(|value| value.parse().ok()).collect();
        match Vec::from_iter(modes.unwrap_or_default())[..] {
            // One installation has one number. With the largest, no fewer pods fit than before.
            [only] | [.., only @ DriverShares::Count(_)] => Offer::Shared(only),
            _ => Offer::Unknown,
        }
    }

    /// If MIG's `single` strategy makes the limit a slice: what shows that, and the profile if only
    /// one is possible. `has_several_terms` is about the pod's required node affinity.
    pub fn of_slice(self, has_several_terms: bool) -> Option<(Fact<'a>, Option<String>)> {
        let mig = &SHARING.mig;
        let labels = Vec::from_iter(self.meeting(&mig.labels));
        if let Some(first) = labels.first() {
            let is_optional = |label: &Fact| {
                has_several_terms && label.at.0.contains(&Step::Key("nodeSelectorTerms".into()))
            };
            let binding = labels.iter().filter(|label| !is_optional(label));
            let profile = only_profile(binding.flat_map(|label| &label.values).map(|it| &**it));
            return Some((first.clone(), profile));
        }
        let strategy = *self.setting("mig-strategy").first()?;
        let is_sliced = self.values("mig-profile").next().is_some()
            && self.facts.meeting(&mig.settled_by).next().is_none();
        is_sliced.then(|| (strategy.clone(), only_profile(self.values("mig-profile"))))
    }
}

fn only_profile<'v>(values: impl Iterator<Item = &'v str>) -> Option<String> {
    let profile = |value| Some(PROFILE.captures(value)?.get(1)?.as_str());
    let profiles: BTreeSet<&str> = values.map(profile).collect::<Option<_>>()?;
    profiles.first().filter(|_| profiles.len() == 1).map(|only| (*only).to_owned())
}

/// A problem that points to `fact`, which may be in another file.
pub(super) fn problem_at(
    rule: &'static Rule,
    fact: Option<&Fact>,
    message: String,
    help: String,
) -> Problem {
    let at = fact.map_or(DataPath::ROOT, |fact| fact.at.clone());
    let problem = Problem::new(rule, at, message, help);
    match fact.and_then(|fact| fact.evidence) {
        Some((place, overlap)) => problem.caused_by(&place.location, overlap.qualify(place.label)),
        None => problem,
    }
}
