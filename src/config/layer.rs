//! One source of settings, and the settings that result from several.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

use crate::catalog::charts::ChartRow;
use crate::catalog::nics::Nic;
use crate::catalog::xids::FencePolicy;
use crate::catalog::{Accelerator, Kind};
use crate::dra::{self, DeviceToleration, DriverShares, KubeVersion, Sharing, Topology};
use crate::model::{Rule, Severity};
use crate::text::nearest;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub claims: dra::Options,
    pub no_toleration: bool,
    pub lift_node_selectors: bool,
    /// Whether the node labels that were lifted exactly are removed.
    pub replace_node_selectors: bool,
    /// Whether a pod's fabric NICs are claimed with its GPUs.
    pub align_nics: bool,
    pub allow: BTreeSet<String>,
    pub node_selector: BTreeMap<String, String>,
    pub all_charts: bool,
    /// Whether a migrated chart keeps its limits until its values turn claims on.
    pub opt_in: bool,
    /// Whether what an earlier release generated is written anew.
    pub refresh: bool,
    /// Whether generated templates that nothing names are removed.
    pub prune: bool,
    /// Helm values files, relative to the working directory.
    pub values: BTreeSet<PathBuf>,
    /// Whether a plain limit means a share of a GPU. Unless this says, the repository's files do.
    pub shared_gpus: Option<bool>,
    /// Schedulers that the user knows to allocate claims.
    pub schedulers: BTreeSet<String>,
    /// What keeps every request plain. No option sets it; a source does, for pods that it cannot tell apart.
    pub plain_for: Option<&'static str>,
    pub rules: BTreeMap<String, Level>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
    Off,
}

impl Settings {
    /// The files of `--values`: from the repository's `root` if they are in it, and else absolute.
    pub fn values_files(&self, root: &Path) -> Vec<Arc<Path>> {
        let resolve = |path: &PathBuf| {
            let absolute =
                path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.clone());
            absolute.strip_prefix(root).unwrap_or(&absolute).into()
        };
        self.values.iter().map(resolve).collect()
    }

    pub fn allows(&self, rule: &Rule) -> bool {
        rule.allowable && self.allow.contains(rule.id)
    }

    /// `None` if the rule is off.
    pub fn severity(&self, rule: &Rule, usual: Severity) -> Option<Severity> {
        match self.rules.get(rule.id) {
            None => Some(usual),
            Some(Level::Error) => Some(Severity::Error),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Off) => None,
        }
    }
}

/// The top of `gpu2dra.toml`, one of its overrides, or the flags.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Layer {
    pub kube_version: Option<KubeVersion>,
    pub topology: Option<Topology>,
    pub numa_node: Option<u32>,
    #[serde(alias = "selector")]
    pub selectors: Option<Vec<String>>,
    pub toleration: Option<bool>,
    pub tolerate: Option<Vec<DeviceToleration>>,
    pub lift_node_selectors: Option<bool>,
    pub replace_node_selectors: Option<bool>,
    pub sharing: Option<Sharing>,
    pub consumable_shares: Option<DriverShares>,
    pub align_nics: Option<bool>,
    pub allow: Vec<String>,
    pub node_selector: BTreeMap<String, String>,
    pub all_charts: Option<bool>,
    pub opt_in: Option<bool>,
    pub refresh: Option<bool>,
    /// Only a flag can say that a rollout is over.
    #[serde(skip)]
    pub prune: Option<bool>,
    pub values: Vec<PathBuf>,
    pub shared_gpus: Option<bool>,
    pub schedulers: Vec<String>,
    pub device_classes: BTreeMap<String, String>,
    pub rules: BTreeMap<String, Level>,

    /// Only in an override.
    pub paths: Vec<String>,

    // Only outside overrides.
    pub exclude: Vec<String>,
    pub devices: Option<PathBuf>,
    pub accelerators: Vec<Accelerator>,
    pub nics: Vec<Nic>,
    pub fence: FencePolicy,
    pub kinds: Vec<Kind>,
    pub charts: Vec<ChartRow>,
    /// Local copies of charts, by name.
    pub chart: BTreeMap<String, PathBuf>,
    pub overrides: Vec<Layer>,
}

pub(super) struct Mistake {
    /// Text by which to find its line.
    pub near: String,
    pub message: String,
}

fn ensure(holds: bool, near: &str, message: impl FnOnce() -> String) -> Result<(), Mistake> {
    if holds { Ok(()) } else { Err(Mistake { near: near.to_owned(), message: message() }) }
}

impl Layer {
    pub(super) fn apply(&self, settings: &mut Settings) {
        fn set<T: Clone>(target: &mut T, value: &Option<T>) {
            value.iter().for_each(|value| target.clone_from(value));
        }
        let claims = &mut settings.claims;
        set(&mut claims.version, &self.kube_version);
        set(&mut claims.topology, &self.topology);
        set(&mut claims.numa_node, &self.numa_node.map(Some));
        set(&mut claims.selectors, &self.selectors);
        set(&mut claims.tolerations, &self.tolerate);
        set(&mut claims.sharing, &self.sharing.map(Some));
        set(&mut claims.driver_shares, &self.consumable_shares.map(Some));
        claims.classes.extend(self.device_classes.clone());
        set(&mut settings.no_toleration, &self.toleration.map(|wanted| !wanted));
        set(&mut settings.lift_node_selectors, &self.lift_node_selectors);
        set(&mut settings.replace_node_selectors, &self.replace_node_selectors);
        settings.lift_node_selectors |= settings.replace_node_selectors;
        set(&mut settings.align_nics, &self.align_nics);
        set(&mut settings.prune, &self.prune);
        set(&mut settings.all_charts, &self.all_charts);
        set(&mut settings.opt_in, &self.opt_in);
        set(&mut settings.refresh, &self.refresh);
        set(&mut settings.shared_gpus, &self.shared_gpus.map(Some));
        settings.allow.extend(self.allow.clone());
        settings.node_selector.extend(self.node_selector.clone());
        settings.values.extend(self.values.clone());
        settings.schedulers.extend(self.schedulers.clone());
        settings.rules.extend(self.rules.clone());
    }

    pub(super) fn validate(&self, rules: &[&Rule]) -> Result<(), Mistake> {
        for id in self.allow.iter().chain(self.rules.keys()) {
            let rule = rules.iter().find(|rule| rule.id == id);
            ensure(rule.is_some(), id, || match nearest(id, rules.iter().map(|rule| rule.id)) {
                Some(meant) => format!("unknown rule `{id}`; did you mean `{meant}`?"),
                None => format!("unknown rule `{id}`; `gpu2dra explain` lists the rules"),
            })?;
            ensure(
                !self.allow.contains(id) || rule.is_some_and(|rule| rule.allowable),
                id,
                || {
                    format!(
                        "`{id}` cannot be allowed: it is no hazard that a migration could work despite; see `gpu2dra explain {id}`"
                    )
                },
            )?;
        }
        let of_rows = self.accelerators.iter().flat_map(|row| &row.selectors);
        for selector in self.selectors.iter().flatten().chain(of_rows) {
            let near = selector.lines().next().unwrap_or_default();
            dra::cel::vet(selector, None).or_else(|why| {
                ensure(false, near, || format!("the selector `{selector}` cannot be used: {why}"))
            })?;
        }
        for (key, value) in &self.node_selector {
            parse_label(&format!("{key}={value}"))
                .map(drop)
                .or_else(|why| ensure(false, key, || why))?;
        }
        for class in
            self.device_classes.values().chain(self.accelerators.iter().map(|row| &row.class))
        {
            ensure(dra::is_subdomain(class), class, || {
                format!("{class:?} is not the name of a DeviceClass")
            })?;
        }
        self.validate_rows()?;
        self.overrides.iter().try_for_each(|layer| layer.validate_override(rules))
    }

    fn validate_rows(&self) -> Result<(), Mistake> {
        for row in &self.accelerators {
            let resource = &row.resource;
            let is_name = resource.contains('/')
                && dra::is_label_key(&resource.replacen('*', "x", 1))
                && !resource.starts_with('*');
            ensure(is_name, resource, || {
                format!("{resource:?} is not a resource name, such as example.com/gpu")
            })?;
            let is_label = dra::is_subdomain(&row.request) && !row.request.contains('.');
            ensure(is_label, &row.request, || {
                format!("{:?} is not the name of a request", row.request)
            })?;
            let linked = row
                .link
                .iter()
                .flat_map(|link| [&link.attribute].into_iter().chain(&link.only_whole));
            for attribute in row.pcie.iter().chain(&row.numa).chain(linked) {
                let is_identifier = |name: &str| {
                    name.replace("{count}", "2")
                        .chars()
                        .all(|c| c.is_ascii_alphanumeric() || c == '_')
                };
                let is_qualified = attribute
                    .split_once('/')
                    .is_some_and(|(domain, name)| dra::is_subdomain(domain) && is_identifier(name));
                ensure(is_qualified, attribute, || {
                    format!(
                        "{attribute:?} is not an attribute with its domain, such as example.com/numaNode"
                    )
                })?;
            }
        }
        for row in &self.nics {
            row.validate().or_else(|why| ensure(false, &row.resource, || why))?;
        }
        for row in &self.kinds {
            let is_complete = !row.kinds.is_empty()
                && (!row.pods.is_empty()
                    || !row.embeds.is_empty()
                    || row.inert
                    || row.chart_values);
            ensure(is_complete, "[[kinds]]", || {
                "each of `[[kinds]]` needs `kind`, and `pods` with the paths of its pod specs"
                    .into()
            })?;
        }
        for row in &self.charts {
            let is_complete =
                !row.pods.is_empty() && row.pods.iter().all(|pod| !pod.containers.is_empty());
            ensure(is_complete, "[[charts]]", || {
                "each of `[[charts]]` needs `pods`, each with the paths of its `containers`".into()
            })?;
        }
        Ok(())
    }

    fn validate_override(&self, rules: &[&Rule]) -> Result<(), Mistake> {
        ensure(!self.paths.is_empty(), "[[overrides]]", || {
            "each of `[[overrides]]` needs `paths`".into()
        })?;
        let is_local = self.exclude.is_empty()
            && self.devices.is_none()
            && self.accelerators.is_empty()
            && self.nics.is_empty()
            && self.fence == FencePolicy::default()
            && self.kinds.is_empty()
            && self.charts.is_empty()
            && self.chart.is_empty();
        ensure(is_local && self.overrides.is_empty(), "[[overrides]]", || {
            "`exclude`, `devices`, `accelerators`, `nics`, `fence`, `kinds`, `charts` and `chart` hold for the whole repository; move them above `[[overrides]]`".into()
        })?;
        self.validate(rules)
    }
}

/// `KEY=VALUE`, both as Kubernetes labels must be.
pub fn parse_label(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((key, value)) if dra::is_label_key(key) && dra::is_label_value(value) => {
            Ok((key.into(), value.into()))
        }
        _ => Err(format!("{text:?} is not a node label, such as example.com/pool=dra")),
    }
}
