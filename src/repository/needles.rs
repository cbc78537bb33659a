//! Finds many words in a text, in a time that does not depend on how many there are.
//!
//! A vectorized search slows down with each dozen words, and the catalog has about a hundred. But
//! any eight bytes of a word hold five runs of four bytes, and wherever the word stands, one of those
//! starts at a multiple of five. So only every fifth run of the text is looked up.

use std::collections::HashSet;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

/// The bytes in a run.
const RUN: usize = size_of::<u32>();
const STRIDE: usize = 5;
/// Shorter words are left to the vectorized search.
const WINDOW: usize = RUN + STRIDE - 1;
/// The bytes whose runs are looked up together, without a branch.
const BLOCK: usize = STRIDE * u32::BITS as usize;
const HASHES: usize = 1 << 16;
/// How many hashes share a list of runs.
const BUCKET: usize = 64;
/// What most manifests say. A word is looked up by its part that is least like this.
const COMMON: &str = "apiVersion: apps/v1 kind: Deployment Service metadata: namespace: default labels: \
    annotations: app.kubernetes.io/name: selector: matchLabels: template: containers: - name: \
    image: .com/ .k8s.io/ imagePullPolicy: command: value: resources: requests: limits: memory: \
    volumeMounts: configMap: cluster config description: version: ";

#[derive(Clone, Debug)]
struct Run {
    /// Its own bytes, which rule out most false hits.
    bytes: [u8; RUN],
    /// Where it starts in its word.
    offset: usize,
    /// The index of its word.
    word: usize,
}

#[derive(Debug)]
pub(super) struct Needles<T> {
    long: Vec<(Box<[u8]>, T)>,
    /// Whether a run of those words has this hash.
    is_known: Box<[bool; HASHES]>,
    buckets: Vec<Vec<Run>>,
    short: Vec<(Box<[u8]>, T)>,
    short_search: AhoCorasick,
}

impl<T: Copy> Needles<T> {
    pub fn new<'w>(words: impl Iterator<Item = (&'w str, T)>) -> anyhow::Result<Self> {
        let words = words.map(|(word, tag)| (Box::<[u8]>::from(word.as_bytes()), tag));
        let (long, short): (Vec<_>, Vec<_>) = words.partition(|(word, _)| word.len() >= WINDOW);
        let mut is_known = Box::new([false; HASHES]);
        let mut buckets = vec![Vec::new(); HASHES / BUCKET];
        let common = HashSet::<&[u8; RUN]>::from_iter(COMMON.as_bytes().array_windows());
        for (index, (word, _)) in long.iter().enumerate() {
            let runs = word.array_windows().enumerate();
            let runs = Vec::from_iter(runs.map(|(at, run)| (at, *run, common.contains(run))));
            let commonness = |window: &&[(_, _, bool)]| window.iter().filter(|run| run.2).count();
            for &(offset, bytes, _) in runs.windows(STRIDE).min_by_key(commonness).unwrap_or(&[]) {
                is_known[hash(&bytes)] = true;
                buckets[hash(&bytes) / BUCKET].push(Run { bytes, offset, word: index });
            }
        }
        let short_search = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostFirst)
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(short.iter().map(|(word, _)| word))?;
        Ok(Self { long, is_known, buckets, short, short_search })
    }

    /// Calls `found` with the tag of each word in `text`, once or more and in any order.
    pub fn find_in(&self, text: &[u8], mut found: impl FnMut(T)) {
        let (blocks, rest) = text.as_chunks::<BLOCK>();
        let mut last = [0; BLOCK];
        last[..rest.len()].copy_from_slice(rest);
        for (block, start) in blocks.iter().chain([&last]).zip((0..).step_by(BLOCK)) {
            let mut hits = self.look_up(block);
            while hits != 0 {
                self.confirm(text, start + hits.trailing_zeros() as usize * STRIDE, &mut found);
                hits &= hits - 1;
            }
        }

        let mut from = 0;
        while from < text.len()
            && let Some(hit) = self.short_search.find(Input::new(text).range(from..))
        {
            // Of several words that start here, the search names only one.
            let here = self.short.iter().filter(|(word, _)| text[hit.start()..].starts_with(word));
            here.for_each(|(_, tag)| found(*tag));
            from = hit.start() + 1;
        }
    }

    /// A bit for each stride, the first lowest, that may start with a run of some word.
    fn look_up(&self, block: &[u8; BLOCK]) -> u32 {
        let strides = block.as_chunks::<STRIDE>().0.iter().rev();
        strides.fold(0, |hits, [run @ .., _]| hits * 2 + u32::from(self.is_known[hash(run)]))
    }

    fn confirm(&self, text: &[u8], at: usize, found: &mut impl FnMut(T)) {
        let Some(run) = text.get(at..).and_then(<[u8]>::first_chunk) else { return };
        for Run { bytes, offset, word } in &self.buckets[hash(run) / BUCKET] {
            if bytes == run
                && let Some(start) = at.checked_sub(*offset)
                && let (word, tag) = &self.long[*word]
                && text[start..].starts_with(word)
            {
                found(*tag);
            }
        }
    }
}

/// Sixteen bits, by Fibonacci hashing.
fn hash(run: &[u8; RUN]) -> usize {
    (u32::from_le_bytes(*run).wrapping_mul(0x9e37_79b1) >> 16) as usize
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn each_word_is_found_at_every_offset_and_no_part_of_one_is() {
        let words =
            ["mps:", "mps", "amd.com", "deployer", "nvidia.com", "nvidia.com/gpu", "a.com/gpu"];
        let needles = Needles::new(words.iter().map(|word| (*word, *word))).unwrap();
        for word in words {
            for part in [word, &word[1..], &word[..word.len() - 1]] {
                let offsets = (0..12).chain(BLOCK - 16..BLOCK + 2);
                for (before, after) in offsets.flat_map(|before| (0..7).map(move |n| (before, n))) {
                    let text = format!("{}{part}{}", "n".repeat(before), " ".repeat(after));
                    let mut found = BTreeSet::new();
                    needles.find_in(text.as_bytes(), |word| _ = found.insert(word));
                    let there = words.into_iter().filter(|word| text.contains(word));
                    assert_eq!(found, there.collect(), "{text:?}");
                }
            }
        }
    }
}
