//! `claim-escapes-quota`: claims in a namespace whose quota counts only limits.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::faults::ObjectFault;
use super::pages::CLAIM_ESCAPES_QUOTA;
use super::wording::shown;
use crate::dra::{ClaimSpec, KubeVersion};
use crate::model::{Data, DataPath, Problem};
use crate::render::{Bundle, Object};
use crate::repository::Topics;
use crate::sources::Sources;

/// From this version on, a limit's key also counts the claims of a class that names its resource...
const EXTENDED_RESOURCES: KubeVersion = KubeVersion(36);
/// ...as these classes do.
const EXTENDED_CLASSES: [&str; 1] = ["gpu.nvidia.com"];

/// Where a quota and a claim meet.
#[derive(PartialEq, Eq, Hash)]
enum Namespace<'a> {
    Named(&'a str),
    /// The one that the objects of this folder are applied in.
    Unnamed(&'a Path),
}

impl<'a> Namespace<'a> {
    fn of(object: &'a Object, bundle: &'a Bundle) -> Option<Self> {
        let written = object.root().keys("metadata.namespace");
        let is_file = bundle.path == *object.path;
        match written.literal() {
            Some(name) => Some(Self::Named(name)),
            None if written.is_pending() => None,
            None if is_file => bundle.path.parent().map(Self::Unnamed),
            None => Some(Self::Unnamed(&bundle.path)),
        }
    }
}

/// The bundles that may hold quotas. Most repositories have none, and are not rendered again.
pub fn bundles(sources: &Sources) -> Vec<Bundle> {
    let repository = sources.context.repository;
    let has_quota = (repository.files_with(Topics::SURROUNDINGS))
        .any(|path| repository.read(path).is_ok_and(|file| file.text.contains("ResourceQuota")));
    if has_quota { sources.bundles(Topics::SURROUNDINGS) } else { Vec::new() }
}

pub fn check<'a>(
    sources: &Sources,
    claims: &'a [Bundle],
    quotas: &'a [Bundle],
) -> Vec<ObjectFault<'a>> {
    let mut by_namespace: HashMap<Namespace, BTreeMap<&Path, Vec<&Object>>> = HashMap::new();
    for (object, bundle) in objects(quotas).filter(|(it, _)| it.value["kind"] == "ResourceQuota") {
        let Some(namespace) = Namespace::of(object, bundle) else { continue };
        by_namespace.entry(namespace).or_default().entry(&bundle.path).or_default().push(object);
    }
    let clusters = |object: &Object| sources.deployers.clusters_of(&object.path);
    let judge = |(claim, bundle): (&'a Object, &'a Bundle)| {
        let by_bundle = by_namespace.get(&Namespace::of(claim, bundle)?)?;
        // Overlays for several clusters may each bring a quota for the same namespace.
        let mut quotas = (by_bundle.get(&*bundle.path).cloned())
            .unwrap_or_else(|| by_bundle.values().flatten().copied().collect());
        quotas.retain(|quota| {
            clusters(quota).zip(clusters(claim)).is_none_or(|(some, own)| !some.is_disjoint(own))
        });
        escape(sources, claim, &quotas)
    };
    objects(claims).filter_map(judge).collect()
}

fn objects(bundles: &[Bundle]) -> impl Iterator<Item = (&Object, &Bundle)> {
    bundles.iter().flat_map(|bundle| bundle.objects.iter().map(move |object| (object, bundle)))
}

fn escape<'a>(
    sources: &Sources,
    claim: &'a Object,
    quotas: &[&'a Object],
) -> Option<ObjectFault<'a>> {
    let config = sources.context.config;
    let (spec, settings) = (ClaimSpec::of(&claim.root())?, config.settings(&claim.path));
    let class_counted_by = |key: &str| {
        let device = config.catalog.device(key.strip_prefix("requests.")?)?;
        Some(settings.claims.classes.get(&device.resource).unwrap_or(&device.row.class))
    };
    spec.alternatives().find_map(|(_, alternative)| {
        let class = alternative.class.known()?;
        let twin = format!("{class}.deviceclass.resource.k8s.io/devices");
        let counts_claims = |quota: &&Object| {
            let hard = quota.root().keys("spec.hard");
            hard.is_open() || !hard.value[&twin].is_null()
        };
        let is_extended =
            settings.claims.version >= EXTENDED_RESOURCES && EXTENDED_CLASSES.contains(&&**class);
        if is_extended || quotas.iter().any(counts_claims) {
            return None;
        }
        let (quota, key) = quotas.iter().find_map(|quota| {
            let mut keys = quota.value["spec"]["hard"].entries().map(|(key, _)| key);
            Some((*quota, keys.find(|key| class_counted_by(key) == Some(class))?))
        })?;
        let message = format!(
            "the quota {} counts only limits, so {} escapes it",
            shown(quota.value.name()),
            shown(claim.value.name())
        );
        let help = format!("cap {} too, in a quota without scopes", shown(&twin));
        let at = alternative.at.key("deviceClassName");
        Some(ObjectFault {
            other: Some((quota, DataPath::ROOT.keys("spec.hard").key(key), "counts only limits")),
            ..ObjectFault::new(claim, Problem::new(&CLAIM_ESCAPES_QUOTA, at, message, help))
        })
    })
}
