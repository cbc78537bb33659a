//! What a pod's node selectors say of the machines that it can run on.

use serde_json::Value;

use super::limits::NicLimit;
use crate::catalog::nics::{Machine, RootLayout};
use crate::catalog::products;
use crate::catalog::sharing::SHARING;
use crate::dra::Claim;
use crate::dra::lift::REQUIRED_AFFINITY;
use crate::migrate::pod::PodPlan;
use crate::model::{Data, DataPath};

/// GPU Feature Discovery's label for the number of GPUs on a node.
const GPU_COUNT: &str = "nvidia.com/gpu.count";

/// How much of a node the container with a NIC limit takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Footprint {
    WholeNode,
    /// With the layout, if all the machines that it can run on have the same known one.
    Part(Option<RootLayout>),
}

impl Footprint {
    /// `object` is the migrated one, which has the labels of `--node-selector` too.
    pub fn of(pod: &PodPlan, limit: &NicLimit, object: &Value) -> Self {
        let is_whole =
            |claim: &Claim| !claim.portion.is_shared() && claim.class != SHARING.mig.class;
        let mut whole = pod.claims.iter().filter(|(_, claim)| is_whole(claim));
        let Some((gpus, _)) = whole.find(|(gpus, _)| gpus.users.contains(&limit.container)) else {
            return Self::Part(None);
        };
        let (row, count) = (gpus.device.row, gpus.count.exact());
        let required = required_labels(pod.site.spec.get(object));
        let is_own_count = |value: &&str| count.is_some_and(|count| value.parse() == Ok(count));
        let takes_every_gpu = products::line(row.driver()).is_some_and(|line| line.whole_node)
            || gpus.device.resource == "nvidia.com/gpu"
                && (required.iter())
                    .any(|(key, values)| *key == GPU_COUNT && values.iter().all(is_own_count));

        let machines = limit.row.iter().flat_map(|nic| &nic.machines);
        let machines = Vec::from_iter(machines.filter(|machine| machine.gpu_class == row.class));
        let fills =
            |machine: &&Machine| count == Some(machine.gpus) && limit.count == Some(machine.nics);
        if takes_every_gpu || machines.iter().any(|machine| machine.largest && fills(machine)) {
            return Self::WholeNode;
        }
        match selected(&machines, &required) {
            None => Self::Part(None),
            Some(selected) if selected.iter().all(fills) => Self::WholeNode,
            Some(selected) => {
                let is_common = |layout: &RootLayout| {
                    selected.iter().all(|machine| machine.layout() == Some(*layout))
                };
                Self::Part(selected[0].layout().filter(is_common))
            }
        }
    }
}

/// A label, with the values of which a node must have one. There is at least one.
type RequiredLabel<'a> = (&'a str, Vec<&'a str>);

/// `None` if the pod may run on a machine that is not among `machines`; never empty.
fn selected<'m>(machines: &[&'m Machine], required: &[RequiredLabel]) -> Option<Vec<&'m Machine>> {
    let with = |key: &str, value: &str| {
        let has = |machine: &&Machine| {
            machine.has_label(key) && machine.values.iter().any(|own| own == value)
        };
        machines.iter().copied().find(has)
    };
    let by_label = (required.iter())
        .find_map(|(key, values)| values.iter().map(|value| with(key, value)).collect());
    // A machine without `values` stands for all the others.
    let has_default = machines.iter().any(|machine| machine.values.is_empty());
    by_label.or_else(|| has_default.then(|| machines.to_vec()))
}

/// Those of the node selector, and those that every term of the required affinity lists.
fn required_labels(spec: &Value) -> Vec<RequiredLabel<'_>> {
    fn listed(term: &Value) -> impl Iterator<Item = RequiredLabel<'_>> {
        let tests = term["matchExpressions"].items().iter().filter(|it| it["operator"] == "In");
        let values = |test| Vec::from_iter(Value::items(test).iter().map(Value::text));
        let labels = tests.map(move |test| (test["key"].text(), values(&test["values"])));
        labels.filter(|(_, values)| !values.is_empty())
    }
    let terms = DataPath::ROOT.keys(REQUIRED_AFFINITY).get(spec)["nodeSelectorTerms"].items();
    let in_every_term = terms.iter().take(1).flat_map(listed).filter_map(|(key, _)| {
        let of_term = |term| Some(listed(term).find(|(own, _)| *own == key)?.1);
        Some((key, terms.iter().map(of_term).collect::<Option<Vec<_>>>()?.concat()))
    });
    let selector = spec["nodeSelector"].entries();
    selector.map(|(key, value)| (key.as_str(), vec![value.text()])).chain(in_every_term).collect()
}
