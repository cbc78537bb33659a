//! KServe builds a pod by merging a service over a runtime or over configs. Limits merge by name, but a
//! list of tolerations, or of a container's claims, replaces the one below it.

use serde_json::Value;

use super::adapter::Adaptation;
use crate::migrate::hazards::Declared;
use crate::migrate::site::Site;
use crate::model::{Count, Data};

/// The part of another object that is merged with a pod spec.
#[derive(Clone, Copy)]
pub(super) struct MergedSpec<'a> {
    pub source: &'a Declared,
    pub spec: &'a Value,
}

impl<'a> MergedSpec<'a> {
    fn resources(self) -> impl Iterator<Item = &'a Value> {
        let lists = ["containers", "initContainers"].map(|list| self.spec[list].items());
        lists.into_iter().flatten().map(|container| &container["resources"])
    }

    /// The accelerators that its containers name, each with whether its count is 0.
    pub fn accelerators(self, work: &Adaptation) -> Vec<(&'a str, bool)> {
        let sides = self.resources().flat_map(|it| [&it["limits"], &it["requests"]]);
        let named = sides.flat_map(Value::entries);
        let own = named.filter(|(name, _)| work.catalog.resource(name).is_some());
        own.map(|(name, count)| (name.as_str(), Count::of(count) == Some(Count::ZERO))).collect()
    }

    pub fn has_claims(self) -> bool {
        self.resources().any(|resources| !resources["claims"].items().is_empty())
    }

    pub fn tolerations(self) -> &'a [Value] {
        self.spec["tolerations"].items()
    }

    /// Refuses the pod of `site`, with `predicate` after this object's name.
    pub fn refuse(self, site: &Site, predicate: &str, help: &'static str, work: &mut Adaptation) {
        let value = &self.source.value;
        let message = format!("the {} `{}` {predicate}", value["kind"].text(), value.name());
        work.refuse_for(self.source, site.spec.clone(), message, help);
    }
}

/// Checks what the pod of `site` inherits from `below`.
pub(super) fn check(site: &Site, below: MergedSpec, work: &mut Adaptation) {
    if let Some((name, _)) = below.accelerators(work).into_iter().find(|(_, is_zero)| !is_zero) {
        let predicate = format!("would put `{name}` back beside the claim");
        below.refuse(site, &predicate, "set the limit in the services only", work);
    } else if below.has_claims() {
        let predicate = "gives its container claims, which a list in the service would replace";
        below.refuse(
            site,
            predicate,
            "repeat those claims in the service, and remove them there",
            work,
        );
    }
    let scheduler = below.spec["schedulerName"].as_str().filter(|it| *it != "default-scheduler");
    if let Some(scheduler) = scheduler
        && work.object.read(&site.spec.key("schedulerName")).is_null()
    {
        let predicate = format!("sends the pod to the scheduler `{scheduler}`");
        let help = "name that scheduler in the service too, so that the claim is written for it";
        below.refuse(site, &predicate, help, work);
    }
}

/// Whether the migration starts a list of tolerations in this pod spec.
pub(super) fn starts_tolerations(site: &Site, work: &mut Adaptation) -> bool {
    !work.settings.no_toleration
        && work.object.read(&site.spec.key("tolerations")).items().is_empty()
}

/// Repeats the tolerations that the pod inherits from one of `candidates`, which its own would replace.
pub(super) fn repeat_tolerations(site: &Site, candidates: &[MergedSpec], work: &mut Adaptation) {
    let Some(first) = candidates.iter().find(|it| !it.tolerations().is_empty()) else { return };
    if !starts_tolerations(site, work) {
        return;
    }
    if candidates.iter().all(|other| other.tolerations() == first.tolerations()) {
        work.set(site.spec.key("tolerations"), first.tolerations());
    } else {
        let predicate = "is one of several from which the pod may inherit different tolerations";
        first.refuse(site, predicate, "give the service its own `tolerations`", work);
    }
}
