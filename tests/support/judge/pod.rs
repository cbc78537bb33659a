//! Checks one pod's new claims against its old limits, then takes both away.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::super::objects::{items, text};
use super::demand::{self, Demand};
use super::{Judge, Verdict};

/// Containers that run together. Places are JSON pointers into the object.
pub struct Pod {
    root: String,
    containers: Vec<Container>,
}

struct Container {
    resources: String,
    /// An init container that has finished before the others start.
    finishes_first: bool,
}

/// A pod claim and one of its requests.
type Slot = (String, String);

/// Finds pods by their `resources` blocks, so that kinds without a pod spec are judged too.
pub fn find(object: &Value) -> Vec<Pod> {
    let mut pods = BTreeMap::new();
    visit(object, &mut Vec::new(), &mut pods);
    pods.into_iter().map(|(root, containers)| Pod { root, containers }).collect()
}

fn visit(node: &Value, path: &mut Vec<String>, pods: &mut BTreeMap<String, Vec<Container>>) {
    let pointer = |keys: &[String]| keys.iter().map(|key| format!("/{key}")).collect::<String>();
    for key in ["resources", "resourcesPerNode"].into_iter().filter(|key| node[key].is_object()) {
        let keys: Vec<_> = path.iter().map(String::as_str).collect();
        let depth_in_pod = match keys[..] {
            [.., "containerSet", "containers", _] => 3,
            [.., "containers" | "initContainers" | "sidecars", _] => 2,
            [.., "container" | "script" | "runner"] | [.., "predictor", _] => 1,
            _ => 0,
        };
        pods.entry(pointer(&path[..path.len() - depth_in_pod])).or_default().push(Container {
            resources: format!("{}/{key}", pointer(path)),
            finishes_first: matches!(keys[..], [.., "initContainers", _])
                && node["restartPolicy"] != "Always",
        });
    }
    let fields = node.as_object().into_iter().flatten();
    let fields = fields.map(|(key, child)| (key.replace('~', "~0").replace('/', "~1"), child));
    let entries = items(node).iter().enumerate().map(|(index, child)| (index.to_string(), child));
    for (key, child) in fields.chain(entries) {
        path.push(key);
        visit(child, path, pods);
        path.pop();
    }
}

/// One object before and after, with the templates and claims of its namespace.
pub struct Pair<'a> {
    pub judge: &'a Judge,
    pub templates: Vec<&'a Value>,
    pub old: Value,
    pub new: Value,
}

impl Pair<'_> {
    /// After this the two objects are equal in this pod, unless something else changed.
    pub fn undo_migration(&mut self, pod: &Pod, verdict: &mut Verdict) -> Result<(), String> {
        let claims = self.take_added(&format!("{}/resourceClaims", pod.root), |_| true);
        let implicit = self.take_added(&format!("{}/draResources", pod.root), |_| true);
        let slots = self.slots(claims.iter().chain(&implicit))?;
        let mut taken = BTreeSet::new();
        let (mut migrated, mut left) = (0, 0);
        let mut held = self.held(pod);
        let named = claims.iter().chain(&implicit).filter(|it| it["resourceClaimName"].is_string());
        let common: BTreeSet<String> = named.map(claim_name).collect();
        // All containers of a pod have one share between them, if it is a claim that others name too.
        for (_, demand) in slots.iter().filter(|((claim, _), _)| common.contains(claim)) {
            held.extend(demand.clone());
        }

        for container in &pod.containers {
            let place = &container.resources;
            let mut uses = self.take_added(&format!("{place}/claims"), |_| true);
            uses.extend(implicit.iter().cloned());
            let [wanted, kept] =
                [&self.old, &self.new].map(|object| self.judge.legacy_demand(at(object, place)));
            self.strip_limits(place, uses.is_empty());
            if uses.is_empty() && kept == wanted {
                left += usize::from(!wanted.is_empty());
                continue;
            }
            let reached = reached(&uses, &slots)?;
            let got = demand::sum(reached.iter().map(|slot| &slots[slot]));
            if !kept.is_empty() || !satisfies(&got, &wanted, container) {
                return Err(format!("{place} asked for {wanted:?}, now has {got:?} + {kept:?}"));
            }
            if !container.finishes_first
                && !reached.into_iter().all(|slot| common.contains(&slot.0) || taken.insert(slot))
            {
                return Err(format!("{place} shares devices with a container that runs beside it"));
            }
            migrated += 1;
        }

        if migrated > 0 || !slots.is_empty() {
            let holds = demand::sum(slots.values());
            if left > 0 {
                return Err(format!("{} mixes limits and claims", pod.root));
            } else if holds != held {
                return Err(format!("{} held {held:?}, now holds {holds:?}", pod.root));
            }
            let judge = self.judge;
            self.take_added(&format!("{}/tolerations", pod.root), |toleration| {
                judge.device(&text(&toleration["key"])).is_some()
            });
        }
        verdict.migrated += migrated;
        verdict.left += left;
        Ok(())
    }

    /// Removes and returns the new entries of a list that pass a test.
    fn take_added(&mut self, list: &str, test: impl Fn(&Value) -> bool) -> Vec<Value> {
        let old = items(at(&self.old, list));
        // An Argo template's list replaces the workflow's, so it has to repeat those entries.
        let outer = list.rsplit_once("/templates/").and_then(|(workflow, rest)| {
            Some(at(&self.old, &format!("{workflow}/{}", rest.split_once('/')?.1)))
        });
        let inherited = outer.filter(|_| old.is_empty()).map_or(&[][..], items);
        let Some(Value::Array(new)) = self.new.pointer_mut(list) else { return Vec::new() };
        let added: Vec<_> = new
            .extract_if(.., |entry| {
                !old.contains(entry) && !inherited.contains(entry) && test(entry)
            })
            .collect();
        if !added.is_empty() && !inherited.is_empty() {
            // Leaves a mark for the comparison unless every inherited entry was repeated.
            *new = if new == inherited { Vec::new() } else { vec![Value::Null] };
        }
        added
    }

    fn strip_limits(&mut self, place: &str, only_zero: bool) {
        for object in [&mut self.old, &mut self.new] {
            if let Some(resources) = object.pointer_mut(place) {
                self.judge.strip_limits(resources, only_zero);
            }
        }
    }

    fn slots<'v>(
        &self,
        claims: impl Iterator<Item = &'v Value>,
    ) -> Result<BTreeMap<Slot, Demand>, String> {
        let (mut slots, mut names) = (BTreeMap::new(), BTreeSet::new());
        for claim in claims {
            let (name, (kind, wanted)) = (claim_name(claim), reference(claim));
            if !names.insert(name.clone()) {
                return Err(format!("two pod claims are named {name}"));
            }
            let template = self
                .templates
                .iter()
                .find(|t| t["kind"] == kind && t["metadata"]["name"] == *wanted);
            let template =
                template.ok_or(format!("claim {name} names {wanted}, not in its namespace"))?;
            for (request, demand) in demand::requests(template, self.judge)? {
                slots.insert((name.clone(), request), demand);
            }
        }
        Ok(slots)
    }

    /// What the old pod cost: its running containers together, or its largest init container.
    fn held(&self, pod: &Pod) -> Demand {
        let demands = |finishes_first: bool| -> Vec<Demand> {
            let chosen = pod.containers.iter().filter(|c| c.finishes_first == finishes_first);
            chosen.map(|c| self.judge.legacy_demand(at(&self.old, &c.resources))).collect()
        };
        let mut held = demand::sum(&demands(false));
        for (device, count) in demands(true).into_iter().flatten() {
            let most = held.entry(device).or_default();
            *most = count.max(*most);
        }
        held
    }
}

fn at<'a>(object: &'a Value, pointer: &str) -> &'a Value {
    object.pointer(pointer).unwrap_or(&Value::Null)
}

/// A NIMService's entries have no name of their own.
fn claim_name(claim: &Value) -> String {
    text(claim.get("name").unwrap_or(reference(claim).1))
}

/// The kind and the name of what a pod's claim names.
fn reference(claim: &Value) -> (&'static str, &Value) {
    match claim.get("resourceClaimName") {
        Some(name) => ("ResourceClaim", name),
        None => ("ResourceClaimTemplate", &claim["resourceClaimTemplateName"]),
    }
}

fn reached(uses: &[Value], slots: &BTreeMap<Slot, Demand>) -> Result<BTreeSet<Slot>, String> {
    let mut reached = BTreeSet::new();
    for used in uses {
        let (count, name) = (reached.len(), claim_name(used));
        let named = slots.keys().filter(|(claim, request)| {
            *claim == name && used.get("request").is_none_or(|only| only == request)
        });
        reached.extend(named.cloned());
        if reached.len() == count {
            return Err(format!("the container claim {used} names no new request, or one twice"));
        }
    }
    Ok(reached)
}

/// An init container borrows whole claims of later containers, so it may see more than it had.
fn satisfies(got: &Demand, wanted: &Demand, container: &Container) -> bool {
    got == wanted
        || container.finishes_first
            && got.keys().eq(wanted.keys())
            && wanted.iter().all(|(device, count)| got[device] >= *count)
}
