//! Whether a key, of which parts may be unknown, names an accelerator.

use crate::catalog::Catalog;
use crate::render::cdk8s::interpreter::Text;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Likelihood {
    No,
    /// Too little of it is known to tell it from `cpu` or `memory`.
    Possible,
    Yes,
}

pub(super) fn names_accelerator(key: &Text, catalog: &Catalog) -> Likelihood {
    // Any filling will do for a part such as a MIG profile.
    let filled = key.filled("x");
    if catalog.resource(&filled).is_some() {
        return Likelihood::Yes;
    }
    let resources = || catalog.accelerators().map(|row| row.resource.as_str());
    let is_of_vendor = |resource: &str| {
        let Some(((domain, _), (_, name))) = resource.split_once('/').zip(filled.rsplit_once('/'))
        else {
            return false;
        };
        let whole = format!("{domain}/{name}");
        catalog.device(&whole).is_some() && key.may_be(&whole.into())
    };
    if key.is_known() {
        Likelihood::No
    } else if resources().any(is_of_vendor) {
        Likelihood::Yes
    } else if resources().any(|resource| key.may_be(&resource.into())) {
        Likelihood::Possible
    } else {
        Likelihood::No
    }
}
