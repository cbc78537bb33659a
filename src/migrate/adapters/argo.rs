//! An Argo template is a pod. Its own lists replace those of the workflow, so they must repeat them.

use serde_json::Value;

use super::{Adapter, Container, Site, Subject};
use crate::dra::{Ask, Role};
use crate::migrate::findings::UNSUPPORTED_KIND;
use crate::model::{Data, DataPath, Problem};

pub(super) struct Argo;

impl Adapter for Argo {
    fn containers<'a>(&self, object: &'a Value, template: &DataPath) -> Vec<Container<'a>> {
        let running = ["container", "script", "containerSet.containers.*", "sidecars.*"]
            .map(|pattern| (pattern, Role::App));
        let places = [("initContainers.*", Role::Init)].into_iter().chain(running);
        let containers = places.flat_map(|(pattern, role)| {
            template
                .expand(object, pattern)
                .into_iter()
                .map(move |at| Container::new(object, at, role))
        });
        containers
            .map(|container| Container {
                name: if container.name.is_empty() { "main" } else { container.name },
                ..container
            })
            .collect()
    }

    fn compensations(
        &self,
        subject: Subject,
        site: &Site,
        asks: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        let (object, workflow) = (subject.object, site.spec.parent().parent());
        let patches = [&site.spec, &workflow].map(|holder| holder.key("podSpecPatch"));
        if let Some(patch) = patches.into_iter().find(|patch| {
            asks.iter().any(|ask| patch.get(object).text().contains(&ask.device.resource))
        }) {
            return Err(Problem::new(
                &UNSUPPORTED_KIND,
                patch,
                "`podSpecPatch` may put the limit back",
                "set the limit in one place only",
            ));
        }
        let mut compensations = Vec::new();
        let added_to = [
            ("resourceClaims", true),
            ("tolerations", !subject.settings.no_toleration),
            ("nodeSelector", !subject.settings.node_selector.is_empty()),
        ];
        for (field, _) in added_to
            .into_iter()
            .filter(|(field, wanted)| *wanted && !is_set(site.spec.key(field).get(object)))
        {
            let callers = workflow.expand(object, "templates.*").into_iter().filter(|template| {
                ["steps", "dag"].iter().any(|kind| is_set(&template.get(object)[kind]))
            });
            if let Some(caller) = callers
                .map(|caller| caller.key(field))
                .find(|at| field != "resourceClaims" && is_set(at.get(object)))
            {
                let message = format!(
                    "this template may inherit `{field}` from the one that calls it, and a list of its own would replace that"
                );
                return Err(Problem::new(
                    &UNSUPPORTED_KIND,
                    caller,
                    message,
                    format!("give the template its own `{field}`"),
                ));
            }
            let defaults = [workflow.key("templateDefaults").key(field), workflow.key(field)];
            let inherited = defaults.iter().map(|at| at.get(object)).find(|value| is_set(value));
            compensations.extend(inherited.map(|value| (site.spec.key(field), value.clone())));
        }
        Ok(compensations)
    }
}

fn is_set(value: &Value) -> bool {
    !value.items().is_empty() || value.entries().next().is_some()
}
