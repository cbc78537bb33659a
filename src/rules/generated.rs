//! Templates that gpu2dra wrote: slips in an edit of their count, and claims that it has since corrected.

use std::collections::HashMap;

use super::faults::ObjectFault;
use super::pages::{MISCOUNTED_CLAIM, OUTDATED_CLAIM};
use super::partitions;
use super::references::PodReference;
use super::wording::shown;
use crate::catalog::Device;
use crate::config::Config;
use crate::dra::{Alternative, Claim, ClaimForm, ClaimSpec, Generated, Options};
use crate::model::{Count, Data, DataPath, Problem};
use crate::render::{Bundle, Object};

const HOW_TO_RESIZE: &str =
    "undo the edit; to resize, write the new limit in the container and run `gpu2dra --write`";

pub fn check<'a>(
    bundles: &'a [Bundle],
    references: &[PodReference],
    config: &Config,
) -> Vec<ObjectFault<'a>> {
    // For each name: whether it starts as the name of a workload that uses it does.
    let mut used: HashMap<&str, bool> = HashMap::new();
    for reference in references {
        *used.entry(reference.name()).or_default() |= is_named_after_workload(reference);
    }
    let judge = |object: &'a Object| {
        let generated = Generated::read(&object.value, &config.catalog)?;
        let spec = ClaimSpec::of(&object.root()).filter(|spec| spec.branches.is_none())?;
        let (name, settings) = (object.value.name(), config.settings(&object.path));
        let template = Template { name: shown(name), spec, generated };
        // `worker-gpu-1` may be a person's first of several templates, with any count.
        let is_surely_generated = template.spec.requests.iter().any(|it| it.is_first_available)
            || used.get(name) == Some(&true);
        // An earlier template stays for the old pods, and `--refresh` reports for itself.
        let needs_refresh = used.contains_key(name) && !settings.refresh;
        (template.miscounted().filter(|_| is_surely_generated))
            .or_else(|| template.outdated().filter(|_| needs_refresh))
            .map(|problem| ObjectFault::new(object, problem))
    };
    bundles.iter().flat_map(|bundle| &bundle.objects).filter_map(judge).collect()
}

/// Kustomize puts its suffix after both names, so the workload's may go on where the template's has the device.
fn is_named_after_workload(reference: &PodReference) -> bool {
    let [own, template] =
        [reference.workload.value.name(), reference.name()].map(|it| it.split('-'));
    let shared = own.clone().zip(template.clone()).take_while(|(a, b)| a == b).count();
    let suffix = own.skip(shared).collect::<Vec<_>>();
    shared > 0 && template.collect::<Vec<_>>().ends_with(&suffix)
}

struct Template<'a> {
    /// For a message.
    name: String,
    spec: ClaimSpec,
    generated: Generated<'a>,
}

impl Template<'_> {
    /// With their counts. An alternative that a person added may ask for fewer devices on purpose.
    fn tiers(&self) -> Vec<(&Alternative, u64)> {
        let names = tier_names(&self.generated.device);
        let is_ours =
            |each: &&Alternative| each.name.known().is_none_or(|name| names.contains(name));
        let alternatives = self.spec.requests.iter().take(1).flat_map(|it| it.alternatives.iter());
        alternatives.filter(is_ours).filter_map(|it| Some((it, it.device_count()?))).collect()
    }

    fn miscounted(&self) -> Option<Problem> {
        let (name, tiers) = (&self.name, self.tiers());
        let named = self.generated.count.exact().filter(|count| *count > 0)?;
        let problem =
            |at, message: String| Some(Problem::new(&MISCOUNTED_CLAIM, at, message, HOW_TO_RESIZE));
        let Some(&(odd, count)) = tiers.iter().find(|(_, count)| *count != named) else {
            let (constraint, size) = self.partition().filter(|(_, size)| *size > named)?;
            let message = format!(
                "{name} asks for {named} devices of a partition of {size}, which can only be prepared whole"
            );
            return problem(constraint, message);
        };
        let message = match tiers.iter().find(|(_, other)| *other != count) {
            Some((_, other)) => format!(
                "{name} asks for {count} devices in the tier {} and {other} in another, so a pod gets either",
                shown(odd.name.shown())
            ),
            None => {
                format!("the name {name} stands for {named} devices, and its spec asks for {count}")
            }
        };
        problem(odd.at.key("count"), message)
    }

    /// Where a constraint names a partition, and that partition's size.
    fn partition(&self) -> Option<(DataPath, u64)> {
        self.spec.constraints.iter().find_map(|constraint| {
            let size = partitions::size(self.generated.device.row, constraint)?;
            Some((constraint.at.key(constraint.relation.key()), size))
        })
    }

    fn outdated(&self) -> Option<Problem> {
        let (name, device, tiers) = (&self.name, &self.generated.device, self.tiers());
        let problem = |at, message: String| {
            Problem::new(&OUTDATED_CLAIM, at, message, "run `gpu2dra --write --refresh`")
        };
        let retired_guard = || {
            let attribute = retired_guard(device)?;
            let mut selectors = tiers.iter().flat_map(|(tier, _)| tier.selectors.iter());
            let guard = selectors.find(|it| {
                let expression = it.expression.shown();
                expression.starts_with("!has(") && expression.ends_with(&format!(".{attribute})"))
            })?;
            let message = format!(
                "{name} guards on `{attribute}`, which keeps its pods off nodes that have no NVSwitch"
            );
            Some(problem(guard.at.clone(), message))
        };
        let crowded_root = || {
            let most = device.row.most_per_pcie_root?;
            let (tier, count) =
                tiers.iter().find(|(tier, count)| tier.name.shown() == "pcie" && *count > most)?;
            let message = format!(
                "{name} first tries {count} devices on a PCIe root that holds at most {most}, which times the scheduler out"
            );
            Some(problem(tier.at.key("count"), message))
        };
        retired_guard().or_else(crowded_root)
    }
}

fn tier_names(device: &Device) -> Vec<String> {
    let ladder = Claim::new(device, &Count::Exact(2), &Options::default(), ClaimForm::Ladder);
    ladder.into_iter().flat_map(|claim| claim.tiers).map(|tier| tier.name).collect()
}

/// The attribute that the first release's ladders guarded on, if today's guard on another.
fn retired_guard<'c>(device: &Device<'c>) -> Option<&'c str> {
    let guard = |device: &Device<'c>| device.row.link.as_ref()?.only_whole.as_deref();
    let first = guard(&device.as_first_released()).filter(|first| Some(*first) != guard(device))?;
    first.rsplit('/').next()
}
