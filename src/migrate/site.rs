//! A place in an object that becomes a pod, and its containers.

use serde_json::Value;

use crate::catalog::{Catalog, Kind};
use crate::dra::Role;
use crate::model::{Data, DataPath};

/// A pod spec, or what a controller builds one from.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    /// The row of the object that holds it, which may be embedded in another.
    pub kind: &'a Kind,
    /// That object.
    pub holder: DataPath,
    /// The mapping with `resourceClaims`, `tolerations` and the like.
    pub spec: DataPath,
    /// In the order in which they start.
    pub containers: Vec<Container<'a>>,
    /// A list that takes the place of both `resourceClaims` and `resources.claims`.
    pub(super) own_claims_field: Option<&'static str>,
}

impl Site<'_> {
    /// The list of the pod's claims.
    pub fn claims(&self) -> DataPath {
        self.spec.key(self.own_claims_field.unwrap_or("resourceClaims"))
    }

    /// Whether a container gets only the claims that it names, rather than all of them.
    pub fn names_claims(&self) -> bool {
        self.own_claims_field.is_none()
    }
}

#[derive(Clone, Debug)]
pub struct Container<'a> {
    pub at: DataPath,
    /// The mapping with `limits`, which need not exist.
    pub resources: DataPath,
    pub name: &'a str,
    pub role: Role,
}

impl<'a> Container<'a> {
    pub(super) fn new(object: &'a Value, at: DataPath, role: Role) -> Self {
        let container = at.get(object);
        let role = if role == Role::Init && container["restartPolicy"] == "Always" {
            Role::Sidecar
        } else {
            role
        };
        Self { resources: at.key("resources"), name: container.field("name").text(), role, at }
    }
}

/// The object and those embedded in it, outermost first.
pub(super) fn holders<'a>(
    object: &Value,
    catalog: &'a Catalog,
) -> Vec<(DataPath, Option<&'a Kind>)> {
    let mut holders = vec![(DataPath::ROOT, catalog.kind_of(object))];
    let mut next = 0;
    while let Some((holder, kind)) = holders.get(next).cloned() {
        let embedded = kind
            .iter()
            .flat_map(|kind| &kind.embeds)
            .flat_map(|pattern| holder.expand(object, pattern));
        holders.extend(
            embedded
                .filter(|at| *at != holder)
                .map(|at| (at.clone(), catalog.kind_of(at.get(object)))),
        );
        next += 1;
    }
    holders
}
