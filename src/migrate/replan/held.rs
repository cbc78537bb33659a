//! Reads which generated claims a pod has, and which containers use each.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use crate::catalog::Catalog;
use crate::dra::{ClaimSpec, Generated, Portion, Role};
use crate::migrate::existing::AppliedTemplates;
use crate::migrate::site::Site;
use crate::model::{Count, Data};

pub(super) const REFERENCE: &str = "resourceClaimTemplateName";

/// An entry of a pod's claims that names a generated template.
pub(super) struct HeldClaim {
    /// In the pod's list.
    pub position: usize,
    /// Empty where claims have no names.
    pub name: String,
    /// The name by which the pod knows the template.
    pub reference: String,
    pub template: Arc<Value>,
    /// What the template's name starts with.
    pub owner: String,
    pub resource: String,
    pub count: Count,
    pub portion: Portion,
    /// Positions among the containers of the site.
    pub users: Vec<usize>,
    /// The users that keep running.
    pub running: Vec<usize>,
    /// What a person has done to it, as a clause.
    pub edit: Option<String>,
}

impl HeldClaim {
    pub fn all_in(
        object: &Value,
        site: &Site,
        applied: &dyn AppliedTemplates,
        catalog: &Catalog,
    ) -> Vec<Self> {
        let mut uses: HashMap<&str, Vec<(usize, &Value)>> = HashMap::new();
        for (position, container) in site.containers.iter().enumerate() {
            for used in container.resources.get(object)["claims"].items() {
                uses.entry(used["name"].text()).or_default().push((position, used));
            }
        }
        let read = |(position, entry): (usize, &Value)| {
            let (name, reference) = (entry["name"].text(), entry[REFERENCE].as_str()?);
            let template = applied.named(reference, object.namespace())?;
            let generated = Generated::read(&template, catalog)?;
            let uses = uses.get(name).map_or(&[][..], Vec::as_slice);
            let users = match site.names_claims() {
                true => Vec::from_iter(uses.iter().map(|(container, _)| *container)),
                false => Vec::from_iter(0..site.containers.len()),
            };
            let keeps_running = |user: &usize| site.containers[*user].role != Role::Init;
            let running = Vec::from_iter(users.iter().copied().filter(keeps_running));
            let is_rewired = users.is_empty()
                || running.len() > 1
                || entry.entries().count() > 1 + usize::from(site.names_claims())
                || uses.iter().any(|(_, used)| used.entries().count() > 1);
            let edit = match generated.is_untouched {
                false => Some(format!("the template `{reference}` has been edited")),
                true => is_rewired.then(|| format!("the use of `{reference}` has been edited")),
            };
            Some(Self {
                position,
                name: name.to_owned(),
                reference: reference.to_owned(),
                owner: generated.owner.to_owned(),
                resource: generated.device.resource,
                count: generated.count,
                portion: generated.portion,
                template,
                users,
                running,
                edit,
            })
        };
        site.claims().get(object).items().iter().enumerate().filter_map(read).collect()
    }

    pub fn spec(&self) -> Rc<ClaimSpec> {
        ClaimSpec::of_written(&self.template).unwrap_or_default()
    }
}
