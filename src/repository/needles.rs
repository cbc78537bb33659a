//! Finds many words in a text, in a time that does not depend on how many there are.
//!
//! A vectorized search slows down with each dozen words, and the catalog has about a hundred. But
//! the last eight bytes of a word hold five runs of four bytes, and wherever the word stands, one of
//! those starts at a multiple of five. So only every fifth run of the text is looked up.

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};

/// The bytes in a run.
const RUN: usize = size_of::<u32>();
const STRIDE: usize = 5;
/// Shorter words are left to the vectorized search.
const ENDING: usize = RUN + STRIDE - 1;
/// The bytes whose runs are looked up together, without a branch.
const BLOCK: usize = STRIDE * u32::BITS as usize;
const HASHES: usize = 1 << 16;
/// How many hashes share a list of runs.
const BUCKET: usize = 64;

#[derive(Clone, Debug)]
struct Run {
    /// The last bytes of its word, which rule out most false hits.
    ending: [u8; ENDING],
    /// From the start of the run to the end of the word.
    reach: usize,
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
        let (long, short): (Vec<_>, Vec<_>) = words.partition(|(word, _)| word.len() >= ENDING);
        let mut is_known = Box::new([false; HASHES]);
        let mut buckets = vec![Vec::new(); HASHES / BUCKET];
        let endings = long.iter().filter_map(|(word, _)| word.last_chunk::<ENDING>());
        for (word, &ending) in endings.enumerate() {
            for (offset, run) in ending.array_windows().enumerate() {
                is_known[hash(run)] = true;
                buckets[hash(run) / BUCKET].push(Run { ending, reach: ENDING - offset, word });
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
        for Run { ending, reach, word } in &self.buckets[hash(run) / BUCKET] {
            if let Some(through_word) = text.get(..at + reach)
                && through_word.last_chunk() == Some(ending)
                && let (word, tag) = &self.long[*word]
                && through_word.ends_with(word)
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
