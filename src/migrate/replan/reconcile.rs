//! Brings a fresh decision as close to the pod's present claims as it can be.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::carried::ClaimOption;
use super::held::{HeldClaim, REFERENCE};
use super::reopen::{Reopened, ReopenedPod};
use crate::catalog::Catalog;
use crate::dra::{ClaimSpec, Portion};
use crate::migrate::claim_rules::DROPPED_OPTION;
use crate::migrate::limits::SIDES;
use crate::migrate::outcome::Migrated;
use crate::migrate::site::Site;
use crate::migrate::subject::Subject;
use crate::model::{Count, Data, DataPath, Problem, Severity};

/// How the options of the new templates differ from those of the old.
#[derive(Default)]
pub(super) struct OptionChanges {
    pub dropped: Vec<ClaimOption>,
    pub gains_selector: bool,
}

/// `subject` has the object as it is written, and `migrated` the decision on `reopened`.
pub(super) fn reconcile(
    subject: Subject,
    reopened: &Reopened,
    migrated: &mut Migrated,
    catalog: &Catalog,
) -> Result<OptionChanges, Problem> {
    let mut changes = OptionChanges::default();
    for ReopenedPod { site, claims } in &reopened.pods {
        let templates = Vec::from_iter(&migrated.templates);
        let mut fresh = HeldClaim::all_in(&migrated.object, site, &templates, catalog);
        let untouched = site.claims().get(&reopened.object).items().len();
        fresh.retain(|claim| claim.position >= untouched);
        let mut old_names = HashMap::new();
        for new in &fresh {
            let mut alike = claims.iter().filter(|old| old.resource == new.resource);
            let same = alike.clone().find(|old| is_successor(old, new));
            let Some(old) = same.or_else(|| alike.next()) else { continue };
            if same.is_some() && site.names_claims() {
                old_names.insert(new.name.as_str(), old.name.as_str());
            }
            let is_as_wanted = match subject.settings.refresh {
                true => old.spec().name_hash() == new.spec().name_hash(),
                false => (&old.count, &old.portion) == (&new.count, &new.portion),
            };
            if is_as_wanted {
                let reference = site.claims().index(new.position).key(REFERENCE);
                reference.set(&mut migrated.object, old.reference.as_str().into());
            } else {
                check_portion(&old.portion, &new.portion, subject.settings.refresh)?;
                migrated.problems.extend(changes.add(subject, old, new, catalog));
            }
        }
        let is_succeeded = |old: &&HeldClaim| fresh.iter().any(|new| is_successor(old, new));
        for old in
            claims.iter().filter(|old| !is_succeeded(old) && is_still_wanted(reopened, site, old))
        {
            changes.add_merged(old, &migrated.templates, catalog);
        }
        keep_names(&mut migrated.object, site, &old_names);
        keep_layout(subject.object, &mut migrated.object, site);
    }
    Ok(changes)
}

/// Whether both are for the same running container, or else for the same init containers.
fn is_successor(old: &HeldClaim, new: &HeldClaim) -> bool {
    old.running == new.running && (!new.running.is_empty() || old.users == new.users)
}

fn is_still_wanted(reopened: &Reopened, site: &Site, old: &HeldClaim) -> bool {
    old.running.iter().any(|user| {
        let resources = site.containers[*user].resources.get(&reopened.object);
        Count::of(&resources["limits"][&old.resource]) != Some(Count::ZERO)
    })
}

/// A limit does not say that it is for a share, so only the options can make the new claim one.
fn check_portion(old: &Portion, new: &Portion, is_refresh: bool) -> Result<(), Problem> {
    let is_kept = match (old, new) {
        _ if old == new => true,
        (Portion::Device, _) => is_refresh || !new.is_shared(),
        (Portion::Metered(old), Portion::Metered(new)) => {
            (new.memory.is_some() || old.memory.is_none())
                && (new.cores.is_some() || old.cores.is_none())
        }
        (_, Portion::Device) | (Portion::Metered(_), _) => false,
        _ if old.is_shared() => is_refresh && new.is_shared(),
        _ => !new.is_shared(),
    };
    let message = "the new claim would take another part of each device than the old one";
    let help =
        "give the `--sharing` option that the claim was made with, and all of a share's limits";
    is_kept
        .then_some(())
        .ok_or_else(|| Problem::new(&DROPPED_OPTION, DataPath::ROOT, message, help))
}

impl OptionChanges {
    /// For a claim that lives on in another form, such as one with NICs.
    fn add_merged(&mut self, old: &HeldClaim, templates: &[Value], catalog: &Catalog) {
        let Some(device) = catalog.device(&old.resource) else { return };
        let specs = templates.iter().filter_map(ClaimSpec::of_written);
        let has = Vec::from_iter(specs.flat_map(|spec| ClaimOption::all_of(&spec, &device)));
        let had = ClaimOption::all_of(&old.spec(), &device);
        self.gains_selector |= has.iter().any(|it| it.is_test_of_value() && !had.contains(it));
        for option in had {
            if !has.contains(&option) && !self.dropped.contains(&option) {
                self.dropped.push(option);
            }
        }
    }

    /// Returns a warning if the new template has no place for a required topology.
    fn add(
        &mut self,
        subject: Subject,
        old: &HeldClaim,
        new: &HeldClaim,
        catalog: &Catalog,
    ) -> Option<Problem> {
        let device = catalog.device(&old.resource)?;
        let [had, has] = [old, new].map(|claim| ClaimOption::all_of(&claim.spec(), &device));
        self.gains_selector |= has.iter().any(|it| it.is_test_of_value() && !had.contains(it));
        let mut warning = None;
        for option in had.into_iter().filter(|option| !has.contains(option)) {
            match option {
                ClaimOption::Topology(required) if new.count.exact() == Some(1) => {
                    warning = (required != subject.settings.claims.topology).then(|| {
                        let message = format!("a claim for one device does not record {option}");
                        let help = "set `topology` in gpu2dra.toml, so that a later resize has it";
                        let problem = Problem::new(&DROPPED_OPTION, DataPath::ROOT, message, help);
                        Problem { severity: Severity::Warning, ..problem }
                    });
                }
                _ if self.dropped.contains(&option) => {}
                _ => self.dropped.push(option),
            }
        }
        warning
    }
}

/// Patches may know a claim by its name. Nothing is renamed if two claims would then have one name.
fn keep_names(object: &mut Value, site: &Site, old_names: &HashMap<&str, &str>) {
    let entries = site.claims().get(object).items();
    let names = entries.iter().map(|entry| entry["name"].text());
    let distinct: HashSet<&str> =
        names.map(|name| old_names.get(name).copied().unwrap_or(name)).collect();
    if distinct.len() < entries.len() {
        return;
    }
    for at in claim_lists(site).flat_map(|list| list.expand(object, "*.name")).collect::<Vec<_>>() {
        if let Some(old) = old_names.get(at.get(object).text()) {
            at.set(object, (*old).into());
        }
    }
}

/// Keeps claims in their order and an empty `limits` in its place, and drops lists that are left empty.
fn keep_layout(written: &Value, object: &mut Value, site: &Site) {
    let identity = |entry: &Value| entry.get("name").unwrap_or(&entry[REFERENCE]).to_string();
    for list in claim_lists(site) {
        let before = list.get(written).items();
        let positions: HashMap<String, usize> = before.iter().map(identity).zip(0..).collect();
        let Some(Value::Array(entries)) = list.get_mut(object) else { continue };
        entries.sort_by_cached_key(|it| positions.get(&identity(it)).map_or(usize::MAX, |at| *at));
        if entries.is_empty()
            && !before.is_empty()
            && let (Some(Value::Object(holder)), Some(key)) =
                (list.parent().get_mut(object), list.last_key())
        {
            holder.shift_remove(key);
        }
    }
    for container in &site.containers {
        let resources = container.resources.get(written).entries();
        let empty_sides = resources
            .filter(|(key, side)| SIDES.contains(&key.as_str()) && side.entries().next().is_none());
        for (key, side) in empty_sides {
            container.resources.key(key).set(object, side.clone());
        }
    }
}

fn claim_lists(site: &Site) -> impl Iterator<Item = DataPath> {
    let uses = site.containers.iter().map(|container| container.resources.key("claims"));
    uses.chain([site.claims()])
}
