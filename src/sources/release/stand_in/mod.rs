//! Reads the values of a catalogued chart as workloads, and writes a decision on one back into them.

pub mod bjw_s;
mod llm_d;
mod ollama;
mod pod;

use pod::Link;
pub use pod::StandIn;
use serde_json::{Value, json};

use super::values::{self, Operation, is_set};
use crate::catalog::Catalog;
use crate::catalog::charts::{ChartAdapter, ChartRow, PodRow};
use crate::migrate::{SIDES, limits_in};
use crate::model::{Data, DataPath};

/// The fields of a pod spec that a decision reads or writes.
const POD_FIELDS: [&str; 10] = [
    "resourceClaims",
    "tolerations",
    "nodeSelector",
    "affinity",
    "nodeName",
    "os",
    "schedulerName",
    "runtimeClassName",
    "priorityClassName",
    "preemptionPolicy",
];

/// What a release's workloads have in common.
#[derive(Clone, Copy)]
pub struct StandIns<'a> {
    pub row: &'a ChartRow,
    /// What their names start with.
    pub owner: &'a str,
    pub namespace: Option<&'a str>,
}

impl StandIns<'_> {
    pub fn read(&self, values: &Value) -> Vec<StandIn> {
        let mut all = Vec::new();
        for pods in &self.row.pods {
            let scopes = pods.scopes.iter().map(|key| DataPath::ROOT.key(key));
            for scope in scopes.chain(pods.scopes.is_empty().then_some(DataPath::ROOT)) {
                let mut view = values::merged([values, scope.get(values)]);
                match self.row.adapter {
                    Some(ChartAdapter::BjwS) => bjw_s::spread_defaults(&mut view),
                    Some(ChartAdapter::LlmD) => llm_d::spread_defaults(&mut view),
                    _ => {}
                }
                for at in DataPath::ROOT.expand(&view, &pods.at) {
                    all.push(self.workload(pods, &view, &scope, &at));
                }
            }
        }
        for stand_in in all.iter_mut().filter(|stand_in| stand_in.is_enabled) {
            match self.row.adapter {
                Some(ChartAdapter::Ollama) => ollama::read(stand_in, values),
                Some(ChartAdapter::LlmD) => llm_d::read(stand_in, values),
                _ => {}
            }
        }
        all
    }

    /// `view` is the values as the chart sees them for `scope`, and `at` is in it.
    fn workload(&self, row: &PodRow, view: &Value, scope: &DataPath, at: &DataPath) -> StandIn {
        let parts = [scope.last_key(), at.last_key()].into_iter().flatten();
        let parts = parts.filter(|part| !["main", self.owner].contains(part)).map(|part| {
            part.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "").to_ascii_lowercase()
        });
        let name = parts.fold(self.owner.to_owned(), |name, part| match part.starts_with(&name) {
            true => part,
            false => format!("{name}-{part}"),
        });
        let (kind, template) = (&row.workload, DataPath::ROOT.keys(&row.workload.template));
        let mut object =
            json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": {"name": name}});
        let moved =
            self.row.namespace.as_ref().map(|key| DataPath::ROOT.keys(key).get(view).text());
        if let Some(namespace) = moved.filter(|name| !name.is_empty()).or(self.namespace) {
            object["metadata"]["namespace"] = namespace.into();
        }
        let mut stand_in = StandIn {
            object,
            spec: template.key("spec"),
            at: scope.join(at),
            is_enabled: is_enabled(at.get(view)) && (scope.0.is_empty() || is_enabled(view)),
            links: Vec::new(),
            resources: Vec::new(),
            unused_resources: Vec::new(),
            implied: Vec::new(),
            lacks: row.lacks.clone(),
        };

        let spec = at.keys(&row.spec);
        let of_spec = POD_FIELDS.iter().filter(|field| !row.lacks.iter().any(|it| it == *field));
        let of_spec = of_spec.map(|field| (template.key("spec").key(field), spec.key(field)));
        let metadata = ["labels", "annotations"]
            .map(|field| (template.key("metadata").key(field), spec.key(field)));
        let named =
            row.fields.iter().map(|(field, key)| (DataPath::ROOT.keys(field), at.keys(key)));
        for (field, value) in of_spec.chain(metadata).chain(named) {
            if is_set(value.get(view)) {
                field.set(&mut stand_in.object, value.get(view).clone());
            }
            stand_in.links.push(Link { field, value: scope.join(&value) });
        }

        let lists = [("containers", &row.containers), ("initContainers", &row.init_containers)];
        for (list, patterns) in lists {
            let list = stand_in.spec.key(list);
            for found in
                patterns.iter().flat_map(|pattern| in_print_order(at.expand(view, pattern)))
            {
                let resources = found.key("resources");
                let mut sources = vec![resources.clone()];
                if self.row.adapter == Some(ChartAdapter::BjwS) {
                    sources.push(at.keys(bjw_s::DEFAULT_RESOURCES));
                }
                let sources = sources.into_iter().flat_map(|source| [scope.join(&source), source]);
                if !stand_in.is_enabled || !is_enabled(found.get(view)) {
                    stand_in.unused_resources.extend(sources);
                    continue;
                }
                stand_in.resources.extend(sources);
                let field = list.index(list.get(&stand_in.object).items().len()).key("resources");
                stand_in.links.push(Link { field, value: scope.join(&resources) });
                let container = container(found.get(view), found.last_key().unwrap_or("main"));
                Operation::Append(container).apply(&mut stand_in.object, &list);
            }
        }
        stand_in
    }

    /// Changes `values` so that the chart prints `migrated` in place of the stand-in.
    pub fn write(
        &self,
        stand_in: &StandIn,
        migrated: &Value,
        values: &mut Value,
        catalog: &Catalog,
    ) {
        let mut plain = migrated.clone();
        match self.row.adapter {
            Some(ChartAdapter::Ollama) => ollama::write(stand_in, &mut plain, values),
            Some(ChartAdapter::LlmD) => llm_d::write(stand_in, &mut plain, values),
            _ => {}
        }
        for Link { field, value } in &stand_in.links {
            if field.get(migrated) == field.get(&stand_in.object) {
                continue;
            }
            if is_set(field.get(&plain)) {
                value.set(values, field.get(&plain).clone());
            } else if !is_set(field.get(migrated)) {
                self.unset(value, values);
            }
        }
        // A NIC's limit leaves with the GPU's.
        let gone = stand_in.resources_gone_from(migrated);
        for resources in &stand_in.resources {
            let named = SIDES
                .iter()
                .flat_map(|side| gone.iter().map(|it| DataPath::ROOT.key(side).key(it)));
            for limit in limits_in(resources.get(values), catalog).into_iter().chain(named) {
                Operation::Remove.apply(values, &resources.join(&limit));
            }
        }
    }

    /// Only an empty mapping keeps a controller of bjw-s's library from inheriting the default one.
    fn unset(&self, at: &DataPath, values: &mut Value) {
        let default = &values["defaultPodOptions"][at.last_key().unwrap_or_default()];
        match self.row.adapter == Some(ChartAdapter::BjwS) && default.is_object() {
            true => at.set(values, json!({})),
            false => Operation::Remove.apply(values, at),
        }
    }
}

/// Charts spell the switch in one of these ways.
fn is_enabled(values: &Value) -> bool {
    values["enabled"] != false && values["create"] != false && values["disabled"] != true
}

/// A template ranges over a mapping in the order of its keys.
fn in_print_order(mut paths: Vec<DataPath>) -> Vec<DataPath> {
    paths.sort();
    paths
}

fn container(values: &Value, key: &str) -> Value {
    let mut container = json!({"name": values["name"].as_str().unwrap_or(key)});
    for field in ["resources", "restartPolicy", "command", "args"] {
        if is_set(&values[field]) {
            container[field] = values[field].clone();
        }
    }
    let lists = ["env", "extraEnv", "containerEnv"].map(|key| &values[key]);
    let listed = lists.iter().flat_map(|list| list.items()).filter_map(|it| it["name"].as_str());
    let names = listed.chain(values["env"].entries().map(|(name, _)| name.as_str()));
    container["env"] = names.map(|name| json!({"name": name})).collect();
    container
}
