//! KubeRay tells Ray how many GPUs a node has by reading the limit of its first container.

use serde_json::Value;

use super::{Adapter, Site, Subject};
use crate::dra::{Ask, Role};
use crate::migrate::findings::UNSUPPORTED_KIND;
use crate::model::{Data, DataPath, Problem};

pub(super) struct Ray;

impl Adapter for Ray {
    fn compensations(
        &self,
        Subject { object, .. }: Subject,
        site: &Site,
        asks: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        let ray = site.containers.iter().position(|container| container.role == Role::App);
        let is_gpu = |resource: &str| {
            resource.ends_with("gpu")
                || (resource.starts_with("nvidia.com/mig-") && resource.ends_with("gb"))
        };
        let counted =
            asks.iter().filter(|ask| Some(ask.container) == ray && is_gpu(&ask.device.resource));
        let group = site.spec.parent().parent();
        let (parameters, resources) =
            (group.keys("rayStartParams.num-gpus"), group.key("resources"));
        let is_set = !parameters.get(object).is_null()
            || resources.get(object).entries().any(|(name, _)| name.eq_ignore_ascii_case("gpu"));
        // KubeRay rejects a group that has both.
        let target = if resources.get(object).entries().next().is_some() {
            resources.key("GPU")
        } else {
            parameters
        };
        let first = counted.min_by_key(|ask| &ask.device.resource).filter(|_| !is_set);
        match first.map(|ask| ask.count.exact()) {
            None => Ok(Vec::new()),
            Some(Some(count)) => Ok(vec![(target, count.to_string().into())]),
            Some(None) => {
                let message =
                    "Ray takes its number of GPUs from this limit, whose count is a placeholder";
                Err(Problem::new(
                    &UNSUPPORTED_KIND,
                    group,
                    message,
                    "set `num-gpus` in the group's `rayStartParams`",
                ))
            }
        }
    }
}
