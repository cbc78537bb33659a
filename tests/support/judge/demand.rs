//! Which devices a limit or a claim template asks for, in one comparable form.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::super::objects::{items, text};
use super::{Judge, portion};

/// Count by kind of device. A placeholder count is part of the kind, and counts once.
pub type Demand = BTreeMap<String, u64>;

pub fn sum<'a>(demands: impl IntoIterator<Item = &'a Demand>) -> Demand {
    let mut total = Demand::new();
    for (device, count) in demands.into_iter().flatten() {
        *total.entry(device.clone()).or_default() += count;
    }
    total
}

fn demand(device: &str, count: &Value) -> Demand {
    let written = text(count);
    let number = match written.strip_suffix('m') {
        Some(thousandths) => thousandths.parse::<f64>().map(|n| n / 1000.0),
        None => written.parse(),
    };
    match number {
        _ if count.is_null() => Demand::new(),
        Ok(0.0) => Demand::new(),
        Ok(n) if n > 0.0 && n.fract() == 0.0 => Demand::from([(device.to_owned(), n as u64)]),
        _ => Demand::from([(format!("{device} times {written}"), 1)]),
    }
}

impl Judge {
    /// The device class behind a resource name, with the variant that a selector must pick.
    pub(super) fn device(&self, resource: &str) -> Option<String> {
        if let Some(class) = self.resources.get(resource) {
            return Some(class.clone());
        }
        if let Some(replicated) = resource.strip_suffix(".shared") {
            return Some(portion::share_of(&self.device(replicated)?));
        }
        Some(match resource.split_once('/')? {
            ("nvidia.com", "gpu") => "gpu.nvidia.com".into(),
            ("nvidia.com", name) => format!("mig.nvidia.com {}", name.strip_prefix("mig-")?),
            ("amd.com", "gpu") => "gpu.amd.com".into(),
            ("habana.ai", "gaudi") => "gaudi.intel.com".into(),
            ("gpu.intel.com", driver @ ("i915" | "xe")) => format!("gpu.intel.com {driver}"),
            ("google.com", "tpu") => "tpu.google.com".into(),
            ("aws.amazon.com", "neuron" | "neurondevice") => "neuron.aws.com".into(),
            _ => return None,
        })
    }

    pub(super) fn legacy_demand(&self, resources: &Value) -> Demand {
        let sides = ["requests", "limits"].map(|side| resources[side].as_object());
        let asked: BTreeMap<_, _> = (sides.into_iter().flatten().flatten())
            .filter_map(|(name, count)| {
                let device = portion::of_limit(self.device(name)?, name, &resources["limits"]);
                Some((name, demand(&device, count)))
            })
            .filter(|(_, demand)| !demand.is_empty())
            .collect();
        sum(asked.values())
    }

    /// Removes accelerator entries, or with `only_zero` those that ask for nothing.
    pub(super) fn strip_limits(&self, resources: &mut Value, only_zero: bool) {
        for side in ["requests", "limits"] {
            if let Some(Value::Object(budget)) = resources.get_mut(side) {
                budget.retain(|name, _| only_zero || !portion::HAMI_AMOUNTS.contains(&&**name));
                budget.retain(|name, count| {
                    self.device(name).is_none() || only_zero && !demand(name, count).is_empty()
                });
            }
        }
    }
}

/// What each request of a template or a claim asks for, by name. Its alternatives must agree.
pub fn requests(template: &Value, judge: &Judge) -> Result<Vec<(String, Demand)>, String> {
    let version = text(&template["apiVersion"]);
    let is_claim = template["kind"] == "ResourceClaim";
    let alternative = |request: &Value| {
        let device = match is_claim {
            true => portion::share_of(&device(request)),
            false => portion::of_request(device(request), request, judge.driver_shares)?,
        };
        count(&device, request)
    };
    let read = |request: &Value| {
        let name = text(&request["name"]);
        let flat = version == "resource.k8s.io/v1beta1";
        let alternatives = match (request.get("firstAvailable"), request.get("exactly")) {
            (Some(ladder), None) => items(ladder).iter().collect(),
            (None, Some(exactly)) if !flat => vec![exactly],
            (None, None) if flat => vec![request],
            _ => return Err(format!("request {name} has the wrong shape for {version}")),
        };
        let mut asked = alternatives.into_iter().map(alternative).collect::<Result<Vec<_>, _>>()?;
        asked.dedup();
        match <[Demand; 1]>::try_from(asked) {
            Ok([demand]) => Ok((name, demand)),
            Err(asked) => Err(format!("the alternatives of request {name} ask for {asked:?}")),
        }
    };
    let spec = if is_claim { &template["spec"] } else { &template["spec"]["spec"] };
    items(&spec["devices"]["requests"]).iter().map(read).collect()
}

fn device(request: &Value) -> String {
    static VARIANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\bprofile == ['"](.+?)['"]|\bdriver == ['"](i915|xe)['"]"#).unwrap()
    });
    let mut device = text(&request["deviceClassName"]);
    for selector in items(&request["selectors"]) {
        if let Some(found) = VARIANT.captures(&text(&selector["cel"]["expression"])) {
            device = format!("{device} {}", found.extract::<1>().1[0].replace('+', "."));
        }
    }
    device
}

fn count(device: &str, request: &Value) -> Result<Demand, String> {
    if request["allocationMode"] == "All" {
        return Err(format!("a request takes every {device}"));
    }
    match &request["count"] {
        Value::String(count) if count.parse::<f64>().is_ok() => {
            Err(format!("the count of {device} is the string {count:?}"))
        }
        // The API server reads a count of 0 as unset.
        count if count.is_null() || count == 0 => Ok(demand(device, &1.into())),
        count => Ok(demand(device, count)),
    }
}
