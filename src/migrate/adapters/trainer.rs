//! Kubeflow Trainer starts one process for each GPU that it sees in the limit.

use serde_json::Value;

use super::{Adapter, Site, Subject, assume};
use crate::dra::Ask;
use crate::migrate::findings::UNSUPPORTED_KIND;
use crate::model::{DataPath, Problem};

pub(super) struct Trainer;

impl Adapter for Trainer {
    fn compensations(
        &self,
        subject: Subject,
        site: &Site,
        asks: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        let policy = site.holder.keys("spec.mlPolicy");
        let framework = ["torch", "mpi", "flux", "xgboost"]
            .into_iter()
            .find(|name| policy.get(subject.object).get(name).is_some());
        let mut compensations = Vec::new();
        if let Some((framework, ask)) = framework.zip(asks.iter().find(|ask| ask.name == "node")) {
            let at = policy.key(framework).key("numProcPerNode");
            let written = at.get(subject.object);
            // From 2.2 the runtime has no such field for torch, so only one that is there can be used.
            match (framework, ask.count.exact()) {
                ("torch", _) if written.is_u64() => {}
                ("mpi", _) if written.as_u64() > Some(1) => {}
                ("torch", Some(count)) if written.is_string() => {
                    compensations.push((at, count.into()))
                }
                ("mpi", Some(count)) => compensations.push((at, count.into())),
                _ => {
                    let help = "keep the limit, or write the claim by hand and set `trainer.numProcPerNode` in each TrainJob";
                    let message = "Trainer takes the number of processes from the limit, and this runtime has no field for it";
                    return Err(Problem::new(
                        &UNSUPPORTED_KIND,
                        policy.key(framework),
                        message,
                        help,
                    ));
                }
            }
        }
        let message = "a TrainJob that sets `resourcesPerNode` would drop this runtime's claims";
        assume(subject, DataPath::ROOT, message, "check that none of its TrainJobs does")
            .map(|()| compensations)
    }
}
