//! `dangling-claim`: follows the names from a container to its pod, and on to a template or claim.

use std::collections::{HashMap, HashSet};

use super::input::RuleInput;
use super::invalid;
use super::namesakes::{AllRequests, Group, Namesakes};
use super::pages::DANGLING_CLAIM;
use super::wording::{MAX_SUGGESTIONS, shown};
use crate::catalog::drivers;
use crate::dra::{ClaimReference, Field};
use crate::migrate::{Site, sites};
use crate::model::{Data, DataPath, Problem, Severity};
use crate::text::{listing, nearest};

pub(super) fn check<'a>(input: &'a RuleInput<'a>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for site in sites(input.object.value, input.catalog) {
        let entries = input.object.descend(&site.spec).key("resourceClaims");
        let lists =
            site.containers.iter().map(|it| input.object.descend(&it.resources).key("claims"));
        let lists: Vec<Field> = lists.collect();
        problems.extend(invalid::check_pod(
            &input.object,
            &entries,
            &lists,
            input.settings.claims.version,
        ));
        let pod = PodClaims::new(input, &site, &entries, &lists);
        problems.extend(lists.iter().flat_map(Field::items).filter_map(|it| pod.check_use(&it)));
        for entry in &pod.entries {
            problems.extend(pod.check_used(entry));
            problems.extend(ClaimReference::of(entry).and_then(|to| pod.check_reference(&to)));
        }
    }
    problems
}

struct PodClaims<'a> {
    input: &'a RuleInput<'a>,
    namespace: Option<&'a str>,
    /// The items of `resourceClaims`, and the position of the first with each name.
    entries: Vec<Field<'a>>,
    positions: HashMap<&'a str, usize>,
    hides_entries: bool,
    /// The names in every container's `resources.claims`.
    used: HashSet<&'a str>,
    hides_uses: bool,
    /// The claims that it has from further up, as the steps of an Argo workflow do.
    inherited: HashSet<&'a str>,
}

impl<'a> PodClaims<'a> {
    fn new(input: &'a RuleInput<'a>, site: &Site, entries: &Field<'a>, uses: &[Field<'a>]) -> Self {
        let object = &input.object;
        let names = |list: &'a serde_json::Value| list.items().iter().map(|it| it["name"].text());
        let hides_names = |list: &Field| {
            list.is_open() || list.items().iter().any(|item| item.key("name").is_pending())
        };
        let spec = object.descend(&site.spec);
        let mut above = site.spec.clone();
        let holders = std::iter::from_fn(|| above.0.pop().map(|_| above.get(object.value)));
        let namespace = |holder: &Field<'a>| holder.keys("metadata.namespace").literal();
        Self {
            input,
            namespace: namespace(&object.descend(&site.holder)).or_else(|| namespace(object)),
            entries: entries.items(),
            positions: names(entries.value).enumerate().rev().map(|(at, it)| (it, at)).collect(),
            hides_entries: hides_names(entries),
            used: uses.iter().flat_map(|list| names(list.value)).collect(),
            hides_uses: uses.is_empty()
                || ["containers", "initContainers"].iter().any(|key| spec.key(key).is_open())
                || uses.iter().any(hides_names),
            inherited: holders
                .flat_map(|holder| [holder, &holder["templateDefaults"]])
                .flat_map(|holder| names(&holder["resourceClaims"]))
                .collect(),
        }
    }

    /// What the claims that an entry may stand for ask for; nothing if the repository has none.
    fn requests_of(&self, entry: &Field) -> Vec<&'a AllRequests> {
        let RuleInput { definitions, bundle, .. } = *self.input;
        let named = ClaimReference::of(entry).and_then(|to| definitions.referred_to(&to, bundle));
        let reachable = named.into_iter().flat_map(|named| named.reachable_from(self.namespace));
        reachable.map(Group::requests).collect()
    }

    fn check_use(&self, used: &Field) -> Option<Problem> {
        let name = used.key("name").literal()?;
        if let Some(&position) = self.positions.get(name) {
            return self.check_request(&used.key("request"), &self.entries[position]);
        }
        if self.hides_entries || self.inherited.contains(name) {
            return None;
        }
        let names = self.entries.iter().take(MAX_SUGGESTIONS).map(|it| it.value["name"].text());
        let help = nearest(name, names).map_or_else(
            || "add it there, with a `resourceClaimTemplateName`".into(),
            |meant| format!("did you mean {}?", shown(meant)),
        );
        let message = format!("the pod's `resourceClaims` has no claim {}", shown(name));
        Some(dangling(Severity::Error, used.at.key("name"), message, help))
    }

    fn check_request(&self, field: &Field, entry: &Field) -> Option<Problem> {
        let (request, at) = (field.literal()?, field.at.clone());
        if let Some((parent, _)) = request.split_once('/') {
            let message = format!("a container cannot name the alternative {}", shown(request));
            let help = format!("name the whole request, {}", shown(parent));
            return Some(dangling(Severity::Error, at, message, help));
        }
        let targets = self.requests_of(entry);
        let may_have = |all: &&AllRequests| all.hides_names || all.names.contains(request);
        let known = &targets.first().filter(|_| !targets.iter().any(may_have))?.names;
        let message = format!(
            "{} has no request {}: the pod would start without these devices",
            describe(&ClaimReference::of(entry)?),
            shown(request)
        );
        let names = known.iter().take(MAX_SUGGESTIONS).map(|name| shown(name));
        let help = listing(names.chain(["no `request`, for the whole claim".into()]), "or");
        Some(dangling(Severity::Error, at, message, format!("write {help}")))
    }

    fn check_used(&self, entry: &Field) -> Option<Problem> {
        let name = entry.key("name").literal()?;
        if self.used.contains(name) || self.hides_uses || self.inherited.contains(name) {
            return None;
        }
        let severity = self.severity_if_unused(name, entry)?;
        let message = format!(
            "no container uses the claim {}, so its devices are allocated for nothing",
            shown(name)
        );
        let help = "list it in a container's `resources.claims`, or remove it";
        Some(dangling(severity, entry.at.key("name"), message, help.into()))
    }

    /// `None` for what may serve the pod as a whole, as a NIC does.
    fn severity_if_unused(&self, name: &str, entry: &Field) -> Option<Severity> {
        let (input, targets) = (self.input, self.requests_of(entry));
        let classes = || targets.iter().flat_map(|all| all.classes.iter().take(MAX_SUGGESTIONS));
        if classes().any(|class| input.accelerator(class).is_some()) {
            return Some(Severity::Error);
        }
        let target = ClaimReference::of(entry).map_or("", |to| to.name.value.text());
        let names: Vec<&str> =
            [name, target].into_iter().chain(classes().map(|it| &**it)).collect();
        let is_for_containers = input.suggests_accelerator(&names.join("."))
            || input.definitions.channels.contains(target)
            || classes().any(|class| drivers::class(class).is_some());
        let severity = if targets.is_empty() { Severity::Error } else { Severity::Warning };
        is_for_containers.then_some(severity)
    }

    fn check_reference(&self, to: &ClaimReference) -> Option<Problem> {
        let name = to.name.literal()?;
        let definitions = self.input.definitions;
        if to.kind == "ResourceClaimTemplate" && definitions.channels.contains(name) {
            return None;
        }
        match definitions.referred_to(to, self.input.bundle) {
            Some(nearest) => self.misplaced(to, name, nearest),
            None => self.misnamed(to, name),
        }
    }

    fn misplaced(&self, to: &ClaimReference, name: &str, nearest: &Namesakes) -> Option<Problem> {
        let (own, first) = (self.namespace?, nearest.all.members[0]);
        let all = self.input.definitions.named(to.kind, name, None)?;
        let (severity, state) = match first.namespace {
            _ if all.in_namespace(Some(own)).is_some() => return None,
            Some(other) if all.in_namespace(None).is_none() => {
                let other = shown(other);
                (Severity::Error, format!("is in the namespace {other}, and the pod in"))
            }
            None if first.bundle == self.input.bundle && own != "default" => {
                let written = first.object.root().keys("metadata.namespace");
                if !written.value.is_null() || written.is_pending() {
                    return None;
                }
                (Severity::Warning, "names no namespace, and the pod is in".into())
            }
            _ => return None,
        };
        let message = format!("{} {state} {}", describe(to), shown(own));
        let help = "put the two in the same namespace";
        Some(dangling(severity, to.name.at.clone(), message, help.into()))
    }

    /// The object may be kept outside the repository, so only a likely slip is reported: the name
    /// fits, or nearly fits, something that is applied with the pod.
    fn misnamed(&self, to: &ClaimReference, name: &str) -> Option<Problem> {
        let (definitions, bundle) = (self.input.definitions, Some(self.input.bundle));
        let beside = definitions.of_kind(to.kind, bundle);
        if beside.is_some_and(|names| names.hides_names) {
            return None;
        }
        let at = to.name.at.clone();
        let (key, kind) = ClaimReference::KEYS.into_iter().find(|(_, kind)| *kind != to.kind)?;
        if definitions.named(kind, name, bundle).is_some() {
            let message = format!("{} is a {kind}, not a {}", shown(name), to.kind);
            return Some(dangling(Severity::Error, at, message, format!("name it with `{key}`")));
        }
        let help = format!("did you mean {}?", shown(beside?.misspelt_as(name)?));
        Some(dangling(
            Severity::Warning,
            at,
            format!("the repository has no {}", describe(to)),
            help,
        ))
    }
}

fn describe(to: &ClaimReference) -> String {
    format!("{} {}", to.kind, shown(to.name.value.text()))
}

fn dangling(severity: Severity, at: DataPath, message: String, help: String) -> Problem {
    Problem { severity, ..Problem::new(&DANGLING_CLAIM, at, message, help) }
}
