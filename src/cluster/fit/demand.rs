//! A pod's claims as one list of requests and constraints, with every value known.

use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::device::Device;
use crate::cluster::selector::Fault;
use crate::cluster::taint::Toleration;
use crate::dra::{self, ClaimSpec, KubeVersion, MAX_DEVICES, Relation, Stated, Unclear};

#[derive(Clone, Debug, Hash, PartialEq, Eq, Default)]
pub struct Demand {
    pub requests: Vec<Request>,
    pub constraints: Vec<Constraint>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Request {
    /// Which of the pod's claims it belongs to.
    pub claim: usize,
    /// In order of preference, and never empty.
    pub alternatives: Vec<Alternative>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Alternative {
    pub class: String,
    pub selectors: Vec<String>,
    /// `None` asks for every matching device.
    pub count: Option<usize>,
    /// What it asks of each device.
    pub capacity: Vec<(String, Amount)>,
    pub tolerations: Vec<Toleration>,
    pub admin_access: bool,
    /// Indices into [`Demand::constraints`].
    pub constraints: Vec<usize>,
}

#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Constraint {
    pub attribute: String,
    /// Whether the values must all differ, rather than all be equal.
    pub distinct: bool,
}

impl Alternative {
    /// What it keeps from others, of a device that it selects.
    pub fn hold_on(&self, device: &Device) -> Hold {
        device.hold_for(&self.capacity).filter(|_| !self.admin_access).unwrap_or_default()
    }
}

impl Request {
    /// The number of devices that its smallest alternative takes at least.
    pub fn fewest(&self) -> usize {
        let counts = self.alternatives.iter().map(|alternative| alternative.count.unwrap_or(1));
        counts.min().unwrap_or(0)
    }
}

impl Demand {
    pub fn of(claims: &[ClaimSpec], version: KubeVersion) -> Result<Self, Fault> {
        let mut demand = Self::default();
        for (index, claim) in claims.iter().enumerate() {
            if let Some(why) = &claim.branches {
                return Err(why.into());
            }
            if claim.has_too_many_parts() {
                let reason = "a claim has more requests or constraints than the API server accepts";
                return Err(Fault::Aborts(reason.into()));
            }
            // Most likely its fields are misplaced, and the API server rejects it.
            if claim.requests.complete()?.is_empty() {
                return Err(Fault::Unknown("its claim asks for no devices".into()));
            }
            for request in claim.requests.iter() {
                if let Err(why @ Unclear::Malformed(_)) = request.name.get() {
                    return Err(why.into());
                }
                check_alternatives(request, version)?;
                let alternatives = demand.alternatives(request, claim.constraints.complete()?)?;
                demand.requests.push(Request { claim: index, alternatives });
            }
            demand.check_size(index)?;
            for constraint in claim.constraints.iter() {
                let attribute = constraint.attribute.get()?.cloned();
                let attribute = attribute.ok_or_else(|| not_modelled("this kind of constraint"))?;
                let distinct = constraint.relation == Relation::Distinct;
                demand.constraints.push(Constraint { attribute, distinct });
            }
        }
        Ok(demand)
    }

    pub fn all_alternatives(&self) -> impl Iterator<Item = &Alternative> {
        self.requests.iter().flat_map(|request| &request.alternatives)
    }

    /// The attributes that the devices of this alternative must have in common.
    pub fn matched_attributes(&self, alternative: &Alternative) -> impl Iterator<Item = &str> {
        let constraints = alternative.constraints.iter().map(|&at| &self.constraints[at]);
        constraints.filter(|it| !it.distinct).map(|constraint| constraint.attribute.as_str())
    }

    fn check_size(&self, claim: usize) -> Result<(), Fault> {
        let requests = self.requests.iter().rev().take_while(|request| request.claim == claim);
        let fewest = requests.map(Request::fewest).fold(0, usize::saturating_add);
        if fewest > MAX_DEVICES as usize {
            let reason = format!("needs {fewest} devices in one claim, which holds {MAX_DEVICES}");
            return Err(Fault::Aborts(reason));
        }
        Ok(())
    }

    /// `constraints` are those of the request's claim, which have not been added yet.
    fn alternatives(
        &self,
        request: &dra::Request,
        constraints: &[dra::Constraint],
    ) -> Result<Vec<Alternative>, Fault> {
        let convert = |written: &dra::Alternative| {
            let mut binding = Vec::new();
            for (constraint, index) in constraints.iter().zip(self.constraints.len()..) {
                for name in constraint.requests.complete()? {
                    [name, &request.name, &written.name].into_iter().try_for_each(comparable)?;
                }
                binding.extend(constraint.binds(request, written).then_some(index));
            }
            alternative(written, binding)
        };
        request.alternatives.complete()?.iter().map(convert).collect()
    }
}

impl From<&Unclear> for Fault {
    fn from(why: &Unclear) -> Self {
        Self::Unknown(format!("its claim cannot be read: {why}"))
    }
}

/// Equal placeholders get equal values, so names that have them can still be compared.
fn comparable(name: &Stated<String>) -> Result<(), &Unclear> {
    match name.get() {
        Ok(_) | Err(Unclear::Placeholder(_)) => Ok(()),
        Err(why) => Err(why),
    }
}

fn check_alternatives(request: &dra::Request, version: KubeVersion) -> Result<(), Fault> {
    if !request.is_first_available || version.has_alternatives() {
        Ok(())
    } else if version > KubeVersion::OLDEST {
        Err(Fault::Unknown(format!("on {version}, `firstAvailable` depends on an alpha gate")))
    } else {
        Err(Fault::Aborts(format!("Kubernetes {version} has no `firstAvailable`")))
    }
}

fn alternative(written: &dra::Alternative, constraints: Vec<usize>) -> Result<Alternative, Fault> {
    if written.derived_attributes.get()?.is_some() {
        return Err(not_modelled("`derivedAttributes`"));
    }
    let Some(class) = written.class.get()?.cloned() else {
        return Err(Fault::Aborts("a request names no DeviceClass".into()));
    };
    // The API server turns a count of 0 into 1.
    let count = written.count.get()?.map_or(1, |count| *count.max(&1));
    let count = match text(&written.allocation_mode)?.as_str() {
        "" | "ExactCount" => Some(usize::try_from(count).unwrap_or(usize::MAX)),
        "All" => None,
        mode => return Err(not_modelled(&format!("allocationMode {mode}"))),
    };
    let selectors = written.selectors.complete()?.iter().map(|each| text(&each.expression));
    let tolerations = written.tolerations.complete()?.iter().map(toleration);
    let capacity = written.capacity.complete()?.iter().map(|(name, stated)| {
        let amount = Amount::parse(&text(stated)?).filter(|amount| *amount >= Amount::default());
        let invalid = || Fault::Unknown(format!("the {name} that it asks for is not a quantity"));
        Ok((name.clone(), amount.ok_or_else(invalid)?))
    });
    Ok(Alternative {
        capacity: capacity.collect::<Result<_, Fault>>()?,
        class,
        selectors: selectors.collect::<Result<_, _>>()?,
        count,
        tolerations: tolerations.collect::<Result<_, _>>()?,
        admin_access: written.admin_access.get()? == Some(&true),
        constraints,
    })
}

/// How long a taint is tolerated makes no difference to scheduling.
fn toleration(written: &dra::Toleration) -> Result<Toleration, &Unclear> {
    Ok(Toleration {
        key: text(&written.key)?,
        operator: text(&written.operator)?,
        value: text(&written.value)?,
        effect: text(&written.effect)?,
        toleration_seconds: None,
    })
}

fn text(stated: &Stated<String>) -> Result<String, &Unclear> {
    Ok(stated.get()?.cloned().unwrap_or_default())
}

pub fn not_modelled(feature: &str) -> Fault {
    Fault::Unknown(format!("{feature} is not modelled"))
}
