//! An LLMInferenceService is merged over the configs of its `baseRefs`, each over those before it.

use serde_json::Value;

use super::adapter::{Adaptation, Adapter};
use super::inherited::{self, MergedSpec};
use crate::dra::{self, Ask};
use crate::migrate::hazards::{Declared, Lookup};
use crate::migrate::site::Site;
use crate::model::{Data, DataPath};

const CONFIG: &str = "LLMInferenceServiceConfig";
/// How the names of KServe's own configs start. They have neither limits nor tolerations.
const STOCK: &str = "kserve-config-";

pub(super) struct LlmService;

impl Adapter for LlmService {
    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        match work.object.read(&site.holder.key("kind")) == CONFIG {
            true => check_users(site, asks, work),
            false => inherit(site, work),
        }
    }
}

/// The same pod spec as `site`, in another object.
fn same_spec<'a>(site: &Site, source: &'a Declared) -> MergedSpec<'a> {
    let within = DataPath(site.spec.0[site.holder.0.len()..].to_vec());
    MergedSpec { source, spec: within.get(&source.value) }
}

/// Those of the service's namespace, or else of any: KServe also looks in its own, which can be any.
fn configs<'a>(name: &str, namespaces: &[String], work: &Adaptation<'a, '_>) -> Vec<&'a Declared> {
    let find = |among| Vec::from_iter(work.operators.find(Lookup::Named(CONFIG), name, among));
    Some(find(namespaces)).filter(|own| !own.is_empty()).unwrap_or_else(|| find(&[]))
}

fn base_names(references: &Value) -> impl Iterator<Item = &str> {
    references.items().iter().map(|reference| reference["name"].text())
}

fn inherit(site: &Site, work: &mut Adaptation) {
    let references = site.holder.keys("spec.baseRefs");
    let mut tolerating = Vec::new();
    for (at, name) in base_names(work.object.read(&references)).enumerate() {
        let found = configs(name, work.namespaces, work);
        if found.is_empty() && !name.starts_with(STOCK) {
            let message = "this config is not in the repository: it may have a limit that would come back, or tolerations that would be replaced";
            work.assume(references.index(at), message, "check that it has neither");
        }
        let specs = Vec::from_iter(found.into_iter().map(|config| same_spec(site, config)));
        specs.iter().for_each(|below| inherited::check(site, *below, work));
        if specs.iter().any(|spec| !spec.tolerations().is_empty()) {
            tolerating = specs;
        }
    }
    inherited::repeat_tolerations(site, &tolerating, work);
}

/// A config's claim reaches every service that names it, whatever that service says of the limit.
fn check_users(site: &Site, asks: &[Ask], work: &mut Adaptation) {
    let own = site.holder.get(work.object.object).name();
    for service in work.operators.find(Lookup::UserOfConfig, own, &[]) {
        let names = Vec::from_iter(base_names(&service.value["spec"]["baseRefs"]));
        let position = names.iter().position(|name| *name == own).unwrap_or_default();
        let namespaces = Vec::from_iter(service.value.namespace().map(str::to_owned));
        let specs = |names: &[&str]| {
            let all = names.iter().flat_map(|name| configs(name, &namespaces, work));
            Vec::from_iter(all.map(|config| same_spec(site, config)))
        };
        let (below, mut above) = (specs(&names[..position]), specs(&names[position + 1..]));
        above.push(same_spec(site, service));

        let sets_devices = |it: &&MergedSpec| !it.accelerators(work).is_empty() || it.has_claims();
        if let Some(other) = below.iter().chain(&above).find(sets_devices) {
            let predicate = "is merged with this config and sets its own devices, which the claim would not follow";
            return other.refuse(site, predicate, "set the limit in the services only", work);
        }
        let tolerates = |it: &&MergedSpec| !it.tolerations().is_empty();
        match (above.iter().rfind(tolerates), below.iter().rfind(tolerates)) {
            (Some(top), _) if !work.settings.no_toleration && !covers(*top, asks) => {
                let predicate = "has tolerations that would replace the one for GPU nodes";
                let help = "add a toleration for the limit's name to it, with `operator: Exists`";
                return top.refuse(site, predicate, help, work);
            }
            (None, Some(replaced)) if inherited::starts_tolerations(site, work) => {
                let predicate = "has tolerations that a list in this config would replace";
                return replaced.refuse(site, predicate, "repeat them in this config", work);
            }
            _ => {}
        }
    }
}

/// Whether it tolerates the taints of nodes with these devices.
fn covers(spec: MergedSpec, asks: &[Ask]) -> bool {
    let is_tolerated =
        |ask: &Ask| spec.tolerations().iter().any(|it| dra::tolerates(it, &ask.device.resource));
    asks.iter().all(is_tolerated)
}
