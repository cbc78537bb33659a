//! Demand against supply. A pool is the devices that some request can use, and its demand is that
//! of every request that can use no others.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use serde::Serialize;

use super::concern::first_few;
use super::device_set::DeviceSet;
use super::needs::{Need, Unit};
use super::scene::Scene;
use crate::cluster::amount::Amount;
use crate::cluster::capacity::Hold;
use crate::cluster::inventory::Inventory;

pub struct Pool<'n> {
    pub class: &'n str,
    pub name: String,
    devices: Rc<DeviceSet>,
    /// Those that at least one of its requests tolerates.
    usable: DeviceSet,
    pub demands: Vec<PoolDemand<'n>>,
    pub units: BTreeSet<Unit>,
}

#[derive(Clone, Copy)]
pub struct PoolDemand<'n> {
    pub member: usize,
    pub need: &'n Need,
    /// Whether one allocation serves all its pods.
    pub is_shared: bool,
}

/// One row of the report.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Balance {
    pub class: String,
    pub pool: String,
    /// The capacity that is counted, or `None` for whole devices.
    pub capacity: Option<String>,
    pub supply: Amount,
    /// By workloads outside the set.
    pub in_use: Amount,
    pub fenced: Amount,
    pub free: Amount,
    pub demand: Amount,
    /// What rolling updates would add, if they all ran at once.
    pub surge: Amount,
}

impl PoolDemand<'_> {
    /// How many devices this many pods ask for.
    pub fn picks(&self, pods: usize) -> usize {
        self.need.count.saturating_mul(if self.is_shared { pods.min(1) } else { pods })
    }

    pub fn takes(&self, unit: &Unit) -> Amount {
        self.need.takes.get(unit).copied().unwrap_or_default()
    }
}

/// `needs` has those of each member. A class whose pools none includes the others gets their union too.
pub fn all<'n>(scene: &Scene, needs: &'n [Rc<[Need]>]) -> Vec<Pool<'n>> {
    let (mut alike, mut positions) = (Vec::<Vec<PoolDemand>>::new(), HashMap::new());
    for (index, member) in scene.members.iter().enumerate() {
        for need in needs[index].iter().filter(|_| member.group.replicas.expected > 0) {
            let shared = member.shared.iter().find(|(claim, _)| *claim == need.claim);
            if shared.is_some_and(|(_, id)| scene.shared_claims[*id].payer != index) {
                continue;
            }
            let position = *positions.entry(Rc::as_ptr(&need.selected)).or_insert(alike.len());
            alike.resize_with(alike.len().max(position + 1), Vec::new);
            alike[position].push(PoolDemand { member: index, need, is_shared: shared.is_some() });
        }
    }
    let pool = |class, name, devices: Rc<DeviceSet>| {
        let within = alike.iter().filter(|demands| demands[0].need.selected.is_within(&devices));
        Pool::new(
            class,
            name,
            devices.clone(),
            within.flatten().copied().collect(),
            scene.inventory,
        )
    };
    let (mut pools, mut unions) = (Vec::new(), BTreeMap::new());
    for demands in &alike {
        let need = demands[0].need;
        let name = demands.iter().map(|demand| name(scene, demand)).min_by_key(String::len);
        pools.push(pool(&need.class, name.unwrap_or_default(), need.selected.clone()));
        let union = unions.entry(&*need.class).or_insert_with(|| DeviceSet::clone(&need.selected));
        union.add_all(&need.selected);
    }
    pools.sort_by(|a, b| a.name.cmp(&b.name));
    for (class, union) in unions {
        if !pools.iter().any(|pool| *pool.devices == union) {
            pools.push(pool(class, "all these pools".into(), union.into()));
        }
    }
    pools.sort_by_key(|pool| pool.class);
    pools
}

/// Such as "pool=dra", or without a node selector "a and b, profile == '1g.10gb'".
fn name(scene: &Scene, demand: &PoolDemand) -> String {
    let nodes = scene.members[demand.member].group.pod.placement.node_choice();
    let nodes = nodes.unwrap_or_else(|| {
        let (inventory, selected) = (scene.inventory, &demand.need.selected);
        let owners = selected.iter().filter_map(|device| inventory.devices[device].node.as_ref());
        let mut owners = Vec::from_iter(owners);
        owners.dedup();
        if owners.is_empty() { "any node".into() } else { first_few(&owners) }
    });
    let selectors = demand.need.selectors.iter().map(|text| without_domains(text));
    selectors.fold(nodes, |name, selector| format!("{name}, {selector}"))
}

/// `profile == '1g'` for `device.attributes['gpu.nvidia.com'].profile == '1g'`.
fn without_domains(selector: &str) -> String {
    let mut parts = selector.split("device.attributes[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once("].").map_or(part, |(_, name)| name));
    let short = String::from_iter([first].into_iter().chain(rest));
    short.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl<'n> Pool<'n> {
    fn new(
        class: &'n str,
        name: String,
        devices: Rc<DeviceSet>,
        demands: Vec<PoolDemand<'n>>,
        inventory: &Inventory,
    ) -> Self {
        let mut usable = DeviceSet::none_of(inventory.devices.len());
        demands.iter().for_each(|demand| usable.add_all(&demand.need.eligible));
        let taken = demands.iter().flat_map(|demand| demand.need.takes.keys());
        let is_shareable = devices.iter().any(|device| inventory.devices[device].shareable);
        let mut units = BTreeSet::from_iter(taken.filter(|_| is_shareable).cloned());
        if units.is_empty() {
            units.insert(Unit::Devices);
        }
        Self { class, name, devices, usable, demands, units }
    }

    /// Each device that it can use, with how much of it is left.
    pub fn free(
        &self,
        unit: &Unit,
        holds: &[Hold],
        inventory: &Inventory,
    ) -> impl Iterator<Item = (usize, Amount)> {
        self.usable.iter().map(move |index| {
            let device = &inventory.devices[index];
            let left = unit.of(&Hold::Whole, device) - unit.of(&holds[index], device);
            (index, left.max(Amount::default()))
        })
    }

    pub fn balance(&self, unit: &Unit, holds: &[Hold], scene: &Scene) -> Balance {
        let devices = || self.devices.iter().map(|index| (index, &scene.inventory.devices[index]));
        let supply: Amount = devices().map(|(_, device)| unit.of(&Hold::Whole, device)).sum();
        let in_use: Amount = devices().map(|(index, device)| unit.of(&holds[index], device)).sum();
        let free: Amount = self.free(unit, holds, scene.inventory).map(|(_, left)| left).sum();
        let (mut demand, mut at_peak) = Default::default();
        for it in &self.demands {
            let replicas = scene.members[it.member].group.replicas;
            let taken_by = |pods| it.takes(unit).times(it.picks(pods));
            demand = taken_by(replicas.expected) + demand;
            at_peak = taken_by(replicas.expected.saturating_add(replicas.surge())) + at_peak;
        }
        Balance {
            class: self.class.to_owned(),
            pool: self.name.clone(),
            capacity: if let Unit::Capacity(name) = unit { Some(name.clone()) } else { None },
            fenced: (supply - in_use - free).max(Amount::default()),
            surge: at_peak - demand,
            supply,
            in_use,
            free,
            demand,
        }
    }
}
