//! Reads a running cluster's DRA objects in whichever API version it serves.

use crate::dra::GROUP;
use anyhow::{Context, Result, ensure};
use http::StatusCode;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use serde::de::DeserializeOwned;

use super::activity::{Activity, BuiltIn};
use super::client::{Client, Connection, unless};
use super::inventory::{Api, Inventory, release};
use super::objects::Objects;

/// The alpha version. Only DeviceTaintRules are read from it, since its claims had other fields.
const ALPHA: &str = "v1alpha3";
/// Newest first.
const KNOWN_VERSIONS: [&str; 4] = ["v1", "v1beta2", "v1beta1", ALPHA];

pub struct Cluster {
    pub(super) client: Client,
    /// Its `versions` are newest first, and never empty.
    pub api: Api,
}

impl Cluster {
    pub fn connect(connection: &Connection) -> Result<Self> {
        let client = Client::connect(connection)?;
        let Client { server, git_version, .. } = &client;
        let version = release(git_version)
            .with_context(|| format!("{server} reports the unknown version {git_version}"))?;
        let mut api = Api { origin: server.clone(), version, is_live: true, ..Api::default() };
        let group: APIGroup = client.get(&format!("/apis/{GROUP}"))?.unwrap_or_default();
        let is_served = |known: &&str| group.versions.iter().any(|served| served.version == *known);
        for known in KNOWN_VERSIONS.into_iter().filter(is_served) {
            let name = format!("{GROUP}/{known}");
            let list: APIResourceList = client.get(&format!("/apis/{name}"))?.unwrap_or_default();
            let serves = |wanted| list.resources.iter().any(|resource| resource.name == wanted);
            if serves("devicetaintrules") {
                api.rule_version.get_or_insert_with(|| name.clone());
            }
            if serves("resourceslices") && known != ALPHA {
                api.versions.push(name);
            }
        }
        ensure!(
            !api.versions.is_empty(),
            "the cluster at {server} ({git_version}) does not serve DRA ({GROUP}); upgrade to \
             1.34, or on 1.32 and 1.33 turn on the DynamicResourceAllocation feature gate and \
             the {GROUP}/v1beta1 API"
        );
        Ok(Self { client, api })
    }

    /// All that scheduling depends on, and a warning if RBAC hides the DeviceTaintRules.
    pub fn inventory(&self) -> Result<(Inventory, Option<&'static str>)> {
        let mut objects = Objects { nodes: self.client.list("/api/v1/nodes")?, ..self.devices()? };
        let rules = match self.rules_path() {
            Ok(path) => unless(StatusCode::FORBIDDEN, self.client.list(&path))?,
            Err(_) => Some(Vec::new()),
        };
        let hidden = "RBAC forbids listing devicetaintrules, so fenced devices count as free";
        let warning = rules.is_none().then_some(hidden);
        objects.rules = rules.unwrap_or_default();
        Ok((Inventory::new(objects, self.api.clone()), warning))
    }

    /// What runs on it, with the workloads of these kinds.
    pub fn activity(&self, kinds: &[&BuiltIn]) -> Activity {
        Activity::live(&self.client, &self.api.versions[0], kinds)
    }

    /// The classes and devices, without nodes or rules.
    pub fn devices_only(&self) -> Result<Inventory> {
        Ok(Inventory::new(self.devices()?, self.api.clone()))
    }

    /// Lists a DRA resource, such as `resourceclaims`, across all namespaces.
    pub(super) fn list<T: DeserializeOwned>(&self, resource: &str) -> Result<Vec<T>> {
        self.client.list(&format!("/apis/{}/{resource}", self.api.versions[0]))
    }

    fn devices(&self) -> Result<Objects> {
        let classes = self.list("deviceclasses")?;
        Ok(Objects { classes, slices: self.list("resourceslices")?, ..Objects::default() })
    }

    /// The `apiVersion` of DeviceTaintRules.
    pub fn rule_version(&self) -> Result<&str> {
        self.api.rule_version.as_deref().with_context(|| {
            format!(
                "the cluster at {} ({}) does not serve DeviceTaintRules; they are on from 1.37, \
                 and from 1.33 need the DRADeviceTaints feature gate (from 1.35 also \
                 DRADeviceTaintRules) and the {GROUP}/{ALPHA} API (v1beta2 on 1.36)",
                self.client.server, self.client.git_version
            )
        })
    }

    pub(super) fn rules_path(&self) -> Result<String> {
        Ok(format!("/apis/{}/devicetaintrules", self.rule_version()?))
    }
}
