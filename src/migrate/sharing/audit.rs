//! Checks how much of a device a request takes, without the code that wrote it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::catalog::sharing::SHARING;
use crate::dra::{Alternative, Portion};
use crate::model::Count;

/// Whether `request` takes `portion`, and that is what the limit on `resource` among `limits` meant
/// as far as the container itself shows.
pub fn takes(request: &Alternative, portion: &Portion, resource: &str, limits: &Value) -> bool {
    let selects = |test: &dyn Fn(&str) -> bool| {
        request.selectors.iter().any(|selector| test(selector.expression.shown()))
    };
    let is_guarded = selects(&|it| it == "device.allowMultipleAllocations");
    let shares = |count: u64| BTreeMap::from([(&*SHARING.shares.capacity, count.to_string())]);
    let metered = if resource == SHARING.hami.count { metered(limits) } else { BTreeMap::new() };
    let (capacity, is_on_right_device) = match portion {
        Portion::Device | Portion::AdminAccess => (BTreeMap::new(), true),
        Portion::AllShares(all) => {
            (shares(*all), selects(&|it| it.ends_with(&format!("== quantity('{all}')"))))
        }
        Portion::Unshared => {
            (BTreeMap::new(), selects(&|it| it == "!device.allowMultipleAllocations"))
        }
        Portion::OneShare => (shares(1), is_guarded),
        Portion::Uncounted => (BTreeMap::new(), is_guarded),
        Portion::Metered(_) => (metered.clone(), is_guarded),
        // That has no template.
        Portion::SharedClaim => return false,
    };
    let asked = request.capacity.iter().map(|(name, it)| (name.as_str(), it.shown().to_owned()));
    let loses_amounts =
        !matches!(portion, Portion::Metered(_)) && metered.values().any(|quantity| quantity != "0");
    is_on_right_device
        && !loses_amounts
        && BTreeMap::from_iter(asked) == capacity
        && (request.admin_access.known() == Some(&true)) == (*portion == Portion::AdminAccess)
}

/// The capacity that HAMi's plugin reserved on each GPU, but for what it took all of.
fn metered(limits: &Value) -> BTreeMap<&'static str, String> {
    let [memory, cores] = SHARING.hami.meters();
    let amount = |resource: &str| Count::of(limits.get(resource)?)?.exact();
    let mut capacity = BTreeMap::new();
    if let Some(size @ 1..) = amount(&memory.resource) {
        capacity.insert(memory.capacity.as_str(), format!("{size}{}", memory.unit));
        capacity.insert(&cores.capacity, "0".into());
    }
    if let Some(percent) = amount(&cores.resource) {
        capacity.insert(&cores.capacity, percent.min(cores.most.unwrap_or(percent)).to_string());
    }
    capacity
}
