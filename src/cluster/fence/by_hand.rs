//! The fence that a person asks for: one device, named by flags.

use anyhow::{Context, Result, ensure};

use super::book::RuleBook;
use super::clock;
use super::effect::{Effect, HAS_DRY_RUN};
use super::fleet::Fleet;
use super::naming::Naming;
use super::plan::{Eviction, FencePlan, RuleChange, Terms};
use super::record::FenceRecord;
use super::remarks::Remarks;
use super::rule::{DEFAULT_KEY, Fence, Suspect, check, check_name, default_name};
use crate::catalog::xids::{Remedy, XIDS, Xid};
use crate::cluster::objects::TaintRule;
use crate::cluster::taint::Taint;
use crate::dra::{is_label_key, is_label_value};

/// What the user says about the rule, apart from its device.
#[derive(clap::Args)]
#[command(next_help_heading = "The taint")]
pub struct Marking {
    /// What the taint does [default: NoSchedule]
    #[arg(long, ignore_case = true)]
    pub effect: Option<Effect>,
    /// Take key, value and effect from what NVIDIA's driver does for this Xid error
    #[arg(long, value_name = "N", conflicts_with_all = ["key", "value"])]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    xid: Option<u16>,
    /// The taint's key, which `--tolerate` names
    #[arg(long, default_value = DEFAULT_KEY)]
    key: String,
    /// The taint's value
    #[arg(long)]
    value: Option<String>,
    /// The rule's name [default: fence-NODE-DEVICE]
    #[arg(long)]
    name: Option<String>,
}

impl Marking {
    /// `rules` are the cluster's if the plan is to be applied, and `None` if it is to be printed.
    pub fn plan(
        &self,
        naming: &Naming,
        fleet: Option<&Fleet>,
        rules: Option<&[TaintRule]>,
        terms: &Terms,
    ) -> Result<FencePlan> {
        let mut plan = FencePlan::default();
        let suspect = naming.find(fleet, &mut plan.remarks)?;
        let Some(taint) = self.taint(&suspect.device.driver, terms, &mut plan.remarks)? else {
            return Ok(plan);
        };
        let name = match &self.name {
            Some(name) => name.clone(),
            None => usual_name(&suspect, &RuleBook::new(rules.unwrap_or_default())),
        };
        check_name(&name)?;
        let Suspect { device, hardware } = suspect;
        let (expires, reason) = (terms.expires(clock::now()), terms.reason.clone());
        let fence =
            Fence { name, device, taint, record: FenceRecord { hardware, expires, reason } };
        plan.changes.push(match rules {
            Some(rules) => self.change(fence, rules, terms)?,
            None => RuleChange::towards(fence, None, String::new()),
        });
        Ok(plan)
    }

    /// `None` for an Xid that calls for no rule.
    fn taint(&self, driver: &str, terms: &Terms, remarks: &mut Remarks) -> Result<Option<Taint>> {
        let Terms { policy, version, may_evict, .. } = *terms;
        let (key, value, remedy) = match self.xid {
            Some(xid) => {
                ensure!(
                    driver == XIDS.driver,
                    "Xid errors are NVIDIA's, and this device is of {driver}; use --key and --value"
                );
                remarks.notes.push(policy.guidance(Xid(xid)));
                (XIDS.key.clone(), xid.to_string(), policy.remedy(Xid(xid)))
            }
            None => (self.key.clone(), self.value.clone().unwrap_or_default(), Remedy::NoSchedule),
        };
        check(is_label_key(&key), &key, "a taint key, such as example.com/unhealthy")?;
        ensure!(
            is_label_value(&value),
            "{value:?} is not a taint value; use up to 63 letters, digits, '-', '_' and '.'"
        );
        let effect = match (self.effect, remedy) {
            _ if may_evict => Effect::NoExecute,
            (Some(effect), _) => effect,
            (None, Remedy::NoSchedule | Remedy::Evict) => Effect::NoSchedule,
            (None, Remedy::Mark) if version >= HAS_DRY_RUN => Effect::None,
            (None, Remedy::Mark | Remedy::Ignore) => {
                let note = "No rule is made; to fence the device anyway, pass --effect NoSchedule";
                remarks.notes.push(note.into());
                return Ok(None);
            }
        };
        ensure!(
            effect != Effect::None || version >= HAS_DRY_RUN,
            "the effect None needs Kubernetes {HAS_DRY_RUN}, not {version}; to fence the device all \
             the same, pass --effect NoSchedule"
        );
        Ok(Some(Taint { key, value, effect: effect.name().into() }))
    }

    /// Never `NoExecute` without `--evict`, and milder than before only by an explicit `--effect`.
    fn change(&self, asked: Fence, rules: &[TaintRule], terms: &Terms) -> Result<RuleChange> {
        let (mut fence, mut eviction) = match asked.effect() {
            Effect::NoExecute if terms.may_evict => (asked, Eviction::Ordered),
            Effect::NoExecute => (asked.with_effect(Effect::NoSchedule), Eviction::Withheld),
            _ => (asked, Eviction::Previewed),
        };
        let name = &fence.name;
        let before = rules.iter().find(|rule| rule.metadata.name == *name).map(|rule| {
            Fence::read(rule).filter(|before| before.device == fence.device).with_context(|| {
                format!("the DeviceTaintRule {name} exists and selects other devices; choose another --name")
            })
        });
        let before = before.transpose()?;
        if let Some(before) = &before {
            if before.effect() > fence.effect() && self.effect != Some(fence.effect()) {
                (fence.taint, eviction) = (before.taint.clone(), Eviction::NotCalledFor);
            }
            // A mark's reason and expiry are those of a lesser fault.
            if before.effect() > Effect::None || fence.effect() == Effect::None {
                inherit(&mut fence.record, &before.record);
            }
        }
        Ok(RuleChange { eviction, ..RuleChange::towards(fence, before, String::new()) })
    }
}

/// The default name, unless it is that of a rule for another card, which `reconcile` has yet to move.
fn usual_name(suspect: &Suspect, book: &RuleBook) -> String {
    let default = default_name(&suspect.device);
    let is_taken = book.on_name(&suspect.device).iter().any(|fence| fence.name == default);
    match book.on(suspect).find(|fence| fence.is_named_after_device()) {
        Some(fence) => fence.name.clone(),
        None if is_taken => book.free_name(&suspect.device),
        None => default,
    }
}

/// Keeps what this run does not say, but no expiry that would lift the new fence at once.
fn inherit(record: &mut FenceRecord, before: &FenceRecord) {
    if record.hardware.differs_from(&before.hardware) {
        return;
    }
    if record.hardware.card().is_none() {
        record.hardware = before.hardware.clone();
    }
    if record.expires.is_none() && !before.has_expired(clock::now()) {
        record.expires = before.expires.clone();
    }
    if record.reason.is_none() {
        record.reason = before.reason.clone();
    }
}
