//! Our rules by device, as they will stand once the changes planned so far are made.

use std::collections::{BTreeMap, BTreeSet};

use super::rule::{Fence, Suspect, numbered_name};
use crate::cluster::device::DeviceId;
use crate::cluster::objects::TaintRule;

pub struct RuleBook {
    /// Of everyone's rules. A lifted rule's name stays taken, since lifting comes last.
    names: BTreeSet<String>,
    ours: BTreeMap<String, Vec<Fence>>,
}

impl RuleBook {
    pub fn new(rules: &[TaintRule]) -> Self {
        let names = rules.iter().map(|rule| rule.metadata.name.clone()).collect();
        let mut book = Self { names, ours: BTreeMap::new() };
        rules.iter().filter_map(Fence::read_ours).for_each(|fence| book.enter(fence));
        book
    }

    pub fn enter(&mut self, fence: Fence) {
        self.strike(&fence);
        self.names.insert(fence.name.clone());
        self.ours.entry(fence.device.to_string()).or_default().push(fence);
    }

    pub fn strike(&mut self, fence: &Fence) {
        if let Some(fences) = self.ours.get_mut(&fence.device.to_string()) {
            fences.retain(|other| other.name != fence.name);
        }
    }

    /// Those on a device's name, whichever card had it when they were written.
    pub fn on_name(&self, device: &DeviceId) -> &[Fence] {
        self.ours.get(&device.to_string()).map_or(&[], Vec::as_slice)
    }

    pub fn on(&self, suspect: &Suspect) -> impl Iterator<Item = &Fence> {
        let fences = self.on_name(&suspect.device).iter();
        fences.filter(|fence| !fence.record.hardware.differs_from(&suspect.hardware))
    }

    pub fn free_name(&self, device: &DeviceId) -> String {
        let mut names = (1..).map(|number| numbered_name(device, number));
        names.find(|name| !self.names.contains(name)).expect("only so many names are taken")
    }
}
