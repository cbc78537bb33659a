//! The requests and constraints that put each GPU beside its NICs.

use super::groups::{Groups, UNKNOWN_LAYOUT};
use crate::catalog::Device;
use crate::catalog::nics::{Nic, RootLayout};
use crate::dra::ladder::{Attributes, has};
use crate::dra::names::{MAX_SUBDOMAIN, fit};
use crate::dra::{
    Alternative, Claim, ClaimForm, ClaimSpec, Constraint, MAX_DEVICES, Options, Request, Selector,
    Stated,
};
use crate::model::Count;

/// The most NICs that a preference asks for ahead of the GPUs. That order finds a free GPU with a free
/// NIC wherever there is one. But on a node without free GPUs the allocator then tries every sequence
/// of NICs, which for four of 32 takes seconds.
const MAX_NICS_FIRST: u64 = 2;
/// Room in a template's name for what Kustomize may put around it.
const NAME_RESERVE: usize = 20;
const NIC_REQUEST: &str = "nic";

/// One container's limit for a NIC that has a class.
#[derive(Clone, Copy)]
pub struct Nics<'a> {
    pub row: &'a Nic,
    pub class: &'a str,
    pub count: u64,
}

#[derive(Debug)]
pub struct FabricClaim {
    pub spec: ClaimSpec,
    /// What follows the owner in the template's name.
    pub suffix: String,
}

impl FabricClaim {
    /// For a container that takes a whole node: there is nothing to choose, and one claim could not
    /// hold it all.
    pub fn of_nics(nics: Nics) -> Self {
        let requests = [exactly(NIC_REQUEST, nics.alternative(nics.count))];
        let spec = ClaimSpec { requests: requests.into_iter().collect(), ..ClaimSpec::default() };
        Self::named("", nics, spec)
    }

    /// Takes the place of `gpus`. With a `layout` the alignment is required, and without it preferred.
    /// The error is a clause that says why neither can be written.
    pub fn aligned(
        (device, gpus): (&Device, &Claim),
        nics: Nics,
        layout: Option<RootLayout>,
        (options, form): (&Options, ClaimForm),
    ) -> Result<Self, String> {
        let count = gpus.count.exact().ok_or("the number of GPUs is a placeholder")?;
        let total = count + nics.count;
        if total > MAX_DEVICES {
            return Err(format!("they are {total} devices, and a claim holds {MAX_DEVICES}"));
        }
        let (attributes, attribute) = (Attributes { device, options }, nics.attribute());
        if !attributes.publishes(attribute) {
            return Err(format!("`{}` is not known to publish `{attribute}`", device.resource));
        }
        if layout.is_none() && (form == ClaimForm::Plain || !options.version.has_alternatives()) {
            return Err("the machine's layout is not known, and without `firstAvailable` there is no way to state a preference".into());
        }
        let mut gpus = Claim { tiers: Vec::new(), ..gpus.clone() };
        gpus.selectors.extend(attributes.outside_partitions().filter(|_| count > 1));
        let groups = Groups::new(count, nics.count, layout.unwrap_or(UNKNOWN_LAYOUT));
        let spec = Pairing { gpus: &gpus, nics, groups, is_required: layout.is_some() }.spec();
        Ok(Self::named(&format!("-{}-{count}", device.name), nics, spec))
    }

    fn named(gpus: &str, nics: Nics, spec: ClaimSpec) -> Self {
        let suffix = format!("{gpus}-{}-{}-{}", nics.row.name(), nics.count, spec.name_hash());
        Self { spec, suffix }
    }

    pub fn template_name(&self, owner: &str) -> String {
        fit(owner.trim_end_matches(['-', '.']), &self.suffix, MAX_SUBDOMAIN - NAME_RESERVE)
    }
}

impl Nics<'_> {
    fn attribute(&self) -> &'static str {
        self.row.align_by.attribute()
    }

    fn alternative(&self, count: u64) -> Alternative {
        Alternative {
            class: self.class.into(),
            count: Stated::Known(count),
            ..Alternative::default()
        }
    }
}

/// A constraint puts all of its devices on one root, so each root gets two requests of its own.
struct Pairing<'a> {
    gpus: &'a Claim,
    nics: Nics<'a>,
    groups: Groups,
    is_required: bool,
}

impl Pairing<'_> {
    fn spec(&self) -> ClaimSpec {
        let gpus = Vec::from_iter((0..self.groups.gpus.len()).map(|at| self.gpu_request(at)));
        let nics = Vec::from_iter((0..self.groups.nics.len()).map(|at| self.nic_request(at)));
        let best = |request: &Request| request.name_of(&request.alternatives[0]);
        let pairs = gpus.iter().zip(&nics).take(self.groups.paired);
        let of_pairs =
            pairs.map(|(gpu, nic)| matching([best(gpu), best(nic)], self.nics.attribute()));
        let all_gpus = || gpus.iter().map(|request| request.name.shown().to_owned());
        let of_topology =
            self.gpus.required.iter().map(|attribute| matching(all_gpus(), attribute));
        let constraints = of_pairs.chain(of_topology).collect();
        let are_nics_first = !self.is_required && self.nics.count <= MAX_NICS_FIRST;
        let requests = if are_nics_first { [nics, gpus] } else { [gpus, nics] };
        let requests = requests.into_iter().flatten().collect();
        ClaimSpec { requests, constraints, ..ClaimSpec::default() }
    }

    fn is_preferred(&self, group: usize) -> bool {
        !self.is_required && group < self.groups.paired
    }

    fn gpu_request(&self, group: usize) -> Request {
        let name = format!("{}-{group}", self.gpus.request);
        let part = Claim { count: Count::Exact(self.groups.gpus[group]), ..self.gpus.clone() };
        let plain = part.spec().requests[0].alternatives[0].clone();
        if !self.is_preferred(group) {
            return exactly(&name, plain);
        }
        // A constraint rejects a device that lacks its attribute, so such a GPU needs a way around it.
        // No other GPU may go that way, or the allocator would stop looking for an aligned pair.
        let mut unplaced = plain.clone();
        let lacks = format!("!{}", has(self.nics.attribute()));
        let selector = Selector { expression: Stated::Known(lacks), ..Selector::default() };
        unplaced.selectors.items.push(selector);
        self.ladder(&name, plain, unplaced)
    }

    fn nic_request(&self, group: usize) -> Request {
        let name = format!("{NIC_REQUEST}-{group}");
        let plain = self.nics.alternative(self.groups.nics[group]);
        match self.is_preferred(group) {
            true => self.ladder(&name, plain.clone(), plain),
            false => exactly(&name, plain),
        }
    }

    fn ladder(&self, name: &str, aligned: Alternative, any: Alternative) -> Request {
        let tiers = [(self.nics.row.align_by.name(), aligned), ("any", any)];
        let named = tiers.map(|(name, tier)| Alternative { name: name.into(), ..tier });
        Request {
            name: name.into(),
            alternatives: named.into_iter().collect(),
            is_first_available: true,
            ..Request::default()
        }
    }
}

fn exactly(name: &str, only: Alternative) -> Request {
    Request { name: name.into(), alternatives: [only].into_iter().collect(), ..Request::default() }
}

fn matching(requests: impl IntoIterator<Item = String>, attribute: &str) -> Constraint {
    Constraint {
        requests: requests.into_iter().map(Stated::Known).collect(),
        attribute: attribute.into(),
        ..Constraint::default()
    }
}
