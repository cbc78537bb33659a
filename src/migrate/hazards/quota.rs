//! ResourceQuotas and LimitRanges: the budgets of a namespace.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::catalog::Catalog;
use crate::model::{Finding, Location};
use crate::syntax::yaml::{self, Document};
use crate::text::{SourceFile, Span};

pub(super) const KINDS: [&str; 3] = ["ResourceQuota", "ClusterResourceQuota", "LimitRange"];
pub(super) const NEEDLES: [&str; 3] = ["ResourceQuota", "LimitRange", quota_patch::NEEDLE];

#[derive(Debug)]
pub(super) struct Budget {
    resource: String,
    /// Empty if it could be any.
    namespaces: Vec<String>,
    location: Location,
    /// `None` for a LimitRange.
    quota: Option<Arc<Quota>>,
}

#[derive(Debug)]
struct Quota {
    file: Arc<SourceFile>,
    document: Span,
    /// `None` for a document with patches of quotas.
    hard: Option<DataPath>,
    /// Each accelerator with its usual class.
    classes: Vec<(String, String)>,
    in_scope: bool,
}

/// What one object holds.
pub(super) struct Reader<'a> {
    pub file: &'a Arc<SourceFile>,
    pub document: &'a Document<'a>,
    pub catalog: &'a Catalog,
    pub namespaces: Vec<String>,
    pub in_scope: bool,
}

impl Reader<'_> {
    /// For a document that is no quota itself.
    pub fn read_patches(&self, document: &Value) -> Vec<Budget> {
        let named = RefCell::new(BTreeMap::new());
        quota_patch::add_twins(&mut document.clone(), &|key| {
            let device = self.catalog.device(key.strip_prefix("requests.")?)?;
            named.borrow_mut().insert(device.resource, device.row.class.clone());
            None
        });
        let classes = Vec::from_iter(named.into_inner());
        let quota = Arc::new(Quota {
            file: self.file.clone(),
            document: self.document.span,
            hard: None,
            classes,
            in_scope: self.in_scope,
        });
        let location = Location::new(self.file, self.document.content());
        let budget = |(resource, _): &(String, String)| Budget {
            resource: resource.clone(),
            namespaces: Vec::new(),
            location: location.clone(),
            quota: Some(quota.clone()),
        };
        quota.classes.iter().map(budget).collect()
    }

    pub fn read(
        &self,
        at: &DataPath,
        object: &Value,
        budgets: &mut Vec<Budget>,
        advisories: &mut Vec<Finding>,
    ) {
        let budget = |resource: &str, key: DataPath, quota| Budget {
            resource: resource.to_owned(),
            namespaces: self.namespaces.clone(),
            location: Location::new(self.file, self.document.locate(&key)),
            quota,
        };
        if object["kind"] == "LimitRange" {
            let injected = injected(object, self.catalog).into_iter();
            budgets.extend(injected.map(|(name, key)| budget(name, at.join(&key), None)));
            return;
        }
        let of_spec = if object["kind"] == "ClusterResourceQuota" { "spec.quota" } else { "spec" };
        let (spec, hard) = (DataPath::ROOT.keys(of_spec).get(object), at.keys(of_spec).key("hard"));
        let devices = spec["hard"]
            .entries()
            .filter_map(|(key, _)| self.catalog.device(key.strip_prefix("requests.")?));
        let classes: Vec<_> =
            devices.map(|device| (device.resource, device.row.class.clone())).collect();
        let quota = Arc::new(Quota {
            file: self.file.clone(),
            document: self.document.span,
            hard: Some(hard.clone()),
            classes,
            in_scope: self.in_scope,
        });
        for (resource, class) in &quota.classes {
            let found =
                budget(resource, hard.key(&format!("requests.{resource}")), Some(quota.clone()));
            if spec["scopes"].items().is_empty()
                && spec["scopeSelector"]["matchExpressions"].items().is_empty()
            {
                budgets.push(found);
            } else {
                let help = format!("cap `{}` in a quota without scopes", twin_key(class));
                advisories.push(Finding::new(
                    &UNCOUNTED_QUOTA,
                    found.location,
                    "a quota with scopes never counts claims",
                    help,
                ));
            }
        }
    }
}

/// The accelerators that a LimitRange adds to containers, each with where it says so.
fn injected<'v>(object: &'v Value, catalog: &Catalog) -> Vec<(&'v str, DataPath)> {
    let mut found = Vec::new();
    for at in DataPath::ROOT.expand(object, "spec.limits.*") {
        let limit = at.get(object);
        // A default of 0 keeps the API server from filling in `max`, and adds nothing itself.
        let injects = |name: &str| {
            limit["type"] == "Container"
                && limit["default"].get(name).or(limit["max"].get(name)).is_none_or(is_positive)
        };
        for field in ["default", "max", "defaultRequest", "min"] {
            let entries = limit[field].entries().filter(|(name, count)| {
                catalog.device(name).is_some() && is_positive(count) && injects(name)
            });
            found.extend(entries.map(|(name, _)| (name.as_str(), at.key(field).key(name))));
        }
    }
    found
}

/// A rendered LimitRange counts like a written one. A rendered quota cannot be edited, and gets a warning.
pub(super) fn read_rendered(
    object: &crate::render::Object,
    catalog: &Catalog,
    locate: &dyn Fn(&DataPath) -> Location,
) -> (Vec<Budget>, Vec<Finding>) {
    let value = &object.value;
    let hard = match value["kind"].text() {
        "ResourceQuota" => DataPath::ROOT.keys("spec.hard"),
        "ClusterResourceQuota" => DataPath::ROOT.keys("spec.quota.hard"),
        "LimitRange" => {
            let doubt = object.unknowns.at(value, &DataPath::ROOT.keys("metadata.namespace"));
            let namespace = value.namespace().filter(|_| doubt.is_none());
            let budget = |(resource, at): (&str, DataPath)| Budget {
                resource: resource.to_owned(),
                namespaces: Vec::from_iter(namespace.map(str::to_owned)),
                location: locate(&at),
                quota: None,
            };
            return (injected(value, catalog).into_iter().map(budget).collect(), Vec::new());
        }
        _ => return Default::default(),
    };
    let uncounted = hard.get(value).entries().filter_map(|(key, _)| {
        let twin = twin_key(&catalog.device(key.strip_prefix("requests.")?)?.row.class);
        let message = "this quota is generated, and will not count claims";
        hard.get(value).get(&twin).is_none().then(|| {
            let help = format!("add `{twin}` beside this key");
            Finding::new(&UNCOUNTED_QUOTA, locate(&hard.key(key)), message, help)
        })
    });
    (Vec::new(), uncounted.collect())
}

fn is_positive(count: &Value) -> bool {
    Count::of(count) != Some(Count::ZERO)
}

fn twin_key(class: &str) -> String {
    format!("{class}.deviceclass.resource.k8s.io/devices")
}

pub(super) fn review(pod: &AssessedPod, budgets: &[Budget], review: &mut Assessment) {
    let is_open = |name: &String| name.contains(['$', '{', '<']);
    let meets = |a: &[String], b: &[String]| {
        a.is_empty()
            || b.is_empty()
            || a.iter().any(|name| b.contains(name))
            || a.iter().chain(b).any(is_open)
    };
    // Which quota a patch is for is not known, so they all change with it.
    let is_patched = budgets
        .iter()
        .any(|budget| budget.quota.as_ref().is_some_and(|quota| quota.hard.is_none()));
    let applies = |budget: &&Budget| {
        pod.uses(&budget.resource)
            && (meets(&budget.namespaces, pod.namespaces) || (is_patched && budget.quota.is_some()))
    };
    for budget in budgets.iter().filter(applies) {
        let resource = &budget.resource;
        let problem =
            |rule, message: String, help: String| Problem::new(rule, DataPath::ROOT, message, help);
        let problem = match budget.quota.as_ref().map(|quota| quota.twins(pod.settings)) {
            None => problem(
                &LIMIT_RANGE,
                format!("a LimitRange would put `{resource}` back beside the claim"),
                "remove it from the LimitRange".into(),
            ),
            Some(Ok(None)) => continue,
            Some(Ok(Some(change))) => {
                review.changes.push(change);
                let help =
                    "lower the old key as workloads move: on 1.34 the two are separate budgets";
                problem(&QUOTA_TWIN, "the quota gains a key that counts claims".into(), help.into())
            }
            Some(Err((why, help))) => problem(
                &QUOTA_ESCAPE,
                format!("a claim would escape the quota on `{resource}`, {why}"),
                help,
            ),
        };
        review.raise(pod, problem.caused_by(&budget.location, "set here"));
    }
}

impl Quota {
    /// Adds the keys for all of its accelerators at once, so that every workload asks for the same edit.
    fn twins(&self, settings: &Settings) -> Result<Option<Change>, (String, String)> {
        let mut resources: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (resource, class) in &self.classes {
            let key = twin_key(settings.claims.classes.get(resource).unwrap_or(class));
            resources.entry(key).or_default().push(format!("requests.{resource}"));
        }
        let by_hand = format!(
            "add `{}` to it",
            resources.keys().cloned().collect::<Vec<_>>().join("` and `")
        );
        let failure = |why: &str| (format!("which cannot be edited: {why}"), by_hand.clone());
        let documents = yaml::parse_section(&self.file.text, self.document)
            .map_err(|error| failure(&error.message))?;
        let document = documents.first().ok_or_else(|| failure("it is empty"))?;
        let mut desired = document.value().map_err(|error| failure(&error.message))?;
        let original = desired.clone();
        let added = match &self.hard {
            Some(hard) => hard.get_mut(&mut desired).and_then(|hard| add_twins(hard, resources)),
            None => quota_patch::add_twins(&mut desired, &|legacy| {
                resources
                    .iter()
                    .find(|(_, keys)| keys.iter().any(|key| key == legacy))
                    .map(|(twin, _)| twin.clone())
            }),
        };
        added.ok_or_else(|| failure("its values cannot be carried over"))?;
        if desired == original {
            return Ok(None);
        }
        if !self.in_scope {
            return Err((
                "which is outside PATH".into(),
                format!("add the quota to PATH, or {by_hand}"),
            ));
        }
        let edits = document.edit(&desired).map_err(|error| failure(&error.message))?;
        Ok(Some(Change::edit(&self.file, edits)))
    }
}

/// `twins` has each new key with the legacy keys whose sum it takes.
fn add_twins(hard: &mut Value, mut twins: BTreeMap<String, Vec<String>>) -> Option<()> {
    twins.retain(|key, _| hard.get(key).is_none());
    for (key, legacy) in twins {
        hard[key] = match &legacy[..] {
            [only] => hard[only].clone(),
            several => several
                .iter()
                .map(|key| Count::of(&hard[key])?.exact())
                .sum::<Option<u64>>()?
                .into(),
        };
    }
    Some(())
}
