//! One vectorized search that decides which files are worth parsing, and for what.

use std::ops::BitOr;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

use super::sops::SOPS_NEEDLE;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topics(u8);

impl Topics {
    /// The name of an accelerator, or its vendor's domain.
    pub const ACCELERATOR: Self = Self(1);
    /// A field or the API group of DRA.
    pub const DRA: Self = Self(2);
    pub const IGNORE_COMMENT: Self = Self(4);
    /// Something that may bear on workloads in other files, such as a quota.
    pub const SURROUNDINGS: Self = Self(8);
    /// Every text that was searched.
    pub const ANYTHING: Self = Self(16);
    /// A value that SOPS has encrypted.
    pub const ENCRYPTED: Self = Self(32);
    /// An API group of Flux, Argo CD or k3s, or Kustomize's `helmCharts`.
    pub const DEPLOYER: Self = Self(64);

    pub fn any_of(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }
}

impl BitOr for Topics {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Above this many needles, the vectorized search takes half as many bytes at a time.
const NEEDLES_PER_PASS: usize = 32;

#[derive(Debug)]
pub struct Scanner {
    /// Each with the topics of its needles.
    passes: Vec<(AhoCorasick, Vec<Topics>)>,
}

impl Scanner {
    pub fn new(needles: &[(String, Topics)]) -> anyhow::Result<Self> {
        let needles = &[needles, &[(SOPS_NEEDLE.to_owned(), Topics::ENCRYPTED)]].concat();
        // Of two needles that start at one offset only the longer is found, so it speaks for both.
        let implied = |(long, _): &(String, Topics)| {
            let prefixes = needles.iter().filter(|(short, _)| long.starts_with(short));
            prefixes.fold(Topics::default(), |all, (_, topics)| all | *topics)
        };
        let mut builder = AhoCorasick::builder();
        builder
            .match_kind(MatchKind::LeftmostLongest)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA));
        let pass = |some: &[(String, Topics)]| {
            Ok((
                builder.build(some.iter().map(|(needle, _)| needle))?,
                some.iter().map(implied).collect(),
            ))
        };
        let size = needles.len().div_ceil(needles.len().div_ceil(NEEDLES_PER_PASS));
        Ok(Self { passes: needles.chunks(size).map(pass).collect::<anyhow::Result<_>>()? })
    }

    pub fn scan(&self, bytes: &[u8]) -> Topics {
        // Without its zero bytes, UTF-16 spells every needle as UTF-8 does.
        if bytes.iter().take(4).any(|byte| matches!(byte, 0 | 0xff)) {
            return self
                .search(&bytes.iter().copied().filter(|byte| *byte != 0).collect::<Vec<_>>());
        }
        self.search(bytes)
    }

    fn search(&self, bytes: &[u8]) -> Topics {
        let mut found = Topics::ANYTHING;
        for (needles, topics) in &self.passes {
            let mut from = 0;
            while let Some(hit) = needles.find(Input::new(bytes).range(from..)) {
                found = found | topics[hit.pattern()];
                from = hit.start() + 1;
            }
        }
        found
    }
}
