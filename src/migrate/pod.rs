//! Works out the claims of one pod, and what stands in their way.

use std::borrow::Cow;

use serde_json::Value;

use super::context::Context;
use super::findings::{
    GPU_FRACTION, INIT_CONTAINER, MIXED_ALLOCATION, NO_PARTITION, PLACEHOLDER_COUNT, PLAIN_REQUEST,
    UNSUPPORTED_KIND, UNSUPPORTED_OPTION,
};
use super::hazards::{self, Assessment};
use super::outcome::Migrated;
use super::sharing::{self, Reading};
use super::site::Site;
use super::subject::Subject;
use super::{audit, limits, rewrite};
use crate::catalog::{Catalog, Device};
use crate::dra::{self, Allotment, Ask, Claim, PodClaim, Portion, Role, Topology};
use crate::model::{Count, Data, DataPath, Demand, Problem, Severity};

pub(super) struct PodPlan<'a> {
    subject: Subject<'a>,
    catalog: &'a Catalog,
    pub site: &'a Site<'a>,
    asks: Vec<Ask<'a>>,
    /// What each of `asks` stands for.
    allotments: Vec<Allotment>,
    pub assessment: Assessment,
    /// Each entry of `resourceClaims` with what its template asks for; empty if one is impossible.
    pub claims: Vec<(PodClaim<'a>, Claim)>,
    notes: Vec<Problem>,
}

impl<'a> PodPlan<'a> {
    /// Adds every reason against it to `blockers`.
    pub fn new(
        cx: &'a Context,
        subject: Subject<'a>,
        site: &'a Site<'a>,
        mut asks: Vec<Ask<'a>>,
        blockers: &mut Vec<Problem>,
    ) -> Self {
        let as_named = limits::assessed(cx, subject, site, &asks);
        let facts = hazards::facts(&as_named, &cx.surroundings);
        let Reading { allotments, problems, needs } =
            sharing::read(cx, subject, site, &asks, &facts);
        let mut assessment = match allotments.iter().all(|it| *it == Allotment::default()) {
            true => hazards::assess(&as_named, &facts, &cx.surroundings),
            false => allot(cx, subject, site, &mut asks, &allotments),
        };
        assessment.problems.extend(problems);
        assessment.needs.extend(needs);
        let (catalog, claims, notes) = (&cx.config.catalog, Vec::new(), Vec::new());
        let mut pod = Self { subject, catalog, site, asks, allotments, assessment, claims, notes };
        blockers.extend(pod.kept_by_kind());
        blockers.extend(pod.claimed_already(cx));
        let hazards = &mut pod.assessment.problems;
        blockers.extend(hazards.extract_if(.., |problem| problem.severity == Severity::Error));
        match pod.assign() {
            Ok(wanted) => pod.add_claims(wanted, blockers),
            Err(problem) => blockers.push(problem),
        }
        pod
    }

    pub fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    /// Rewrites and audits the pod in `migrated`, and adds templates whose names start with `owner`.
    pub fn rewrite(&self, owner: &str, migrated: &mut Migrated) -> Result<(), Problem> {
        let Subject { object, settings, .. } = self.subject;
        for (_, claim) in self.claims.iter().filter(|(_, it)| it.portion != Portion::SharedClaim) {
            let name = claim.template_name(owner);
            let template =
                dra::template(claim, &name, &object["metadata"], settings.claims.version);
            if !migrated.templates.contains(&template) {
                migrated.templates.push(template);
            }
        }
        rewrite::pod(&mut migrated.object, self.site, &self.asks, &self.claims, owner, settings)?;
        let meanings = Vec::from_iter(self.asks.iter().zip(&self.allotments));
        audit::pod(self.subject, self.site, &meanings, migrated, self.catalog)
    }

    /// Adds what the user must know of this pod's migration.
    pub fn report(self, migrated: &mut Migrated) {
        let inits = self.oversized_inits();
        let Assessment { problems, changes, needs, plain_for, .. } = self.assessment;
        migrated.is_plain |= plain_for.is_some();
        migrated.problems.extend(self.notes.into_iter().chain(problems).chain(inits));
        migrated.changes.extend(changes);
        migrated.needs.extend(self.subject.settings.claims.needs().into_iter().chain(needs));
        migrated.needs.extend(self.site.kind.needs.clone());
        for Ask { device, count, .. } in self.asks {
            migrated.needs.push(device.row.needs());
            migrated.demands.push(Demand { resource: device.resource, count });
        }
    }

    fn limit(&self, container: usize, resource: &str) -> DataPath {
        self.site.containers[container].resources.key("limits").key(resource)
    }

    /// `asks` are in the order of their containers.
    fn allotment(&self, container: usize, resource: &str) -> &Allotment {
        let first = self.asks.partition_point(|ask| ask.container < container);
        let own = self.asks[first..].iter().position(|ask| ask.device.resource == resource);
        &self.allotments[first + own.unwrap_or_default()]
    }

    fn existing_claims(&self) -> &'a [Value] {
        self.site.claims().get(self.subject.object).items()
    }

    fn kept_by_kind(&self) -> impl Iterator<Item = Problem> {
        self.asks.iter().filter_map(|ask| {
            let resource = &ask.device.resource;
            let reason = self.site.kind.keeps.get(resource)?;
            let kind = self.site.holder.get(self.subject.object)["kind"].text();
            let message = format!("`{resource}` is not migrated in this {kind}: {reason}");
            let at = self.limit(ask.container, resource);
            Some(Problem::new(&UNSUPPORTED_KIND, at, message, "keep the limit"))
        })
    }

    fn claimed_already(&self, cx: &Context) -> impl Iterator<Item = Problem> {
        self.existing_claims().iter().filter_map(move |entry| {
            let name = entry["resourceClaimTemplateName"]
                .as_str()
                .unwrap_or(entry["resourceClaimName"].text());
            let ask = self.asks.iter().find(|Ask { device, .. }| {
                let class = self.subject.settings.claims.class(device);
                cx.claims_device(name, self.subject.namespace(), device, class)
            })?;
            let resource = &ask.device.resource;
            let message = format!(
                "the pod has a limit for `{resource}` and also claims such devices, as `{}`",
                entry["name"].text()
            );
            let at = self.limit(ask.container, resource);
            Some(Problem::new(&MIXED_ALLOCATION, at, message, "remove the limit, or the claim"))
        })
    }

    fn assign(&self) -> Result<Vec<PodClaim<'a>>, Problem> {
        let taken: Vec<&str> =
            self.existing_claims().iter().map(|entry| entry["name"].text()).collect();
        dra::assign(&self.asks, &taken).map_err(|init| {
            let message = "a placeholder hides whether this init container can reuse the devices of the others";
            Problem::new(&PLACEHOLDER_COUNT, self.limit(init.container, &init.device.resource), message, "give both the same count")
        })
    }

    fn add_claims(&mut self, all: Vec<PodClaim<'a>>, blockers: &mut Vec<Problem>) {
        let before = blockers.len();
        for wanted in all {
            match self.claim(&wanted) {
                Ok(claim) => self.add_claim(wanted, claim),
                Err(problem) => blockers.push(problem),
            }
        }
        if blockers.len() > before {
            self.claims.clear();
        }
    }

    fn add_claim(&mut self, wanted: PodClaim<'a>, claim: Claim) {
        let entries = self.existing_claims();
        // A pod names a shared claim once, for all of its containers.
        if claim.portion == Portion::SharedClaim
            && let Some((first, _)) = self.claims.iter_mut().find(|(_, known)| *known == claim)
        {
            if entries.iter().all(|entry| entry["name"] != wanted.device.name) {
                first.name = wanted.device.name;
            }
            return first.users.extend(wanted.users);
        }
        self.claims.push((wanted, claim));
    }

    /// What the containers that use a claim all ask for, if the pod can have that.
    fn allotment_of(&self, wanted: &PodClaim) -> Result<Allotment, Problem> {
        let resource = &wanted.device.resource;
        let allotment = self.allotment(wanted.users[0], resource);
        if let Some(init) =
            wanted.users.iter().find(|it| self.allotment(**it, resource) != allotment)
        {
            let message =
                "this init container would reuse the share of another, which differs in size";
            let at = self.limit(*init, resource);
            return Err(Problem::new(&GPU_FRACTION, at, message, "give both the same amounts"));
        }
        let kind = self.site.holder.get(self.subject.object)["kind"].text();
        let queue = self.assessment.plain_for.as_deref();
        (allotment.portion == Portion::SharedClaim)
            .then(|| sharing::unfit_for_shared_claim(self.site, kind, queue))
            .flatten()
            .map_or_else(|| Ok(allotment.clone()), Err)
    }

    fn claim(&mut self, wanted: &PodClaim) -> Result<Claim, Problem> {
        let Subject { object, settings, .. } = self.subject;
        let PodClaim { device, count, .. } = wanted;
        let at = self.limit(wanted.users[0], &device.resource);
        let mut options = Cow::Borrowed(&settings.claims);
        let allotment = self.allotment_of(wanted)?;
        if settings.lift_node_selectors && allotment.portion == Portion::SharedClaim {
            self.notes.extend(dra::lift::not_lifted_to_shared(object, &self.site.spec, device));
        } else if settings.lift_node_selectors {
            let lifted = dra::lift::lift(object, &self.site.spec, device);
            options.to_mut().selectors.extend(lifted.selectors);
            self.notes.extend(lifted.problems);
        }
        if allotment != Allotment::default() {
            options.to_mut().allotments.insert(device.resource.clone(), allotment);
        }
        let claim = Claim::new(device, count, &options, self.assessment.form()).map_err(|why| {
            Problem::new(&UNSUPPORTED_OPTION, at.clone(), why, "drop the option, or set another for this path with `[[overrides]]` in gpu2dra.toml")
        })?;
        if claim.lost_its_ladder(device, &options) {
            let why = match (&self.assessment.plain_for, count) {
                (Some(what), _) => format!("{what} takes no `firstAvailable`"),
                _ if !options.version.has_alternatives() => {
                    "`firstAvailable` needs Kubernetes 1.34".to_owned()
                }
                (_, Count::Placeholder(_)) => "the count is not known".to_owned(),
                (_, Count::Exact(9..)) => {
                    "alternatives are too slow to schedule above 8 devices".to_owned()
                }
                _ => "the cluster publishes no topology".to_owned(),
            };
            self.notes.push(Problem::new(
                &PLAIN_REQUEST,
                at,
                format!("the request prefers no topology, because {why}"),
                "to require a topology, pass `--topology`",
            ));
        } else if let (Some(link), Some(size @ 2..), false) =
            (&device.row.link, count.exact(), options.topology == Topology::None)
            && link.only_whole.is_some()
            && !link.counts.contains(&size)
        {
            let message = "the driver refuses 3, 5, 6 or 7 GPUs on a node with NVSwitch partitions";
            self.notes.push(Problem::new(
                &NO_PARTITION,
                at,
                message,
                "ask for 2, 4 or 8 to run on such nodes",
            ));
        }
        Ok(claim)
    }

    fn oversized_inits(&self) -> Vec<Problem> {
        let gets_more = |ask: &&Ask| {
            let used = self.claims.iter().map(|(claim, _)| claim).filter(|claim| {
                claim.users.contains(&ask.container) && claim.device.resource == ask.device.resource
            });
            ask.role == Role::Init
                && used.map(|claim| claim.count.exact()).sum::<Option<u64>>() > ask.count.exact()
        };
        let note = |ask: &Ask| {
            let message =
                "this init container shares a larger claim, so that the pod holds no more devices";
            Problem::new(
                &INIT_CONTAINER,
                self.limit(ask.container, &ask.device.resource),
                message,
                "check that it copes with more devices",
            )
        };
        self.asks.iter().filter(gets_more).map(note).collect()
    }
}

/// Gives `asks` the devices that will be claimed, and returns the pod's hazards with those.
fn allot(
    cx: &Context,
    subject: Subject,
    site: &Site,
    asks: &mut [Ask],
    allotments: &[Allotment],
) -> Assessment {
    // A quota or a queue must count the class that is claimed, which a share may change.
    let mut settings = Cow::Borrowed(subject.settings);
    for (Ask { device, .. }, allotment) in asks.iter_mut().zip(allotments) {
        *device = Device { resource: device.resource.clone(), ..allotment.device(device) };
        if *allotment != Allotment::default() {
            let class = subject.settings.claims.class(&allotment.device(device)).to_owned();
            settings.to_mut().claims.classes.insert(device.resource.clone(), class);
        }
    }
    let pod = limits::assessed(cx, Subject { settings: &settings, ..subject }, site, asks);
    hazards::assess(&pod, &hazards::facts(&pod, &cx.surroundings), &cx.surroundings)
}
