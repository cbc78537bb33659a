//! Which of the things that a renderer could not tell bear on the decision.
//!
//! Code that reads an object through [`Doubts`] leaves a record of each unknown part that it met.

use serde_json::Value;

use super::findings::UNKNOWN_VALUE;
use super::site::{Site, holders};
use super::subject::Subject;
use crate::catalog::Catalog;
use crate::dra::{Ask, Role};
use crate::model::{Data, DataPath, Doubt, Gap, Problem, Unknowns};

pub(super) struct Doubts<'a> {
    pub object: &'a Value,
    unknowns: &'a Unknowns,
    met: Vec<&'a Doubt>,
}

impl<'a> Doubts<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        Self { object: subject.object, unknowns: subject.unknowns, met: Vec::new() }
    }

    /// For an object that is taken as it looks.
    pub fn none(object: &'a Value) -> Self {
        Self { object, unknowns: Unknowns::NONE, met: Vec::new() }
    }

    /// Whether all that was read so far is known.
    pub fn is_empty(&self) -> bool {
        self.met.is_empty()
    }

    fn is_all_known(&self) -> bool {
        self.unknowns.iter().next().is_none()
    }

    /// The value at `at`, all of which matters.
    pub fn read(&mut self, at: &DataPath) -> &'a Value {
        self.met.extend(self.unknowns.iter().filter(|doubt| doubt.at.starts_with(at)));
        self.peek(at)
    }

    /// The value at `at`, of which it matters only whether it is there.
    pub fn peek(&mut self, at: &DataPath) -> &'a Value {
        self.met.extend(self.unknowns.at(self.object, at));
        at.get(self.object)
    }

    /// The mapping or list at `at`, of which it matters what entries it has.
    pub fn list(&mut self, at: &DataPath) -> &'a Value {
        self.met.extend(self.unknowns.iter().filter(|doubt| doubt.at == *at));
        self.peek(at)
    }

    /// As [`DataPath::expand`], where it matters that no match is missing.
    pub fn expand(&mut self, from: &DataPath, pattern: &str) -> Vec<DataPath> {
        if self.is_all_known() {
            return from.expand(self.object, pattern);
        }
        let mut found = vec![from.clone()];
        for key in pattern.split('.').filter(|key| !key.is_empty()) {
            for at in &found {
                if key == "*" {
                    self.list(at)
                } else {
                    self.peek(&at.key(key))
                };
            }
            found = found.iter().flat_map(|at| at.expand(self.object, key)).collect();
        }
        found
    }

    /// Whether the kind of each object that holds one of `limits` is known.
    pub fn read_kinds(&mut self, limits: &[DataPath], catalog: &Catalog) -> bool {
        if self.is_all_known() {
            return true;
        }
        let before = self.met.len();
        for (holder, _) in holders(self.object, catalog) {
            if limits.iter().any(|limit| limit.starts_with(&holder)) {
                self.read(&holder.key("kind"));
                self.read(&holder.key("apiVersion"));
            }
        }
        self.met.len() == before
    }

    /// An object is migrated whole, so a pod that cannot be seen holds back the others.
    pub fn read_pod_lists(&mut self, catalog: &Catalog) {
        if self.is_all_known() {
            return;
        }
        for (holder, kind) in holders(self.object, catalog) {
            for pattern in kind.iter().flat_map(|kind| kind.pods.iter().chain(&kind.embeds)) {
                self.expand(&holder, pattern);
            }
        }
    }

    /// Whatever could give a container of `site` another limit for an accelerator.
    pub fn read_containers(&mut self, site: &Site, catalog: &Catalog) {
        if self.is_all_known() {
            return;
        }
        self.read_if_open(&site.spec);
        for container in &site.containers {
            self.read_if_open(&container.at);
            for side in ["limits", "requests"].map(|side| container.resources.key(side)) {
                self.read_if_open(&side);
                for (name, _) in self.peek(&side).entries() {
                    if catalog.resource(name).is_some() {
                        self.list(&side);
                        self.read(&side.key(name));
                    }
                }
            }
        }
    }

    /// What the claims of a pod with limits are added to, and the `fields` of its spec.
    pub fn read_pod<'f>(
        &mut self,
        site: &Site,
        asks: &[Ask],
        fields: impl Iterator<Item = &'f str>,
    ) {
        if self.is_all_known() {
            return;
        }
        self.read(&site.claims());
        for field in fields {
            self.read(&site.spec.keys(field));
        }
        // A Volcano Job names the scheduler for all of its pods.
        if !self.object["spec"]["schedulerName"].is_null() {
            self.read(&DataPath::ROOT.keys("spec.schedulerName"));
        }
        for ask in asks {
            let container = &site.containers[ask.container];
            self.read(&container.resources.key("claims"));
            if ask.role != Role::App {
                self.read(&container.at.key("restartPolicy"));
            }
        }
    }

    fn read_if_open(&mut self, at: &DataPath) {
        let is_open = |doubt: &&Doubt| doubt.at == *at && doubt.gap == Gap::Entries;
        self.met.extend(self.unknowns.iter().filter(is_open));
    }

    /// One problem for each cause that was met, and then those of `others` that are not about a stand-in.
    pub fn explain(self, mut others: Vec<Problem>) -> Vec<Problem> {
        let mut causes: Vec<&Doubt> = Vec::new();
        for doubt in self.met {
            if doubt.gap == Gap::Value {
                others.retain(|problem| !is_about_stand_in(problem, doubt));
            }
            if causes.iter().all(|known| known.why != doubt.why) {
                causes.push(doubt);
            }
        }
        causes.into_iter().map(unknown_value).chain(others).collect()
    }
}

/// A rule about a limit's resource or kind holds whatever the count is.
fn is_about_stand_in(problem: &Problem, doubt: &Doubt) -> bool {
    problem.at.starts_with(&doubt.at)
        && !matches!(doubt.at.parent().last_key(), Some("limits" | "requests"))
}

fn unknown_value(Doubt { at, gap, why }: &Doubt) -> Problem {
    let part = if at.0.is_empty() { "the object".to_owned() } else { format!("`{at}`") };
    let message = match gap {
        Gap::Value => format!("{part} is not known: {}", why.cause),
        Gap::Entries => format!("{part} may hold more than can be seen: {}", why.cause),
        Gap::Alternatives => format!("it is not known which entries {part} has: {}", why.cause),
    };
    let problem = Problem::new(&UNKNOWN_VALUE, at.clone(), message, why.help.clone());
    why.location
        .iter()
        .fold(problem, |problem, place| problem.caused_by(place, "it comes from here"))
}
