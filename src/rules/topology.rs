//! Claims for several devices: too many of them, or with nothing to keep them close.

use super::pages::NO_TOPOLOGY;
use super::requests::{Alternative, Devices};
use super::{Subject, shown, unknown};
use crate::catalog::Accelerator;
use crate::dra::{MAX_DEVICES, Topology};
use crate::migrate::findings::TOO_MANY_DEVICES;
use crate::model::{Data, DataPath, Problem, Severity};

pub(super) fn check(subject: Subject) -> Option<Problem> {
    let devices = Devices::of(subject.object)?;
    let fewest = |alternatives: &[Alternative]| {
        alternatives.iter().map(|alternative| alternative.count().unwrap_or(1)).min().unwrap_or(0)
    };
    let certain = devices
        .requests
        .iter()
        .filter(|request| !unknown::is_merged(request.at.get(subject.object)));
    let counts = certain.map(|request| fewest(&request.alternatives));
    let total = counts.fold(0, u64::saturating_add);
    if total > MAX_DEVICES {
        let message = format!(
            "a claim holds at most {MAX_DEVICES} devices, and this asks for {total}: it passes validation and never schedules"
        );
        let at = devices.at.key("requests");
        return Some(Problem::new(&TOO_MANY_DEVICES, at, message, "split it into several claims"));
    }
    let is_unknown =
        unknown::is_open(devices.value) || unknown::is_anywhere_in(&devices.value["constraints"]);
    if is_unknown || subject.settings.claims.topology == Topology::None {
        return None;
    }
    let problems = devices.alternatives().filter_map(|each| judge(subject, &devices, each));
    problems.min_by_key(|problem| problem.severity)
}

fn judge(subject: Subject, devices: &Devices, alternative: &Alternative) -> Option<Problem> {
    let Subject { definitions, bundle, catalog, settings, .. } = subject;
    let size = group_size(devices, alternative).filter(|size| *size > 1)?;
    let row = definitions.accelerator(alternative.class(), bundle, catalog, settings);
    let tier = settings.claims.topology;
    let subject = format!("{} {}", subject.object["kind"].text(), shown(subject.object.name()));
    let asks = format!("{subject} asks for {size} devices");

    let required = row.map(|row| attributes(row, tier, size)).unwrap_or_default();
    if let Some(attribute) = required.first() {
        let is_met = devices.list("constraints").any(|(_, constraint)| {
            alternative.is_bound_by(constraint)
                && required.iter().any(|wanted| constraint["matchAttribute"] == **wanted)
        });
        let (name, tier) = (shown(&alternative.name()), tier.name());
        let message = format!("{asks} in {name}, and `topology` requires the {tier} tier");
        let help = format!("add the constraint `matchAttribute: {attribute}`");
        let problem = Problem::new(&NO_TOPOLOGY, position(alternative), message, help);
        return (!is_met).then_some(Problem { severity: Severity::Error, ..problem });
    }
    if devices.list("constraints").next().is_some() {
        return None;
    }
    let example = match row {
        Some(row) => [Topology::Numa, Topology::Pcie, Topology::Nvlink]
            .into_iter()
            .find_map(|tier| attributes(row, tier, size).into_iter().next())?,
        None => "resource.kubernetes.io/pcieRoot".into(),
    };
    let help = format!("to keep them close, add a constraint such as `matchAttribute: {example}`");
    let message = format!("{asks} with no constraint, so they may be far apart");
    Some(Problem::new(&NO_TOPOLOGY, position(alternative), message, help))
}

/// The devices that it asks for, with those of its class in the claim's other requests.
fn group_size(devices: &Devices, alternative: &Alternative) -> Option<u64> {
    let others = devices.requests.iter().filter(|other| !alternative.at.starts_with(&other.at));
    let alike = others
        .filter_map(|other| other.alternatives.first())
        .filter(|other| other.class() == alternative.class());
    Some(alike.filter_map(Alternative::count).fold(alternative.count()?, u64::saturating_add))
}

/// Each attribute that keeps `size` devices within a tier; none if the driver has no such tier.
fn attributes(row: &Accelerator, tier: Topology, size: u64) -> Vec<String> {
    match tier {
        Topology::Prefer | Topology::None => Vec::new(),
        Topology::Pcie => Vec::from_iter(row.pcie.clone()),
        // A PCIe root belongs to one NUMA node.
        Topology::Numa if row.numa.is_some() => row.numa.iter().chain(&row.pcie).cloned().collect(),
        Topology::Numa => Vec::new(),
        Topology::Nvlink => {
            let groups = row.link.iter().flat_map(|link| {
                let fitting = link.counts.iter().filter(|count| **count >= size);
                fitting.map(|count| link.attribute.replace("{count}", &count.to_string()))
            });
            groups.collect()
        }
    }
}

fn position(alternative: &Alternative) -> DataPath {
    let has_count = !alternative.value["count"].is_null();
    alternative.at.key(if has_count { "count" } else { "deviceClassName" })
}
