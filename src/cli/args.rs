//! The flags that shape a migration, shared by the commands that plan one.

use std::path::PathBuf;

use crate::config::{Layer, parse_label};
use crate::dra::{DeviceToleration, KubeVersion, Sharing, Topology};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "What to claim")]
pub struct Options {
    /// The Kubernetes version to write for, 1.32 to 1.37 [default: 1.34]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<KubeVersion>,
    /// How close a container's devices must be [default: prefer]
    #[arg(long, value_name = "TIER")]
    topology: Option<Topology>,
    /// Pin devices to one NUMA node
    #[arg(long, value_name = "N")]
    numa_node: Option<u32>,
    /// Add a device selector; repeatable
    #[arg(long, value_name = "CEL")]
    selector: Vec<String>,
    /// Leave out the toleration for GPU nodes
    #[arg(long)]
    no_toleration: bool,
    /// Tolerate a device taint in each request; repeatable
    #[arg(long, value_name = "KEY[:EFFECT][:SECONDS]")]
    tolerate: Vec<DeviceToleration>,
    /// Also express GPU model and memory node selectors as device selectors
    #[arg(long)]
    lift_node_selectors: bool,
    /// As --lift-node-selectors, and remove the labels that were lifted exactly
    #[arg(long)]
    replace_node_selectors: bool,
    /// How to migrate a shared GPU; without it, such a pod is refused
    #[arg(long, value_name = "MODE")]
    sharing: Option<Sharing>,
    /// Claim a pod's fabric NICs with its GPUs, on the same PCIe roots
    #[arg(long)]
    align_nics: bool,
    /// Send migrated pods to the node pool that runs the DRA driver; repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    node_selector: Vec<(String, String)>,
    /// Plan against a saved `kubectl get nodes,deviceclasses,resourceslices -o yaml`
    #[arg(long, value_name = "FILE")]
    devices: Option<PathBuf>,

    /// Migrate despite this hazard; repeatable
    #[arg(long, value_name = "RULE", value_delimiter = ',', help_heading = "What to migrate")]
    allow: Vec<String>,
    /// Leave out the paths that match; repeatable
    #[arg(long, value_name = "GLOB", help_heading = "What to migrate")]
    exclude: Vec<String>,
    /// Migrate charts that pass `resources` through, even if no values here name an accelerator
    #[arg(long, help_heading = "What to migrate")]
    all_charts: bool,
    /// Leave a migrated chart's claims off until its values set `gpu2dra.enabled`
    #[arg(long, help_heading = "What to migrate")]
    opt_in: bool,

    /// Bring generated claims and helpers up to the current options and release
    #[arg(long, help_heading = "What to migrate")]
    refresh: bool,
    /// Remove the generated templates that nothing names, once their rollout is over
    #[arg(long, help_heading = "What to migrate")]
    prune: bool,

    /// Render before and after with the real helm or kustomize, and refuse on any other difference
    #[arg(long, help_heading = "What to migrate")]
    pub verify: bool,
    /// Also use this Helm values file; repeatable
    #[arg(long, value_name = "FILE", help_heading = "What to migrate")]
    values: Vec<PathBuf>,
    /// Use this folder or archive as a copy of a chart that lives elsewhere; repeatable
    #[arg(long, value_name = "NAME=PATH", value_parser = parse_chart, help_heading = "What to migrate")]
    chart: Vec<(String, PathBuf)>,
    /// Get such copies with your own `helm pull`, into a cache
    #[arg(long, help_heading = "What to migrate")]
    pub fetch_charts: bool,
    /// Use this instead of the nearest gpu2dra.toml
    #[arg(long, value_name = "FILE", help_heading = "What to migrate")]
    pub config: Option<PathBuf>,
}

fn parse_chart(text: &str) -> Result<(String, PathBuf), String> {
    let named = text.split_once('=').filter(|(name, _)| !name.is_empty());
    let (name, path) =
        named.ok_or("give the chart's name and a path, such as ollama=../ollama.tgz")?;
    let real =
        std::fs::canonicalize(path).map_err(|error| format!("cannot open {path}: {error}"))?;
    if real.is_dir() && !real.join("Chart.yaml").is_file() {
        return Err(format!("{path} has no Chart.yaml"));
    }
    Ok((name.into(), real))
}

impl Options {
    pub fn layer(&self) -> Layer {
        let flags = self.clone();
        Layer {
            kube_version: flags.kube_version,
            topology: flags.topology,
            numa_node: flags.numa_node,
            selectors: Some(flags.selector).filter(|selectors| !selectors.is_empty()),
            toleration: flags.no_toleration.then_some(false),
            tolerate: Some(flags.tolerate).filter(|tolerations| !tolerations.is_empty()),
            lift_node_selectors: flags.lift_node_selectors.then_some(true),
            replace_node_selectors: flags.replace_node_selectors.then_some(true),
            sharing: flags.sharing,
            align_nics: flags.align_nics.then_some(true),
            prune: flags.prune.then_some(true),
            allow: flags.allow,
            node_selector: flags.node_selector.into_iter().collect(),
            all_charts: flags.all_charts.then_some(true),
            opt_in: flags.opt_in.then_some(true),
            refresh: flags.refresh.then_some(true),
            values: flags.values,
            chart: flags.chart.into_iter().collect(),
            exclude: flags.exclude,
            devices: flags.devices,
            ..Layer::default()
        }
    }
}
