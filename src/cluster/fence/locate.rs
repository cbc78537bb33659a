//! Finds the devices of the card that an alert or a sample is about.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::book::RuleBook;
use super::faults::{CardLabels, Fault, Faults};
use super::fleet::{Fleet, Whereabouts};
use super::plan::{FencePlan, Terms};
use super::record::{Hardware, bare};
use super::rule::{Fence, Suspect};
use super::triage::{Diagnosis, makes_rule, triage};
use crate::catalog::xids::XIDS;
use crate::cluster::device::{Device, DeviceId};
use crate::cluster::objects::TaintRule;

const PCI_BUS_ID: &str = "resource.kubernetes.io/pciBusID";

/// Without a fleet, host and index are taken on trust.
pub fn plan_for_faults(
    Faults { found, remarks }: Faults,
    fleet: Option<&Fleet>,
    rules: &[TaintRule],
    terms: &Terms,
) -> FencePlan {
    let mut plan = FencePlan { changes: Vec::new(), remarks };
    let departed = fleet.map(|fleet| departed(fleet, rules)).unwrap_or_default();
    let mut diagnoses = Vec::new();
    for fault in found {
        let Fault { origin, card, xid, .. } = &fault;
        let remedy = terms.policy.remedy(*xid);
        if !makes_rule(remedy, terms) {
            let guidance = terms.policy.guidance(*xid);
            plan.remarks.notes.push(format!("{origin} fences nothing. {guidance}"));
            continue;
        }
        let mut warn = |warning: String| plan.remarks.warnings.push(format!("{origin}: {warning}"));
        match locate(card, fleet, &departed, &mut warn) {
            Ok(suspects) => diagnoses.extend(suspects.into_iter().map(|suspect| {
                tracing::debug!("{origin} is about {}, and calls for {remedy:?}", suspect.device);
                let (key, value) = (XIDS.key.clone(), xid.0.to_string());
                Diagnosis { suspect, key, value, remedy, cause: fault.cause(), is_tainted: false }
            })),
            Err(error) => plan.remarks.errors.push(format!(
                "{origin}: {error:#}; nothing was fenced for it, so use --node and --device"
            )),
        }
    }
    triage(diagnoses, RuleBook::new(rules), terms, &mut plan);
    plan
}

/// By UUID, the names that our rules remember for cards that have left their slices.
fn departed(fleet: &Fleet, rules: &[TaintRule]) -> HashMap<String, Vec<Suspect>> {
    let mut departed = HashMap::<_, Vec<_>>::new();
    for fence in rules.iter().filter_map(Fence::read_ours) {
        if let Whereabouts::Absent = fleet.whereabouts(&fence) {
            for uuid in fence.record.hardware.uuids() {
                departed.entry(uuid).or_default().push(fence.suspect());
            }
        }
    }
    departed
}

fn locate(
    card: &CardLabels,
    fleet: Option<&Fleet>,
    departed: &HashMap<String, Vec<Suspect>>,
    warn: &mut dyn FnMut(String),
) -> Result<Vec<Suspect>> {
    let Some(fleet) = fleet else {
        let host = card.hosts.first().context("no label gives a UUID or a host")?;
        let suspect = by_index_alone(card, host)?;
        warn(format!("{} was not looked up; check it with --apply or --devices", suspect.device));
        return Ok(vec![suspect]);
    };
    let Some(uuid) = &card.uuid else { return on_host(card, fleet, warn) };
    match (&fleet.with_uuid(uuid)[..], departed.get(&bare(uuid))) {
        ([], Some(remembered)) => Ok(remembered.clone()),
        ([], None) => on_host(card, fleet, warn)
            .with_context(|| format!("no published device has the UUID {uuid:?}")),
        (devices, _) => Ok(devices.iter().copied().map(Suspect::published).collect()),
    }
}

fn on_host(card: &CardLabels, fleet: &Fleet, warn: &mut dyn FnMut(String)) -> Result<Vec<Suspect>> {
    let host = known_host(card, fleet)?;
    let mut gpus = fleet.on_node(host);
    gpus.retain(|device| device.id.driver == XIDS.driver);
    let at_address = |device: &&Device| card.bus_id.is_some() && bus_id(device) == card.bus_id;
    let mut found: Vec<_> = gpus.iter().copied().filter(at_address).collect();
    if found.is_empty() {
        let guess = by_index_alone(card, gpus.first().map_or(host, |gpu| &gpu.id.pool))?;
        found.extend(gpus.iter().filter(|gpu| minor(gpu) == card.index));
        if found.is_empty() {
            warn(format!("{} is in no ResourceSlice, so the name is a guess", guess.device));
            return Ok(vec![guess]);
        }
        let is_elsewhere = card.bus_id.is_some() && bus_id(found[0]).is_some();
        ensure!(!is_elsewhere, "{} is another card, at another PCI address", found[0].id);
        ensure!(
            is_named_in_bus_order(&gpus),
            "the GPUs of {host} are not named in PCI order, so an index does not tell which is meant"
        );
    }
    let is_another = card.uuid.is_some() && Hardware::of(found[0]).card().is_some();
    ensure!(!is_another, "{} is another card", found[0].id);
    Ok(found.into_iter().map(Suspect::published).collect())
}

fn known_host<'c>(card: &'c CardLabels, fleet: &Fleet) -> Result<&'c String> {
    for host in &card.hosts {
        if fleet.has_node(host)? {
            return Ok(host);
        }
    }
    let host = card.hosts.first().context("no label names a host")?;
    bail!("no node {host:?} was found")
}

fn by_index_alone(card: &CardLabels, pool: &str) -> Result<Suspect> {
    let index = card.index.context("no `gpu` label gives the card's index")?;
    let (driver, pool, device) = (XIDS.driver.clone(), pool.to_owned(), format!("gpu-{index}"));
    Suspect::unpublished(DeviceId { driver, pool, device }, card.uuid.clone())
}

/// The 5 of `gpu-5`, and of its part `gpu-5-mig-1g10gb-19-0`.
fn minor(device: &Device) -> Option<u32> {
    device.id.device.strip_prefix("gpu-")?.split('-').next()?.parse().ok()
}

fn bus_id(device: &Device) -> Option<String> {
    Some(device.attributes.get(PCI_BUS_ID)?.to_string().to_ascii_lowercase())
}

/// DCGM counts GPUs in PCI order, while the driver names them by their minor numbers.
fn is_named_in_bus_order(gpus: &[&Device]) -> bool {
    let mut places: Vec<_> = gpus.iter().filter_map(|gpu| minor(gpu).zip(bus_id(gpu))).collect();
    places.sort();
    places.is_sorted_by_key(|(_, bus_id)| bus_id)
}
