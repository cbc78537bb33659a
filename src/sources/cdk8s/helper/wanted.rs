//! The helpers that a workload needs. Their tables are what the decision gives its pod for each count.

use serde_json::Value;

use super::listed::{Lister, companions};
use super::source::{Helper, HelperTable};
use super::table::{DeviceTable, device_of};
use crate::catalog::Device;
use crate::dra::lift::lift;
use crate::dra::{Claim, ClaimForm, MAX_DEVICES, Options, Sharing};
use crate::model::{Count, Data, DataPath, Problem};
use crate::render::cdk8s::Limit;
use crate::sources::cdk8s::candidate::Candidate;
use crate::sources::cdk8s::rules::pods_differ;

/// One for each resource. `bare` is the workload without limits, and `limits` are the paths of those.
///
/// With `listed`, a helper has a listing, and takes those companions as well as the workload's own.
pub fn helpers(
    candidate: &Candidate,
    bare: &Value,
    limits: impl IntoIterator<Item = DataPath>,
    listed: Option<&[String]>,
) -> Result<Vec<Helper>, Problem> {
    let mut helpers: Vec<Helper> = Vec::new();
    for limit in limits.into_iter().filter(|at| at.parent().last_key() == Some("limits")) {
        let resource = limit.last_key().unwrap_or_default();
        let Some(device) = device_of(candidate.analysis.catalog, resource) else { continue };
        match helpers.iter().find(|known| known.stamp.resource == resource) {
            None => helpers.push(helper(candidate, &device, bare, &limit, listed)?),
            // A listing has all the pods of its workload.
            Some(known) if known.listing().is_some() => {}
            Some(known) if *known == helper(candidate, &device, bare, &limit, listed)? => {}
            Some(_) => return Err(pods_differ(limit)),
        }
    }
    Ok(helpers)
}

fn helper(
    candidate: &Candidate,
    device: &Device,
    bare: &Value,
    limit: &DataPath,
    listed: Option<&[String]>,
) -> Result<Helper, Problem> {
    let mut companions = companions(candidate, &device.resource);
    companions.extend_from_slice(listed.unwrap_or_default());
    companions.sort();
    companions.dedup();
    let is_shared = gets_shared_claim(candidate, bare, limit);
    if companions.is_empty() && listed.is_none() && !is_shared {
        return Ok(by_count(candidate, device, decided_table(candidate, device, bare, limit)));
    }
    let listing = Lister { candidate, device, companions: &companions, bare }.listing(is_shared)?;
    let mut helper =
        Helper::new(device, companions, HelperTable::Listed(listing), &candidate.settings);
    if candidate.settings.replace_node_selectors {
        let pods = candidate.limits.iter().map(Limit::pod);
        helper.replaced_labels = pods.flat_map(|pod| lift(bare, &pod, device).selectors).collect();
        helper.replaced_labels.dedup();
    }
    Ok(helper)
}

fn gets_shared_claim(candidate: &Candidate, bare: &Value, limit: &DataPath) -> bool {
    candidate.settings.claims.sharing == Some(Sharing::Claim) && {
        let mut object = bare.clone();
        limit.set(&mut object, 1.into());
        matches!(candidate.migrate_afresh(&object), Ok(Some(it)) if it.templates.is_empty())
    }
}

fn by_count(candidate: &Candidate, device: &Device, table: DeviceTable) -> Helper {
    let (settings, parts) = (&candidate.settings, candidate.construct.tree.walk());
    // With `--refresh`, a helper that stays outdated must not gain users.
    let may_use_outdated = !candidate.analysis.project.helpers.is_empty() && !settings.refresh;
    let former = may_use_outdated.then(|| first_released_table(&table, device, &settings.claims));
    let mut helper = Helper::new(device, Vec::new(), HelperTable::ByCount(table), settings);
    helper.former_digest = former.flatten().map(|table| helper.digest_with(&table.digest()));
    helper.has_init_containers =
        parts.iter().any(|(at, _)| at.last_key() == Some("initContainers"));
    helper
}

fn decided_table(
    candidate: &Candidate,
    device: &Device,
    bare: &Value,
    limit: &DataPath,
) -> DeviceTable {
    let (mut table, mut object) = (DeviceTable::default(), bare.clone());
    for count in 1..=MAX_DEVICES {
        limit.set(&mut object, count.into());
        let Ok(Some(migrated)) = candidate.migrate_afresh(&object) else { continue };
        if let [template] = &migrated.templates[..]
            && let devices @ Value::Object(_) = &template["spec"]["spec"]["devices"]
        {
            let is_hashed = !template.name().ends_with(&format!("-{}-{count}", device.name));
            table.add(device, count, devices, is_hashed);
        }
    }
    table
}

/// What the first release had in place of `table`, unless the pod shapes its claims as well as the options.
fn first_released_table(
    table: &DeviceTable,
    device: &Device,
    options: &Options,
) -> Option<DeviceTable> {
    let of_options = |device: &Device| {
        let mut table = DeviceTable::default();
        for count in 1..=MAX_DEVICES {
            if let Ok(claim) = Claim::new(device, &Count::Exact(count), options, ClaimForm::Ladder)
            {
                table.add(device, count, &claim.devices(options.version), false);
            }
        }
        table
    };
    (of_options(device).digest() == table.digest()).then(|| of_options(&device.as_first_released()))
}
