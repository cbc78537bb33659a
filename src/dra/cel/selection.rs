//! Follows a class's and a request's selectors in order, as the scheduler does.

use std::collections::HashMap;

use super::compile::{Compiled, compile};
use super::parse::{parse, with_stack_for};
use super::published::{self, Presence};
use super::reads::{Fact, Name, Read, reads};
use crate::catalog::drivers::{self, ValueType};
use crate::dra::recent::Recent;

/// The defects of a selector, and what holds for the devices that pass it.
type Narrowed = Result<(Vec<Defect>, Vec<Fact>), String>;

thread_local! {
    static COMPILED: Recent<String, Result<Compiled, String>> = const { Recent::new() };
    static NARROWED: Recent<(Vec<Fact>, String), Narrowed> = const { Recent::new() };
}

/// What is known of the devices that have passed the selectors so far.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    facts: Vec<Fact>,
}

/// Something wrong with a selector that the API server accepts.
#[derive(Clone, Debug, PartialEq)]
pub struct Defect {
    pub kind: DefectKind,
    pub message: String,
    pub advice: String,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DefectKind {
    /// Needs a name that the devices do not have, so it never selects one.
    Unpublished,
    /// Tests for a name that no driver has. The test is harmless and has one outcome.
    Pointless,
    /// Reads an optional name without this guard.
    Unguarded(String),
    /// The same, where only old releases of the driver lack the name.
    UnguardedOnOldDrivers(String),
    Mistyped,
}

impl DefectKind {
    /// The `has()` test that cures it, if one does.
    pub fn guard(&self) -> Option<&str> {
        match self {
            Self::Unguarded(guard) | Self::UnguardedOnOldDrivers(guard) => Some(guard),
            _ => None,
        }
    }
}

/// Compiles a selector as the API server of Kubernetes 1.`minor` does.
pub fn validate(expression: &str, minor: u32) -> Result<(), String> {
    let compile = || compile(&parse(expression)?, &HashMap::new());
    let compute = || (expression.to_owned(), with_stack_for(expression, compile));
    let compiled = COMPILED.with(|recent| recent.get(|known| known == expression, compute))?;
    match compiled.needs {
        Some((since, feature)) if minor < since => {
            Err(format!("{feature} needs Kubernetes 1.{since}"))
        }
        _ => Ok(()),
    }
}

impl Selection {
    pub fn of_driver(driver: &str) -> Selection {
        Selection { facts: vec![Fact::Driver(driver.into())] }
    }

    /// The devices of a class that a known driver installs.
    pub fn of_class(class: &str) -> Option<Selection> {
        let (driver, class) = drivers::class(class)?;
        let mut selection = Selection::of_driver(&driver.name);
        let device_type = class.device_type.clone();
        selection.facts.extend(
            device_type.map(|value| Fact::Equals(Name::attribute(&driver.name, "type"), value)),
        );
        Some(selection)
    }

    pub fn driver(&self) -> Option<&str> {
        published::driver_of(&self.facts)
    }

    /// Applies the next selector. The error is the API server's reason to reject it.
    pub fn narrow(&mut self, expression: &str) -> Result<Vec<Defect>, String> {
        let is_key = |(facts, known): &(_, String)| known == expression && *facts == self.facts;
        let compute = || ((self.facts.clone(), expression.to_owned()), self.examine(expression));
        let (defects, accepted) = NARROWED.with(|recent| recent.get(is_key, compute))?;
        self.facts.extend(accepted);
        Ok(defects)
    }

    fn examine(&self, expression: &str) -> Narrowed {
        with_stack_for(expression, || {
            let tree = parse(expression)?;
            let (reads, accepted) = reads(&tree);
            let (mut types, mut with_lists) = (HashMap::new(), HashMap::new());
            let mut defects = Vec::new();
            for read in &reads {
                let facts = [self.facts.as_slice(), &read.given].concat();
                let presence = published::presence(&read.name, &facts);
                if let Some(published) = presence.published() {
                    let value_type = published.value_type;
                    types.insert(read.node, value_type);
                    let gated = if published.or_list { ValueType::Ints } else { value_type };
                    with_lists.insert(read.node, gated);
                }
                defects.extend(
                    judge(read, presence, &facts, &accepted)
                        .filter(|defect| !defects.contains(defect)),
                );
            }
            let causes = compile(&tree, &types)?.mistyped;
            // A selector may be written for a driver that publishes lists.
            let fits_lists = || compile(&tree, &with_lists).is_ok_and(|it| it.mistyped.is_empty());
            if !causes.is_empty() && !fits_lists() {
                defects.extend(causes.into_iter().map(mistyped));
            }
            Ok((defects, accepted))
        })
    }

    /// Judges the attribute of a constraint. A device that lacks it is passed over, so it needs no guard.
    pub fn constrain(&self, qualified: &str) -> Option<Defect> {
        let (domain, name) = qualified.split_once('/')?;
        if self.driver().is_none() && drivers::named(domain).is_none() {
            return None;
        }
        match published::presence(&Name::attribute(domain, name), &self.facts) {
            Presence::Never { reason, advice, .. } => Some(unpublished(&reason, advice)),
            _ => None,
        }
    }
}

fn judge(read: &Read, presence: Presence, facts: &[Fact], accepted: &[Fact]) -> Option<Defect> {
    let has = Fact::Has(read.name.clone());
    let is_guarded = read.is_test || facts.contains(&has);
    match presence {
        Presence::Never { reason, advice, .. } if !is_guarded || accepted.contains(&has) => {
            Some(unpublished(&reason, advice))
        }
        Presence::Never { reason, advice, is_real: false } => Some(Defect {
            kind: DefectKind::Pointless,
            message: format!("{reason}, so no device has it"),
            advice,
        }),
        Presence::Sometimes(_, only) if !is_guarded => {
            Some(unguarded(&read.name, &only, DefectKind::Unguarded))
        }
        Presence::Since(_, release) if !is_guarded => Some(unguarded(
            &read.name,
            &format!("from {release}"),
            DefectKind::UnguardedOnOldDrivers,
        )),
        _ => None,
    }
}

fn unguarded(name: &Name, only: &str, kind: fn(String) -> DefectKind) -> Defect {
    let guard = format!("has({})", name.expression());
    Defect {
        message: format!(
            "`{}` is read without has(), but is published only {only}: one device without it stops the pod \
             from scheduling on any node",
            name.name
        ),
        advice: format!("start the expression with `{guard} &&`"),
        kind: kind(guard),
    }
}

fn unpublished(reason: &str, advice: String) -> Defect {
    let message = format!("{reason}: this passes validation and never schedules");
    Defect { kind: DefectKind::Unpublished, message, advice }
}

fn mistyped(cause: String) -> Defect {
    let (cause, advice) =
        cause.split_once(": ").unwrap_or((&cause, "use the type that the driver publishes"));
    let message = format!("{cause}: this passes validation and cannot work on a real device");
    Defect { kind: DefectKind::Mistyped, message, advice: advice.into() }
}
