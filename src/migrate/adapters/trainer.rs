//! Kubeflow Trainer starts one process for each GPU that it sees in the limit.

use super::adapter::{Adaptation, Adapter};
use crate::dra::Ask;
use crate::migrate::site::Site;
use crate::model::DataPath;

pub(super) struct Trainer;

impl Adapter for Trainer {
    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        for ask in asks {
            work.object.read(&site.containers[ask.container].at.key("name"));
        }
        if let Some(node) = asks.iter().find(|ask| ask.name == "node") {
            keep_processes(&site.holder.keys("spec.mlPolicy"), node, work);
        }
        let message = "a TrainJob that sets `resourcesPerNode` would drop this runtime's claims";
        work.assume(DataPath::ROOT, message, "check that none of its TrainJobs does");
    }
}

fn keep_processes(policy: &DataPath, node: &Ask, work: &mut Adaptation) {
    let frameworks = work.object.list(policy);
    let is_used = |name: &&str| frameworks.get(name).is_some();
    let Some(framework) = ["torch", "mpi", "flux", "xgboost"].into_iter().find(is_used) else {
        return;
    };
    let at = policy.key(framework).key("numProcPerNode");
    let written = work.object.read(&at);
    // From 2.2 the runtime has no such field for torch, so only one that is there can be used.
    match (framework, node.count.exact()) {
        ("torch", _) if written.is_u64() => {}
        ("mpi", _) if written.as_u64() > Some(1) => {}
        ("torch", Some(count)) if written.is_string() => work.set(at, count),
        ("mpi", Some(count)) => work.set(at, count),
        _ => work.refuse(
            policy.key(framework),
            "Trainer takes the number of processes from the limit, and this runtime has no field for it",
            "keep the limit, or write the claim by hand and set `trainer.numProcPerNode` in each TrainJob",
        ),
    }
}
