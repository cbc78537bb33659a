//! Finds the devices that the scheduler would give a pod on one node.
//!
//! The scheduler searches depth first, through requests, alternatives and devices in order. This
//! search finds the same first solution and meets the same selector errors, but skips orderings
//! of one set of devices, interchangeable devices, and branches with too few devices left.

use super::demand::{Alternative, Demand, not_modelled};
use super::offers::{Offer, OfferTable, Standing};
use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::device::{Attribute, Device, Draw};
use crate::cluster::selector::Fault;
use crate::dra::{KubeVersion, MAX_DEVICES};

const MAX_STEPS: usize = 100_000;
/// The search recurses once for each device that it picks.
const MAX_PICKS: usize = 256;
/// Before 1.36 the scheduler tries every ordering of a set of devices that is too small. From this
/// size on, that outlasts its ten-second filter timeout.
const SLOW_DEAD_END: usize = 9;
/// From this version on, the scheduler tries each set of devices in one order only, and so gives
/// one request no shareable device twice.
pub const TRIES_SETS_ONCE: KubeVersion = KubeVersion(36);

/// What one node offers to one demand.
pub struct NodeSupply<'a> {
    pub demand: &'a Demand,
    pub version: KubeVersion,
    pub devices: Vec<&'a Device>,
    pub signatures: &'a [u64],
    pub offers: &'a OfferTable,
    /// What other pods hold of each device. Empty on an idle node.
    pub holds: &'a [Hold],
    /// The claims that have their devices already.
    pub settled: &'a [usize],
}

#[derive(Clone, Copy)]
pub struct Pick<'a> {
    pub request: usize,
    pub alternative: &'a Alternative,
    pub device: &'a Device,
    /// The device's, among those of the node.
    pub position: usize,
}

impl Pick<'_> {
    pub fn hold(&self) -> Hold {
        self.alternative.hold_on(self.device)
    }
}

pub struct Allocation<'a> {
    pub picks: Vec<Pick<'a>>,
    /// Whether a scheduler that tries every ordering would time out before finding it.
    pub behind_slow_dead_end: bool,
}

pub fn allocate<'a>(supply: &'a NodeSupply) -> Result<Option<Allocation<'a>>, Fault> {
    // What "all devices" means is worked out first, even for an alternative that is never tried.
    for (alternative, offers) in
        supply.demand.all_alternatives().zip(supply.offers.iter().flatten())
    {
        if alternative.count.is_none() {
            offers.iter().try_for_each(|offer| offer.clone().map(drop))?;
        }
    }
    let mut search = Search { supply, picks: Vec::new(), steps: 0, largest_dead_end: 0 };
    let found = search.satisfy(0)?;
    let behind_slow_dead_end = search.largest_dead_end >= SLOW_DEAD_END;
    Ok(found.then_some(Allocation { picks: search.picks, behind_slow_dead_end }))
}

/// The alternative being filled.
#[derive(Clone, Copy)]
struct Slot<'a> {
    request: usize,
    alternative: &'a Alternative,
    offers: &'a [Offer],
    count: usize,
}

struct Search<'a> {
    supply: &'a NodeSupply<'a>,
    picks: Vec<Pick<'a>>,
    steps: usize,
    largest_dead_end: usize,
}

impl<'a> Search<'a> {
    /// Satisfies this request and all later ones.
    fn satisfy(&mut self, request: usize) -> Result<bool, Fault> {
        let Some(wanted) = self.supply.demand.requests.get(request) else { return Ok(true) };
        if self.supply.settled.contains(&wanted.claim) {
            return self.satisfy(request + 1);
        }
        let held = self.picks.iter().filter(|pick| self.same_claim(pick, request)).count();
        for (alternative, offers) in wanted.alternatives.iter().zip(&self.supply.offers[request]) {
            let count = alternative.count.unwrap_or_else(|| selected(offers).count());
            let slot = Slot { request, alternative, offers, count };
            let found = match alternative.count {
                _ if count == 0 || count > MAX_DEVICES as usize - held => false,
                Some(_) => self.take(slot, count, 0)?,
                None => self.take_all(slot)?,
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Takes `missing` more devices, from the one at `first` on.
    fn take(&mut self, slot: Slot<'a>, missing: usize, first: usize) -> Result<bool, Fault> {
        if missing == 0 {
            return self.satisfy(slot.request + 1);
        }
        self.steps += 1;
        if self.steps > MAX_STEPS || self.picks.len() > MAX_PICKS {
            return Err(Fault::Unknown("there are too many ways to combine its devices".into()));
        }
        let candidates = self.candidates(slot, first)?;
        let counts_once = |&at: &usize| slot.offers[at].is_ok() && !self.may_repeat(at);
        if candidates.len() < missing && candidates.iter().all(counts_once) {
            let size = slot.count - missing + candidates.len();
            self.largest_dead_end = self.largest_dead_end.max(size);
            return Ok(false);
        }
        let mut tried = Vec::new();
        for at in candidates {
            slot.offers[at].clone()?;
            let signature = self.supply.signatures[at];
            let may_be_shared = slot.alternative.admin_access || self.supply.devices[at].shareable;
            if tried.contains(&signature) && !may_be_shared {
                continue;
            }
            tried.push(signature);
            self.pick(slot, at);
            if self.take(slot, missing - 1, at + usize::from(!self.may_repeat(at)))? {
                return Ok(true);
            }
            self.picks.pop();
        }
        Ok(false)
    }

    fn take_all(&mut self, slot: Slot<'a>) -> Result<bool, Fault> {
        let before = self.picks.len();
        for at in selected(slot.offers) {
            let device = self.supply.devices[at];
            let eligible = slot.offers[at] == Ok(Standing::Eligible);
            if !(eligible && self.is_free(slot, at) && self.has_counters_for(at)) {
                break;
            }
            if !self.meets_constraints(slot, device)? {
                return Err(Fault::Aborts("all its devices together break a constraint".into()));
            }
            self.pick(slot, at);
        }
        let found = self.picks.len() == before + slot.count && self.satisfy(slot.request + 1)?;
        if !found {
            self.picks.truncate(before);
        }
        Ok(found)
    }

    /// The free devices that could be picked next, and those on which a selector fails.
    fn candidates(&self, slot: Slot, first: usize) -> Result<Vec<usize>, Fault> {
        let mut candidates = Vec::new();
        for (at, device) in self.supply.devices.iter().enumerate().skip(first) {
            let worth_trying = match slot.offers[at] {
                Ok(Standing::Eligible) => {
                    self.has_counters_for(at) && self.meets_constraints(slot, device)?
                }
                Ok(_) => false,
                Err(_) => true,
            };
            if worth_trying && self.is_free(slot, at) {
                candidates.push(at);
            }
        }
        Ok(candidates)
    }

    fn pick(&mut self, Slot { request, alternative, .. }: Slot<'a>, position: usize) {
        self.picks.push(Pick {
            request,
            alternative,
            device: self.supply.devices[position],
            position,
        });
    }

    fn may_repeat(&self, at: usize) -> bool {
        self.supply.devices[at].shareable && self.supply.version < TRIES_SETS_ONCE
    }

    fn held_by_others(&self, at: usize) -> &Hold {
        self.supply.holds.get(at).unwrap_or(&Hold::Nothing)
    }

    fn same_claim(&self, pick: &Pick, request: usize) -> bool {
        let requests = &self.supply.demand.requests;
        requests[pick.request].claim == requests[request].claim
    }

    /// Admin access may share a device with any other claim, but a shareable one must have room.
    fn is_free(&self, slot: Slot, at: usize) -> bool {
        let (device, held) = (self.supply.devices[at], self.held_by_others(at));
        let mut own = self.picks.iter().filter(|pick| pick.position == at);
        if device.shareable {
            let mut held = held.clone();
            own.for_each(|pick| held.add(&pick.hold()));
            let wanted = device.hold_for(&slot.alternative.capacity).unwrap_or_default();
            device.room_for(&wanted, &held) > 0
        } else if slot.alternative.admin_access {
            !own.any(|pick| self.same_claim(pick, slot.request))
        } else {
            *held == Hold::Nothing && own.next().is_none()
        }
    }

    /// A shareable device draws on the counters once, however many claims hold it.
    fn has_counters_for(&self, at: usize) -> bool {
        let devices = &self.supply.devices;
        let (device, is_taken) = (devices[at], |other: &usize| {
            *self.held_by_others(*other) != Hold::Nothing
                || self.picks.iter().any(|pick| pick.position == *other)
        });
        if device.draws.is_empty() || (device.shareable && is_taken(&at)) {
            return true;
        }
        let taken = (0..devices.len()).filter(is_taken).map(|other| devices[other]);
        let in_pool = Vec::from_iter(taken.filter(|other| other.shares_pool_with(device)));
        let drawn = in_pool.iter().flat_map(|other| &other.draws);
        device.draws.iter().all(|Draw { counter, amount, available }| {
            let same = drawn.clone().filter(|draw| draw.counter == *counter);
            same.map(|draw| draw.amount).sum::<Amount>() + *amount <= *available
        })
    }

    fn meets_constraints(&self, slot: Slot, device: &Device) -> Result<bool, Fault> {
        for index in &slot.alternative.constraints {
            let constraint = &self.supply.demand.constraints[*index];
            let value = match device.attributes.get(&constraint.attribute) {
                Some(Attribute::List(())) => return Err(not_modelled("a constraint on a list")),
                Some(value) => value,
                None => return Ok(false),
            };
            let bound =
                self.picks.iter().filter(|pick| pick.alternative.constraints.contains(index));
            let mut values = bound.map(|pick| &pick.device.attributes[&constraint.attribute]);
            if values.any(|other| (other == value) == constraint.distinct) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// The devices that pass every selector, tainted or not.
fn selected(offers: &[Offer]) -> impl Iterator<Item = usize> {
    (0..offers.len()).filter(|&at| Standing::is_selected(&offers[at]))
}
