//! Tells a template that gpu2dra wrote from one that a person wrote, by its name and spec alone.

use serde_json::Value;

use super::claim::Claim;
use super::portion::Portion;
use super::spec::{Alternative, ClaimSpec, Request};
use super::version::KubeVersion;
use crate::catalog::sharing::SHARING;
use crate::catalog::{Catalog, Device};
use crate::model::{Count, Data};

/// A template named `OWNER-DEVICE-COUNT[-HASH]`, which any release may have written.
#[derive(Debug)]
pub struct Generated<'a> {
    /// What stands before the device in its name: usually the name of its workload.
    pub owner: &'a str,
    pub device: Device<'a>,
    /// As its name says. An edited spec may ask for another.
    pub count: Count,
    pub portion: Portion,
    /// Whether its spec is the one that its name stands for. A helper in a chart or a cdk8s program
    /// hashes its whole table of claims, so what it renders may not be.
    pub is_untouched: bool,
    /// Whether its name has a hash, which a person's template does not.
    pub is_hashed: bool,
}

impl<'a> Generated<'a> {
    /// `None` for a person's template. The name may have gained a Kustomize prefix or suffix.
    pub fn read(template: &'a Value, catalog: &'a Catalog) -> Option<Self> {
        let spec = ClaimSpec::of_written(template)
            .filter(|_| template["kind"] == "ResourceClaimTemplate")?;
        let [request] = &spec.requests[..] else { return None };
        let first = &request.alternatives[0];
        let portion = Portion::of(first)?;
        let selectors = Vec::from_iter(first.selectors.iter().map(|it| it.expression.shown()));
        let rows = match portion {
            Portion::Metered(_) => vec![SHARING.hami.device().row],
            _ => catalog.accelerators().collect(),
        };
        let rows = rows.into_iter().filter(|row| request.name.shown() == row.request);
        let named = rows.filter_map(|row| {
            let device = row.device_selected_by(&selectors)?;
            Some((NameParts::of(template.name(), &device, first)?, device))
        });
        // `amd-gpu` ends as `gpu` does.
        let (name, device) = named.max_by_key(|(_, device)| {
            (first.class.shown() == device.row.class, device.name.len())
        })?;
        let hash = spec.name_hash();
        let is_untouched = is_all_of(&spec, template)
            && first.written_count().as_ref() == Some(&name.count)
            && (name.hash == Some(&hash)
                || Claim::first_released(&device, &name.count)
                    .is_some_and(|claim| claim.spec().name_hash() == hash));
        // Only the first release wrote names without a hash, and it shared nothing.
        let looks_generated = name.hash.is_some()
            || portion == Portion::Device && has_generated_shape(request, &device);
        (is_untouched || looks_generated).then_some(Self {
            owner: name.owner,
            device,
            count: name.count,
            portion,
            is_untouched,
            is_hashed: name.hash.is_some(),
        })
    }
}

struct NameParts<'a> {
    owner: &'a str,
    count: Count,
    hash: Option<&'a str>,
}

impl<'a> NameParts<'a> {
    fn of(name: &'a str, device: &Device, asked: &Alternative) -> Option<Self> {
        let marker = format!("-{}-", device.name);
        let placeholder = asked.written_count().filter(|count| count.exact().is_none());
        name.rmatch_indices(&marker).find_map(|(at, _)| {
            let rest = &name[at + marker.len()..];
            let number = || rest.split('-').next()?.parse().ok().map(Count::Exact);
            let count = number().or_else(|| placeholder.clone())?;
            let hash = rest.strip_prefix(&count.to_string())?.split('-').nth(1);
            let is_hash =
                |word: &&str| word.len() == 6 && word.bytes().all(|c| c.is_ascii_hexdigit());
            Some(Self { owner: &name[..at], count, hash: hash.filter(is_hash) })
        })
    }
}

/// Whether the template's `spec` holds nothing that `read` leaves out.
fn is_all_of(read: &ClaimSpec, template: &Value) -> bool {
    let written =
        |minor| serde_json::json!({"spec": {"devices": read.to_value(KubeVersion(minor))}});
    [32, 34].into_iter().any(|minor| written(minor) == template["spec"])
}

/// A ladder with only our tiers' names, or a plain request that states its count as ours do.
fn has_generated_shape(request: &Request, device: &Device) -> bool {
    let link = device.row.link.as_ref().map(|link| link.name.as_str());
    let is_tier = |name| ["pcie", "numa", "any"].contains(&name) || link == Some(name);
    request.alternatives.iter().all(|each| {
        each.class.shown() == device.row.class
            && each.written_count().is_some()
            && (!request.is_first_available || is_tier(each.name.shown()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::dra::{Allotment, ClaimForm, Metered, Options, Topology, template};

    fn written(resource: &str, count: u64, options: &Options) -> Value {
        let catalog = Catalog::default();
        let device = catalog.device(resource).unwrap();
        let claim = Claim::new(&device, &Count::Exact(count), options, ClaimForm::Ladder).unwrap();
        template(&claim, &claim.template_name("app-gpu-1"), &json!({}), options.version)
    }

    /// The resource, the count in the name, and whether it is untouched.
    fn read(template: &Value) -> Option<(String, Option<u64>, bool)> {
        let catalog = Catalog::default();
        let found = Generated::read(template, &catalog)?;
        Some((found.device.resource, found.count.exact(), found.is_untouched))
    }

    #[test]
    fn whatever_is_written_is_read_back() {
        let old = Options { version: KubeVersion(32), ..Options::default() };
        let plain = Options { topology: Topology::None, ..Options::default() };
        let resources = [
            "nvidia.com/gpu",
            "nvidia.com/mig-1g.10gb.me",
            "amd.com/gpu",
            "gpu.intel.com/xe",
            "aws.amazon.com/neurondevice",
        ];
        for options in [Options::default(), old, plain] {
            for (resource, count) in resources.iter().flat_map(|it| [1, 2, 8, 9].map(|n| (it, n))) {
                let template = written(resource, count, &options);
                assert_eq!(read(&template), Some((resource.to_string(), Some(count), true)));
            }
        }
    }

    #[test]
    fn a_portion_is_read_back_and_written_again() {
        let catalog = Catalog::default();
        let selectors =
            vec!["device.attributes['hami-core-gpu.project-hami.io'].uuid != 'a'".into()];
        let portions = [
            Portion::AllShares(1),
            Portion::AllShares(4),
            Portion::Unshared,
            Portion::OneShare,
            Portion::Uncounted,
            Portion::AdminAccess,
            Portion::Metered(Metered::default()),
            Portion::Metered(Metered { memory: Some(3000), cores: Some(0), selectors }),
        ];
        for portion in portions {
            let allotment = Allotment { slice: None, portion: portion.clone() };
            let allotments = [("nvidia.com/gpu".to_owned(), allotment)].into();
            let old = written("nvidia.com/gpu", 1, &Options { allotments, ..Options::default() });
            let found = Generated::read(&old, &catalog).unwrap();
            assert_eq!((&found.portion, found.is_untouched), (&portion, true));
            let allotment = Allotment { slice: None, portion: found.portion.clone() };
            let allotments = [(found.device.resource.clone(), allotment)].into();
            let options = Options { allotments, ..Options::default() };
            let new = Claim::new(&found.device, &found.count, &options, ClaimForm::Ladder).unwrap();
            assert_eq!(new.template_name(found.owner), old.name());
        }
    }

    #[test]
    fn an_edit_shows_and_a_persons_template_is_not_ours() {
        let ours = written("nvidia.com/gpu", 2, &Options::default());
        let edited = Some(("nvidia.com/gpu".to_owned(), Some(2), false));
        let changed = |pointer: &str, key: &str, value: Value| {
            let mut copy = ours.clone();
            copy.pointer_mut(pointer).unwrap()[key] = value;
            read(&copy)
        };
        let tier = "/spec/spec/devices/requests/0/firstAvailable/1";
        assert_eq!(changed(tier, "count", json!(4)), edited);
        assert_eq!(changed("/spec", "metadata", json!({"labels": {"team": "a"}})), edited);
        assert_eq!(changed("/metadata", "name", json!("two-gpus")), None);
        let renamed = changed("/metadata", "name", format!("eu-{}-prod", ours.name()).into());
        assert_eq!(renamed, read(&ours));
    }
}
