//! Changes the data of one pod: limits out, claims and tolerations in.

use serde_json::{Value, json};

use super::findings::UNSAFE_EDIT;
use super::limits::SIDES;
use super::site::Site;
use crate::catalog::sharing::SHARING;
use crate::config::Settings;
use crate::dra::{self, Ask, Claim, PodClaim, Portion};
use crate::model::{Data, DataPath, Problem};

/// The names of the templates start with `owner`.
pub(super) fn pod(
    object: &mut Value,
    site: &Site,
    asks: &[Ask],
    claims: &[(PodClaim, Claim)],
    owner: &str,
    settings: &Settings,
) -> Result<(), Problem> {
    let resources = |container: usize| &site.containers[container].resources;
    for ask in asks {
        remove_limit(slot(object, resources(ask.container))?, &ask.device.resource);
    }
    let mut entries = Vec::new();
    for (PodClaim { name, users, .. }, claim) in claims {
        for user in users.iter().filter(|_| matches!(claim.portion, Portion::Metered(_))) {
            for meter in SHARING.hami.meters() {
                remove_limit(slot(object, resources(*user))?, &meter.resource);
            }
        }
        let (key, reference) = (claim.reference_key(), claim.template_name(owner));
        if site.names_claims() {
            for user in users {
                append(object, &resources(*user).key("claims"), [json!({"name": name})])?;
            }
            entries.push(json!({"name": name, key: reference}));
        } else {
            entries.push(json!({key: reference}));
        }
    }
    if let (false, Some(Value::Object(spec))) = (site.names_claims(), site.spec.get_mut(object)) {
        spec.retain(|key, value| key != "resources" || value.entries().next().is_some());
    }
    append(object, &site.claims(), entries)?;
    let tolerations = site.spec.key("tolerations");
    for resource in asks.iter().map(|ask| &ask.device.resource).filter(|_| !settings.no_toleration)
    {
        if !tolerations.get(object).items().iter().any(|known| dra::tolerates(known, resource)) {
            append(object, &tolerations, [dra::node_toleration(resource)])?;
        }
    }
    for (key, value) in &settings.node_selector {
        *slot(object, &site.spec.key("nodeSelector").key(key))? = value.as_str().into();
    }
    Ok(())
}

pub(super) fn remove_limit(resources: &mut Value, resource: &str) {
    let Some(resources) = resources.as_object_mut() else { return };
    for side in SIDES {
        let Some(Value::Object(amounts)) = resources.get_mut(side) else { continue };
        if amounts.shift_remove(resource).is_some() && amounts.is_empty() {
            resources.shift_remove(side);
        }
    }
}

pub(super) fn slot<'v>(object: &'v mut Value, at: &DataPath) -> Result<&'v mut Value, Problem> {
    at.make(object).ok_or_else(|| misshapen(&at.parent(), "a mapping"))
}

pub(super) fn append(
    object: &mut Value,
    at: &DataPath,
    items: impl IntoIterator<Item = Value>,
) -> Result<(), Problem> {
    match slot(object, at)? {
        Value::Array(list) => list.extend(items),
        empty @ Value::Null => *empty = items.into_iter().collect(),
        _ => return Err(misshapen(at, "a list")),
    }
    Ok(())
}

fn misshapen(at: &DataPath, shape: &str) -> Problem {
    let message = format!("`{}` must be {shape} to be added to", at.last_key().unwrap_or_default());
    Problem::new(
        &UNSAFE_EDIT,
        at.clone(),
        message,
        format!(
            "write it as {shape}; if a tool fills it in, pipe that tool's output through `gpu2dra -`"
        ),
    )
}
