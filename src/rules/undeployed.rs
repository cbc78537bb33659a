//! `dangling-claim` for a claim or template that is in the repository, and does not reach its pod.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::definitions::Definitions;
use super::faults::{self, ObjectFault};
use super::namesakes::Definition;
use super::pages::DANGLING_CLAIM;
use super::references::PodReference;
use super::wording::shown;
use crate::deploy::Release;
use crate::dra::{self, ClaimReference, Generated};
use crate::migrate::hazards::{Clusters, Overlap};
use crate::model::{Data, DataPath, Finding, Location, Presence, Problem, Rollout, Severity};
use crate::render::Bundle;
use crate::sources::Sources;
use crate::text::Span;

/// A pod's need for an object.
struct Dependence<'a> {
    kind: &'a str,
    name: &'a str,
    namespace: Option<&'a str>,
    /// The file of the pod, and the path of its bundle.
    file: &'a Path,
    bundle: &'a Path,
}

/// Why a pod does not get one object of the right name. The most telling comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Absence {
    WaitsForPod,
    LeftOut,
    InOtherCluster,
    /// It was deployed before the change.
    Dropped,
    /// It goes with a workload that no deployer is seen to apply.
    Unseen,
}

pub struct DeploymentCheck<'a> {
    pub sources: &'a Sources<'a>,
    pub bundles: &'a [Bundle],
    pub definitions: &'a Definitions<'a>,
    pub references: &'a [PodReference<'a>],
    /// If there is an earlier revision, only what takes it to see is reported.
    pub before: Option<&'a Rollout>,
}

impl<'a> DeploymentCheck<'a> {
    pub fn check(&self) -> Vec<Finding> {
        let repository = self.sources.context.repository;
        if self.rollout().deployed.is_empty() {
            return Vec::new();
        }
        let rendered = Vec::from_iter(self.references.iter().filter_map(|it| self.of_pod(it)));
        let seen = HashSet::<_>::from_iter(rendered.iter().map(|(it, _)| (it.bundle, it.name)));
        let mut written = Vec::from_iter(self.sources.deployers.releases.iter().flat_map(in_text));
        written.retain(|(it, ..)| !seen.contains(&(it.bundle, it.name)));
        let all = rendered.iter().map(|it| &it.0).chain(written.iter().map(|it| &it.0));
        let named_in = HashSet::from_iter(all.filter_map(|it| Some((it.file.parent()?, it.name))));

        let faults = rendered.iter().filter_map(|(dependence, reference)| {
            let (problem, target) = self.problem(dependence, &named_in)?;
            let problem = Problem { at: reference.to.name.at.clone(), ..problem };
            let other = Some((target.object, DataPath::ROOT.keys("metadata.name"), "it is here"));
            Some(ObjectFault { other, ..ObjectFault::new(reference.workload, problem) })
        });
        let mut findings = faults::findings(repository, faults.collect());
        for (dependence, location, extent) in &written {
            let found = self.problem(dependence, &named_in);
            let found = found.filter(|_| repository.in_scope(&location.path));
            findings.extend(found.map(|(it, _)| it.found_at(location.clone()).within(*extent)));
        }
        findings
    }

    fn rollout(&self) -> &'a Rollout {
        &self.sources.deployers.rollout
    }

    /// `None` if the name is not known.
    fn of_pod(&self, it: &'a PodReference<'a>) -> Option<(Dependence<'a>, &'a PodReference<'a>)> {
        let dependence = Dependence {
            kind: it.to.kind,
            name: it.to.name.literal()?,
            namespace: it.workload.root().keys("metadata.namespace").literal(),
            file: &it.workload.path,
            bundle: &self.bundles[it.bundle].path,
        };
        Some((dependence, it))
    }

    /// `named_in` has each name with the folders of the pods that use it.
    fn problem(
        &self,
        pod: &Dependence<'a>,
        named_in: &HashSet<(&Path, &str)>,
    ) -> Option<(Problem, &'a Definition<'a>)> {
        if [pod.file, pod.bundle].iter().any(|it| self.rollout().presence(it) != Presence::Deployed)
        {
            return None;
        }
        let groups =
            self.definitions.named(pod.kind, pod.name, None)?.reachable_from(pod.namespace);
        let targets = groups.into_iter().flat_map(|group| &group.members);
        let absences = targets.map(|target| Some((self.absence(pod, target, named_in)?, target)));
        let absences: Vec<_> = absences.collect::<Option<_>>()?;
        let (absence, target) = absences.into_iter().min_by_key(|(absence, _)| *absence)?;
        if self.before.is_some() && absence != Absence::Dropped {
            return None;
        }
        let is_certain = match absence {
            Absence::WaitsForPod | Absence::Dropped => true,
            // A person's own may well be applied by hand.
            Absence::LeftOut | Absence::InOtherCluster => self.is_generated(target),
            Absence::Unseen => false,
        };
        let file = self.sources.context.repository.display(&target.object.path);
        let (state, step) = absence.wording();
        let message = format!("{} {} is in {}, {state}", pod.kind, shown(pod.name), file.display());
        let problem = Problem::new(&DANGLING_CLAIM, DataPath::ROOT, message, step);
        let severity = if is_certain { Severity::Error } else { Severity::Warning };
        Some((Problem { severity, ..problem }, target))
    }

    /// `None` if the pod may get this one.
    fn absence(
        &self,
        pod: &Dependence,
        target: &Definition,
        named_in: &HashSet<(&Path, &str)>,
    ) -> Option<Absence> {
        let (rollout, file) = (self.rollout(), &*target.object.path);
        let bundle = &*self.bundles[target.bundle].path;
        if bundle == pod.bundle {
            return None;
        }
        match rollout.presence(file) {
            Presence::LeftOut => Some(Absence::LeftOut),
            Presence::Deployed if rollout.waits_for(file, pod.bundle) => Some(Absence::WaitsForPod),
            Presence::Deployed => {
                let (wanted, own) =
                    (self.clusters_of(pod)?, self.sources.deployers.clusters_of(file));
                let is_left = |cluster| Overlap::of(Some(&[cluster].into()), own) == Overlap::Apart;
                wanted.iter().cloned().any(is_left).then_some(Absence::InOtherCluster)
            }
            Presence::Unknown
                if self.before.is_some_and(|it| it.presence(file) == Presence::Deployed) =>
            {
                Some(Absence::Dropped)
            }
            Presence::Unknown => {
                let goes_with_workload = named_in.contains(&(file.parent()?, pod.name))
                    && !self.sources.context.repository.is_in_chart(file);
                (goes_with_workload && self.is_generated(target)).then_some(Absence::Unseen)
            }
        }
    }

    /// `None` where the clusters of its bundle may not all get the same pod.
    fn clusters_of(&self, pod: &Dependence) -> Option<&'a Clusters> {
        let (repository, deployers) = (self.sources.context.repository, &self.sources.deployers);
        let root = repository.kustomization_in(pod.bundle).unwrap_or(pod.bundle.to_owned());
        let clusters = deployers.clusters_of(&root).filter(|_| repository.has(&root))?;
        let is_uniform = || {
            let releases = deployers.releases.iter().filter(|it| *it.declaration.file.path == root);
            let mut overlays = deployers.overlays.iter().filter(|it| it.folder == pod.bundle);
            releases.count() < 2
                && overlays.all(|it| {
                    ["patches", "components"].iter().all(|key| it.settings[key].items().is_empty())
                })
        };
        (clusters.len() == 1 || is_uniform()).then_some(clusters)
    }

    fn is_generated(&self, target: &Definition) -> bool {
        let object = &target.object.value;
        dra::is_shared_claim(object)
            || Generated::read(object, &self.sources.context.config.catalog).is_some()
    }
}

/// Without a copy of its chart, a release has no pods to look at.
fn in_text(release: &Release) -> Vec<(Dependence<'_>, Location, Span)> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?m)^[ -]*(resourceClaim\w+): +([\w.-]+)\r?$").expect("a valid pattern")
    });
    let (file, document) = (&release.declaration.file, release.declaration.document);
    let dependences = REFERENCE.captures_iter(document.of(&file.text)).filter_map(|found| {
        let (_, kind) = ClaimReference::KEYS.into_iter().find(|(key, _)| *key == &found[1])?;
        let (name, namespace) = (found.get(2)?, release.namespace.as_deref());
        let span = Span::new(document.start + name.start(), document.start + name.end());
        let dependence = Dependence {
            kind,
            name: name.as_str(),
            namespace,
            file: &file.path,
            bundle: &file.path,
        };
        Some((dependence, Location::new(file, span), document))
    });
    dependences.collect()
}

impl Absence {
    fn wording(self) -> (&'static str, &'static str) {
        const MOVE: &str =
            "deploy that file, or move the object to one that is deployed with this pod";
        match self {
            Self::WaitsForPod => (
                "which Flux applies only once this pod is ready",
                "move the object to this pod's Kustomization, or to one that it depends on",
            ),
            Self::LeftOut => ("which the deployers leave out, so this pod stays Pending", MOVE),
            Self::InOtherCluster => {
                ("which does not go to every cluster that this pod goes to", MOVE)
            }
            Self::Dropped => ("which this change no longer deploys", MOVE),
            Self::Unseen => ("which nothing in the repository deploys with this pod", MOVE),
        }
    }
}
