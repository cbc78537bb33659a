//! Refuses a migration whose pods would fit on no node.

use std::sync::{Mutex, PoisonError};

use serde_json::Value;

use super::fit::{Judge, Verdict};
use super::{Inventory, UNSCHEDULABLE};
use crate::catalog::Catalog;
use crate::dra::{ClaimSpec, Field};
use crate::migrate::sites;
use crate::model::{Data, DataPath, Problem};

/// A [`crate::migrate::Gate`] that objects only where it is sure. Claims that the pod had before
/// are left out, since they can only make it fit less.
pub fn gate<'a>(
    inventory: &'a Inventory,
    catalog: &'a Catalog,
) -> impl Fn(&Value, &DataPath, &[&Value]) -> Option<Problem> + Sync + 'a {
    let judge = Mutex::new(Judge::new(inventory, catalog));
    move |object, spec, templates| {
        let site = sites(object, catalog).into_iter().find(|site| site.spec == *spec)?;
        let claim_of = |entry: &Value| {
            let name = entry["resourceClaimTemplateName"].text();
            let template = templates.iter().find(|template| template.name() == name)?;
            ClaimSpec::of(&Field::certain(template))
        };
        let claims: Vec<_> =
            spec.get(object)["resourceClaims"].items().iter().filter_map(claim_of).collect();
        let mut judge = judge.lock().unwrap_or_else(PoisonError::into_inner);
        let Err(Verdict::Never(reason)) = judge.judge(&Field::certain(object), &site, &claims)
        else {
            return None;
        };
        Some(Problem::new(
            &UNSCHEDULABLE,
            DataPath::ROOT,
            format!("the migrated pod would fit on no node: {reason}"),
            "run `gpu2dra preflight` to see what the cluster offers",
        ))
    }
}
