//! Checks a pod whose NICs were claimed, from its data alone: each container reaches the GPUs that it
//! did and the NICs that it asked for, and nothing else has changed.

use serde_json::Value;

use super::limits::NicLimit;
use crate::catalog::nics::Nic;
use crate::dra::fabric::GeneratedNics;
use crate::dra::{ClaimSpec, Role};
use crate::migrate::findings::UNSAFE_EDIT;
use crate::migrate::limits::SIDES;
use crate::migrate::outcome::Migrated;
use crate::migrate::site::{Container, Site};
use crate::model::{Data, DataPath, Problem};

/// An object and its new templates.
type Decided<'a> = (&'a Value, &'a [Value]);

pub(super) fn pod(
    site: &Site,
    limits: &[NicLimit],
    before: Decided,
    migrated: &Migrated,
    configured: &[Nic],
) -> Result<(), Problem> {
    let after = (&migrated.object, &migrated.templates[..]);
    let is_wrong = |(position, container): &(usize, &Container)| {
        let asked = limits.iter().find(|limit| limit.container == *position);
        let [had, has] = [before, after].map(|side| Reach::of(site, container, side, configured));
        let wanted = asked.and_then(|limit| limit.count).unwrap_or(0);
        let is_enough = has.nics == wanted || container.role == Role::Init && has.nics > wanted;
        let is_kept = asked.is_some_and(|limit| !limit.at.get(after.0).is_null());
        has.gpus != had.gpus || !is_enough || is_kept
    };
    let wrong = site.containers.iter().enumerate().find(is_wrong).map(|(_, container)| {
        format!("the container `{}` would not get the devices that it asked for", container.name)
    });
    let changed =
        || Some(format!("`{}` would change", unexpected(site, limits, before.0, after.0)?));
    wrong.or_else(changed).map_or(Ok(()), |fault| {
        let message = format!("this cannot be edited safely: {fault}");
        Err(Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, "migrate it by hand"))
    })
}

/// The devices that a container gets from the new templates.
#[derive(Default)]
struct Reach {
    gpus: u64,
    nics: u64,
}

impl Reach {
    fn of(site: &Site, container: &Container, side: Decided, configured: &[Nic]) -> Self {
        let (object, templates) = side;
        let named = container.resources.get(object)["claims"].items();
        let is_used = |entry: &&Value| {
            !site.names_claims() || named.iter().any(|used| used["name"] == entry["name"])
        };
        let used = site.claims().get(object).items().iter().filter(is_used).filter_map(|entry| {
            templates.iter().find(|template| entry["resourceClaimTemplateName"] == template.name())
        });
        used.fold(Self::default(), |sum, template| {
            let (gpus, nics) = match GeneratedNics::read(template, configured) {
                Some(read) => (read.gpus, read.nics),
                None => (devices_in(template), 0),
            };
            Self { gpus: sum.gpus + gpus, nics: sum.nics + nics }
        })
    }
}

fn devices_in(template: &Value) -> u64 {
    let spec = ClaimSpec::of_written(template).unwrap_or_default();
    spec.requests.iter().filter_map(|request| request.alternatives[0].device_count()).sum()
}

/// A difference outside the pod's claims and tolerations, and the limits that were to go.
fn unexpected(site: &Site, limits: &[NicLimit], old: &Value, new: &Value) -> Option<DataPath> {
    let mut lists = vec![site.claims(), site.spec.key("tolerations")];
    lists.extend(site.containers.iter().map(|container| container.resources.key("claims")));
    let removed = Vec::from_iter(limits.iter().flat_map(|limit| {
        SIDES.map(|side| site.containers[limit.container].resources.key(side).key(limit.resource))
    }));
    let holds_only_removed = |at: &DataPath| {
        let mut is_only = removed.iter().any(|limit| limit.starts_with(at));
        DataPath::walk(at.get(old), &mut |inner, value| {
            is_only &= value.is_object() || removed.contains(&at.join(inner));
        });
        is_only
    };
    DataPath::differences(old, new)
        .into_iter()
        .find(|at| !lists.iter().any(|list| at.starts_with(list)) && !holds_only_removed(at))
}
