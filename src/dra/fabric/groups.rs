//! Divides GPUs and NICs into groups that each fit under one PCIe root.

use crate::catalog::nics::RootLayout;

/// What can be said of any machine: a root that has a GPU has at least one.
pub(super) const UNKNOWN_LAYOUT: RootLayout = RootLayout { gpus: 1, nics: u64::MAX };

/// The sizes of the requests. The first `paired` of each kind belong together in order. One more
/// holds whatever has no partner.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Groups {
    pub gpus: Vec<u64>,
    pub nics: Vec<u64>,
    pub paired: usize,
}

impl Groups {
    /// Uses as few roots as hold them all, and spreads both kinds evenly over those.
    pub fn new(gpus: u64, nics: u64, root: RootLayout) -> Self {
        let roots = gpus.div_ceil(root.gpus).max(nics.div_ceil(root.nics));
        let paired = roots.min(gpus).min(nics);
        Self {
            gpus: spread(gpus, paired, root.gpus),
            nics: spread(nics, paired, root.nics),
            paired: paired as usize,
        }
    }
}

fn spread(count: u64, groups: u64, most: u64) -> Vec<u64> {
    let placed = count.min(groups.saturating_mul(most));
    let sizes = (0..groups).map(|group| placed / groups + u64::from(group < placed % groups));
    sizes.chain(Some(count - placed).filter(|rest| *rest > 0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const P4D: RootLayout = RootLayout { gpus: 2, nics: 1 };
    const P5: RootLayout = RootLayout { gpus: 1, nics: 4 };

    #[test]
    fn a_root_gets_a_group_and_the_rest_is_unpaired() {
        let groups = |gpus: &[u64], nics: &[u64], paired| Groups {
            gpus: gpus.into(),
            nics: nics.into(),
            paired,
        };
        assert_eq!(Groups::new(2, 8, P5), groups(&[1, 1], &[4, 4], 2));
        assert_eq!(Groups::new(2, 3, P5), groups(&[1, 1], &[2, 1], 2));
        assert_eq!(Groups::new(1, 8, P5), groups(&[1], &[4, 4], 1));
        assert_eq!(Groups::new(2, 1, P4D), groups(&[2], &[1], 1));
        assert_eq!(Groups::new(2, 2, P4D), groups(&[1, 1], &[1, 1], 2));
        assert_eq!(Groups::new(4, 1, UNKNOWN_LAYOUT), groups(&[1, 3], &[1], 1));
    }

    #[test]
    fn every_device_is_in_one_group_and_no_group_exceeds_a_root() {
        for root in [P4D, P5, UNKNOWN_LAYOUT] {
            for (gpus, nics) in (1..=8).flat_map(|gpus| (1..=32).map(move |nics| (gpus, nics))) {
                let groups = Groups::new(gpus, nics, root);
                for (sizes, all, most) in
                    [(groups.gpus, gpus, root.gpus), (groups.nics, nics, root.nics)]
                {
                    assert_eq!(sizes.iter().sum::<u64>(), all);
                    assert!(sizes[..groups.paired].iter().all(|size| (1..=most).contains(size)));
                }
            }
        }
    }
}
