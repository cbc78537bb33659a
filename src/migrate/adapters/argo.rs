//! An Argo template is a pod. Its own lists replace those of the workflow, so they must repeat them.

use serde_json::Value;

use super::adapter::{Adaptation, Adapter, containers_at};
use crate::dra::{Ask, Role};
use crate::migrate::doubts::Doubts;
use crate::migrate::site::{Container, Site};
use crate::model::{Data, DataPath};

pub(super) struct Argo;

impl Adapter for Argo {
    fn containers<'a>(&self, object: &mut Doubts<'a>, template: &DataPath) -> Vec<Container<'a>> {
        let running = ["container", "script", "containerSet.containers.*", "sidecars.*"]
            .map(|pattern| (pattern, Role::App));
        let patterns = [("initContainers.*", Role::Init)].into_iter().chain(running);
        let mut containers = containers_at(object, template, patterns);
        for unnamed in containers.iter_mut().filter(|container| container.name.is_empty()) {
            unnamed.name = "main";
        }
        containers
    }

    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        let workflow = site.spec.parent().parent();
        for patch in [&site.spec, &workflow].map(|holder| holder.key("podSpecPatch")) {
            let text = work.object.read(&patch).text();
            if asks.iter().any(|ask| text.contains(&ask.device.resource)) {
                let help = "set the limit in one place only";
                work.refuse(patch, "`podSpecPatch` may put the limit back", help);
            }
        }
        let added_to = [
            ("resourceClaims", true),
            ("tolerations", !work.settings.no_toleration),
            ("nodeSelector", !work.settings.node_selector.is_empty()),
        ];
        for (field, is_added_to) in added_to {
            if is_added_to && !is_set(work.object.read(&site.spec.key(field))) {
                repeat_inherited(&site.spec, &workflow, field, work);
            }
        }
    }
}

fn repeat_inherited(template: &DataPath, workflow: &DataPath, field: &str, work: &mut Adaptation) {
    let object = &mut *work.object;
    let others =
        if field == "resourceClaims" { Vec::new() } else { object.expand(workflow, "templates.*") };
    let caller = others.into_iter().find(|other| {
        ["steps", "dag"].iter().any(|calls| is_set(object.peek(&other.key(calls))))
            && is_set(object.read(&other.key(field)))
    });
    if let Some(caller) = caller {
        let message = format!(
            "this template may inherit `{field}` from the one that calls it, and a list of its own would replace that"
        );
        return work.refuse(
            caller.key(field),
            message,
            format!("give the template its own `{field}`"),
        );
    }
    let defaults = [workflow.key("templateDefaults").key(field), workflow.key(field)];
    if let Some(inherited) = defaults.iter().map(|at| object.read(at)).find(|value| is_set(value)) {
        work.set(template.key(field), inherited.clone());
    }
}

fn is_set(value: &Value) -> bool {
    !value.items().is_empty() || value.entries().next().is_some()
}
