//! KubeRay tells Ray how many GPUs a node has by reading the limit of its first container.

use super::adapter::{Adaptation, Adapter};
use crate::dra::{Ask, Role};
use crate::migrate::site::Site;
use crate::model::Data;

pub(super) struct Ray;

impl Adapter for Ray {
    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        let ray = site.containers.iter().position(|container| container.role == Role::App);
        let counted =
            asks.iter().filter(|ask| Some(ask.container) == ray && is_gpu(&ask.device.resource));
        let Some(first) = counted.min_by_key(|ask| &ask.device.resource) else { return };
        let group = site.spec.parent().parent();
        let (parameter, resources) =
            (group.keys("rayStartParams.num-gpus"), group.key("resources"));
        if !work.object.peek(&parameter).is_null() {
            return;
        }
        let declared = work.object.list(&resources);
        if declared.entries().any(|(name, _)| name.eq_ignore_ascii_case("gpu")) {
            return;
        }
        // KubeRay rejects a group that has both.
        let target =
            if declared.entries().next().is_some() { resources.key("GPU") } else { parameter };
        match first.count.exact() {
            Some(count) => work.set(target, count.to_string()),
            None => work.refuse(
                group,
                "Ray takes its number of GPUs from this limit, whose count is a placeholder",
                "set `num-gpus` in the group's `rayStartParams`",
            ),
        }
    }
}

/// KubeRay's own test of a resource's name.
fn is_gpu(resource: &str) -> bool {
    resource.ends_with("gpu")
        || (resource.starts_with("nvidia.com/mig-") && resource.ends_with("gb"))
}
