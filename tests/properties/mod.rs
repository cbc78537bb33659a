//! The promises, on generated workloads in random YAML styles.
//!
//! The seed is fixed. `PROPTEST_RNG_SEED` picks another, and `PROPTEST_CASES` more cases.

mod changes;
mod pods;
mod style;
use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::judge::{Judge, Verdict};
use crate::support::process::Run;
use crate::support::tree::{Tree, filter};
use crate::support::{layout, objects};

const OPTIONS: [&[&str]; 5] = [
    &[],
    &["--kube-version", "1.32"],
    &["--kube-version", "1.33"],
    &["--topology", "none"],
    &["--no-toleration"],
];

fn config() -> ProptestConfig {
    let config = ProptestConfig::default();
    let is_default = config.rng_seed == RngSeed::Random;
    let rng_seed = if is_default { RngSeed::Fixed(1) } else { config.rng_seed };
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { config.cases } else { 64 };
    ProptestConfig { rng_seed, cases, failure_persistence: None, max_shrink_iters: 300, ..config }
}

struct File {
    name: &'static str,
    text: String,
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:\n{}", self.name, self.text.replace('\r', "␍"))
    }
}

fn styled(objects: impl Strategy<Value = Vec<Value>>) -> impl Strategy<Value = File> {
    let tape = prop::collection::vec(any::<u8>(), 0..3000);
    (objects, tape).prop_map(|(objects, tape)| {
        let (name, text) = style::file(&objects, &tape);
        File { name, text }
    })
}

/// Migrates the file and checks what must hold whether or not a workload is refused.
fn migrate(file: &File, options: &[&str]) -> Result<(Tree, Verdict), TestCaseError> {
    let tree = Tree::with(&[(file.name, &file.text)]);
    let filtered = tree.command(options).arg("-").run_with_stdin(&file.text);
    let written = tree.command(options).arg("--write").run();
    prop_assert_eq!(written.code, 0, "{}", written);
    let (old, new) = (&file.text, &tree.read(file.name));
    prop_assert_eq!(&filtered.stdout, new, "the filter and --write disagree");

    let mut verdict = Judge::default().judge(&objects::parse(old), &objects::try_parse(new)?);
    verdict.wrong.extend(layout::lost_details(old, new));
    // A line that ends a flow collection may gain an entry, and an alias may need its own copy.
    verdict.wrong.extend(layout::disturbed_lines(old, new, &[r"[\]}]|[*&]a\d".to_owned()]));
    prop_assert!(verdict.wrong.is_empty(), "{:#?} in\n{new}", verdict.wrong, new = new);

    let again = tree.command(options).run();
    prop_assert!(again.stdout.is_empty(), "a second run changes something: {}", again);
    Ok((tree, verdict))
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_workload_is_migrated_in_any_style(
        file in styled(pods::migratable()),
        options in select(&OPTIONS),
    ) {
        let (tree, verdict) = migrate(&file, options)?;
        prop_assert_eq!(verdict.left, 0, "refused: {}", tree.run(options));
    }

    #[test]
    fn an_impossible_workload_is_left_whole_with_a_finding(
        file in styled(pods::impossible().prop_map(|object| vec![object])),
    ) {
        let (tree, _) = migrate(&file, &[])?;
        prop_assert_eq!(&tree.read(file.name), &file.text);
        let report = tree.run(&["--check", "--format", "json"]);
        prop_assert_eq!(report.code, 1, "{}", report);
        prop_assert_eq!(&report.json()["summary"]["refused"], 1, "{}", report);
    }

    #[test]
    fn a_refresh_gives_what_a_migration_with_its_options_does(
        file in styled(pods::migratable()),
        first in select(&OPTIONS),
        // A refresh leaves the pod's tolerations, which it cannot tell from the user's.
        last in select(&OPTIONS[..4]),
    ) {
        // 1.33 still serves what was written for 1.32, so those templates keep their API version.
        prop_assume!(!(first.contains(&"1.32") && last.contains(&"1.33")));
        let refresh = [last, &["--refresh"]].concat();
        let refreshed = filter(&filter(&file.text, first), &refresh);
        let afresh = filter(&file.text, last);
        prop_assert_eq!(changes::meaning(&refreshed), changes::meaning(&afresh), "{}", refreshed);
        prop_assert_eq!(filter(&refreshed, &refresh), refreshed, "a second refresh differs");
    }

    #[test]
    fn a_resize_gives_what_a_migration_of_the_new_counts_does(
        workloads in pods::migratable(),
        options in select(&OPTIONS),
        counts in prop::collection::vec(prop::option::of(select(&[1, 2, 3, 4, 8, 16])), 1..8),
    ) {
        let mut migrated = objects::parse(&filter(&objects::to_yaml(&workloads), options));
        let mut wanted = workloads;
        changes::resize(&mut wanted, &mut migrated, &counts);
        let resized = filter(&objects::to_yaml(&migrated), options);
        let afresh = filter(&objects::to_yaml(&wanted), options);
        prop_assert_eq!(changes::meaning(&resized), changes::meaning(&afresh), "{}", resized);
        let after = objects::parse(&resized);
        for template in objects::of_kind(&migrated, "ResourceClaimTemplate") {
            prop_assert!(after.contains(template), "an old template is gone:\n{}", resized);
        }
    }
}
