//! Carries out a plan on a running cluster. Nothing is evicted unless the plan orders it.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use super::effect::{Effect, HAS_DRY_RUN};
use super::holders::{Fate, Holder, holders};
use super::plan::{Eviction, FencePlan, RuleChange, RuleOperation};
use super::report::{say, sentence};
use super::rule::Fence;
use super::store;
use crate::cluster::live::Cluster;

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const DRY_RUN_PATIENCE: Duration = Duration::from_secs(10);
/// Allowed for eviction on top of the longest toleration, unless a timeout is given.
const EVICTION_PATIENCE: Duration = Duration::from_secs(120);

/// Fences first, so that a card that has moved is never without a rule, and waits last, so that a
/// slow eviction holds nothing up. A change that fails adds to the plan's errors.
pub fn carry_out(
    plan: &mut FencePlan,
    cluster: &Cluster,
    timeout: Option<Duration>,
    out: &mut dyn Write,
) {
    let mut run = Application { cluster, timeout, out };
    let (mut lifts, mut fences): (Vec<_>, Vec<_>) =
        plan.changes.iter_mut().partition(|change| change.is_lift());
    let mut failures: Vec<_> =
        fences.iter_mut().filter_map(|change| run.put(change).err()).collect();
    if !failures.is_empty() {
        lifts.retain(|change| !matches!(change.operation, RuleOperation::Retire));
    }
    failures.extend(lifts.into_iter().filter_map(|change| run.lift(change).err()));
    fences.retain(|change| change.progress.is_done && change.eviction == Eviction::Ordered);
    failures.extend(fences.into_iter().filter_map(|change| run.await_eviction(change).err()));
    plan.remarks.errors.extend(failures.iter().map(|error| format!("{error:#}")));
}

struct Application<'a> {
    cluster: &'a Cluster,
    timeout: Option<Duration>,
    out: &'a mut dyn Write,
}

impl Application<'_> {
    fn put(&mut self, change: &mut RuleChange) -> Result<()> {
        let mut before = change.before().cloned();
        let RuleChange { fence, eviction, progress, .. } = change;
        let mut is_held = false;
        if *eviction != Eviction::NotCalledFor {
            let held = progress.holders.insert(holders(self.cluster, fence)?);
            is_held = !held.is_empty();
            self.show(fence, held)?;
            // On an existing rule, a dry run would take the fence down for a moment.
            if before.is_none() && self.cluster.api.version >= HAS_DRY_RUN {
                progress.preview = self.dry_run(before.insert(fence.with_effect(Effect::None)))?;
            }
        }
        store::write(self.cluster, before.as_ref(), fence)?;
        progress.is_done = true;
        say(self.out, &sentence(change))?;
        match change.eviction {
            Eviction::Previewed if !is_held => Ok(()),
            Eviction::Previewed | Eviction::Withheld => {
                say(self.out, "Nothing was evicted. To evict, run this again with --evict.")
            }
            Eviction::NotCalledFor | Eviction::Ordered => Ok(()),
        }
    }

    fn lift(&mut self, change: &mut RuleChange) -> Result<()> {
        change.progress.is_done = store::delete_unless_changed(self.cluster, &change.fence)?;
        let line = match change.progress.is_done {
            true => sentence(change),
            false => format!("Left {} alone: someone has just changed it.", change.fence.name),
        };
        say(self.out, &line)
    }

    fn show(&mut self, Fence { device, .. }: &Fence, held: &[Holder]) -> Result<()> {
        if held.is_empty() {
            return say(self.out, &format!("No pod holds {device}."));
        }
        say(self.out, &format!("Pods that hold {device}:"))?;
        for holder in held {
            let fate = match holder.fate {
                Fate::EvictedAfter { seconds: 0 } => "would be evicted".into(),
                Fate::EvictedAfter { seconds } => format!("would be evicted after {seconds}s"),
                Fate::Stays => "tolerates the taint and would stay".into(),
            };
            say(self.out, &format!("  {holder}  {fate}"))?;
        }
        if self.cluster.api.version < HAS_DRY_RUN {
            writeln!(
                self.out,
                "Before Kubernetes {HAS_DRY_RUN}, no toleration prevents or delays an eviction."
            )?;
        }
        Ok(())
    }

    /// Creates the rule with the effect `None`, and gives what the cluster then says of it.
    fn dry_run(&mut self, mark: &Fence) -> Result<Option<String>> {
        store::write(self.cluster, None, mark)?;
        let status = poll(DRY_RUN_PATIENCE, || self.eviction_status(mark))?;
        let preview = status.map(|condition| condition.message);
        let line = match &preview {
            Some(message) => format!("The cluster's own dry run: {message}"),
            None => "The cluster gave no dry run; its eviction controller may be off.".into(),
        };
        say(self.out, &line)?;
        Ok(preview)
    }

    fn await_eviction(&mut self, change: &mut RuleChange) -> Result<()> {
        let RuleChange { fence, progress, .. } = change;
        let held = progress.holders.get_or_insert_default();
        // A pod may have got the device between the list and the taint.
        let mut late = holders(self.cluster, fence)?;
        late.retain(|holder| !held.contains(holder));
        held.extend(late);
        let mut waiting: Vec<_> = held.iter().filter(|holder| holder.fate != Fate::Stays).collect();
        let longest = waiting.iter().filter_map(|holder| holder.fate.delay()).max().unwrap_or(0);
        let usual = Duration::from_secs(longest).saturating_add(EVICTION_PATIENCE);
        let patience = self.timeout.unwrap_or(usual);
        let over = poll(patience, || {
            for holder in std::mem::take(&mut waiting) {
                if holder.is_evicted(self.cluster)? {
                    say(self.out, &format!("Evicted {holder}."))?;
                    progress.evicted.push(holder.clone());
                } else {
                    waiting.push(holder);
                }
            }
            let busy = self.eviction_status(fence)?.is_some_and(|status| status.status == "True");
            Ok((waiting.is_empty() && !busy).then_some(()))
        })?;
        if over.is_none() {
            let waiting: String = waiting.iter().map(|holder| format!("\n  {holder}")).collect();
            bail!(
                "eviction is not over after {}s; the rule {} stays in place, so wait longer with \
                 --timeout, or check that the controller manager has device taints on{waiting}",
                patience.as_secs(),
                fence.name
            );
        }
        say(self.out, "Eviction is over.")
    }

    /// What the eviction controller says about the rule as it now is.
    fn eviction_status(&self, Fence { name, .. }: &Fence) -> Result<Option<Condition>> {
        let rule = store::read(self.cluster, name)?;
        let rule = rule.with_context(|| format!("someone has deleted the rule {name}"))?;
        Ok(rule.status.conditions.into_iter().find(|condition| {
            condition.type_ == "EvictionInProgress"
                && condition.observed_generation.is_none_or(|seen| seen >= rule.metadata.generation)
        }))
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
