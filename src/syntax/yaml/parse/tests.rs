use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const SAMPLE: &str = "\
# header
---
a: b c  # why
\"d\": 'e'
g: <G>
h: \"i\\\"j\\n\"
empty:
flush:
- x: 1
  y:
    - - -z
    -
- {k: [1, \"two\", http://h/p], e: {}}
# between
script: |
  one

    two
folded: >
  it''s
  one

   deeper
  two
long: {  # open
  l: ['m''\\', n,
    o],
}
last: |-
  three
";

const PIECES: &[&str] = &[
    "", "\n", "\n  ", "\n- ", " ", "  ", "-", "- ", ":", ": ", "#", " #", "a", "\"", "'", "\\",
    "[", "]", "{", "}", ",", "?", "? ", "|", "|\n", ">", "&", "*", "!", "%", ".", "\n---\n",
    "\n...\n", "<", "<<", "~", "^", "=",
];

/// Whether the shortcut took it. Panics if the general parser then reads it otherwise.
fn agrees(text: &str) -> bool {
    let whole = Span::new(0, text.len());
    let Some(document) = shortcut::parse(text, whole, MAX_VALUES) else { return false };
    assert_eq!(general::parse(text, whole, MAX_VALUES), Ok(vec![document]), "{text}");
    true
}

#[test]
fn the_shortcut_takes_ordinary_yaml_and_leaves_the_rest() {
    assert!(agrees(SAMPLE));
    assert!(agrees("{\n  \"a\": [1, {}],\n  \"b\": null\n}\n"));
    for text in
        ["a: b\n c\n", "a: &x 1\n", "a: \"\\t\"\n", "a: |+\n b\n", "a: b: c\n", "a: [\n1]\n"]
    {
        assert!(!agrees(text), "{text}");
    }
}

#[test]
fn the_shortcut_agrees_after_every_single_change() {
    let mut taken = 0;
    for at in 0..SAMPLE.len() {
        for (piece, removed) in PIECES.iter().flat_map(|piece| [(piece, 0), (piece, 1)]) {
            taken += usize::from(agrees(&[&SAMPLE[..at], piece, &SAMPLE[at + removed..]].concat()));
        }
        agrees(&SAMPLE[..at]);
    }
    assert!(taken > 1000, "only {taken} variants were compared");
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_shortcut_agrees_after_several_changes(
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(PIECES), 0..12_usize), 1..5),
    ) {
        let mut text = SAMPLE.to_owned();
        for (at, piece, removed) in changes {
            let at = at.index(text.len());
            text.replace_range(at..text.len().min(at + removed), piece);
            agrees(&text);
        }
    }
}
