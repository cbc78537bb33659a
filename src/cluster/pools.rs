//! Turns ResourceSlices into the devices that count, each with the nodes that can reach it.

use std::collections::{BTreeMap, HashSet};

use super::amount::Amount;
use super::device::{Device, DeviceId, Draw, PoolState, qualify};
use super::node_selector::NodeSelector;
use super::objects::{Counters, Slice, SliceDevice, SliceSpec};

pub enum Reach {
    /// The node that [`Device::node`] names, if any.
    OwnNode,
    Selected(NodeSelector),
    AllNodes,
}

/// The devices of each pool's newest generation, in the order in which the scheduler tries them.
pub fn current_devices(mut slices: Vec<Slice>) -> Vec<(Device, Reach)> {
    slices.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
    // Two saved lists may have been joined.
    slices.dedup_by(|a, b| a.metadata.name == b.metadata.name && !a.metadata.name.is_empty());
    let mut pools = BTreeMap::<_, Vec<SliceSpec>>::new();
    for Slice { spec, .. } in slices {
        pools.entry((spec.driver.clone(), spec.pool.name.clone())).or_default().push(spec);
    }
    pools.into_values().flat_map(pool_devices).collect()
}

fn pool_devices(mut slices: Vec<SliceSpec>) -> Vec<(Device, Reach)> {
    let newest = slices.iter().map(|slice| slice.pool.generation).max();
    slices.retain(|slice| Some(slice.pool.generation) == newest);
    let state = pool_state(&slices);
    let counters = slices.iter().flat_map(|slice| amounts(&slice.shared_counters)).collect();
    let mut devices = Vec::new();
    for mut slice in slices {
        for mut published in std::mem::take(&mut slice.devices) {
            if let Some(basic) = published.basic.take() {
                published = SliceDevice { name: published.name, ..*basic };
            }
            let reach = reach(&slice, &published);
            devices.push((device(&slice, published, state, &counters), reach));
        }
    }
    devices
}

fn pool_state(slices: &[SliceSpec]) -> PoolState {
    let mut names = HashSet::new();
    if !slices.iter().flat_map(|slice| &slice.devices).all(|device| names.insert(&device.name)) {
        PoolState::Invalid
    } else if slices.iter().any(|slice| slice.pool.resource_slice_count.max(1) != slices.len()) {
        PoolState::Incomplete
    } else {
        PoolState::Complete
    }
}

fn amounts(sets: &[Counters]) -> impl Iterator<Item = (String, Amount)> {
    sets.iter().flat_map(|set| {
        set.counters.iter().map(|(name, measure)| (format!("{}/{name}", set.name), measure.value))
    })
}

/// The API lets either the slice or each of its devices say this, never both.
fn reach(slice: &SliceSpec, device: &SliceDevice) -> Reach {
    match slice.node_selector.as_ref().or(device.node_selector.as_ref()) {
        Some(selector) => Reach::Selected(selector.clone()),
        None if slice.all_nodes || device.all_nodes => Reach::AllNodes,
        None => Reach::OwnNode,
    }
}

fn device(
    slice: &SliceSpec,
    published: SliceDevice,
    pool_state: PoolState,
    counters: &BTreeMap<String, Amount>,
) -> Device {
    let driver = &slice.driver;
    let draw = |(counter, amount)| {
        let available = counters.get(&counter).copied().unwrap_or_default();
        Draw { counter, amount, available }
    };
    let attributes = published.attributes.into_iter();
    Device {
        id: DeviceId {
            driver: driver.clone(),
            pool: slice.pool.name.clone(),
            device: published.name,
        },
        node: published.node_name.or_else(|| slice.node_name.clone()),
        pool_state,
        attributes: attributes.map(|(name, value)| (qualify(driver, &name), value)).collect(),
        capacity: published.capacity.into_iter().collect(),
        draws: amounts(&published.consumes_counters).map(draw).collect(),
        has_compatibility_groups: (published.consumes_counters.iter())
            .any(|set| !set.compatibility_groups.is_empty()),
        taints: published.taints,
        shareable: published.allow_multiple_allocations,
    }
}
