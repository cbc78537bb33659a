//! A workload as a chart would print it, made from its values alone.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{Data, DataPath};

#[derive(Clone)]
pub struct StandIn {
    pub object: Value,
    /// The path of its pod spec.
    pub spec: DataPath,
    /// The path of its own values.
    pub at: DataPath,
    /// Whether the chart prints it.
    pub is_enabled: bool,
    pub links: Vec<Link>,
    /// The paths of the `resources` of its containers, in the values.
    pub resources: Vec<DataPath>,
    /// The same, for the containers that are switched off.
    pub unused_resources: Vec<DataPath>,
    pub implied: Vec<ImpliedLimit>,
    /// Fields of its pod spec that no value sets.
    pub lacks: Vec<String>,
}

/// A field of the workload, and the value that sets it.
#[derive(Clone)]
pub struct Link {
    pub field: DataPath,
    pub value: DataPath,
}

/// A limit that the chart works out from other values.
#[derive(Clone)]
pub struct ImpliedLimit {
    /// The value that turns it on.
    pub at: DataPath,
    pub resource: String,
    pub count: Value,
}

impl StandIn {
    pub fn containers(&self) -> Vec<DataPath> {
        self.spec.expand(&self.object, "containers.*")
    }

    /// Gives a container a limit, unless it has one for that resource.
    pub fn imply(&mut self, container: &DataPath, limit: ImpliedLimit) {
        let at = container.keys("resources.limits").key(&limit.resource);
        if at.get(&self.object).is_null() {
            at.set(&mut self.object, limit.count.clone());
            self.implied.push(limit);
        }
    }

    /// Lets a container use each of the pod's claims.
    pub fn share_claims(&mut self, container: &DataPath) {
        let claims = self.spec.key("resourceClaims").get(&self.object).items();
        let names = Vec::from_iter(claims.iter().map(|claim| json!({"name": claim["name"]})));
        if !names.is_empty() {
            container.keys("resources.claims").set(&mut self.object, names.into());
        }
    }

    /// The resources that some container has a limit for, and none has in `migrated`.
    pub fn resources_gone_from(&self, migrated: &Value) -> Vec<String> {
        let names = |object| {
            let lists = ["containers", "initContainers"].map(|list| self.spec.key(list));
            let limits = lists.iter().flat_map(|it| it.expand(object, "*.resources.limits.*"));
            BTreeSet::from_iter(limits.filter_map(|at| at.last_key().map(str::to_owned)))
        };
        names(&self.object).difference(&names(migrated)).cloned().collect()
    }

    /// The value behind a field; the root if there is none.
    pub fn value_of(&self, field: &DataPath) -> DataPath {
        let link = self.links.iter().find(|link| field.starts_with(&link.field));
        let below =
            |link: &Link| link.value.join(&DataPath(field.0[link.field.0.len()..].to_vec()));
        link.map_or(DataPath::ROOT, below)
    }
}
