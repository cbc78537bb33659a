//! The parts of API objects that are read here, for every served version of each.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::amount::Amount;
use super::capacity::Capacity;
use super::device::Attribute;
use super::node_selector::NodeSelector;
use super::taint::Taint;

/// Reads data that a person may have written, where a key without a value means nothing.
pub fn decode<T: DeserializeOwned>(mut value: Value) -> serde_json::Result<T> {
    fn drop_nulls(value: &mut Value) {
        match value {
            Value::Object(map) => {
                map.retain(|_, value| !value.is_null());
                map.values_mut().for_each(drop_nulls);
            }
            Value::Array(items) => items.iter_mut().for_each(drop_nulls),
            _ => {}
        }
    }
    drop_nulls(&mut value);
    serde_json::from_value(value)
}

/// Everything that an inventory is built from.
#[derive(Default)]
pub struct Objects {
    pub nodes: Vec<NodeObject>,
    pub classes: Vec<Class>,
    pub slices: Vec<Slice>,
    pub rules: Vec<TaintRule>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
pub struct NodeObject {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: NodeSpec,
    #[serde(default)]
    pub status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    pub taints: Vec<Taint>,
    pub unschedulable: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub allocatable: BTreeMap<String, Amount>,
    pub node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: String,
}

#[derive(Deserialize)]
pub struct Class {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: ClassSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    #[serde(flatten)]
    pub selectors: Selectors,
    pub extended_resource_name: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Selectors {
    selectors: Vec<CelSelector>,
}

impl Selectors {
    pub fn expressions(&self) -> Vec<String> {
        self.selectors.iter().map(|selector| selector.cel.expression.clone()).collect()
    }
}

#[derive(Clone, Debug, Deserialize)]
struct CelSelector {
    cel: Cel,
}

#[derive(Clone, Debug, Deserialize)]
struct Cel {
    expression: String,
}

#[derive(Deserialize)]
pub struct Slice {
    pub metadata: Metadata,
    pub spec: SliceSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SliceSpec {
    pub driver: String,
    pub pool: Pool,
    #[serde(default)]
    pub devices: Vec<SliceDevice>,
    #[serde(default)]
    pub shared_counters: Vec<Counters>,
    pub node_name: Option<String>,
    pub node_selector: Option<NodeSelector>,
    #[serde(default)]
    pub all_nodes: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    pub name: String,
    pub generation: i64,
    pub resource_slice_count: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SliceDevice {
    pub name: String,
    /// `v1beta1` keeps every field but the name here.
    pub basic: Option<Box<SliceDevice>>,
    pub attributes: BTreeMap<String, Attribute>,
    pub capacity: BTreeMap<String, Capacity>,
    pub consumes_counters: Vec<Counters>,
    pub taints: Vec<Taint>,
    pub allow_multiple_allocations: bool,
    pub node_name: Option<String>,
    pub node_selector: Option<NodeSelector>,
    pub all_nodes: bool,
}

#[derive(Deserialize)]
pub struct Measure {
    pub value: Amount,
}

/// A pool's set of counters, or what one device takes from that set.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counters {
    #[serde(alias = "counterSet")]
    pub name: String,
    #[serde(default)]
    pub counters: BTreeMap<String, Measure>,
    #[serde(default)]
    pub compatibility_groups: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct TaintRule {
    pub metadata: Metadata,
    pub spec: TaintRuleSpec,
    #[serde(default)]
    pub status: TaintRuleStatus,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaintRuleSpec {
    /// An absent selector is documented to match nothing, but the scheduler matches everything.
    #[serde(default)]
    pub device_selector: TaintSelector,
    pub taint: Taint,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaintSelector {
    pub driver: Option<String>,
    pub pool: Option<String>,
    pub device: Option<String>,
    pub device_class_name: Option<String>,
    #[serde(flatten)]
    pub cel: Selectors,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TaintRuleStatus {
    pub conditions: Vec<Condition>,
}
