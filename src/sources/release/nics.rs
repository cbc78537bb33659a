//! Finds a NIC that is still a limit in a release whose GPUs are claimed.

use serde_json::{Value, json};

use super::installation::Installation;
use super::pod_values;
use super::requests::Request;
use super::tested::CopiedValue;
use crate::catalog::nics::{self, Nic};
use crate::migrate::Outcome;
use crate::migrate::hazards::NIC_ALIGNMENT;
use crate::model::{Count, Data, DataPath, Finding, Unknowns};

struct NicLimit<'c> {
    /// In the values.
    at: DataPath,
    row: Option<&'c Nic>,
    /// Whether a patch gives its container the claim. The values then still have the GPU's limit.
    is_patched: bool,
}

/// A patched release's values show a GPU and a NIC side by side, as if the kubelet still aligned them,
/// so it is warned about with any options. Other releases are only under `--align-nics`.
pub fn unaligned(release: &Installation, values: &Value) -> Option<Finding> {
    let settings = release.cx.config.settings(&release.release.declaration.file.path);
    let has_class = |limit: &NicLimit| limit.row.is_some_and(|row| row.class.is_some());
    let limit = beside_claims(release, values).into_iter().find(|limit| {
        match settings.align_nics && has_class(limit) {
            true => !settings.refresh,
            false => limit.is_patched && !takes_whole_node(release, values, &limit.at),
        }
    })?;
    let Request { resource, location, extent, .. } = Request::of_value(release, &limit.at, values);
    let message = format!(
        "`{resource}` is a limit, so the pod may get NICs that are far from the GPUs that it claims"
    );
    let refresh = "run `gpu2dra --write --refresh --align-nics` to claim them together";
    let help = match has_class(&limit) {
        true => refresh.to_owned(),
        false => format!("give it a `class` under `[[nics]]` in gpu2dra.toml, and {refresh}"),
    };
    let is_in_scope = release.cx.repository.in_scope(&location.path);
    is_in_scope.then(|| Finding::new(&NIC_ALIGNMENT, location, message, help).within(extent))
}

/// Those that no patch removes, in a container that gets a claim.
fn beside_claims<'c>(release: &Installation<'c>, values: &Value) -> Vec<NicLimit<'c>> {
    let operations = release.patches().unwrap_or_default().iter().flat_map(|it| it.body.items());
    let tested = Vec::from_iter(operations.filter_map(CopiedValue::tested_by));
    let mut replaced = Vec::from_iter(tested.iter().filter_map(CopiedValue::limited_resource));
    let mut found = Vec::new();
    DataPath::walk(values, &mut |at, count| {
        let Some(name) = at.last_key().filter(|name| name.contains('/')) else { return };
        let (limits, row) =
            (at.parent(), nics::rows(&release.cx.config.nics).find(|row| row.resource == name));
        if limits.last_key() != Some("limits")
            || Count::of(count) == Some(Count::ZERO)
            || row.is_none() && !nics::looks_like_nic(name)
        {
            return;
        }
        // Each test accounts for one container's limit.
        if let Some(position) = replaced.iter().position(|it| *it == name) {
            replaced.swap_remove(position);
            return;
        }
        let is_patched =
            limits.get(values).entries().any(|(other, _)| replaced.contains(&&**other));
        if is_patched || !limits.parent().get(values)["claims"].items().is_empty() {
            found.push(NicLimit { at: at.clone(), row, is_patched });
        }
    });
    found
}

/// Asks the decision, on a pod with the `resources` around `limit` and the node labels that go with them.
fn takes_whole_node(release: &Installation, values: &Value, limit: &DataPath) -> bool {
    let resources = limit.parent().parent().get(values);
    let mut spec = json!({"containers": [{"name": "main", "resources": resources}]});
    for field in ["nodeSelector", "affinity"] {
        let found = pod_values::setting(values, &[field.to_owned()], std::slice::from_ref(limit));
        if let Some(nearest) = found.iter().max_by_key(|at| at.0.len()) {
            spec[field] = nearest.get(values).clone();
        }
    }
    let metadata = json!({"name": release.owner});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    match release.decide(&pod, Unknowns::NONE, &Vec::new()) {
        Outcome::Migrated(migrated) => migrated.problems.iter().all(|it| it.rule != &NIC_ALIGNMENT),
        _ => false,
    }
}
