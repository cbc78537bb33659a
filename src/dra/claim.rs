//! The claim that stands in for one limit, and its name.

use serde_json::Value;

use super::ladder::{Attributes, Tier};
use super::names::{MAX_SUBDOMAIN, fit};
use super::portion::Portion;
use super::recent::Recent;
use super::spec::{Alternative, ClaimSpec, Constraint, Request, Selector, Toleration};
use super::{Field, KubeVersion, Options, Stated, Topology};
use crate::catalog::{Accelerator, Device};
use crate::model::Count;

/// Above this, a tier that cannot fit takes the scheduler seconds to rule out.
const MAX_LADDER: u64 = 8;
/// Room in a template's name for what Kustomize may put around it.
const NAME_RESERVE: usize = 20;
/// Stands in the name of a shared ResourceClaim where a template has its workload's.
pub(super) const SHARED_OWNER: &str = "shared";

thread_local! {
    static CLAIMS: Recent<Recipe, Result<Claim, String>> = const { Recent::new() };
    static DEVICES: Recent<(Claim, KubeVersion), Value> = const { Recent::new() };
}

/// All that a claim is made from.
struct Recipe {
    row: Accelerator,
    /// The device's resource, name and selectors.
    device: (String, String, Vec<String>),
    count: Count,
    options: Options,
    form: ClaimForm,
}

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
    /// Of each device.
    pub portion: Portion,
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

impl Claim {
    /// The error says which option the driver cannot honour.
    pub fn new(
        device: &Device,
        count: &Count,
        options: &Options,
        form: ClaimForm,
    ) -> Result<Self, String> {
        let Device { row, resource, name, selectors } = device;
        let is_key = |known: &Recipe| {
            (&known.count, known.form) == (count, form)
                && (&known.device.0, &known.device.1, &known.device.2)
                    == (resource, name, selectors)
                && (&known.options, &known.row) == (options, *row)
        };
        let compute = || {
            let recipe = Recipe {
                row: (*row).clone(),
                device: (resource.clone(), name.clone(), selectors.clone()),
                count: count.clone(),
                options: options.clone(),
                form,
            };
            (recipe, Self::named(device, count, options, form))
        };
        CLAIMS.with(|recent| recent.get(is_key, compute))
    }

    fn named(
        device: &Device,
        count: &Count,
        options: &Options,
        form: ClaimForm,
    ) -> Result<Self, String> {
        let allotment = options.allotments.get(&device.resource).cloned().unwrap_or_default();
        let device = &allotment.device(device);
        let mut claim = Self::unnamed(device, count, options, form)?.taking(allotment.portion)?;
        // A template's spec cannot change, so another spec needs another name.
        let hash = match Self::first_released(device, count).is_some_and(|first| first == claim) {
            true => String::new(),
            false => format!("-{}", claim.spec().name_hash()),
        };
        claim.suffix = format!("-{}-{count}{hash}", device.name);
        Ok(claim)
    }

    /// What a name without a hash stands for: the first release's claim under its default options.
    pub(super) fn first_released(device: &Device, count: &Count) -> Option<Self> {
        let device = device.as_first_released();
        Self::unnamed(&device, count, &Options::default(), ClaimForm::Ladder).ok()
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
            class: options.class(device).to_owned(),
            count: count.clone(),
            portion: Portion::Device,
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

    fn taking(mut self, portion: Portion) -> Result<Self, String> {
        if portion.is_replica() && self.count != Count::Exact(1) {
            return Err(format!("no claim stands for {} replicas of a shared GPU", self.count));
        }
        let own = portion.selectors();
        self.selectors.retain(|selector| !own.contains(selector));
        Ok(Self { selectors: [own, self.selectors].concat(), portion, ..self })
    }

    /// The name of its template, or of the ResourceClaim that a namespace shares, which has no owner.
    pub fn template_name(&self, owner: &str) -> String {
        let owner = if self.portion == Portion::SharedClaim { SHARED_OWNER } else { owner };
        fit(owner.trim_end_matches(['-', '.']), &self.suffix, MAX_SUBDOMAIN - NAME_RESERVE)
    }

    /// The entry of a pod's `resourceClaims` names its object under this key.
    pub fn reference_key(&self) -> &'static str {
        match self.portion {
            Portion::SharedClaim => "resourceClaimName",
            _ => "resourceClaimTemplateName",
        }
    }

    /// The value of `spec.devices` in a claim.
    pub fn devices(&self, version: KubeVersion) -> Value {
        let compute = || ((self.clone(), version), self.spec().to_value(version));
        DEVICES.with(|recent| recent.get(|known| (&known.0, known.1) == (self, version), compute))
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
        let amount = |(name, quantity): (&str, String)| (name.to_owned(), Stated::Known(quantity));
        Alternative {
            name,
            class: self.class.as_str().into(),
            count: (&self.count).into(),
            selectors: self.selectors.iter().chain(own_selectors).map(selector).collect(),
            tolerations: self.tolerations.iter().map(toleration).collect(),
            admin_access: match self.portion {
                Portion::AdminAccess => Stated::Known(true),
                _ => Stated::Absent,
            },
            capacity: self.portion.capacity().into_iter().map(amount).collect(),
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
