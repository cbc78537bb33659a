//! Holds gpu2dra's model of Kustomize to the real one, on trees that are generated from seeds.

use std::env;

use super::generator::Generator;
use crate::support::judge::Judge;
use crate::support::objects;
use crate::support::process::Run;
use crate::support::tools::kustomize;
use crate::support::tree::Tree;

/// `KUSTOMIZE_SEEDS=100..500` picks others.
fn seeds() -> std::ops::Range<u64> {
    let range = env::var("KUSTOMIZE_SEEDS").unwrap_or_else(|_| "0..60".into());
    let (first, end) = range.split_once("..").expect("a range such as 0..60");
    first.parse().unwrap()..end.parse().unwrap()
}

fn build(tree: &Tree, root: &str) -> Result<String, String> {
    let run = kustomize().arg("build").arg(tree.join(root)).run();
    if run.code == 0 { Ok(run.stdout) } else { Err(run.stderr) }
}

#[test]
fn generated_trees_build_to_the_migration_of_what_they_built() {
    let (mut judged, mut migrated, mut left) = (0, 0, 0);
    for seed in seeds() {
        let (tree, roots) = Generator::tree(seed);
        // Chance also makes trees that never built, such as one that removes a limit twice.
        let Ok(before) = roots.iter().map(|root| build(&tree, root)).collect::<Result<Vec<_>, _>>()
        else {
            continue;
        };
        let input: String =
            tree.files().keys().map(|path| format!("# {path}\n{}", tree.read(path))).collect();
        let diff = tree.run(&["--topology", "none"]).success();
        tree.git_apply(&diff.raw_stdout);
        let story = format!("seed {seed}\n{input}\n{diff}");

        let mut left_here = 0;
        for (root, before) in roots.iter().zip(before) {
            let after = build(&tree, root)
                .unwrap_or_else(|error| panic!("{story}\n{root} no longer builds: {error}"));
            let verdict = Judge::default().judge(&objects::parse(&before), &objects::parse(&after));
            assert!(verdict.wrong.is_empty(), "{story}\n{root}: {:#?}", verdict.wrong);
            migrated += verdict.migrated;
            left_here += verdict.left;
        }
        let gate = tree.run(&["--check", "--topology", "none"]);
        assert_eq!(gate.code, i32::from(left_here > 0), "{story}\n{gate}");
        if left_here > 0 {
            println!("seed {seed} is refused: {}", gate.stdout.lines().next().unwrap_or_default());
        }
        (judged, left) = (judged + 1, left + left_here);
    }
    println!("{judged} trees: {migrated} containers migrated, {left} left");
    assert!(judged * 2 > seeds().count(), "only {judged} trees build");
    assert!(migrated > 3 * left, "{migrated} containers were migrated, and {left} refused");
}
