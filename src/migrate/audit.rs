//! Checks a migrated object against the original, without the code that migrated it: each container
//! reaches what it asked for, the pod holds no more, and nothing else has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::limits::SIDES;
use super::{Migrated, Site, Subject};
use crate::catalog::Catalog;
use crate::dra::{Alternative, ClaimSpec, Field, Role};
use crate::model::{Count, Data, DataPath, Step};

/// Counts by resource name.
type DeviceCounts = BTreeMap<String, Vec<Count>>;
type Totals = BTreeMap<String, Total>;

pub(super) fn audit(
    subject: Subject,
    sites: &[Site],
    migrated: &Migrated,
    catalog: &Catalog,
) -> Result<(), String> {
    let in_namespace = |template: &&Value| template.namespace() == subject.object.namespace();
    let claims = (migrated.templates.iter().rev().filter(in_namespace))
        .filter_map(|template| Some((template.name(), ClaimSpec::of(&Field::certain(template))?)));
    let audit = Audit { subject, new: &migrated.object, claims: claims.collect(), catalog };
    let mut editable = Vec::new();
    for site in sites {
        audit.pod(site)?;
        editable.extend([
            site.claims(),
            site.spec.key("tolerations"),
            site.spec.key("nodeSelector"),
        ]);
        editable.extend(site.containers.iter().flat_map(|container| {
            ["limits", "requests", "claims"].map(|field| container.resources.key(field))
        }));
    }
    let fields: HashSet<&[Step]> = editable.iter().map(|at| &at.0[..]).collect();
    let holders: HashSet<&[Step]> = editable.iter().flat_map(ancestors).collect();
    let is_expected = |at: &DataPath| {
        let comes_or_goes = [subject.object, audit.new].iter().any(|side| at.get(side).is_null());
        ancestors(at).any(|above| fields.contains(above))
            || comes_or_goes && holders.contains(&at.0[..])
    };
    let unexpected =
        DataPath::differences(subject.object, audit.new).into_iter().find(|at| !is_expected(at));
    unexpected.map_or(Ok(()), |at| Err(format!("`{at}` would change")))
}

struct Audit<'a> {
    subject: Subject<'a>,
    new: &'a Value,
    /// By the name of their template.
    claims: HashMap<&'a str, ClaimSpec>,
    catalog: &'a Catalog,
}

impl Audit<'_> {
    fn pod(&self, site: &Site) -> Result<(), String> {
        self.added(&site.spec.key("tolerations"))?;
        let entries = self.added(&site.claims())?;
        let mut by_name: HashMap<&str, Vec<&Value>> = HashMap::new();
        entries
            .iter()
            .for_each(|entry| by_name.entry(entry["name"].text()).or_default().push(entry));
        let (mut running, mut peak, mut owned) = (Totals::new(), Totals::new(), HashSet::new());
        for container in &site.containers {
            let asked = self.asked(&container.resources)?;
            let references = if site.names_claims() {
                self.added(&container.resources.key("claims"))?
            } else {
                entries
            };
            let names: BTreeSet<&str> = references.iter().map(|it| it["name"].text()).collect();
            let named = names.iter().filter_map(|name| by_name.get(name)).flatten().copied();
            let reached = self.reached(named, &Vec::from_iter(asked.keys()))?;
            let is_enough = |(device, counts): (&String, &Vec<Count>)| {
                reached.get(device).is_some_and(|got| {
                    got == counts || (container.role == Role::Init && total(got) >= total(counts))
                })
            };
            if reached.len() != asked.len() || !asked.iter().all(is_enough) {
                return Err(format!(
                    "the container `{}` would not get the devices that it asked for",
                    container.name
                ));
            }
            let mut at_once = running.clone();
            for (device, counts) in asked {
                let needed = at_once.entry(device.clone()).or_default();
                needed.add(&counts);
                let most = peak.entry(device).or_default();
                *most = needed.clone().max(std::mem::take(most));
            }
            if container.role != Role::Init {
                if names.iter().any(|name| owned.contains(name)) {
                    return Err("two running containers would share devices".into());
                }
                owned.extend(names);
                running = at_once;
            }
        }
        let held = self.reached(entries.iter(), &Vec::from_iter(peak.keys()))?;
        if held.values().map(|counts| total(counts)).eq(peak.into_values()) {
            Ok(())
        } else {
            Err("the pod would hold another number of devices".into())
        }
    }

    /// What the list at `at` has gained at its end.
    fn added(&self, at: &DataPath) -> Result<&[Value], String> {
        at.get(self.new)
            .items()
            .strip_prefix(at.get(self.subject.object).items())
            .ok_or_else(|| format!("`{at}` would lose an entry"))
    }

    /// By resource name. Fails if one of them is still there, or anything else is not.
    fn asked(&self, resources: &DataPath) -> Result<DeviceCounts, String> {
        let (old, new) = (resources.get(self.subject.object), resources.get(self.new));
        let count = |name: &str, value| {
            Count::of(value)
                .filter(|count| *count != Count::ZERO && self.catalog.device(name).is_some())
        };
        if !SIDES.iter().all(|side| {
            old[side]
                .entries()
                .filter(|(name, value)| count(name, value).is_none())
                .eq(new[side].entries())
        }) {
            return Err(format!("`{resources}` would keep a limit, or lose another"));
        }
        Ok(old["limits"]
            .entries()
            .filter_map(|(name, value)| Some((name.clone(), vec![count(name, value)?])))
            .collect())
    }

    /// What pod claims give, under the names of the resources in `asked`.
    fn reached<'v>(
        &self,
        entries: impl Iterator<Item = &'v Value>,
        asked: &[&String],
    ) -> Result<DeviceCounts, String> {
        let mut reached = DeviceCounts::new();
        for entry in entries {
            let name = entry["resourceClaimTemplateName"].text();
            let claim = self.claims.get(name).ok_or("a claim would have no template")?;
            for request in claim.requests.iter() {
                let alternatives = &request.alternatives;
                let count = alternatives[0].written_count().filter(|_| {
                    alternatives.iter().all(|other| other.count == alternatives[0].count)
                });
                let stands_for = |resource: &&String| {
                    alternatives.iter().all(|alternative| self.selects(alternative, resource))
                };
                let is_named = |resource: &&String| {
                    self.catalog
                        .device(resource)
                        .is_some_and(|device| name.contains(&format!("-{}-", device.name)))
                };
                let resource = asked.iter().copied().filter(stands_for).max_by_key(is_named);
                let (resource, count) =
                    resource.zip(count).ok_or("a claim would ask for other devices")?;
                reached.entry(resource.clone()).or_default().push(count);
            }
        }
        Ok(reached)
    }

    fn selects(&self, alternative: &Alternative, resource: &str) -> bool {
        self.catalog.device(resource).is_some_and(|device| {
            let class =
                self.subject.settings.claims.classes.get(resource).unwrap_or(&device.row.class);
            let has = |selector: &String| {
                alternative.selectors.iter().any(|given| given.expression.shown() == selector)
            };
            alternative.class.shown() == class && device.selectors.iter().all(has)
        })
    }
}

/// Several counts added up.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Total {
    /// Sorted.
    placeholders: Vec<Count>,
    exact: u64,
}

impl Total {
    fn add(&mut self, counts: &[Count]) {
        self.exact = counts.iter().filter_map(Count::exact).fold(self.exact, u64::saturating_add);
        self.placeholders.extend(counts.iter().filter(|count| count.exact().is_none()).cloned());
        self.placeholders.sort();
    }
}

fn total(counts: &[Count]) -> Total {
    let mut total = Total::default();
    total.add(counts);
    total
}

/// From the root down to the path itself.
fn ancestors(at: &DataPath) -> impl Iterator<Item = &[Step]> {
    (0..=at.0.len()).map(|depth| &at.0[..depth])
}
