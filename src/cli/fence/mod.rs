//! `gpu2dra fence`.

mod flags;

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

pub use flags::Args;
use flags::{Action, FenceFormat, RunFlags};

use super::args::Options;
use super::session::{self, STDIN, warn};
use super::{Status, print};
use crate::cluster::fence::standing::{self, StandingRule};
use crate::cluster::fence::{self, Effect, Faults, FencePlan, Fleet, Naming, Terms, report};
use crate::cluster::{Cluster, saved};
use crate::config::Config;
use crate::dra::KubeVersion;

pub fn run(args: Args) -> Result<Status> {
    let mut options = Options::default();
    options.config = args.config.clone();
    let mut config = session::configuration(&options, Path::new(""))?;
    let naming = args.device.naming(&config.catalog)?;
    let makes_rule = naming.is_some() || args.from.is_some() || args.devices.is_some();
    ensure!(
        args.action.is_none() || !(makes_rule || args.run != RunFlags::default()),
        "`list`, `lift` and `reconcile` take their options after them, and no device or --from"
    );
    let flags = match &args.action {
        Some(Action::Reconcile(flags)) => flags,
        _ => &args.run,
    };
    config.fence.max_cards = flags.max_cards.unwrap_or(config.fence.max_cards);
    let command = FenceCommand { args: &args, flags, config: &config };
    match (&args.action, &args.from, naming) {
        (Some(Action::List { stale_after }), ..) => {
            let rules = standing::list(&command.connect()?, *stale_after)?;
            match args.format {
                FenceFormat::Text => print(|out| standing::write_table(&rules, out)),
                FenceFormat::Json => print_rules("rules", &rules),
            }
        }
        (Some(Action::Lift { rule, device }), ..) => {
            command.lift(rule.as_ref(), device.naming(&config.catalog)?)
        }
        (Some(Action::Reconcile(_)), ..) => command.reconcile(),
        (None, Some(path), _) => command.fence_faults(read_faults(path)?),
        (None, None, Some(naming)) => command.fence_device(&naming),
        (None, None, None) => {
            bail!("name the device with --node and --device or with --uuid, or read it with --from")
        }
    }
}

fn read_faults(path: &Path) -> Result<Faults> {
    if path == Path::new("-") {
        return Faults::read(STDIN, io::stdin());
    }
    let name = path.display().to_string();
    Faults::read(&name, File::open(path).with_context(|| format!("cannot read {name}"))?)
}

struct FenceCommand<'a> {
    args: &'a Args,
    flags: &'a RunFlags,
    config: &'a Config,
}

impl FenceCommand<'_> {
    fn fence_device(&self, naming: &Naming) -> Result<Status> {
        let marking = &self.args.marking;
        ensure!(
            !self.flags.evict || marking.effect.is_none_or(|effect| effect == Effect::NoExecute),
            "--evict needs the effect NoExecute; leave out --effect"
        );
        let cluster = self.cluster_if(matches!(naming, Naming::Uuid(_)))?;
        let rules =
            cluster.as_ref().filter(|_| self.flags.apply).map(fence::all_rules).transpose()?;
        let (fleet, terms) = (self.fleet(cluster.as_ref())?, self.terms(cluster.as_ref()));
        let plan = marking.plan(naming, fleet.as_ref(), rules.as_deref(), &terms)?;
        self.conclude(plan, cluster.as_ref(), terms.version)
    }

    fn fence_faults(&self, faults: Faults) -> Result<Status> {
        let cluster =
            self.cluster_if(faults.names_uuids() || self.args.connection.is_explicit())?;
        let has_rules = |cluster: &&Cluster| self.flags.apply || cluster.rule_version().is_ok();
        let rules = cluster.as_ref().filter(has_rules).map(fence::all_rules).transpose()?;
        let (fleet, terms) = (self.fleet(cluster.as_ref())?, self.terms(cluster.as_ref()));
        let plan =
            fence::plan_for_faults(faults, fleet.as_ref(), &rules.unwrap_or_default(), &terms);
        self.conclude(plan, cluster.as_ref(), terms.version)
    }

    fn reconcile(&self) -> Result<Status> {
        let cluster = self.connect()?;
        let plan = fence::reconcile(&cluster, &self.terms(Some(&cluster)))?;
        self.report_on_cluster(plan, &cluster)
    }

    fn lift(&self, rule: Option<&String>, naming: Option<Naming>) -> Result<Status> {
        ensure!(
            rule.is_some() || naming.is_some(),
            "name the rule, or its device with --node and --device or --uuid"
        );
        let cluster = self.connect()?;
        let names = match naming {
            Some(naming) => standing::names_for(&cluster, &naming)?,
            None => rule.into_iter().cloned().collect(),
        };
        let lift_all = |out: &mut dyn Write| -> Result<Vec<_>> {
            names.iter().map(|name| standing::lift(&cluster, name, out)).collect()
        };
        match self.args.format {
            FenceFormat::Text => print(|out| lift_all(out).map(drop)),
            FenceFormat::Json => print_rules("lifted", &lift_all(&mut io::sink())?),
        }
    }

    fn connect(&self) -> Result<Cluster> {
        Cluster::connect(&self.args.connection)
    }

    /// Only to print a rule, the cluster is asked where a lookup is needed and no list is given.
    fn cluster_if(&self, needs_lookup: bool) -> Result<Option<Cluster>> {
        let is_needed = self.flags.apply || (needs_lookup && self.args.devices.is_none());
        is_needed.then(|| self.connect()).transpose()
    }

    fn fleet<'c>(&self, cluster: Option<&'c Cluster>) -> Result<Option<Fleet<'c>>> {
        match &self.args.devices {
            Some(file) => Ok(Some(Fleet::of(saved::read(file)?))),
            None => cluster.map(Fleet::live).transpose(),
        }
    }

    fn terms(&self, cluster: Option<&Cluster>) -> Terms<'_> {
        let usual = cluster.map_or(self.config.base().claims.version, |live| live.api.version);
        Terms {
            policy: &self.config.fence,
            version: self.args.kube_version.unwrap_or(usual),
            ttl: self.flags.ttl,
            reason: self.flags.reason.clone(),
            may_evict: self.flags.evict,
        }
    }

    fn conclude(
        &self,
        plan: FencePlan,
        cluster: Option<&Cluster>,
        version: KubeVersion,
    ) -> Result<Status> {
        match cluster.filter(|_| self.flags.apply) {
            Some(cluster) => self.report_on_cluster(plan, cluster),
            None => self.print_manifests(plan, version),
        }
    }

    fn print_manifests(&self, mut plan: FencePlan, version: KubeVersion) -> Result<Status> {
        let (api_version, gates) = fence::api_version(version)?;
        let mut notes = Vec::new();
        if plan.is_all_well() {
            notes.push("There is nothing to fence".into());
        } else if let Some(gates) = gates {
            notes.push(format!("Kubernetes {version} needs {gates} and {api_version} switched on"));
        }
        if plan.withholds_eviction() {
            notes.push("An Xid calls for eviction, which needs --apply and --evict".into());
        }
        plan.remarks.notes.extend(notes);
        plan.remarks.warnings.iter().for_each(|warning| warn(warning));
        for note in &plan.remarks.notes {
            report::say(&mut io::stderr(), &format!("note: {note}")).ok();
        }
        match self.args.format {
            FenceFormat::Text => {
                print(|out| Ok(write!(out, "{}", report::manifests(&plan, api_version))?))
            }
            FenceFormat::Json => print_json(&report::json(&plan, api_version)),
        }?;
        status(&plan)
    }

    /// Carries the plan out with `--apply`, and else shows it.
    fn report_on_cluster(&self, mut plan: FencePlan, cluster: &Cluster) -> Result<Status> {
        plan.remarks.warnings.iter().for_each(|warning| warn(warning));
        // Not buffered, so that the pods are shown before anything happens to them. A closed pipe
        // is an error here: the work would stop halfway.
        let out: &mut dyn Write = match self.args.format {
            FenceFormat::Text => &mut io::stdout(),
            FenceFormat::Json => &mut io::sink(),
        };
        plan.remarks.notes.iter().try_for_each(|note| report::say(out, &format!("{note}.")))?;
        if plan.is_all_well() {
            report::say(out, "There is nothing to do.")?;
        } else if self.flags.apply {
            fence::carry_out(&mut plan, cluster, self.flags.timeout, out);
        } else {
            report::write_preview(&plan, out)?;
        }
        if self.args.format == FenceFormat::Json {
            print_json(&report::json(&plan, cluster.rule_version()?))?;
        }
        status(&plan)
    }
}

fn status(plan: &FencePlan) -> Result<Status> {
    ensure!(plan.remarks.errors.is_empty(), "{}", plan.remarks.errors.join("\n"));
    Ok(Status::Done)
}

fn print_rules(key: &str, rules: &[StandingRule]) -> Result<Status> {
    print_json(&json!({key: rules.iter().map(StandingRule::json).collect::<Value>()}))
}

fn print_json(value: &Value) -> Result<Status> {
    print(|out| Ok(writeln!(out, "{value:#}")?))
}
