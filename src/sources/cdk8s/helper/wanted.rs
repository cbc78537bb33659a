//! The helpers that a workload needs. Their tables are what the decision gives its pod for each count.

use serde_json::Value;

use super::source::Helper;
use super::table::{DeviceTable, device_of};
use crate::catalog::Device;
use crate::dra::{Claim, ClaimForm, MAX_DEVICES, Options};
use crate::model::{Count, Data, DataPath, Problem};
use crate::sources::cdk8s::candidate::Candidate;
use crate::sources::cdk8s::rules::UNTRACEABLE_LIMIT;

/// One for each resource. `bare` is the workload without limits, and `limits` are the paths of those.
pub fn helpers(
    candidate: &Candidate,
    bare: &Value,
    limits: impl IntoIterator<Item = DataPath>,
) -> Result<Vec<Helper>, Problem> {
    let parts = candidate.construct.tree.walk();
    let has_init_containers = parts.iter().any(|(at, _)| at.last_key() == Some("initContainers"));
    let mut helpers: Vec<Helper> = Vec::new();
    for limit in limits.into_iter().filter(|at| at.parent().last_key() == Some("limits")) {
        let resource = limit.last_key().unwrap_or_default();
        let Some(device) = device_of(candidate.analysis.catalog, resource) else { continue };
        let table = decided_table(candidate, &device, bare, &limit);
        // With `--refresh`, a helper that stays outdated must not gain users.
        let may_use_outdated =
            !candidate.analysis.project.helpers.is_empty() && !candidate.settings.refresh;
        let first_released = may_use_outdated
            .then(|| first_released_table(&table, &device, &candidate.settings.claims));
        let helper = Helper::new(&device, table, &candidate.settings, has_init_containers)
            .formerly(first_released.flatten());
        match helpers.iter().find(|known| known.stamp.resource == resource) {
            None => helpers.push(helper),
            Some(known) if *known == helper => {}
            Some(_) => {
                let message = "the pods of this workload need different claims, and are known only at run time";
                let help = "write the counts and their containers in place";
                return Err(Problem::new(&UNTRACEABLE_LIMIT, limit.clone(), message, help));
            }
        }
    }
    Ok(helpers)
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
