//! The verdict of `--check` on limits, as ValidatingAdmissionPolicies.

mod expressions;

use anyhow::{Result, ensure};
use expressions::Names;
use serde_json::{Value, json};

use crate::catalog::{Catalog, Kind};
use crate::config::Config;
use crate::migrate::findings::{GPU_FRACTION, LEGACY_LIMIT, MIXED_ALLOCATION, NO_DRA_EQUIVALENT};
use crate::model::{Rule, Severity};

use crate::dra::ClaimReference;

const API_VERSION: &str = "admissionregistration.k8s.io/v1";
/// The groups whose kinds every cluster serves.
const BUILT_IN: [&str; 3] = ["", "apps", "batch"];

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub enum Action {
    /// Reject the request
    #[default]
    Deny,
    /// Admit it, and warn the client
    Warn,
    /// Admit it, and annotate the audit event
    Audit,
}

pub struct Enforcement<'a> {
    pub name: &'a str,
    pub action: Action,
    pub exempt_namespaces: &'a [String],
}

/// Each policy, followed by its binding. Only rules that are errors are enforced.
pub fn policies(config: &Config, enforcement: &Enforcement) -> Result<Vec<Value>> {
    let (catalog, settings) = (&config.catalog, config.base());
    let is_error = |rule: &Rule| settings.severity(rule, rule.severity) == Some(Severity::Error);
    let mut objects = Vec::new();
    if let Some(names) = rejected_names(catalog, is_error) {
        let validation = expressions::limit_validation(&names);
        objects.extend(policy(catalog, enforcement, enforcement.name, validation, None));
    }
    // A policy that rejects every limit has rejected every mix. Otherwise it must see the claims' classes.
    if is_error(&MIXED_ALLOCATION) && !is_error(&LEGACY_LIMIT) {
        for (key, kind) in ClaimReference::KEYS {
            let name = format!("{}-mixed-{}", enforcement.name, kind.to_ascii_lowercase());
            let validation = expressions::mixing_validation(catalog, &settings.claims, key);
            let parameter =
                json!({"apiVersion": settings.claims.version.api_version(), "kind": kind});
            objects.extend(policy(catalog, enforcement, &name, validation, Some(parameter)));
        }
    }
    ensure!(
        !objects.is_empty(),
        "there is nothing to enforce: make `legacy-limit` or `mixed-allocation` an error in gpu2dra.toml"
    );
    Ok(objects)
}

fn rejected_names(catalog: &Catalog, is_error: impl Fn(&Rule) -> bool) -> Option<Names> {
    let devices = catalog.accelerators().map(|row| (&row.resource, &LEGACY_LIMIT));
    let unsupported = catalog.unsupported().flat_map(|row| {
        let rule = if row.share { &GPU_FRACTION } else { &NO_DRA_EQUIVALENT };
        // The configuration may have given one of them a driver.
        row.resources
            .iter()
            .filter(|name| catalog.device(name).is_none())
            .map(move |name| (name, rule))
    });
    let rejects_unknown = is_error(&NO_DRA_EQUIVALENT);
    let mut names = Names::default();
    for (pattern, rule) in devices.chain(unsupported) {
        if is_error(rule) {
            names.matching.push(pattern.clone());
        } else if rule == &GPU_FRACTION || rejects_unknown {
            // A wider pattern may cover it, as that of MIG slices covers a shared one.
            names.except.push(pattern.clone());
        }
    }
    if rejects_unknown {
        names.matching.extend(catalog.vendor_domains().iter().map(|domain| format!("{domain}/*")));
        names.except.extend_from_slice(catalog.not_accelerators());
    }
    (!names.matching.is_empty()).then_some(names)
}

fn policy(
    catalog: &Catalog,
    enforcement: &Enforcement,
    name: &str,
    validation: expressions::Validation,
    parameter: Option<Value>,
) -> [Value; 2] {
    let is_built_in = |row: &&Kind| BUILT_IN.contains(&&*row.group) && row.pods.len() == 1;
    let kinds: Vec<&Kind> = catalog.kinds().filter(is_built_in).collect();
    let variables = expressions::pod_variables(&kinds).into_iter().chain(validation.variables);
    let variables =
        variables.map(|(name, expression)| json!({"name": name, "expression": expression}));
    let mut spec = json!({
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": kinds.iter().copied().map(resource_rule).collect::<Vec<_>>()},
        "variables": variables.collect::<Vec<_>>(),
        "validations": [{
            "expression": validation.expression,
            "messageExpression": validation.message,
            "reason": "Forbidden",
        }],
    });
    let mut binding =
        json!({"policyName": name, "validationActions": [format!("{:?}", enforcement.action)]});
    if let Some(parameter) = parameter {
        spec["paramKind"] = parameter;
        binding["paramRef"] = json!({"selector": {}, "parameterNotFoundAction": "Allow"});
    }
    if !enforcement.exempt_namespaces.is_empty() {
        let (key, values) = ("kubernetes.io/metadata.name", enforcement.exempt_namespaces);
        let outside = json!({"key": key, "operator": "NotIn", "values": values});
        binding["matchResources"] = json!({"namespaceSelector": {"matchExpressions": [outside]}});
    }
    [("ValidatingAdmissionPolicy", spec), ("ValidatingAdmissionPolicyBinding", binding)].map(
        |(kind, spec)| json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}),
    )
}

fn resource_rule(row: &Kind) -> Value {
    let resources = row.kinds.iter().map(|kind| format!("{}s", kind.to_ascii_lowercase()));
    // A pod's accelerators and claims cannot change.
    let operations: &[&str] =
        if row.kinds == ["Pod"] { &["CREATE"] } else { &["CREATE", "UPDATE"] };
    json!({
        "apiGroups": [row.group],
        "apiVersions": ["v1"],
        "operations": operations,
        "resources": resources.collect::<Vec<_>>(),
    })
}
