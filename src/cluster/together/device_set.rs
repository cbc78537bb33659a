//! A set of devices, as one bit for each of the inventory's.

const BITS: usize = u64::BITS as usize;

#[derive(Clone, Hash, PartialEq, Eq)]
pub struct DeviceSet(Vec<u64>);

impl DeviceSet {
    pub fn none_of(devices: usize) -> Self {
        Self(vec![0; devices.div_ceil(BITS)])
    }

    pub fn insert(&mut self, device: usize) {
        self.0[device / BITS] |= 1 << (device % BITS);
    }

    pub fn contains(&self, device: usize) -> bool {
        self.0[device / BITS] & (1 << (device % BITS)) != 0
    }

    pub fn add_all(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, more)| *own |= more);
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(own, outer)| own & !outer == 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = (0..self.0.len()).filter(|word| self.0[*word] != 0);
        words
            .flat_map(|word| word * BITS..(word + 1) * BITS)
            .filter(|device| self.contains(*device))
    }
}
