//! Puts a fence on a running cluster. Nothing is evicted unless that was asked for.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

use super::effect::Effect;
use super::holders::{Fate, Holder, holders};
use super::rule::{Fence, HAS_DRY_RUN, names_only};
use crate::cluster::live::Cluster;
use crate::cluster::objects::TaintRule;
use crate::text::printable;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(10);
/// Allowed for eviction on top of the longest toleration, unless a timeout is given.
const EVICTION_PATIENCE: Duration = Duration::from_secs(120);

pub struct Application<'a> {
    pub cluster: &'a Cluster,
    pub fence: &'a Fence,
    pub evict: bool,
    /// Whether the effect was asked for by name, and so may weaken an existing rule.
    pub effect_is_explicit: bool,
    pub timeout: Option<Duration>,
}

impl Application<'_> {
    pub fn run(&self, out: &mut dyn Write) -> Result<()> {
        let Fence { name, device, taint, .. } = self.fence;
        let (asked, existing) = (Effect::of(taint), self.read()?);
        let effect = if self.evict { asked } else { asked.min(Effect::NoSchedule) };
        if let Some(TaintRule { spec, .. }) = &existing {
            ensure!(
                names_only(&spec.device_selector, device),
                "the DeviceTaintRule {name} exists and selects other devices; choose another --name"
            );
            let may_weaken = self.effect_is_explicit && effect == asked;
            if Effect::of(&spec.taint) > effect && !may_weaken {
                let taint = printable(&spec.taint.to_string()).into_owned();
                return Ok(writeln!(out, "{name} already gives {device} the taint {taint}.")?);
            }
        }
        let held = self.holders()?;
        self.show(&held, out)?;
        // On an existing rule, a dry run would take the fence down for a moment.
        if existing.is_none() && self.cluster.api.version >= HAS_DRY_RUN {
            self.dry_run(out)?;
        }
        let applied = self.fence.with_effect(effect);
        self.write(&applied)?;
        writeln!(out, "Applied {name}: {device} has the taint {}.", applied.taint)?;
        if self.evict {
            self.wait_for_eviction(held, out)?;
        } else if !held.is_empty() || effect != asked {
            writeln!(out, "Nothing was evicted. To evict, run this again with --evict.")?;
        }
        Ok(())
    }

    fn holders(&self) -> Result<Vec<Holder>> {
        holders(self.cluster, &self.fence.device, &self.fence.with_effect(Effect::NoExecute).taint)
    }

    fn show(&self, held: &[Holder], out: &mut dyn Write) -> Result<()> {
        let device = &self.fence.device;
        if held.is_empty() {
            return Ok(writeln!(out, "No pod holds {device}.")?);
        }
        writeln!(out, "Pods that hold {device}:")?;
        for holder in held {
            let fate = match holder.fate {
                Fate::EvictedAfter { seconds: 0 } => "would be evicted".into(),
                Fate::EvictedAfter { seconds } => format!("would be evicted after {seconds}s"),
                Fate::Stays => "tolerates the taint and would stay".into(),
            };
            writeln!(out, "  {holder}  {fate}")?;
        }
        if self.cluster.api.version < HAS_DRY_RUN {
            writeln!(
                out,
                "Before Kubernetes {HAS_DRY_RUN}, no toleration prevents or delays an eviction."
            )?;
        }
        Ok(())
    }

    fn dry_run(&self, out: &mut dyn Write) -> Result<()> {
        self.write(&self.fence.with_effect(Effect::None))?;
        match poll(DRY_RUN_PATIENCE, || self.eviction_status())? {
            Some(Condition { message, .. }) => {
                writeln!(out, "The cluster's own dry run: {}", printable(&message))?;
            }
            None => {
                writeln!(out, "The cluster gave no dry run; its eviction controller may be off.")?
            }
        }
        Ok(())
    }

    fn wait_for_eviction(&self, mut held: Vec<Holder>, out: &mut dyn Write) -> Result<()> {
        let delay = |holder: &Holder| match holder.fate {
            Fate::EvictedAfter { seconds } => Some(Duration::from_secs(seconds)),
            Fate::Stays => None,
        };
        // A pod may have got the device between the list and the taint.
        let mut late = self.holders()?;
        late.retain(|holder| !held.contains(holder));
        held.extend(late);
        held.retain(|holder| holder.fate != Fate::Stays);
        let longest = held.iter().filter_map(delay).max().unwrap_or_default();
        let patience = self.timeout.unwrap_or(longest.saturating_add(EVICTION_PATIENCE));
        let over = poll(patience, || {
            for holder in std::mem::take(&mut held) {
                if holder.is_evicted(self.cluster)? {
                    writeln!(out, "Evicted {holder}.")?;
                } else {
                    held.push(holder);
                }
            }
            let busy = self.eviction_status()?.is_some_and(|condition| condition.status == "True");
            Ok((held.is_empty() && !busy).then_some(()))
        })?;
        if over.is_none() {
            let waiting: String = held.iter().map(|holder| format!("\n  {holder}")).collect();
            bail!(
                "eviction is not over after {}s; the rule {} stays in place, so wait longer with \
                 --timeout, or check that the controller manager has device taints on{waiting}",
                patience.as_secs(),
                self.fence.name
            );
        }
        Ok(writeln!(out, "Eviction is over.")?)
    }

    /// What the eviction controller says about the rule as it now is.
    fn eviction_status(&self) -> Result<Option<Condition>> {
        let name = &self.fence.name;
        let rule = self.read()?.with_context(|| format!("someone has deleted the rule {name}"))?;
        Ok(rule.status.conditions.into_iter().find(|condition| {
            condition.type_ == "EvictionInProgress"
                && condition.observed_generation.is_none_or(|seen| seen >= rule.metadata.generation)
        }))
    }

    fn path(&self) -> Result<String> {
        Ok(format!("{}/{}", self.cluster.rules_path()?, self.fence.name))
    }

    fn read(&self) -> Result<Option<TaintRule>> {
        self.cluster.client.get(&self.path()?)
    }

    fn write(&self, fence: &Fence) -> Result<()> {
        let client = &self.cluster.client;
        let object = fence.object(self.cluster.rule_version()?);
        match self.read()? {
            None => client.create(&self.cluster.rules_path()?, &object),
            Some(rule) if rule.spec.taint == fence.taint => Ok(()),
            Some(rule) => {
                let mut patch = object;
                patch["spec"]["taint"]["value"] = json!(fence.taint.value);
                if rule.spec.taint.effect != fence.taint.effect {
                    // `tolerationSeconds` count from `timeAdded`. Clearing it makes the server set it to now.
                    patch["spec"]["taint"]["timeAdded"] = Value::Null;
                }
                client.merge(&self.path()?, &patch)
            }
        }
        .with_context(|| format!("cannot write the DeviceTaintRule {}", fence.name))
    }
}

fn poll<T>(
    patience: Duration,
    mut attempt: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let start = Instant::now();
    loop {
        let result = attempt()?;
        if result.is_some() || start.elapsed() >= patience {
            return Ok(result);
        }
        std::thread::sleep(POLL_INTERVAL.max(start.elapsed() / 10).min(POLL_INTERVAL * 20));
    }
}
