//! `dangling-claim`: follows the names from a container to its pod, and on to a template or claim.

use serde_json::Value;

use super::definitions::Definition;
use super::pages::DANGLING_CLAIM;
use super::requests::{Devices, items};
use super::unknown::{self, literal};
use super::{Subject, invalid, shown};
use crate::migrate::{Site, sites};
use crate::model::{Data, DataPath, Problem, Severity};
use crate::text::{listing, nearest};

/// The keys by which an entry of `resourceClaims` names an object, each with that object's kind.
pub(super) const REFERENCES: [(&str, &str); 2] = [
    ("resourceClaimTemplateName", "ResourceClaimTemplate"),
    ("resourceClaimName", "ResourceClaim"),
];

pub(super) fn check(subject: Subject) -> Vec<Problem> {
    let mut problems = Vec::new();
    for site in sites(subject.object, subject.catalog) {
        let pod = Pod { subject, site: &site, spec: site.spec.get(subject.object) };
        problems.extend(invalid::check_pod(subject.object, &site, subject.settings.claims.version));
        problems.extend(pod.uses().filter_map(|(at, used)| pod.check_use(&at, used)));
        for (at, entry) in items(subject.object, &site.spec.key("resourceClaims")) {
            problems.extend(pod.check_used(&at, entry));
            problems.extend(Reference::of(entry).and_then(|to| pod.check_reference(&at, to)));
        }
    }
    problems
}

struct Pod<'a> {
    subject: Subject<'a>,
    site: &'a Site<'a>,
    spec: &'a Value,
}

#[derive(Clone, Copy)]
struct Reference<'a> {
    key: &'static str,
    kind: &'static str,
    name: &'a str,
}

impl<'a> Reference<'a> {
    fn of(entry: &'a Value) -> Option<Self> {
        let mut references = REFERENCES.into_iter();
        references.find_map(|(key, kind)| Some(Self { key, kind, name: entry[key].as_str()? }))
    }
}

impl<'a> Pod<'a> {
    /// The entries of every container's `resources.claims`.
    fn uses(&self) -> impl Iterator<Item = (DataPath, &'a Value)> {
        let containers = self.site.containers.iter();
        containers.flat_map(|each| items(self.subject.object, &each.resources.key("claims")))
    }

    fn namespace(&self) -> Option<&'a str> {
        namespace(self.site.holder.get(self.subject.object)).or(namespace(self.subject.object))
    }

    /// Whether the pod has this claim from further up, as the steps of an Argo workflow do.
    fn inherits(&self, name: &str) -> bool {
        let mut above = self.site.spec.clone();
        std::iter::from_fn(|| above.0.pop().map(|_| above.get(self.subject.object)))
            .flat_map(|holder| [holder, &holder["templateDefaults"]])
            .any(|holder| {
                holder["resourceClaims"].items().iter().any(|entry| entry["name"] == name)
            })
    }

    fn definitions(&self, to: Reference<'a>) -> &'a [Definition<'a>] {
        self.subject.definitions.nearest(to.kind, to.name, self.subject.bundle)
    }

    /// What an entry may stand for; nothing if that is not in the repository.
    fn targets(&self, entry: &'a Value) -> Vec<Devices<'a>> {
        let named = Reference::of(entry).map_or(&[][..], |to| self.definitions(to));
        let reachable = named.iter().filter(|found| self.may_reach(found));
        reachable.filter_map(|found| Devices::of(found.object)).collect()
    }

    fn may_reach(&self, found: &Definition) -> bool {
        self.namespace().zip(namespace(found.object)).is_none_or(|(own, other)| own == other)
    }

    fn check_use(&self, at: &DataPath, used: &Value) -> Option<Problem> {
        let (name, entries) = (literal(&used["name"])?, &self.spec["resourceClaims"]);
        if let Some(entry) = entries.items().iter().find(|entry| entry["name"] == name) {
            return self.check_request(at.key("request"), entry, literal(&used["request"])?);
        }
        if unknown::hides_names(entries) || unknown::is_open(self.spec) || self.inherits(name) {
            return None;
        }
        let names = entries.items().iter().map(|entry| entry["name"].text());
        let help = nearest(name, names).map_or_else(
            || "add it there, with a `resourceClaimTemplateName`".into(),
            |meant| format!("did you mean {}?", shown(meant)),
        );
        let message = format!("the pod's `resourceClaims` has no claim {}", shown(name));
        Some(Problem::new(&DANGLING_CLAIM, at.key("name"), message, help))
    }

    fn check_request(&self, at: DataPath, entry: &'a Value, request: &str) -> Option<Problem> {
        if let Some((parent, _)) = request.split_once('/') {
            let message = format!("a container cannot name the alternative {}", shown(request));
            let help = format!("name the whole request, {}", shown(parent));
            return Some(Problem::new(&DANGLING_CLAIM, at, message, help));
        }
        let targets = self.targets(entry);
        let may_have = |devices: &Devices| {
            devices.requests.iter().any(|known| known.name == request)
                || unknown::is_open(devices.value)
                || unknown::hides_names(&devices.value["requests"])
        };
        let known = &targets.first().filter(|_| !targets.iter().any(may_have))?.requests;
        let to = Reference::of(entry)?;
        let message = format!(
            "{} {} has no request {}: the pod would start without these devices",
            to.kind,
            shown(to.name),
            shown(request)
        );
        let names = known.iter().map(|known| shown(known.name));
        let help = listing(names.chain(["no `request`, for the whole claim".into()]), "or");
        Some(Problem::new(&DANGLING_CLAIM, at, message, format!("write {help}")))
    }

    fn check_used(&self, at: &DataPath, entry: &'a Value) -> Option<Problem> {
        let name = literal(&entry["name"])?;
        if self.uses().any(|(_, used)| used["name"] == name)
            || self.may_hide_uses()
            || self.inherits(name)
        {
            return None;
        }
        let Subject { definitions, bundle, catalog, settings, .. } = self.subject;
        let targets = self.targets(entry);
        let mut classes = targets.iter().flat_map(Devices::alternatives).map(|each| each.class());
        let is_accelerator = targets.is_empty()
            || classes
                .any(|class| definitions.accelerator(class, bundle, catalog, settings).is_some());
        let message = format!(
            "no container uses the claim {}, so its devices are allocated for nothing",
            shown(name)
        );
        let help = "list it in a container's `resources.claims`, or remove it";
        let severity = if is_accelerator { Severity::Error } else { Severity::Warning };
        Some(Problem { severity, ..Problem::new(&DANGLING_CLAIM, at.key("name"), message, help) })
    }

    fn may_hide_uses(&self) -> bool {
        let object = self.subject.object;
        let hides = |at: &DataPath| unknown::is_open(at.get(object));
        self.site.containers.is_empty()
            || hides(&self.site.spec)
            || hides(&self.site.spec.key("initContainers"))
            || self.site.containers.iter().any(|container| {
                hides(&container.at)
                    || hides(&container.resources)
                    || unknown::hides_names(&container.resources.get(object)["claims"])
            })
    }

    fn check_reference(&self, at: &DataPath, to: Reference<'a>) -> Option<Problem> {
        let (severity, message, help) = match self.definitions(to) {
            _ if unknown::is_in_name(to.name) => return None,
            [] => self.misnamed(to)?,
            nearest => self.misplaced(to, nearest)?,
        };
        Some(Problem { severity, ..Problem::new(&DANGLING_CLAIM, at.key(to.key), message, help) })
    }

    fn misplaced(&self, to: Reference<'a>, nearest: &[Definition]) -> Option<Verdict> {
        let (own, subject) = (self.namespace()?, format!("{} {}", to.kind, shown(to.name)));
        let help = String::from("put the two in the same namespace");
        let all = self.subject.definitions.named(to.kind, to.name);
        let is_with_pod = |found: &Definition| namespace(found.object) == Some(own);
        let first = nearest[0];
        match namespace(first.object) {
            _ if nearest.iter().chain(all).any(is_with_pod) => None,
            Some(other) if !all.iter().any(|found| self.may_reach(found)) => {
                let (other, own) = (shown(other), shown(own));
                let message =
                    format!("{subject} is in the namespace {other}, and the pod in {own}");
                Some((Severity::Error, message, help))
            }
            None if first.bundle == self.subject.bundle
                && first.object["metadata"]["namespace"].is_null()
                && own != "default" =>
            {
                let message =
                    format!("{subject} names no namespace, and the pod is in {}", shown(own));
                Some((Severity::Warning, message, help))
            }
            _ => None,
        }
    }

    /// Only what is applied with the pod can show a mistake: the object may come from elsewhere.
    fn misnamed(&self, to: Reference<'a>) -> Option<Verdict> {
        let beside = |kind| self.subject.definitions.in_bundle(self.subject.bundle, kind);
        if beside(to.kind).any(|found| unknown::is_in_name(found.name())) {
            return None;
        }
        let (key, kind) = REFERENCES.into_iter().find(|(key, _)| *key != to.key)?;
        let name = shown(to.name);
        if beside(kind).any(|found| found.name() == to.name) {
            let message = format!("{name} is a {kind}, not a {}", to.kind);
            return Some((Severity::Error, message, format!("name it with `{key}`")));
        }
        let is_close = |other: &&str| {
            other.len().abs_diff(to.name.len()) <= 2
                && strsim::damerau_levenshtein(other, to.name) <= 2
        };
        let meant = beside(to.kind).map(Data::name).find(is_close)?;
        let message = format!("the repository has no {} {name}", to.kind);
        Some((Severity::Warning, message, format!("did you mean {}?", shown(meant))))
    }
}

/// With its message and its help.
type Verdict = (Severity, String, String);

fn namespace(object: &Value) -> Option<&str> {
    literal(&object["metadata"]["namespace"])
}
