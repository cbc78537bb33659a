//! The least that each request of a pod takes, and the devices that it can take it from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::device_set::DeviceSet;
use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::device::Device;
use crate::cluster::fit::{FittingPod, Offer, Standing};
use crate::cluster::inventory::Inventory;
use crate::text::listing;

/// What supply and demand are counted in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Devices,
    /// Of shareable devices, such as `memory`.
    Capacity(String),
}

impl Unit {
    /// How much of it a hold takes.
    pub fn of(&self, hold: &Hold, device: &Device) -> Amount {
        match self {
            Self::Devices => i64::from(*hold != Hold::Nothing).into(),
            Self::Capacity(name) => {
                let mut all = device.capacity.iter().enumerate();
                let found = all.find(|(_, (own, _))| own == name);
                found.map(|(at, (_, capacity))| hold.share_of(at, capacity)).unwrap_or_default()
            }
        }
    }
}

/// One request, whichever of its alternatives and nodes it gets.
pub struct Need {
    /// Its index in the pod.
    pub claim: usize,
    pub class: String,
    /// Those that all its alternatives have.
    pub selectors: Vec<String>,
    /// On all the nodes that the pod may use.
    pub selected: Rc<DeviceSet>,
    /// Those of them that no taint keeps from it.
    pub eligible: DeviceSet,
    pub count: usize,
    /// What each of its devices takes.
    pub takes: BTreeMap<Unit, Amount>,
}

/// Works out the needs of pods once for each demand and set of nodes.
#[derive(Default)]
pub struct Needs {
    known: HashMap<(usize, usize, Vec<usize>), Rc<[Need]>>,
    /// Equal sets are one allocation, so that they can be told by their address.
    sets: HashSet<Rc<DeviceSet>>,
}

impl Needs {
    /// Admin access needs nothing.
    pub fn of(&mut self, pod: &FittingPod, inventory: &Inventory) -> Rc<[Need]> {
        let key = (pod.demand_id(), Arc::as_ptr(&pod.fit).addr(), pod.lacking.clone());
        let work_out = || {
            let requests = &pod.demand().requests;
            let ordinary =
                (0..requests.len()).filter(|at| !requests[*at].alternatives[0].admin_access);
            let mut needs = Vec::from_iter(ordinary.map(|request| need(pod, request, inventory)));
            for need in &mut needs {
                self.sets.insert(need.selected.clone());
                need.selected = self.sets.get(&need.selected).unwrap_or(&need.selected).clone();
            }
            needs.into()
        };
        self.known.entry(key).or_insert_with(work_out).clone()
    }
}

fn need(pod: &FittingPod, index: usize, inventory: &Inventory) -> Need {
    let request = &pod.demand().requests[index];
    let mut selected = DeviceSet::none_of(inventory.devices.len());
    let mut eligible = selected.clone();
    let (mut count, mut takes, mut shapes) = (usize::MAX, None, HashSet::new());
    let fitting = pod.fit.nodes.iter().map(|(node, _)| (*node, true));
    for (node, fits) in fitting.chain(pod.lacking.iter().map(|node| (*node, false))) {
        let is_new_shape = fits && shapes.insert(pod.shape_of(node));
        for (alternative, offers) in request.alternatives.iter().zip(&pod.offers(node)[index]) {
            let all = || offers.iter().filter(|offer| Standing::is_selected(offer)).count();
            for (offer, &device) in offers.iter().zip(&inventory.nodes[node].devices) {
                if Standing::is_selected(offer) {
                    selected.insert(device);
                }
                if matches!(offer, Offer::Ok(Standing::Eligible)) {
                    eligible.insert(device);
                    if is_new_shape {
                        let device = &inventory.devices[device];
                        count = count.min(alternative.count.unwrap_or_else(all));
                        lower(&mut takes, &alternative.hold_on(device), device);
                    }
                }
            }
        }
    }
    let classes = BTreeSet::from_iter(request.alternatives.iter().map(|it| &it.class));
    let mut selectors = request.alternatives[0].selectors.clone();
    selectors.retain(|text| request.alternatives.iter().all(|it| it.selectors.contains(text)));
    Need {
        claim: request.claim,
        class: listing(classes, "or"),
        selectors,
        selected: selected.into(),
        eligible,
        count,
        takes: takes.unwrap_or_default(),
    }
}

/// Keeps for each unit the least that any hold takes. A part of a device takes no whole device.
fn lower(least: &mut Option<BTreeMap<Unit, Amount>>, hold: &Hold, device: &Device) {
    let least = least.get_or_insert_with(|| {
        let capacities = device.capacity.iter().map(|(name, _)| Unit::Capacity(name.clone()));
        let units = capacities.chain([Unit::Devices]);
        units.map(|unit| (unit.clone(), unit.of(&Hold::Whole, device))).collect()
    });
    least.retain(|unit, amount| {
        *amount = unit.of(hold, device).min(*amount);
        amount.is_positive() && (*unit != Unit::Devices || *hold == Hold::Whole)
    });
}
