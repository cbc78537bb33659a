//! Moves a pod's NIC limits into the claims that its GPUs have just got.

use serde_json::{Value, json};

use super::limits::NicLimit;
use super::machines::Footprint;
use crate::dra::fabric::{FabricClaim, Nics};
use crate::dra::{self, Claim, MAX_DEVICES, PodClaim, Role};
use crate::migrate::findings::UNSUPPORTED_OPTION;
use crate::migrate::outcome::Migrated;
use crate::migrate::pod::PodPlan;
use crate::migrate::rewrite::{append, remove_limit, slot};
use crate::migrate::subject::Subject;
use crate::model::{Data, Problem};

const TEMPLATE_NAME: &str = "resourceClaimTemplateName";

/// `limits` all have a class.
pub(super) fn pod(
    subject: Subject,
    pod: &PodPlan,
    limits: &[NicLimit],
    owner: &str,
    migrated: &mut Migrated,
) -> Result<(), Problem> {
    let mut rewriter = NicRewriter { subject, pod, owner, migrated };
    let (of_inits, of_running): (Vec<_>, Vec<_>) =
        limits.iter().partition(|limit| pod.site.containers[limit.container].role == Role::Init);
    if let Some([_, second, ..]) =
        of_running.chunk_by(|a, b| a.container == b.container).find(|own| own.len() > 1)
    {
        return Err(refusal(second, "the container asks for two kinds of NIC"));
    }
    for limit in &of_running {
        rewriter.claim(limit)?;
    }
    for init in of_inits {
        let lends = |running: &&NicLimit| {
            running.resource == init.resource
                && init.count.is_some_and(|count| Some(count) <= running.count)
                && gpus_of(pod, running).is_ok_and(|(gpus, _)| gpus.users.contains(&init.container))
        };
        if !of_running.iter().any(lends) {
            let why = "this init container shares no claim that has as many NICs";
            return Err(refusal(init, why));
        }
    }
    limits.iter().try_for_each(|limit| rewriter.remove(limit))
}

/// The claim that is for the same container as `limit`.
fn gpus_of<'p, 'a>(
    pod: &'p PodPlan<'a>,
    limit: &NicLimit,
) -> Result<&'p (PodClaim<'a>, Claim), Problem> {
    let own = pod.claims.iter().filter(|(claim, _)| claim.users[0] == limit.container);
    match Vec::from_iter(own)[..] {
        [only] => Ok(only),
        [] => Err(refusal(limit, "the GPUs are in another container")),
        _ => Err(refusal(limit, "the container asks for two kinds of accelerator")),
    }
}

fn refusal(limit: &NicLimit, why: &str) -> Problem {
    let message = format!("`{}` cannot be claimed with the GPUs: {why}", limit.resource);
    let help = "see what `--align-nics` takes with `gpu2dra explain nic-alignment`, or set `align-nics = false` for this path with `[[overrides]]` in gpu2dra.toml";
    Problem::new(&UNSUPPORTED_OPTION, limit.at.clone(), message, help)
}

struct NicRewriter<'r, 'a> {
    subject: Subject<'r>,
    pod: &'r PodPlan<'a>,
    owner: &'r str,
    migrated: &'r mut Migrated,
}

impl NicRewriter<'_, '_> {
    fn claim(&mut self, limit: &NicLimit) -> Result<(), Problem> {
        let (pod, options) = (self.pod, &self.subject.settings.claims);
        let (wanted, gpus) = gpus_of(pod, limit)?;
        let count = limit.count.filter(|count| *count <= MAX_DEVICES);
        let (Some(row), Some(class), Some(count)) = (limit.row, limit.class(), count) else {
            let why = format!("its count is not a known number up to {MAX_DEVICES}");
            return Err(refusal(limit, &why));
        };
        let nics = Nics { row, class, count };
        let entry = self.entry_of(wanted, gpus).filter(|_| !gpus.portion.is_shared());
        let entry = entry.ok_or_else(|| refusal(limit, "other pods share them"))?;
        match Footprint::of(pod, limit, &self.migrated.object) {
            Footprint::WholeNode => {
                let template = self.add_template(&FabricClaim::of_nics(nics), gpus);
                self.add_entry(&row.name(), wanted, template)?;
            }
            Footprint::Part(layout) => {
                let form = (options, pod.assessment.form());
                let claim = FabricClaim::aligned((&wanted.device, gpus), nics, layout, form)
                    .map_err(|why| refusal(limit, &why))?;
                let template = self.add_template(&claim, gpus);
                let at = pod.site.claims().index(entry).key(TEMPLATE_NAME);
                *slot(&mut self.migrated.object, &at)? = template.into();
            }
        }
        let driver = row.needs.clone().unwrap_or_else(|| format!("the DeviceClass {class}"));
        let counted =
            format!("{class} counted by each quota and queue that counts {}", row.resource);
        self.migrated.needs.extend([driver, counted]);
        Ok(())
    }

    /// Where the GPUs' claim is in the pod's list, if it comes from a template.
    fn entry_of(&self, wanted: &PodClaim, gpus: &Claim) -> Option<usize> {
        let (site, template) = (self.pod.site, gpus.template_name(self.owner));
        site.claims().get(&self.migrated.object).items().iter().rposition(|entry| {
            entry[TEMPLATE_NAME] == *template
                && (!site.names_claims() || entry["name"] == *wanted.name)
        })
    }

    /// Returns its name.
    fn add_template(&mut self, claim: &FabricClaim, gpus: &Claim) -> String {
        let (name, version) =
            (claim.template_name(self.owner), self.subject.settings.claims.version);
        let mut template = dra::template(gpus, &name, &self.subject.object["metadata"], version);
        template["spec"]["spec"]["devices"] = claim.spec.to_value(version);
        if !self.migrated.templates.contains(&template) {
            self.migrated.templates.push(template);
        }
        name
    }

    /// Gives the containers that use `beside` one more claim.
    fn add_entry(
        &mut self,
        stem: &str,
        beside: &PodClaim,
        template: String,
    ) -> Result<(), Problem> {
        let (site, object) = (self.pod.site, &mut self.migrated.object);
        if !site.names_claims() {
            return append(object, &site.claims(), [json!({TEMPLATE_NAME: template})]);
        }
        let name = free_name(stem, site.claims().get(object).items());
        for user in &beside.users {
            let claims = site.containers[*user].resources.key("claims");
            append(object, &claims, [json!({"name": name})])?;
        }
        append(object, &site.claims(), [json!({"name": name, TEMPLATE_NAME: template})])
    }

    /// Also adds the toleration that the API server gave the pod for this limit.
    fn remove(&mut self, limit: &NicLimit) -> Result<(), Problem> {
        let (site, object) = (self.pod.site, &mut self.migrated.object);
        remove_limit(slot(object, &site.containers[limit.container].resources)?, limit.resource);
        if let (false, Some(Value::Object(spec))) = (site.names_claims(), site.spec.get_mut(object))
        {
            spec.retain(|key, value| key != "resources" || value.entries().next().is_some());
        }
        let tolerations = site.spec.key("tolerations");
        let is_tolerated =
            tolerations.get(object).items().iter().any(|own| dra::tolerates(own, limit.resource));
        if is_tolerated || self.subject.settings.no_toleration {
            return Ok(());
        }
        append(object, &tolerations, [dra::node_toleration(limit.resource)])
    }
}

fn free_name(stem: &str, entries: &[Value]) -> String {
    let numbered = (2..).map(|number| format!("{stem:.56}-{number}"));
    let mut names = [stem.to_owned()].into_iter().chain(numbered);
    names.find(|name| entries.iter().all(|entry| entry["name"] != **name)).unwrap_or_default()
}
