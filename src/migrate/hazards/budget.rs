//! Reads ResourceQuotas and LimitRanges: the budgets of a namespace.

use std::cell::RefCell;
use std::sync::Arc;

use serde_json::Value;

use super::quota::{Classes, Quota, QuotaTable, twin_key};
use super::quota_patch;
use super::rules::UNCOUNTED_QUOTA;
use crate::catalog::sharing::SHARING;
use crate::catalog::{Catalog, Device};
use crate::model::{Count, Data, DataPath, Finding, Location};
use crate::render::Object;
use crate::syntax::yaml::Document;
use crate::text::SourceFile;

pub(super) const NEEDLES: [&str; 3] = ["ResourceQuota", "LimitRange", quota_patch::NEEDLE];

/// Above this many, budgets are handled in bulk, so that the work does not multiply with the workloads.
pub(super) const FEW: usize = 16;

/// What one quota or LimitRange says of one accelerator.
#[derive(Debug)]
pub(super) struct Budget {
    pub resource: String,
    /// Empty if it could be any.
    pub namespaces: Vec<String>,
    pub location: Location,
    /// `None` for a LimitRange.
    pub quota: Option<Arc<Quota>>,
}

#[derive(Default)]
pub(super) struct FoundBudgets {
    pub budgets: Vec<Budget>,
    /// Warnings about quotas that will not count claims.
    pub uncounted: Vec<Finding>,
}

/// Reads the budgets that are written in one file.
pub(super) struct BudgetReader<'a> {
    pub file: &'a Arc<SourceFile>,
    pub catalog: &'a Catalog,
    /// The namespaces that its objects are put in, if that overrides their own.
    pub placed: Option<Vec<String>>,
    pub in_scope: bool,
}

impl BudgetReader<'_> {
    pub fn read(&self, document: &Document, value: &Value, found: &mut FoundBudgets) {
        let locate = |at: &DataPath| Location::new(self.file, document.locate(at));
        let (mut tables, mut budgets) = (Vec::new(), Vec::new());
        let lists = ["", "items.*", "objects.*"].into_iter();
        for at in lists.flat_map(|list| DataPath::ROOT.expand(value, list)) {
            let object = at.get(value);
            let budget = |resource: &str, key: DataPath| Budget {
                resource: resource.to_owned(),
                namespaces: (self.placed.clone())
                    .unwrap_or_else(|| Vec::from_iter(object.namespace().map(str::to_owned))),
                location: locate(&at.join(&key)),
                quota: None,
            };
            let injected = injected(object, self.catalog).into_iter();
            found.budgets.extend(injected.map(|(resource, key)| budget(resource, key)));

            let Some(spec) = quota_spec(object) else { continue };
            let (hard, spec) = (spec.key("hard"), spec.get(object));
            let classes = capped(hard.get(object), self.catalog);
            let budget =
                |resource: &String| budget(resource, hard.key(&format!("requests.{resource}")));
            if is_scoped(spec) {
                found.uncounted.extend(classes.iter().map(|(resource, class)| {
                    let help = format!("cap `{}` in a quota without scopes", twin_key(class));
                    let message = "a quota with scopes never counts claims";
                    Finding::new(&UNCOUNTED_QUOTA, budget(resource).location, message, help)
                }));
            } else if !classes.is_empty() {
                budgets.push(Vec::from_iter(classes.keys().map(budget)));
                tables.push(QuotaTable { hard: Some(at.join(&hard)), classes });
            }
        }
        // Each edit parses the whole document again, so the quotas of a long List change together.
        if tables.len() > FEW {
            self.add(document, tables, budgets.into_iter().flatten(), found);
        } else {
            for (table, budgets) in tables.into_iter().zip(budgets) {
                self.add(document, vec![table], budgets, found);
            }
        }
        self.read_patches(document, value, found);
    }

    fn read_patches(&self, document: &Document, value: &Value, found: &mut FoundBudgets) {
        let patched = RefCell::new(Classes::new());
        quota_patch::add_twins(&mut value.clone(), &|key| {
            let device = migratable(self.catalog, key.strip_prefix("requests.")?)?;
            patched.borrow_mut().insert(device.resource, device.row.class.clone());
            None
        });
        let classes = patched.into_inner();
        let budgets = Vec::from_iter(classes.keys().map(|resource| Budget {
            resource: resource.clone(),
            namespaces: Vec::new(),
            location: Location::new(self.file, document.content()),
            quota: None,
        }));
        self.add(document, vec![QuotaTable { hard: None, classes }], budgets, found);
    }

    /// Adds `budgets` as those of one quota.
    fn add(
        &self,
        document: &Document,
        tables: Vec<QuotaTable>,
        budgets: impl IntoIterator<Item = Budget>,
        found: &mut FoundBudgets,
    ) {
        let quota = Arc::new(Quota::new(self.file.clone(), document.span, self.in_scope, tables));
        let of_quota = |budget| Budget { quota: Some(quota.clone()), ..budget };
        found.budgets.extend(budgets.into_iter().map(of_quota));
    }
}

/// A rendered LimitRange counts like a written one. A rendered quota cannot be edited, and gets a warning.
pub(super) fn read_rendered(
    object: &Object,
    catalog: &Catalog,
    locate: &dyn Fn(&DataPath) -> Location,
) -> FoundBudgets {
    let value = &object.value;
    let budget = |(resource, at): (&str, DataPath)| {
        let doubt = object.unknowns.at(value, &DataPath::ROOT.keys("metadata.namespace"));
        let namespace = value.namespace().filter(|_| doubt.is_none());
        let namespaces = Vec::from_iter(namespace.map(str::to_owned));
        Budget { resource: resource.to_owned(), namespaces, location: locate(&at), quota: None }
    };
    let budgets = injected(value, catalog).into_iter().map(budget).collect();
    let mut uncounted = Vec::new();
    if let Some(hard) = quota_spec(value).map(|spec| spec.key("hard")) {
        for (resource, class) in capped(hard.get(value), catalog) {
            let twin = twin_key(&class);
            if hard.get(value).get(&twin).is_none() {
                uncounted.push(Finding::new(
                    &UNCOUNTED_QUOTA,
                    locate(&hard.key(&format!("requests.{resource}"))),
                    "this quota is generated, and will not count claims",
                    format!("add `{twin}` beside this key"),
                ));
            }
        }
    }
    FoundBudgets { budgets, uncounted }
}

/// The mapping that holds `hard`, if the object is a quota.
fn quota_spec(object: &Value) -> Option<DataPath> {
    match object["kind"].text() {
        "ResourceQuota" => Some(DataPath::ROOT.key("spec")),
        "ClusterResourceQuota" => Some(DataPath::ROOT.keys("spec.quota")),
        _ => None,
    }
}

/// Also under the name of a replica, such as `nvidia.com/gpu.shared`.
fn migratable<'c>(catalog: &'c Catalog, resource: &str) -> Option<Device<'c>> {
    catalog.device(resource).or_else(|| SHARING.shares.replica(catalog, resource))
}

fn is_scoped(spec: &Value) -> bool {
    !spec["scopes"].items().is_empty()
        || !spec["scopeSelector"]["matchExpressions"].items().is_empty()
}

/// The accelerators in a quota's `hard`.
fn capped(hard: &Value, catalog: &Catalog) -> Classes {
    let devices =
        hard.entries().filter_map(|(key, _)| migratable(catalog, key.strip_prefix("requests.")?));
    devices.map(|device| (device.resource, device.row.class.clone())).collect()
}

/// The accelerators that a LimitRange adds to containers, each with where it says so.
fn injected<'v>(object: &'v Value, catalog: &Catalog) -> Vec<(&'v str, DataPath)> {
    let mut found = Vec::new();
    if object["kind"] != "LimitRange" {
        return found;
    }
    let is_positive = |count: &Value| Count::of(count) != Some(Count::ZERO);
    for at in DataPath::ROOT.expand(object, "spec.limits.*") {
        let limit = at.get(object);
        // A default of 0 keeps the API server from filling in `max`, and adds nothing itself.
        let injects = |name: &str| {
            limit["type"] == "Container"
                && limit["default"].get(name).or(limit["max"].get(name)).is_none_or(is_positive)
        };
        for field in ["default", "max", "defaultRequest", "min"] {
            let entries = limit[field].entries().filter(|(name, count)| {
                migratable(catalog, name).is_some() && is_positive(count) && injects(name)
            });
            found.extend(entries.map(|(name, _)| (name.as_str(), at.key(field).key(name))));
        }
    }
    found
}
