//! Fields that an adapter filled in from a limit, and that must follow its new count.

use serde_json::Value;

use crate::catalog::Adapter;
use crate::dra::Role;
use crate::migrate::site::Site;
use crate::model::{Count, DataPath};

/// A field that says anything but the `old` count is the user's own. `new` is `None` if it is invalid.
pub(super) fn follow(
    object: &mut Value,
    site: &Site,
    container: usize,
    resource: &str,
    old: &Count,
    new: Option<Count>,
) {
    let new = new.and_then(|count| count.exact()).filter(|count| *count > 0);
    for (at, unset) in fields(site, container, resource) {
        if Count::of(at.get(object)).as_ref() != Some(old) {
            continue;
        }
        let value = match new {
            Some(count) if at.get(object).is_string() => Some(count.to_string().into()),
            Some(count) => Some(count.into()),
            None => unset,
        };
        match (value, at.parent().get_mut(object), at.last_key()) {
            (Some(value), ..) => at.set(object, value),
            (None, Some(Value::Object(holder)), Some(key)) => drop(holder.shift_remove(key)),
            _ => {}
        }
    }
}

/// Each with the value that leaves the number to the controller.
fn fields(site: &Site, container: usize, resource: &str) -> Vec<(DataPath, Option<Value>)> {
    let first_app = site.containers.iter().position(|container| container.role == Role::App);
    let is_gpu = resource.ends_with("gpu") || resource.contains("/mig-");
    match site.kind.adapter {
        Some(Adapter::Ray) if is_gpu && first_app == Some(container) => {
            let group = site.spec.parent().parent();
            ["rayStartParams.num-gpus", "resources.GPU"].map(|at| (group.keys(at), None)).into()
        }
        Some(Adapter::Trainer) if site.containers[container].name == "node" => {
            let field = |name| site.holder.keys("spec.mlPolicy").key(name).key("numProcPerNode");
            vec![(field("torch"), Some("auto".into())), (field("mpi"), Some(1.into()))]
        }
        _ => Vec::new(),
    }
}
