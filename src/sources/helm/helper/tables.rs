//! The data in the helper file. Claims come from `dra`, so a chart asks for what a manifest would.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use crate::catalog::{Accelerator, Adapter, Catalog, Device, Kind};
use crate::config::Settings;
use crate::dra::{Claim, MAX_DEVICES, Options, Shape};
use crate::migrate::findings::OPERATOR_SETTING;
use crate::migrate::hazards::{self, SCHEDULERS};
use crate::model::{Count, Rule};
use crate::syntax::yaml;

/// Stands for a profile while a claim is worked out. The helper puts the real one in.
const PROFILE: &str = "anyprofile";

/// Each matches a fact of a pod: a field, a node label that it asks for, or a key in its metadata.
static HAZARDS: [(&Rule, &str); 9] = [
    (&hazards::NODE_NAME, "^nodeName=."),
    (&hazards::WINDOWS, "^node:.*kubernetes.io/os=windows$"),
    (&hazards::SANDBOXED_RUNTIME, "^runtime=.*(gvisor|runsc|kata)"),
    (&hazards::AUTOPILOT, "^node:cloud.google.com/compute-class=|^meta:autopilot.gke.io/"),
    (&hazards::KUEUE_TOPOLOGY, "^meta:kueue.x-k8s.io/podset-.*-topology$"),
    (
        &hazards::SHARED_GPUS,
        "^node:cloud.google.com/gke-(gpu-sharing-strategy|max-shared-clients-per-gpu)=|^meta:(hami.io/|.*(-gputype|-gpuuuid|/vgpu-mode)$)",
    ),
    (
        &hazards::SHARED_GPUS,
        "^node:nvidia.com/(gpu.sharing-strategy=($|.*(time|mps))|gpu.replicas=($|[^1]|..)|mps.capable=($|.*true)|gpu.product=.*-SHARED(,|$))",
    ),
    (&hazards::MIG_SINGLE, "^node:cloud.google.com/gke-gpu-partition-size="),
    (&hazards::MIG_SINGLE, "^node:nvidia.com/(gpu.product=.*-MIG-|mig.config=(.*,)?all-[^d])"),
];

/// Whether the helper can convert the pods of this kind.
pub fn is_supported(kind: &Kind) -> bool {
    kind.refuse.is_none() && !kind.pods.is_empty() && kind.adapter != Some(Adapter::Trainer)
}

pub const ADAPTERS: [(Adapter, &str); 4] = [
    (Adapter::Ray, "ray"),
    (Adapter::Kserve, "kserve"),
    (Adapter::Nim, "nim"),
    (Adapter::Argo, "argo"),
];

pub fn is_ray(kind: &Kind) -> bool {
    kind.adapter == Some(Adapter::Ray)
}

/// Whether its pods have the usual fields. The others are converted only as whole objects.
pub fn has_pod_specs(kind: &Kind) -> bool {
    kind.adapter.is_none() || is_ray(kind)
}

pub fn kinds(kinds: &[&Kind]) -> Vec<String> {
    let either = |names: &[String]| match names {
        [] => "[^/]+".to_owned(),
        [name] => name.clone(),
        names => format!("({})", names.join("|")),
    };
    let row = |kind: &&Kind| {
        let group = if kind.group.is_empty() { String::new() } else { literal(&kind.group) + "/" };
        let adapter = ADAPTERS.iter().find(|(adapter, _)| kind.adapter == Some(*adapter));
        let row = json!({ "match": format!("^{group}{}/{}$", either(&kind.versions), either(&kind.kinds)),
            "pods": kind.pods,
            "ray": is_ray(kind),
            "adapter": adapter.filter(|_| !has_pod_specs(kind)).map(|(_, name)| name),
            "scheduler": kind.scheduler,
            "queued": kind.queued,
            "keeps": Vec::from_iter(kind.keeps.keys()),
        });
        format!("- {}", inline(&without_blanks(row)))
    };
    kinds.iter().map(row).collect()
}

pub fn settings(devices: &[&Accelerator], catalog: &Catalog, settings: &Settings) -> Vec<String> {
    let options = &settings.claims;
    let mut tiers = Tiers::default();
    let devices: Vec<Value> =
        devices.iter().filter_map(|row| device(row, catalog, options, &mut tiers)).collect();
    let domains = catalog.vendor_domains().iter().map(|domain| format!("{domain}/*"));
    let named = (catalog.accelerators().map(|row| &row.resource))
        .chain(catalog.unsupported().flat_map(|row| &row.resources))
        .filter(|name| !catalog.vendor_domains().iter().any(|domain| in_domain(name, domain)));
    let scalars = without_blanks(json!({
        "apiVersion": options.version.api_version(),
        "toleration": !settings.no_toleration,
        "nodeSelector": settings.node_selector,
        "vouched": settings.allows(&OPERATOR_SETTING),
    "most": MAX_DEVICES,
        "schedulers": schedulers(settings),
        "accelerators": any_of(domains.chain(named.cloned())),
        "others": any_of(catalog.not_accelerators().iter().cloned()),
    }));
    let entry = |(key, value): (&String, &Value)| format!("{key}: {}", inline(value));
    let mut rows: Vec<String> = scalars.as_object().into_iter().flatten().map(entry).collect();
    rows.push("hazards:".into());
    let hazards = HAZARDS.iter().filter(|(rule, _)| !settings.allows(rule));
    rows.extend(hazards.map(|(rule, fact)| format!("  - {}  # {}", inline(&json!(fact)), rule.id)));
    rows.push("devices:".into());
    rows.extend(devices.iter().map(|device| format!("  - {}", inline(device))));
    rows.push("tiers:".into());
    rows.extend(tiers.0.iter().map(|row| format!("  {}", entry(row))));
    rows
}

fn in_domain(resource: &str, domain: &str) -> bool {
    resource.split('/').next() == Some(domain)
}

fn schedulers(settings: &Settings) -> String {
    if settings.allows(&hazards::UNKNOWN_SCHEDULER) && settings.allows(&hazards::SHARED_GPUS) {
        return ".".into();
    }
    if settings.allows(&hazards::UNKNOWN_SCHEDULER) {
        return "^([^h]|h[^a]|ha[^m]|ham[^i])".into();
    }
    let known = SCHEDULERS.iter().map(|(name, _)| *name).chain(["default-scheduler"]);
    any_of(known.map(str::to_owned).chain(settings.schedulers.iter().cloned()))
}

/// The tiers of all devices, each written once.
#[derive(Default)]
struct Tiers(Map<String, Value>);

impl Tiers {
    fn key(&mut self, name: &str, row: Value) -> String {
        let keys = (1..).map(|n| if n == 1 { name.to_owned() } else { format!("{name}{n}") });
        let mut free = keys.filter(|key| self.0.get(key).is_none_or(|known| *known == row));
        let key = free.next().unwrap_or_default();
        self.0.insert(key.clone(), row);
        key
    }
}

/// `None` if the options allow no count of it, so that it keeps its limit.
fn device(
    row: &Accelerator,
    catalog: &Catalog,
    options: &Options,
    tiers: &mut Tiers,
) -> Option<Value> {
    let device = row.device(&row.resource.replace('*', PROFILE))?;
    let claim = |count| Claim::new(&device, &Count::Exact(count), options, Shape::Ladder).ok();
    let claims: BTreeMap<u64, Claim> =
        (1..=MAX_DEVICES).filter_map(|count| Some((count, claim(count)?))).collect();
    let (largest, claim) = claims.last_key_value()?;
    let selectors = claim.selectors.iter().map(|cel| json!({"cel": {"expression": cel}}));
    let shadowed = catalog.unsupported().flat_map(|row| &row.resources).filter(|name| {
        row.resource.contains('*')
            && name.split_once("/*").is_some_and(|(domain, _)| in_domain(&row.resource, domain))
    });
    let is_hashed =
        |(count, claim): &(&u64, &Claim)| claim.suffix != format!("-{}-{count}", device.name);
    let ladder = ladder(&device, &claims).into_iter().map(|(name, row)| tiers.key(&name, row));
    let entry = without_blanks(json!({
        "match": format!("^{}$", literal(&row.resource).replace('*', "([-_.A-Za-z0-9]+)")),
        "except": any_of(shadowed.cloned()),
        "name": device.name,
        "respell": row.respell,
        "request": claim.request,
        "fields": without_blanks(json!({
            "deviceClassName": claim.class,
            "selectors": Vec::from_iter(selectors),
            "tolerations": claim.tolerations,
        })),
        "counts": (claims.len() < MAX_DEVICES as usize).then(|| Vec::from_iter(claims.keys())),
        "required": claim.required.as_ref().map(|name| for_any_count(name, &device, *largest)),
        "tiers": Vec::from_iter(ladder),
        "hashedFrom": claims.iter().find(is_hashed).map(|(count, _)| count),
    }));
    serde_json::from_str(&entry.to_string().replace(PROFILE, "{profile}")).ok()
}

/// Every tier that some count gets, best first, with those counts.
fn ladder(device: &Device, claims: &BTreeMap<u64, Claim>) -> Vec<(String, Value)> {
    let mut longest_first = Vec::from_iter(claims);
    longest_first.sort_by_key(|(_, claim)| std::cmp::Reverse(claim.tiers.len()));
    let mut ladder: Vec<(String, Value)> = Vec::new();
    for (count, tier) in longest_first
        .into_iter()
        .flat_map(|(count, claim)| claim.tiers.iter().map(move |tier| (*count, tier)))
    {
        let (name, selectors, attribute) = (&tier.name, &tier.selectors, &tier.attribute);
        if ladder.iter().all(|(known, _)| known != name) {
            let has_tier = |claim: &Claim| claim.tiers.iter().any(|tier| tier.name == *name);
            let general = |text: &String| for_any_count(text, device, count);
            let row = json!({
                "name": name,
                "counts": Vec::from_iter(claims.iter().filter(|(_, claim)| has_tier(claim)).map(|(count, _)| count)),
                "same": attribute.as_ref().map(general),
                "selectors": Vec::from_iter(selectors.iter().map(general)),
            });
            ladder.push((name.clone(), without_blanks(row)));
        }
    }
    ladder
}

/// Puts `{count}` back into the attribute that names a linked group of `count` devices.
fn for_any_count(text: &str, device: &Device, count: u64) -> String {
    let Some(link) = &device.row.link else { return text.to_owned() };
    let name = link.attribute.rsplit('/').next().unwrap_or_default();
    text.replace(&name.replace("{count}", &count.to_string()), name)
}

/// A regular expression for these names, in which `*` is any text. Empty if there are none.
fn any_of(patterns: impl Iterator<Item = String>) -> String {
    let patterns: Vec<String> = patterns.map(|name| literal(&name).replace('*', ".+")).collect();
    if patterns.is_empty() { String::new() } else { format!("^({})$", patterns.join("|")) }
}

/// Escapes all but `*`.
fn literal(text: &str) -> String {
    let escape = |c: char| match c {
        '.' | '+' | '?' | '(' | ')' | '|' | '[' | ']' | '{' | '}' | '^' | '$' | '\\' => {
            format!("\\{c}")
        }
        _ => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn without_blanks(mut row: Value) -> Value {
    let blanks = [Value::Null, json!(false), json!(""), json!([]), json!({})];
    if let Some(row) = row.as_object_mut() {
        row.retain(|_, value| !blanks.contains(value));
    }
    row
}

/// YAML on one line, in which no text can open an action.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| {
                format!("{}: {}", inline(&json!(key)), inline(value))
            };
            format!("{{{}}}", Vec::from_iter(entries.iter().map(entry)).join(", "))
        }
        Value::String(text)
            if text.contains("{{") || text.contains(|c: char| c == '\'' || c.is_control()) =>
        {
            value.to_string().replace("{{", "\\u007b\\u007b")
        }
        Value::String(text) => {
            let is_word = text.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c));
            if is_word { yaml::quote(text, true).into_owned() } else { format!("'{text}'") }
        }
        scalar => scalar.to_string(),
    }
}
