//! What an apply would do to the objects that the cluster has already.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;
use serde_json::{Value, json};

use super::contents::DeclaredWorkload;
use crate::catalog::{Catalog, nics};
use crate::cluster::activity::{Activity, FieldManager, LiveLimit, LiveWorkload};
use crate::cluster::together::PlannedWorkload;
use crate::text::{listing, shell_word};

/// The managers that remove a field once the manifest no longer has it. Helm 3 does so without a
/// server-side apply.
const DEPLOYERS: [&str; 5] =
    ["kubectl", "helm", "helm-controller", "kustomize-controller", "argocd-controller"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    SurvivingLimit,
    Immutable,
    StopsFirst,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Notice {
    pub topic: Topic,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    pub message: String,
    /// For a POSIX shell.
    pub command: Option<String>,
}

pub struct LiveObjects<'a> {
    by_name: HashMap<(&'a str, &'a str), Vec<&'a LiveWorkload>>,
    catalog: &'a Catalog,
    /// The flags that point kubectl at this cluster.
    kubectl_flags: &'a [String],
}

impl<'a> LiveObjects<'a> {
    pub fn new(activity: &'a Activity, catalog: &'a Catalog, kubectl_flags: &'a [String]) -> Self {
        let bare_pods = activity.pods.iter().filter_map(|pod| pod.bare.as_deref());
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for live in activity.workloads.iter().chain(bare_pods) {
            by_name.entry((live.kind, &*live.name)).or_default().push(live);
        }
        Self { by_name, catalog, kubectl_flags }
    }

    /// Completes a workload from its live object, and says what to expect of the apply.
    pub fn meet(&self, workload: &mut DeclaredWorkload) -> Vec<Notice> {
        let mut notices = Vec::new();
        if let Some(live) = self.find(workload) {
            let is_dropped = |limit: &&LiveLimit| {
                let is_kept = workload.limits.iter().any(|(container, resource)| {
                    *container == limit.container && *resource == limit.resource
                });
                !is_kept
                    && (self.is_accelerator(&limit.resource)
                        || nics::looks_like_nic(&limit.resource))
            };
            let dropped = Vec::from_iter(live.limits.iter().filter(is_dropped));
            let planned = &mut workload.planned;
            planned.namespace = Some(live.namespace.clone());
            for replicas in planned.groups.iter_mut().map(|group| &mut group.replicas) {
                if live.is_finished {
                    // It runs again only if it has to be made anew.
                    (replicas.least, replicas.expected) =
                        (0, if dropped.is_empty() { 0 } else { replicas.expected });
                } else if let Some(count) = live.replicas.filter(|_| replicas.follows_live) {
                    (replicas.least, replicas.expected) = (replicas.least.min(count), count);
                }
            }
            notices.extend(match live.kind {
                _ if dropped.is_empty() => None,
                "Job" | "Pod" => Some(self.immutable(planned, live)),
                _ => self.surviving(planned, live, dropped),
            });
        }
        if workload.built_in.is_some_and(|it| it.kind == "StatefulSet")
            && !workload.limits.iter().any(|(_, resource)| self.is_accelerator(resource))
        {
            let message = "stops each pod before its replacement is placed, so one that has to wait is a \
                           replica less; after a rollback, delete that pod by hand";
            notices.push(notice(Topic::StopsFirst, &workload.planned, message.into(), None));
        }
        notices
    }

    fn is_accelerator(&self, resource: &str) -> bool {
        self.catalog.resource(resource).is_some()
    }

    fn find(&self, workload: &DeclaredWorkload) -> Option<&'a LiveWorkload> {
        let planned = &workload.planned;
        let is_known =
            workload.has_fixed_name && (workload.built_in.is_some() || planned.kind == "Pod");
        let namesakes = self.by_name.get(&(&*planned.kind, &*planned.name)).filter(|_| is_known)?;
        let namespace = planned.namespace_among(namesakes.iter().map(|live| &*live.namespace))?;
        namesakes.iter().find(|live| live.namespace == namespace).copied()
    }

    fn immutable(&self, planned: &PlannedWorkload, live: &LiveWorkload) -> Notice {
        let message = "exists with a limit and cannot be changed, so the apply would fail; \
                       once its work is done, delete it";
        notice(Topic::Immutable, planned, message.into(), Some(self.kubectl("delete", live, &[])))
    }

    fn surviving(
        &self,
        planned: &PlannedWorkload,
        live: &LiveWorkload,
        dropped: Vec<&LiveLimit>,
    ) -> Option<Notice> {
        let causes = Vec::from_iter(
            dropped.iter().filter_map(|it| Some((&it.resource, why_it_survives(it, live)?))),
        );
        let (_, cause) = causes.first()?;
        let resources =
            listing(BTreeSet::from_iter(causes.iter().map(|(resource, _)| resource)), "and");
        let message = format!(
            "would keep its limit for {resources} beside the claim, because {cause}; \
             right after the apply, remove it"
        );
        let command =
            self.kubectl("patch", live, &["--patch", &removal(live, &dropped).to_string()]);
        Some(notice(Topic::SurvivingLimit, planned, message, Some(command)))
    }

    fn kubectl(&self, verb: &str, live: &LiveWorkload, rest: &[&str]) -> String {
        let object = format!("{}/{}", live.kind.to_lowercase(), live.name);
        let flags = self.kubectl_flags.iter().map(String::as_str);
        let words = ["kubectl"].into_iter().chain(flags).chain([
            verb,
            &object,
            "--namespace",
            &live.namespace,
        ]);
        words.chain(rest.iter().copied()).map(shell_word).collect::<Vec<_>>().join(" ")
    }
}

fn notice(
    topic: Topic,
    planned: &PlannedWorkload,
    message: String,
    command: Option<String>,
) -> Notice {
    let PlannedWorkload { kind, name, namespace, .. } = planned;
    let (kind, name, namespace) = (kind.clone(), name.clone(), namespace.clone());
    Notice { topic, kind, namespace, name, message: format!("{planned} {message}"), command }
}

/// A client-side apply removes what the last one wrote, and a server-side apply what no other manager
/// owns. The next apply is taken to be like the last.
fn why_it_survives(limit: &LiveLimit, live: &LiveWorkload) -> Option<String> {
    let is_deployer = |it: &FieldManager| {
        DEPLOYERS.contains(&&*it.name) && (it.is_server_side || it.name.starts_with("helm"))
    };
    let is_client_side = limit.was_applied && !live.managers.iter().any(is_deployer);
    // A server-side apply takes over the fields of the client-side one before it.
    let is_taken_over =
        |it: &FieldManager| limit.was_applied && it.name == "kubectl-client-side-apply";
    let owners = Vec::from_iter(limit.owners.iter().map(|owner| &live.managers[*owner]));
    let mut others = owners.clone();
    others.retain(|it| !is_taken_over(it) && (it.is_server_side || !is_client_side));
    if let Some(own) = others.iter().position(|it| is_deployer(it) && !is_client_side) {
        others.remove(own);
    }
    match others.first() {
        Some(owner) if owner.name == "kubectl-create" => {
            Some("it was made with `kubectl create`".into())
        }
        Some(owner) => Some(format!("the field manager `{}` owns that field", owner.name)),
        None if !owners.is_empty() || limit.was_applied || live.is_of_helm => None,
        None => {
            Some("no apply is on record as having written it, as after `kubectl create`".into())
        }
    }
}

/// A strategic merge patch, which finds containers by name and can be run twice.
fn removal(live: &LiveWorkload, limits: &[&LiveLimit]) -> Value {
    let mut spec = serde_json::Map::new();
    for of_list in limits.chunk_by(|a, b| a.list == b.list) {
        let containers = of_list.chunk_by(|a, b| a.container == b.container).map(|limits| {
            let mut container = json!({"name": limits[0].container});
            limits
                .iter()
                .for_each(|it| container["resources"][it.side][&it.resource] = Value::Null);
            container
        });
        spec.insert(of_list[0].list.to_owned(), containers.collect());
    }
    live.pod_spec.rsplit('.').fold(spec.into(), |inner, key| json!({key: inner}))
}
