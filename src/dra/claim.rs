//! The claim that stands in for one limit: its selectors, and its ladder of topologies.

use serde_json::Value;

use super::names::{MAX_SUBDOMAIN, fit};
use super::spec::{Alternative, ClaimSpec, Constraint, Request, Selector, Toleration};
use super::{Field, KubeVersion, Options, Stated, Topology, cel};
use crate::catalog::Device;
use crate::model::Count;
use crate::text::{listing, short_hash};

/// Above this, a tier that cannot fit takes the scheduler seconds to rule out.
const MAX_LADDER: u64 = 8;
/// Room in a template's name for what Kustomize may put around it.
const NAME_RESERVE: usize = 20;

/// What the pod's scheduler and queue accept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClaimForm {
    Ladder,
    /// No `firstAvailable`.
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub request: String,
    pub class: String,
    pub count: Count,
    /// For every tier.
    pub selectors: Vec<String>,
    pub tolerations: Vec<Value>,
    /// The alternatives, best first; empty for a plain request.
    pub tiers: Vec<Tier>,
    /// The attribute that the devices share, whichever tier is taken.
    pub required: Option<String>,
    /// What follows the owner in the template's name.
    pub suffix: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tier {
    pub name: String,
    pub selectors: Vec<String>,
    /// The attribute that its devices share.
    pub attribute: Option<String>,
}

impl Claim {
    /// The error says which option the driver cannot honour.
    pub fn new(
        device: &Device,
        count: &Count,
        options: &Options,
        form: ClaimForm,
    ) -> Result<Self, String> {
        let mut claim = Self::unnamed(device, count, options, form)?;
        let is_usual = (form == ClaimForm::Ladder && *options == Options::default())
            || Self::unnamed(device, count, &Options::default(), ClaimForm::Ladder)
                .is_ok_and(|usual| usual == claim);
        // A template's spec cannot change, so another spec needs another name.
        let hash = if is_usual {
            String::new()
        } else {
            format!("-{}", short_hash(&claim.devices(KubeVersion::default()).to_string()))
        };
        claim.suffix = format!("-{}-{count}{hash}", device.name);
        Ok(claim)
    }

    fn unnamed(
        device: &Device,
        count: &Count,
        options: &Options,
        form: ClaimForm,
    ) -> Result<Self, String> {
        options.validate()?;
        let attributes = Attributes { device, options };
        let may_branch = form == ClaimForm::Ladder && options.version.has_alternatives();
        let size = count.exact().filter(|size| may_branch && (2..=MAX_LADDER).contains(size));
        let required = if count.exact() == Some(1) { None } else { attributes.required(count)? };
        Ok(Self {
            request: device.row.request.clone(),
            class: options.classes.get(&device.resource).unwrap_or(&device.row.class).clone(),
            count: count.clone(),
            selectors: attributes.selectors()?,
            tolerations: options
                .tolerations
                .iter()
                .flat_map(super::DeviceToleration::to_values)
                .collect(),
            tiers: size.map(|size| attributes.tiers(size)).unwrap_or_default(),
            required,
            suffix: String::new(),
        })
    }

    pub fn template_name(&self, owner: &str) -> String {
        fit(owner.trim_end_matches(['-', '.']), &self.suffix, MAX_SUBDOMAIN - NAME_RESERVE)
    }

    /// The value of `spec.devices` in a claim.
    pub fn devices(&self, version: KubeVersion) -> Value {
        self.spec().to_value(version)
    }

    pub fn spec(&self) -> ClaimSpec {
        let name = &self.request;
        let of_tier = |tier: &Tier| self.alternative(tier.name.as_str().into(), &tier.selectors);
        let request = Request {
            name: name.as_str().into(),
            alternatives: match self.tiers.is_empty() {
                true => [self.alternative(Stated::Absent, &[])].into_iter().collect(),
                false => self.tiers.iter().map(of_tier).collect(),
            },
            is_first_available: !self.tiers.is_empty(),
            ..Request::default()
        };
        let required = self.required.iter().map(|attribute| (name.clone(), attribute));
        let of_tiers = (self.tiers.iter())
            .filter_map(|tier| Some((format!("{name}/{}", tier.name), tier.attribute.as_ref()?)));
        let constraints = required.chain(of_tiers).map(|(request, attribute)| Constraint {
            requests: [Stated::Known(request)].into_iter().collect(),
            attribute: attribute.as_str().into(),
            ..Constraint::default()
        });
        ClaimSpec {
            requests: [request].into_iter().collect(),
            constraints: constraints.collect(),
            ..ClaimSpec::default()
        }
    }

    fn alternative(&self, name: Stated<String>, own_selectors: &[String]) -> Alternative {
        let selector =
            |text: &String| Selector { expression: text.as_str().into(), ..Selector::default() };
        let toleration = |value| Toleration::read(&Field::certain(value));
        Alternative {
            name,
            class: self.class.as_str().into(),
            count: (&self.count).into(),
            selectors: self.selectors.iter().chain(own_selectors).map(selector).collect(),
            tolerations: self.tolerations.iter().map(toleration).collect(),
            ..Alternative::default()
        }
    }

    /// Whether this many devices would get a ladder where one can be used.
    pub fn lost_its_ladder(&self, device: &Device, options: &Options) -> bool {
        let row = device.row;
        let has_tiers = row.pcie.is_some() || row.numa.is_some();
        options.topology == Topology::Prefer
            && self.tiers.is_empty()
            && self.count.exact() != Some(1)
            && has_tiers
    }
}

/// The attributes of one device that a claim may name.
struct Attributes<'a> {
    device: &'a Device<'a>,
    options: &'a Options,
}

impl Attributes<'_> {
    fn published(&self, attribute: Option<&String>) -> Option<String> {
        let is_published = |attribute: &&String| {
            let in_cluster = self
                .options
                .published
                .as_ref()
                .map(|published| published.get(self.device.row.driver()));
            in_cluster.is_none_or(|names| names.is_some_and(|names| names.contains(*attribute)))
        };
        attribute.filter(is_published).cloned()
    }

    /// The tier of directly linked groups of this size.
    fn link(&self, size: u64) -> Option<Tier> {
        let link = self.device.row.link.as_ref().filter(|link| link.counts.contains(&size))?;
        let attribute =
            self.published(Some(&link.attribute.replace("{count}", &size.to_string())))?;
        Some(Tier {
            name: link.name.clone(),
            selectors: vec![has(&attribute)],
            attribute: Some(attribute),
        })
    }

    fn tiers(&self, size: u64) -> Vec<Tier> {
        let row = self.device.row;
        // The scheduler does not know that such devices can only be prepared as a whole group.
        let only_whole =
            self.published(row.link.as_ref().and_then(|link| link.only_whole.as_ref()));
        let guard = only_whole.as_deref().map(|attribute| format!("!{}", has(attribute)));
        let tier = |name: &str, attribute: Option<String>| Tier {
            name: name.to_owned(),
            selectors: attribute.as_deref().map(has).into_iter().chain(guard.clone()).collect(),
            attribute,
        };
        let mut tiers = Vec::from_iter(self.link(size));
        match self.options.topology {
            Topology::Prefer => {
                let shared = [("pcie", &row.pcie), ("numa", &row.numa)];
                tiers.extend(shared.into_iter().filter_map(|(name, attribute)| {
                    Some(tier(name, Some(self.published(attribute.as_ref())?)))
                }));
                if !tiers.is_empty() || guard.is_some() {
                    tiers.push(tier("any", None));
                }
            }
            required @ (Topology::Pcie | Topology::Numa) if guard.is_some() => {
                tiers.push(tier(required.name(), None))
            }
            _ => tiers.clear(),
        }
        tiers
    }

    fn required(&self, count: &Count) -> Result<Option<String>, String> {
        let row = self.device.row;
        let (attribute, what) = match self.options.topology {
            Topology::Prefer | Topology::None => return Ok(None),
            Topology::Pcie => (self.published(row.pcie.as_ref()), "PCIe root"),
            Topology::Numa => (self.published(row.numa.as_ref()), "NUMA node"),
            Topology::Nvlink => match row
                .link
                .as_ref()
                .filter(|link| count.exact().is_none_or(|size| !link.counts.contains(&size)))
            {
                Some(link) => {
                    let sizes = listing(&link.counts, "or");
                    return Err(format!(
                        "`topology` is nvlink, but linked groups of {} have {sizes} devices, not {count}",
                        self.device.resource
                    ));
                }
                None => {
                    (count.exact().and_then(|size| self.link(size)?.attribute), "NVLink partition")
                }
            },
        };
        attribute.map(Some).ok_or_else(|| {
            self.unpublished(&format!("`topology` is {}", self.options.topology.name()), what)
        })
    }

    fn unpublished(&self, wish: &str, what: &str) -> String {
        let place = if self.options.published.is_some() { " in this cluster" } else { "" };
        format!(
            "{wish}, but the driver {} publishes no {what} for {}{place}",
            self.device.row.driver(),
            self.device.resource
        )
    }

    fn selectors(&self) -> Result<Vec<String>, String> {
        let mut selectors = self.device.selectors.clone();
        if let Some(node) = self.options.numa_node {
            let attribute = self.published(self.device.row.numa.as_ref());
            let attribute =
                attribute.ok_or_else(|| self.unpublished("`numa-node` is set", "NUMA node"))?;
            selectors.push(format!("{} && {} == {node}", has(&attribute), read(&attribute)));
        }
        for selector in &self.options.selectors {
            let driver = self.device.row.driver();
            cel::vet(selector, Some(driver)).map_err(|why| {
                format!("a selector does not suit {}: {why}", self.device.resource)
            })?;
            let guards: Vec<String> = cel::guards(selector, driver)
                .into_iter()
                .filter(|guard| !selectors.contains(guard))
                .collect();
            selectors.extend(guards);
            selectors.push(selector.clone());
        }
        Ok(selectors)
    }
}

fn read(attribute: &str) -> String {
    let (domain, name) = attribute.split_once('/').unwrap_or_default();
    format!("device.attributes[{}].{name}", cel::quote(domain))
}

fn has(attribute: &str) -> String {
    format!("has({})", read(attribute))
}
