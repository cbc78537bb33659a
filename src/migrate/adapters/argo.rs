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

    fn adapt_all(&self, templates: &[(&Site, Vec<Ask>)], work: &mut Adaptation) {
        let workflow_of = |site: &Site| site.spec.parent().parent();
        for templates in templates.chunk_by(|(a, _), (b, _)| workflow_of(a) == workflow_of(b)) {
            let workflow = workflow_of(templates[0].0);
            for (site, asks) in templates {
                check_patch(&site.spec, asks, work);
                check_patch(&workflow, asks, work);
            }
            let added_to = [
                ("resourceClaims", true),
                ("tolerations", !work.settings.no_toleration),
                ("nodeSelector", !work.settings.node_selector.is_empty()),
            ];
            for (field, _) in added_to.into_iter().filter(|(_, is_added_to)| *is_added_to) {
                let own = templates.iter().map(|(site, _)| site.spec.key(field));
                let unset = Vec::from_iter(own.filter(|at| !is_set(work.object.read(at))));
                if !unset.is_empty() {
                    repeat_inherited(unset, &workflow, field, work);
                }
            }
        }
    }
}

fn check_patch(holder: &DataPath, asks: &[Ask], work: &mut Adaptation) {
    let patch = holder.key("podSpecPatch");
    let text = work.object.read(&patch).text();
    if asks.iter().any(|ask| text.contains(&ask.device.resource)) {
        work.refuse(
            patch,
            "`podSpecPatch` may put the limit back",
            "set the limit in one place only",
        );
    }
}

/// Gives each path in `unset` the value that a template inherits for `field`.
fn repeat_inherited(unset: Vec<DataPath>, workflow: &DataPath, field: &str, work: &mut Adaptation) {
    if let Some(passed_on) = passed_on_by_caller(workflow, field, work.object) {
        let message = format!(
            "this template may inherit `{field}` from the one that calls it, and a list of its own would replace that"
        );
        return work.refuse(passed_on, message, format!("give the template its own `{field}`"));
    }
    let defaults = [workflow.key("templateDefaults").key(field), workflow.key(field)];
    let inherited = defaults.iter().map(|at| work.object.read(at)).find(|value| is_set(value));
    if let Some(inherited) = inherited {
        unset.into_iter().for_each(|at| work.set(at, inherited.clone()));
    }
}

/// Where a template with `steps` or a `dag` sets `field` for the templates that it calls.
fn passed_on_by_caller(workflow: &DataPath, field: &str, object: &mut Doubts) -> Option<DataPath> {
    if field == "resourceClaims" {
        return None;
    }
    let caller = object.expand(workflow, "templates.*").into_iter().find(|template| {
        ["steps", "dag"].iter().any(|calls| is_set(object.peek(&template.key(calls))))
            && is_set(object.read(&template.key(field)))
    });
    caller.map(|caller| caller.key(field))
}

fn is_set(value: &Value) -> bool {
    !value.items().is_empty() || value.entries().next().is_some()
}
