//! `vars`, which are not evaluated: a string that uses one is unknown.

use serde_json::{Value, json};

use super::field_path::FieldPath;
use crate::model::{Data, DataPath};
use crate::render::kustomize::accumulation::Accumulation;
use crate::render::kustomize::address::Address;
use crate::render::kustomize::reach::path_may_reach_devices;
use crate::render::kustomize::selector::Selector;

pub fn declare(build: &mut Accumulation, entry: &Address, variable: &Value) {
    const READS: &str = "this variable reads what the migration changes";
    build.inherited.variables.insert(variable["name"].text().to_owned(), entry.clone());
    let path = variable["fieldref"]["fieldPath"].as_str().unwrap_or("metadata.name");
    if !path_may_reach_devices(&FieldPath::parse(&path.replace('[', ".[").replace("..", ".")).0) {
        return;
    }
    let object = json!({"kind": variable["objref"]["kind"], "name": variable["objref"]["name"]});
    let slots =
        build.resources.select(&Selector::exact(&object), Selector::selects_for_replacement);
    if slots.is_empty() {
        build.obstruct_charts(entry, READS);
    }
    let why = build.workspace.unknown(entry, READS);
    for slot in slots {
        build
            .resources
            .get_mut(slot)
            .into_iter()
            .for_each(|found| found.doubt(DataPath::ROOT, &why));
    }
}

pub fn doubt_variables(build: &mut Accumulation) {
    let variables = &build.inherited.variables;
    if variables.is_empty() {
        return;
    }
    for resource in build.resources.iter_mut() {
        let mut uses = Vec::new();
        DataPath::walk(&resource.value, &mut |at, value| {
            let mut names =
                value.text().split("$(").skip(1).filter_map(|rest| rest.split(')').next());
            uses.extend(
                names.find_map(|name| variables.get(name)).map(|entry| (at.clone(), entry)),
            );
        });
        for (at, entry) in uses {
            resource.doubt(
                at,
                &build.workspace.unknown(entry, "the value of this variable is not known"),
            );
        }
    }
}
