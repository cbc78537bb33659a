//! Checks a migrated object against the original, without the code that migrated it: each container
//! reaches what it asked for, the pod holds no more, and nothing else has changed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::findings::UNSAFE_EDIT;
use super::limits::SIDES;
use super::{Migrated, Site, Subject, sharing};
use crate::catalog::sharing::SHARING;
use crate::catalog::{Catalog, Device};
use crate::dra::{Allotment, Alternative, Ask, ClaimSpec, Portion, Role};
use crate::model::{Count, Data, DataPath, Problem};

/// Counts by resource name.
type DeviceCounts = BTreeMap<String, Vec<Count>>;
type Totals = BTreeMap<String, Total>;

/// A limit, and what its surroundings show it to stand for.
type Meaning<'a> = (&'a Ask<'a>, &'a Allotment);

/// Checks a pod that has gained claims. `meanings` are in the order of its containers.
pub(super) fn pod(
    subject: Subject,
    site: &Site,
    meanings: &[Meaning],
    migrated: &Migrated,
    catalog: &Catalog,
) -> Result<(), Problem> {
    let in_namespace = |template: &&Value| template.namespace() == subject.object.namespace();
    let claims = (migrated.templates.iter().rev().filter(in_namespace))
        .filter_map(|template| Some((template.name(), ClaimSpec::of_written(template)?)));
    let audit = Audit { subject, site, new: &migrated.object, claims: claims.collect(), catalog };
    audit.pod(meanings).map_err(|fault| {
        let message = format!("this cannot be edited safely: {fault}");
        Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, "migrate it by hand")
    })
}

/// Checks the rest: the pods that have gained none, and all that is no part of a claim.
pub(super) fn audit(
    subject: Subject,
    sites: &[Site],
    migrated: &Migrated,
    catalog: &Catalog,
) -> Result<(), String> {
    let (new, mut editable) = (&migrated.object, Vec::new());
    for site in sites {
        if site.claims().get(new) == site.claims().get(subject.object) {
            Audit { subject, site, new, claims: HashMap::new(), catalog }.pod(&[])?;
        }
        editable.extend([
            site.claims(),
            site.spec.key("tolerations"),
            site.spec.key("nodeSelector"),
        ]);
        editable.extend(site.containers.iter().flat_map(|container| {
            ["limits", "requests", "claims"].map(|field| container.resources.key(field))
        }));
    }
    editable.sort_unstable();
    let is_expected = |at: &DataPath| {
        // The paths below one sort right after it, and no editable field is below another.
        let (before, after) = editable.split_at(editable.partition_point(|field| field <= at));
        let comes_or_goes = || [subject.object, new].iter().any(|side| at.get(side).is_null());
        before.last().is_some_and(|field| at.starts_with(field))
            || after.first().is_some_and(|field| field.starts_with(at)) && comes_or_goes()
    };
    let unexpected =
        DataPath::differences(subject.object, new).into_iter().find(|at| !is_expected(at));
    unexpected.map_or(Ok(()), |at| Err(format!("`{at}` would change")))
}

struct Audit<'a> {
    subject: Subject<'a>,
    site: &'a Site<'a>,
    new: &'a Value,
    /// By the name of their template.
    claims: HashMap<&'a str, Rc<ClaimSpec>>,
    catalog: &'a Catalog,
}

impl Audit<'_> {
    fn pod(&self, meanings: &[Meaning]) -> Result<(), String> {
        let site = self.site;
        self.added(&site.spec.key("tolerations"))?;
        let entries = self.added(&site.claims())?;
        let mut by_name: HashMap<&str, Vec<&Value>> = HashMap::new();
        entries
            .iter()
            .for_each(|entry| by_name.entry(entry.field("name").text()).or_default().push(entry));
        let (mut running, mut peak, mut owned) = (Totals::new(), Totals::new(), HashSet::new());
        let (mut rest, mut holders) = (meanings, HashMap::new());
        for (position, container) in site.containers.iter().enumerate() {
            let own;
            (own, rest) = rest.split_at(rest.partition_point(|(ask, _)| ask.container == position));
            let asked = self.asked(&container.resources, own)?;
            let references = if site.names_claims() {
                self.added(&container.resources.key("claims"))?
            } else {
                entries
            };
            let names: BTreeSet<&str> =
                references.iter().map(|it| it.field("name").text()).collect();
            let named = names.iter().filter_map(|name| by_name.get(name)).flatten().copied();
            let reached = self.reached(named, own)?;
            holders.extend(names.iter().map(|name| (*name, own)));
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
                if own.iter().any(|it| it.0.device.resource == device && is_shared_claim(it)) {
                    *needed = Total::default();
                }
                needed.add(&counts);
                let most = peak.entry(device).or_default();
                *most = needed.clone().max(std::mem::take(most));
            }
            if container.role != Role::Init {
                let is_exclusive = |name: &&str| {
                    by_name.get(name).is_none_or(|it| it[0].field("resourceClaimName").is_null())
                };
                if names.iter().any(|name| owned.contains(name) && is_exclusive(name)) {
                    return Err("two running containers would share devices".into());
                }
                owned.extend(names);
                running = at_once;
            }
        }
        let mut held = DeviceCounts::new();
        for entry in entries {
            let own = holders.get(entry.field("name").text()).copied().unwrap_or_default();
            for (device, counts) in self.reached([entry].into_iter(), own)? {
                held.entry(device).or_default().extend(counts);
            }
        }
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

    /// The device that a limit is named for.
    fn device(&self, resource: &str) -> Option<Device<'_>> {
        self.catalog.device(resource).or_else(|| SHARING.shares.replica(self.catalog, resource))
    }

    /// By resource name. Fails if one of them is still there, or anything else is not.
    fn asked(&self, resources: &DataPath, own: &[Meaning]) -> Result<DeviceCounts, String> {
        let (old, new) = (resources.get(self.subject.object), resources.get(self.new));
        let count = |name: &str, value| {
            Count::of(value).filter(|count| *count != Count::ZERO && self.device(name).is_some())
        };
        let is_metered = own.iter().any(|(_, it)| matches!(it.portion, Portion::Metered(_)));
        let stays = |(name, value): &(&String, _)| {
            count(name, *value).is_none() && !(is_metered && SHARING.hami.is_meter(name))
        };
        if !SIDES
            .iter()
            .all(|side| old.field(side).entries().filter(stays).eq(new.field(side).entries()))
        {
            return Err(format!("`{resources}` would keep a limit, or lose another"));
        }
        Ok(old
            .field("limits")
            .entries()
            .filter_map(|(name, value)| Some((name.clone(), vec![count(name, value)?])))
            .collect())
    }

    /// What pod claims give, under the names of the limits in `own`.
    fn reached<'v>(
        &self,
        entries: impl Iterator<Item = &'v Value>,
        own: &[Meaning],
    ) -> Result<DeviceCounts, String> {
        let mut reached = DeviceCounts::new();
        let mut add = |limit: Option<&Meaning>, count: Option<Count>| {
            let ((ask, _), count) =
                limit.zip(count).ok_or("a claim would ask for other devices")?;
            reached.entry(ask.device.resource.clone()).or_default().push(count);
            Ok::<_, String>(())
        };
        let is_named =
            |name: &str, (ask, _): &Meaning| name.contains(&format!("-{}-", ask.device.name));
        for entry in entries {
            if let Some(name) = entry.field("resourceClaimName").as_str() {
                let limit = own.iter().find(|it| is_shared_claim(it) && is_named(name, it));
                add(limit, Some(Count::Exact(1)))?;
                continue;
            }
            let name = entry.field("resourceClaimTemplateName").text();
            let claim = self.claims.get(name).ok_or("a claim would have no template")?;
            for request in claim.requests.iter() {
                let alternatives = &request.alternatives;
                let count = alternatives[0].written_count().filter(|_| {
                    alternatives.iter().all(|other| other.count == alternatives[0].count)
                });
                let stands_for = |limit: &&Meaning| self.serves(alternatives, limit);
                add(own.iter().filter(stands_for).max_by_key(|it| is_named(name, it)), count)?;
            }
        }
        Ok(reached)
    }

    /// Whether each selects the limit's kind of device, and takes as much of each as the limit did.
    fn serves(&self, alternatives: &[Alternative], (ask, allotment): &Meaning) -> bool {
        let resource = &ask.device.resource;
        let Some(named) = self.device(resource) else { return false };
        let device = allotment.device(&named);
        let class = self.subject.settings.claims.class(&device);
        let resources = self.site.containers[ask.container].resources.get(self.subject.object);
        let serves = |alternative: &Alternative| {
            let has = |selector: &String| {
                alternative.selectors.iter().any(|given| given.expression.shown() == selector)
            };
            alternative.class.shown() == class
                && device.selectors.iter().all(has)
                && sharing::takes(
                    alternative,
                    &allotment.portion,
                    resource,
                    resources.field("limits"),
                )
        };
        let is_renamed = || self.catalog.device(resource).is_none();
        (allotment.portion.is_shared() || !is_renamed()) && alternatives.iter().all(serves)
    }
}

fn is_shared_claim((_, allotment): &Meaning) -> bool {
    allotment.portion == Portion::SharedClaim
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
