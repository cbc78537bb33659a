//! What the generated claims of an object come to, so that a source can compare two forms of it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::carried::ClaimOption;
use super::held::HeldClaim;
use crate::catalog::Catalog;
use crate::migrate::existing::AppliedTemplates;
use crate::migrate::sites::sites;
use crate::model::{Count, Data, DataPath};

/// By a container's pod spec, its name and the resource.
pub type ClaimOutlines = BTreeMap<(DataPath, String, String), Vec<ClaimOutline>>;

pub struct ClaimOutline {
    pub template: String,
    pub count: Count,
    options: Vec<ClaimOption>,
    is_ladder: bool,
}

impl ClaimOutline {
    pub fn all_in(
        object: &Value,
        applied: &dyn AppliedTemplates,
        catalog: &Catalog,
    ) -> ClaimOutlines {
        let mut outlines = ClaimOutlines::new();
        for site in sites(object, catalog) {
            for claim in HeldClaim::all_in(object, &site, applied, catalog) {
                let (spec, device) = (claim.spec(), catalog.device(&claim.resource));
                for user in claim.users.iter().map(|user| site.containers[*user].name) {
                    let key = (site.spec.clone(), user.to_owned(), claim.resource.clone());
                    outlines.entry(key).or_default().push(Self {
                        template: claim.template.name().to_owned(),
                        count: claim.count.clone(),
                        options: device
                            .iter()
                            .flat_map(|it| ClaimOption::all_of(&spec, it))
                            .collect(),
                        is_ladder: spec.requests.iter().any(|request| request.is_first_available),
                    });
                }
            }
        }
        outlines
    }
}

/// Whatever their templates are called, and whichever release wrote them.
impl PartialEq for ClaimOutline {
    fn eq(&self, other: &Self) -> bool {
        (&self.count, &self.options, self.is_ladder)
            == (&other.count, &other.options, other.is_ladder)
    }
}
