//! Turns the limits of one pod into claims.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::limits::{self, SIDES};
use super::{Migrated, Site, Subject, adapters};
use crate::dra::{self, Ask, Claim, PodClaim, Role, Topology};
use crate::migrate::Context;
use crate::migrate::findings::*;
use crate::migrate::hazards::{self, Review};
use crate::model::{Count, Data, DataPath, Demand, Problem};

/// The object with what its controller needs in order to do without the limits.
pub(super) fn compensate<'a>(
    cx: &Context,
    subject: Subject<'a>,
    sites: &[Site],
) -> Result<Cow<'a, Value>, Problem> {
    let mut object = Cow::Borrowed(subject.object);
    for site in sites.iter().filter(|site| site.kind.adapter.is_some()) {
        let asks = limits::asks(subject.object, site, &cx.config.catalog, subject.settings)?;
        if !asks.is_empty() {
            for (at, value) in adapters::of(site.kind).compensations(subject, site, &asks)? {
                *slot(object.to_mut(), &at)? = value;
            }
        }
    }
    Ok(object)
}

/// Adds to `migrated`.
pub(super) fn migrate(
    cx: &Context,
    subject: Subject,
    site: &Site,
    owner: &str,
    migrated: &mut Migrated,
) -> Result<(), Problem> {
    let asks = limits::asks(subject.object, site, &cx.config.catalog, subject.settings)?;
    if asks.is_empty() {
        return Ok(());
    }
    let pod = Pod { cx, subject, site, asks };
    pod.check_kind()?;
    pod.check_existing_claims()?;
    let review = pod.review()?;
    let claims = pod.assign()?;

    let mut entries = Vec::new();
    for claim in &claims {
        let template = pod.template(claim, owner, &review, &mut migrated.problems)?;
        entries.push(json!({"name": claim.name, "resourceClaimTemplateName": template.name()}));
        migrated
            .templates
            .extend(Some(template).filter(|template| !migrated.templates.contains(template)));
    }
    pod.rewrite(&mut migrated.object, &claims, entries)?;
    let objection = cx
        .gate
        .and_then(|gate| gate(&migrated.object, &site.spec, &Vec::from_iter(&migrated.templates)));
    objection
        .and_then(|problem| hazards::unless_allowed(problem, subject.settings))
        .map_or(Ok(()), Err)?;

    let needs = subject
        .settings
        .claims
        .needs()
        .into_iter()
        .chain(review.needs)
        .chain(site.kind.needs.clone());
    migrated.needs.extend(needs.chain(pod.asks.iter().map(|ask| ask.device.row.needs())));
    migrated.problems.extend(review.problems.into_iter().chain(pod.oversized_inits(&claims)));
    migrated.changes.extend(review.changes);
    migrated.demands.extend(
        pod.asks.into_iter().map(|ask| Demand { resource: ask.device.resource, count: ask.count }),
    );
    Ok(())
}

struct Pod<'a> {
    cx: &'a Context<'a>,
    subject: Subject<'a>,
    site: &'a Site<'a>,
    asks: Vec<Ask<'a>>,
}

impl<'a> Pod<'a> {
    fn limit(&self, container: usize, resource: &str) -> DataPath {
        self.site.containers[container].resources.key("limits").key(resource)
    }

    fn existing_claims(&self) -> &'a [Value] {
        self.site.claims().get(self.subject.object).items()
    }

    fn check_kind(&self) -> Result<(), Problem> {
        let kept = self
            .asks
            .iter()
            .find_map(|ask| Some((ask, self.site.kind.keeps.get(&ask.device.resource)?)));
        let Some((ask, reason)) = kept else { return Ok(()) };
        let message = format!(
            "`{}` is not migrated in a {}: {reason}",
            ask.device.resource,
            self.site.holder.get(self.subject.object)["kind"].text()
        );
        Err(Problem::new(
            &UNSUPPORTED_KIND,
            self.limit(ask.container, &ask.device.resource),
            message,
            "keep the limit",
        ))
    }

    fn check_existing_claims(&self) -> Result<(), Problem> {
        for entry in self.existing_claims() {
            let name = entry["resourceClaimTemplateName"]
                .as_str()
                .unwrap_or(entry["resourceClaimName"].text());
            let is_claimed = |ask: &&Ask| {
                let class = self
                    .subject
                    .settings
                    .claims
                    .classes
                    .get(&ask.device.resource)
                    .unwrap_or(&ask.device.row.class);
                self.cx.claims_device(name, self.subject.object.namespace(), &ask.device, class)
            };
            if let Some(ask) = self.asks.iter().find(is_claimed) {
                let resource = &ask.device.resource;
                let message = format!(
                    "the pod has a limit for `{resource}` and also claims such devices, as `{}`",
                    entry["name"].text()
                );
                return Err(Problem::new(
                    &MIXED_ALLOCATION,
                    self.limit(ask.container, resource),
                    message,
                    "remove the limit, or the claim",
                ));
            }
        }
        Ok(())
    }

    fn review(&self) -> Result<Review, Problem> {
        let Subject { object, file, settings, namespaces, .. } = self.subject;
        let outermost = self.cx.config.catalog.kind_of(object).filter(|kind| kind.queued);
        let pod = hazards::Pod {
            object,
            kind: outermost.unwrap_or(self.site.kind),
            spec: &self.site.spec,
            containers: self
                .asks
                .iter()
                .map(|ask| &self.site.containers[ask.container].at)
                .collect(),
            devices: self.asks.iter().map(|ask| (&ask.device, &ask.count)).collect(),
            namespaces,
            file,
            settings,
        };
        let review = hazards::review(&pod, &self.cx.surroundings);
        review.refusal().cloned().map_or(Ok(review), Err)
    }

    fn assign(&self) -> Result<Vec<PodClaim<'a>>, Problem> {
        let taken: Vec<&str> =
            self.existing_claims().iter().map(|entry| entry["name"].text()).collect();
        dra::assign(&self.asks, &taken).map_err(|init| {
            let message = "a placeholder hides whether this init container can reuse the devices of the others";
            Problem::new(&PLACEHOLDER_COUNT, self.limit(init.container, &init.device.resource), message, "give both the same count")
        })
    }

    fn template(
        &self,
        wanted: &PodClaim,
        owner: &str,
        review: &Review,
        notes: &mut Vec<Problem>,
    ) -> Result<Value, Problem> {
        let Subject { object, settings, .. } = self.subject;
        let PodClaim { device, count, .. } = wanted;
        let at = self.limit(wanted.users[0], &device.resource);
        let mut options = Cow::Borrowed(&settings.claims);
        if settings.lift_node_selectors {
            let lifted = dra::lift::lift(object, &self.site.spec, device);
            options.to_mut().selectors.extend(lifted.selectors);
            notes.extend(lifted.problems);
        }
        let claim = Claim::new(device, count, &options, review.shape()).map_err(|why| {
            Problem::new(&UNSUPPORTED_OPTION, at.clone(), why, "drop the option, or set another for this path with `[[overrides]]` in gpu2dra.toml")
        })?;
        if claim.lost_its_ladder(device, &options) {
            let why = match (&review.plain_for, count) {
                (Some(what), _) => format!("{what} takes no `firstAvailable`"),
                _ if !options.version.has_alternatives() => {
                    "the ladder needs Kubernetes 1.34".to_owned()
                }
                (_, Count::Placeholder(_)) => "the count is not known".to_owned(),
                (_, Count::Exact(9..)) => {
                    "the ladder is too slow to schedule above 8 devices".to_owned()
                }
                _ => "the cluster publishes no topology".to_owned(),
            };
            notes.push(Problem::new(
                &PLAIN_REQUEST,
                at,
                format!("the request is plain, because {why}"),
                "to require a topology, pass `--topology`",
            ));
        } else if let (Some(link), Some(size @ 2..), false) =
            (&device.row.link, count.exact(), options.topology == Topology::None)
            && link.only_whole.is_some()
            && !link.counts.contains(&size)
        {
            let message = "the driver refuses 3, 5, 6 or 7 GPUs on a node with NVSwitch partitions";
            notes.push(Problem::new(
                &NO_PARTITION,
                at,
                message,
                "ask for 2, 4 or 8 to run on such nodes",
            ));
        }
        Ok(dra::template(&claim, &claim.template_name(owner), &object["metadata"], options.version))
    }

    fn oversized_inits(&self, claims: &[PodClaim]) -> Vec<Problem> {
        let gets_more = |ask: &&Ask| {
            let used = claims.iter().filter(|claim| {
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

    fn rewrite(
        &self,
        object: &mut Value,
        claims: &[PodClaim],
        mut entries: Vec<Value>,
    ) -> Result<(), Problem> {
        let (spec, settings) = (&self.site.spec, self.subject.settings);
        for ask in &self.asks {
            remove_limit(
                slot(object, &self.site.containers[ask.container].resources)?,
                &ask.device.resource,
            );
        }
        let own_field = adapters::of(self.site.kind).own_claims_field();
        for claim in claims.iter().filter(|_| own_field.is_none()) {
            for user in &claim.users {
                append(
                    object,
                    &self.site.containers[*user].resources.key("claims"),
                    [json!({"name": claim.name})],
                )?;
            }
        }
        if own_field.is_some() {
            entries
                .iter_mut()
                .filter_map(Value::as_object_mut)
                .for_each(|entry| drop(entry.shift_remove("name")));
            if let Some(Value::Object(spec)) = spec.get_mut(object) {
                spec.retain(|key, value| key != "resources" || value.entries().next().is_some());
            }
        }
        append(object, &self.site.claims(), entries)?;
        let tolerations = spec.key("tolerations");
        for resource in
            self.asks.iter().map(|ask| &ask.device.resource).filter(|_| !settings.no_toleration)
        {
            if !tolerations
                .get(object)
                .items()
                .iter()
                .any(|toleration| dra::tolerates(toleration, resource))
            {
                append(object, &tolerations, [dra::node_toleration(resource)])?;
            }
        }
        for (key, value) in &settings.node_selector {
            *slot(object, &spec.key("nodeSelector").key(key))? = value.as_str().into();
        }
        Ok(())
    }
}

fn remove_limit(resources: &mut Value, resource: &str) {
    let Some(resources) = resources.as_object_mut() else { return };
    for side in SIDES {
        let Some(Value::Object(amounts)) = resources.get_mut(side) else { continue };
        if amounts.shift_remove(resource).is_some() && amounts.is_empty() {
            resources.shift_remove(side);
        }
    }
}

fn slot<'v>(object: &'v mut Value, at: &DataPath) -> Result<&'v mut Value, Problem> {
    at.make(object).ok_or_else(|| misshapen(&at.parent(), "a mapping"))
}

fn append(
    object: &mut Value,
    at: &DataPath,
    items: impl IntoIterator<Item = Value>,
) -> Result<(), Problem> {
    match slot(object, at)? {
        Value::Array(list) => list.extend(items),
        empty @ Value::Null => *empty = items.into_iter().collect(),
        _ => return Err(misshapen(at, "a list")),
    }
    Ok(())
}

fn misshapen(at: &DataPath, shape: &str) -> Problem {
    let message = format!("`{}` must be {shape} to be added to", at.last_key().unwrap_or_default());
    Problem::new(
        &UNSAFE_EDIT,
        at.clone(),
        message,
        "correct it, or pipe the finished manifest through `gpu2dra -`",
    )
}
