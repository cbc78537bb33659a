//! ResourceQuotas, as far as they count claims and their devices.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::cluster::amount::Amount;
use crate::cluster::objects::Metadata;
use crate::dra::MAX_DEVICES;

const CLAIMS_KEY: &str = "count/resourceclaims.resource.k8s.io";
/// Follows the name of a class.
const DEVICES_KEY: &str = ".deviceclass.resource.k8s.io/devices";

/// By the key of `spec.hard`.
pub type Charges = BTreeMap<String, usize>;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "QuotaObject")]
pub struct Quota {
    pub name: String,
    /// Empty in a manifest that names none.
    pub namespace: String,
    pub hard: Charges,
}

#[derive(Deserialize)]
struct QuotaObject {
    metadata: Metadata,
    #[serde(default)]
    spec: QuotaSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QuotaSpec {
    hard: BTreeMap<String, Amount>,
    scopes: Vec<IgnoredAny>,
    scope_selector: Option<IgnoredAny>,
}

impl From<QuotaObject> for Quota {
    fn from(QuotaObject { metadata, spec }: QuotaObject) -> Self {
        // A scope selects pods, and never matches a claim.
        let is_scoped = !spec.scopes.is_empty() || spec.scope_selector.is_some();
        let counts_claims =
            |key: &str| !is_scoped && (key == CLAIMS_KEY || key.ends_with(DEVICES_KEY));
        let hard = spec.hard.into_iter().filter(|(key, _)| counts_claims(key));
        let hard = hard.map(|(key, amount)| (key, amount.parts_of(1.into()))).collect();
        Self { name: metadata.name, namespace: metadata.namespace, hard }
    }
}

/// What one claim is charged. Each request gives the class and count of its alternatives, with no
/// count for all devices, and costs the largest of them in each class.
pub fn charges<'c>(
    requests: impl Iterator<Item = impl Iterator<Item = (&'c str, Option<usize>)>>,
) -> Charges {
    let mut total = Charges::from([(CLAIMS_KEY.to_owned(), 1)]);
    for alternatives in requests {
        let mut largest = BTreeMap::<&str, usize>::new();
        for (class, count) in alternatives {
            let most = largest.entry(class).or_default();
            *most = count.unwrap_or(MAX_DEVICES as usize).max(*most);
        }
        for (class, count) in largest {
            let sum = total.entry([class, DEVICES_KEY].concat()).or_default();
            *sum = sum.saturating_add(count);
        }
    }
    total
}
