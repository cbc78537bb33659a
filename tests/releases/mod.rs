//! Changing a migrated release: a resize, `--refresh` and `--prune`, wherever it keeps its templates.

mod surroundings;

use crate::support::fixture::Fixture;
use crate::support::tree::Tree;

/// Each with the file of its values, and the one that gets its templates.
const THROUGH_VALUES: [(&str, &str, &str); 6] = [
    ("k3s", "chat.yaml", "chat-claims.yaml"),
    ("variables", "app/release.yaml", "app/release-claims.yaml"),
    ("flux-wrapper", "charts/chat/values.yaml", "charts/chat/templates/chat-claims.yaml"),
    ("app-of-apps", "apps/releases/chat.yaml", "apps/releases/chat.yaml"),
    ("helmfile-template", "chat.yaml", "chat.yaml"),
    ("extra-objects", "app.yaml", "app.yaml"),
];
const PATCHED: [(&str, &str); 3] = [
    ("flux/release.yaml", "flux/chat-claims.yaml"),
    ("kustomize/kustomization.yaml", "kustomize/speech-claims.yaml"),
    ("helmfile/values.yaml", "helmfile/vision-claims/templates/claims.yaml"),
];

/// As the fixture is after these edits and a first migration.
fn migrated(name: &str, edit: impl Fn(&Tree), args: &[&str]) -> Tree {
    let tree = Fixture::named(&format!("releases/{name}")).tree();
    edit(&tree);
    write(&tree, args);
    tree
}

fn write(tree: &Tree, args: &[&str]) -> String {
    tree.run(&[&["--write"], args].concat()).success().stderr
}

fn set_count(tree: &Tree, path: &str, count: u8) {
    let limit = regex::Regex::new(r"(nvidia.com/gpu: )\S+").unwrap();
    tree.write(path, &*limit.replace_all(&tree.read(path), format!("${{1}}{count}")));
}

/// Writes a limit beside the first container's claim.
fn add_limit(tree: &Tree, path: &str, count: u8) {
    let text = tree.read(path);
    let claims = regex::Regex::new(r"(?m)^( *)claims:$").unwrap();
    assert!(claims.is_match(&text), "{path} has no claim");
    tree.write(
        path,
        &*claims.replace(&text, format!("${{1}}limits:\n${{1}}  nvidia.com/gpu: {count}\n$0")),
    );
}

fn templates_in(tree: &Tree, path: &str) -> usize {
    tree.read(path).matches("kind: ResourceClaimTemplate").count()
}

/// Takes the files as data, since an edited text need not keep the order of keys of a new one.
#[track_caller]
fn assert_same(changed: &Tree, fresh: &Tree, path: &str) {
    let data = |tree: &Tree| {
        crate::support::objects::parse(&tree.read(path).replace("{{ .Release.Namespace }}", "own"))
    };
    assert_eq!(data(changed), data(fresh), "{path}");
}

#[test]
fn a_resize_keeps_the_old_template_until_it_is_pruned() {
    for (name, values, templates) in THROUGH_VALUES {
        let tree = migrated(name, |tree| set_count(tree, values, 1), &[]);
        add_limit(&tree, values, 4);
        assert!(write(&tree, &[]).contains("Resized 1 workload"), "{name}");
        assert_eq!(templates_in(&tree, templates), 2, "{name}");

        write(&tree, &["--prune"]);
        let fresh = migrated(name, |tree| set_count(tree, values, 4), &[]);
        assert_same(&tree, &fresh, templates);
        assert!(tree.read(values).contains("-gpu-4-") && !tree.read(values).contains("-gpu-1"));
    }
}

#[test]
fn a_resize_back_names_the_template_that_is_still_there() {
    for (name, values, templates) in THROUGH_VALUES {
        let tree = migrated(name, |tree| set_count(tree, values, 1), &[]);
        for count in [4, 1] {
            add_limit(&tree, values, count);
            write(&tree, &[]);
        }
        assert_eq!(templates_in(&tree, templates), 2, "{name}");
        let warnings = tree.run(&[]).stderr;
        let unused = Vec::from_iter(warnings.lines().filter(|it| it.contains("[unused-template]")));
        assert!(matches!(unused[..], [only] if only.contains("-gpu-4-")), "{name}: {warnings}");
    }
}

#[test]
fn a_refresh_gives_what_a_first_migration_would() {
    for (name, values, templates) in THROUGH_VALUES {
        let two = |tree: &Tree| set_count(tree, values, 2);
        let tree = migrated(name, two, &["--topology", "none"]);
        write(&tree, &["--refresh"]);
        assert_eq!(templates_in(&tree, templates), 2, "{name}");
        assert_eq!(tree.run(&["--refresh"]).stdout, "", "{name}");

        write(&tree, &["--prune"]);
        let fresh = migrated(name, two, &[]);
        [values, templates].iter().for_each(|path| assert_same(&tree, &fresh, path));
    }
}

#[test]
fn an_edited_template_is_left_alone() {
    for (name, values, templates) in THROUGH_VALUES {
        let tree = migrated(name, |tree| set_count(tree, values, 2), &[]);
        tree.write(templates, tree.read(templates).replace("count: 2", "count: 3"));
        let refreshed = tree.run(&["--refresh", "--topology", "none", "--format", "json"]);
        assert!(refreshed.rules().contains(&"not-refreshed".into()), "{name}: {refreshed}");

        add_limit(&tree, values, 4);
        let resized = tree.run(&["--prune"]);
        assert!(
            resized.stdout.is_empty() && resized.stderr.contains("has been edited"),
            "{resized}"
        );
    }
}

#[test]
fn a_count_of_zero_gives_up_the_claim() {
    let tree = migrated("k3s", |_| {}, &[]);
    add_limit(&tree, "chat.yaml", 0);
    write(&tree, &[]);
    assert!(!tree.read("chat.yaml").to_lowercase().contains("claims"));
}

#[test]
fn a_patch_follows_a_new_count_and_new_options() {
    let counts =
        |count| move |tree: &Tree| PATCHED.iter().for_each(|it| set_count(tree, it.0, count));
    let resized = migrated("patches", counts(2), &[]);
    counts(4)(&resized);
    resized.run(&["--check"]).exits(1);
    write(&resized, &[]);
    let refreshed = migrated("patches", counts(4), &["--topology", "none"]);
    write(&refreshed, &["--refresh"]);

    let fresh = migrated("patches", counts(4), &[]);
    for tree in [resized, refreshed] {
        PATCHED.iter().for_each(|(_, path)| assert_eq!(templates_in(&tree, path), 2, "{path}"));
        write(&tree, &["--prune"]);
        for path in fresh.files().keys().filter(|path| !path.starts_with("upstream")) {
            match path.contains("claims") {
                true => assert_same(&tree, &fresh, path),
                false => assert_eq!(tree.read(path), fresh.read(path)),
            }
        }
        tree.run(&["--check", "--strict"]).success();
    }
}

#[test]
fn a_resize_that_is_proved_by_rendering_adds_its_template_too() {
    let with_row = |tree: &Tree| {
        let row = "[[charts]]\nname = 'demo'\nsince = '0.1.0'\npods = [{ containers = [''] }]\n";
        tree.write("gpu2dra.toml", tree.read("gpu2dra.toml") + row);
    };
    let (values, templates) = PATCHED[1];
    let tree = migrated("patches", with_row, &[]);
    add_limit(&tree, values, 4);
    write(&tree, &[]);
    assert!(!tree.read(values).contains("patches:"));
    assert_eq!(templates_in(&tree, templates), 2);
    tree.run(&["--check"]).success();
}

#[test]
fn a_patch_is_not_changed_without_a_copy_of_the_chart() {
    let tree = migrated("patches", |_| {}, &[]);
    tree.write("gpu2dra.toml", NO_COPY);
    let refreshed = tree.run(&["--refresh", "--topology", "none"]).success();
    assert!(refreshed.stdout.is_empty() && refreshed.stderr.contains("warning[not-refreshed]"));
    set_count(&tree, "flux/release.yaml", 4);
    let resized = tree.run(&["--check"]).exits(1);
    assert!(resized.stdout.contains("without a copy of the chart"), "{resized}");
}

const NO_COPY: &str = "exclude = ['upstream']\n";

#[test]
fn a_patch_goes_when_its_limit_is_deleted_or_zero() {
    let limit = regex::Regex::new(r"(?m)^( *)nvidia.com/gpu: \d$").unwrap();
    for new in ["${1}cpu: 1", "${1}nvidia.com/gpu: 0"] {
        let edit = |tree: &Tree| {
            for (path, _) in PATCHED {
                tree.write(path, &*limit.replace(&tree.read(path), new));
            }
        };
        let tree = migrated("patches", |_| {}, &[]);
        let with_copy = tree.read("gpu2dra.toml");
        edit(&tree);
        for config in [NO_COPY, &with_copy] {
            let checked = tree.write("gpu2dra.toml", config).run(&["--check", "--format=json"]);
            assert_eq!(checked.exits(1).rules(), ["stale-patch"; 3]);
        }
        write(&tree, &[]);
        write(&tree, &["--prune"]);
        tree.run(&["--check", "--strict"]).success();
        // The post-renderer that was there before stays.
        assert_eq!(tree.read(PATCHED[0].0), migrated("patches", edit, &[]).read(PATCHED[0].0));
        for path in [PATCHED[1].0, "helmfile/helmfile.yaml"] {
            assert!(!tree.read(path).contains("atches:"), "{path}");
        }
    }
}

#[test]
fn a_stale_patch_stays_if_more_than_its_claim_would_go() {
    const HAMI: [&str; 2] = ["--sharing=shares", "--kube-version=1.36"];
    let label = "- {op: add, path: /metadata/labels, value: {a: b}}\n              - op: remove";
    for (name, args, edits) in [
        ("sharing-hami", &HAMI[..], &[("nvidia.com/gpumem: 3000", "cpu: 1")][..]),
        ("sharing-hami", &HAMI, &[("  values:\n", "  values:\n    name: renamed\n")]),
        ("align-nics", &["--align-nics"], &[("efa: 4", "efa: 8")]),
        ("align-nics", &["--align-nics"], &[("gpu: 1", "gpu: 0"), ("- op: remove", label)]),
    ] {
        let tree = migrated(name, |_| {}, args);
        let edited =
            edits.iter().fold(tree.read("patched.yaml"), |text, (old, new)| text.replace(old, new));
        let said = write(tree.write("patched.yaml", &edited), args);
        assert!(said.contains("error[stale-patch]"), "{edits:?}: {said}");
        assert_eq!(tree.read("patched.yaml"), edited);
    }
}

#[test]
fn a_patch_is_stale_once_the_node_label_that_it_replaces_changes() {
    let (path, label) = (PATCHED[0].0, "nvidia.com/gpu.product: NVIDIA-L40S");
    for (labels, changed) in [
        (
            format!("{{{label}, team: a}}"),
            "{nvidia.com/gpu.product: NVIDIA-L4, team: a}".to_owned(),
        ),
        (format!("{{{label}}}"), format!("{{{label}, team: a}}")),
    ] {
        let select = |tree: &Tree| {
            let chart = "upstream/templates/deployment.yaml";
            let printed =
                "      nodeSelector: {{ toJson .Values.nodeSelector }}\n      containers:";
            tree.write(chart, tree.read(chart).replace("      containers:", printed));
            tree.write(path, format!("{}    nodeSelector: {labels}\n", tree.read(path)));
        };
        let tree = migrated("patches", select, &["--replace-node-selectors", "flux"]);
        tree.write("gpu2dra.toml", NO_COPY).run(&["--check", "flux"]).success();
        tree.write(path, tree.read(path).replace(&labels, &changed));
        assert_eq!(tree.run(&["--check", "--format=json", "flux"]).rules(), ["stale-patch"]);
    }
}

#[test]
fn a_nic_that_is_added_to_a_migrated_release_is_reported() {
    let (path, limit) = (PATCHED[0].0, "        nvidia.com/gpu: 2\n");
    let tree = migrated("patches", |_| {}, &["--align-nics"]);
    tree.write(
        path,
        tree.read(path).replace(limit, &format!("{limit}        vpc.amazonaws.com/efa: 8\n")),
    );
    let rules = |args: &[&str]| tree.run(&[&["--check", "--format=json"], args].concat()).rules();
    assert_eq!([rules(&[]), rules(&["--align-nics"])], [["nic-alignment"]; 2]);
    write(&tree, &["--refresh", "--align-nics"]);
    assert_eq!([rules(&[]), rules(&["--align-nics"])], [["unused-template"]; 2]);
}

#[test]
fn a_nic_beside_a_patch_is_reported_unless_the_pod_takes_its_whole_node() {
    let (path, limit) = (PATCHED[0].0, "nvidia.com/gpu: 8\n");
    let tree = migrated("patches", |tree| set_count(tree, path, 8), &[]);
    let release = tree.write("gpu2dra.toml", NO_COPY).read(path);
    for (nic, machine, is_reported) in [
        ("rdma/ib: 1", "p4d.24xlarge", true),
        ("vpc.amazonaws.com/efa: 4", "p5.48xlarge", true),
        ("vpc.amazonaws.com/efa: 4", "p4d.24xlarge", false),
    ] {
        let selector = format!("nodeSelector: {{node.kubernetes.io/instance-type: {machine}}}");
        tree.write(
            path,
            release.replace(limit, &format!("{limit}        {nic}\n    {selector}\n")),
        );
        assert_eq!(checked(&tree, 0).contains("nic-alignment"), is_reported, "{nic} on {machine}");
    }
}

const TOLERATIONS: &str = "tolerations: [{key: team, operator: Exists}]";

/// The rules of `--check` without a copy of the chart, which must be those that a render gives.
#[track_caller]
fn rules_with_and_without_copy(tree: &Tree) -> Vec<String> {
    let with_copy = tree.read("gpu2dra.toml");
    let rules =
        |config| tree.write("gpu2dra.toml", config).run(&["--check", "--format=json"]).rules();
    let guessed = rules(NO_COPY);
    assert_eq!(guessed, rules(&with_copy));
    guessed
}

#[test]
fn a_patch_is_stale_once_the_values_gain_or_lose_tolerations() {
    let (gaining, losing) = (PATCHED[1].0, PATCHED[2].0);
    let inline = |value: &str| format!("    valuesInline:\n      {value}\n");
    for (path, old, new, expected) in [
        (gaining, "    valuesInline:\n", inline(TOLERATIONS), &["stale-patch"][..]),
        (gaining, "    valuesInline:\n", inline("tolerations: []"), &[]),
        (gaining, "    valuesInline:\n", inline(&format!("redis: {{{TOLERATIONS}}}")), &[]),
        (losing, "tolerations:", "unused:".into(), &["stale-patch"]),
        (losing, "key: team", "key: other".into(), &[]),
    ] {
        let tree = migrated("patches", |_| {}, &[]);
        tree.write(path, tree.read(path).replace(old, &new));
        assert_eq!(rules_with_and_without_copy(&tree), expected, "{new}");
    }
}

#[test]
fn tolerations_that_the_chart_ignores_or_sets_itself_do_not_make_a_patch_stale() {
    let ignored = |tree: &Tree| {
        let (path, start) = (PATCHED[1].0, "    valuesInline:\n");
        let global = format!("{start}      global: {{{TOLERATIONS}}}\n");
        tree.write(path, tree.read(path).replace(start, &global));
    };
    let by_default = |tree: &Tree| _ = tree.write("upstream/values.yaml", TOLERATIONS);
    for tree in [migrated("patches", ignored, &[]), migrated("patches", by_default, &[])] {
        assert_eq!(rules_with_and_without_copy(&tree), [""; 0]);
    }
}

#[test]
fn the_tolerations_of_one_chart_do_not_concern_the_patch_of_another() {
    let path = PATCHED[1].0;
    let second = |tree: &Tree| {
        let text = tree.read(path);
        let entry = text.split_once("helmCharts:\n").unwrap().1.replace("speech", "speech-large");
        tree.write(path, format!("{text}      {TOLERATIONS}\n{entry}"));
    };
    let tree = migrated("patches", second, &[]);
    assert_eq!(tree.read(path).matches("resourceClaimTemplateName").count(), 2);
    assert_eq!(rules_with_and_without_copy(&tree), [""; 0]);
}

#[test]
fn a_row_of_the_configuration_adds_a_deployer() {
    let row = "[[kinds]]\ngroup = 'acme.example'\nkind = 'Install'\n";
    let fields = "[kinds.release]\nchart = 'spec.chart'\nversion = 'spec.version'\nname = 'spec.release'\n\
                  values = ['spec.values']\nunreadable = ['spec.valuesFrom']\n";
    let install = "apiVersion: acme.example/v1\nkind: Install\nmetadata: {name: a, namespace: ai}\n\
                   spec:\n  chart: ollama\n  version: 1.77.0\n  release: chat\n  \
                   values:\n    resources:\n      limits:\n        nvidia.com/gpu: 1\n";
    let tree = Tree::with(&[("install.yaml", install)]);
    let rules = |config: &str| {
        tree.write("gpu2dra.toml", config).run(&["--check", "--format=json"]).rules()
    };
    assert_eq!(rules(""), ["unknown-kind"]);
    assert_eq!(rules(&format!("{row}chart-values = true")), ["external-chart"]);
    assert_eq!(rules(&format!("{row}{fields}")), ["legacy-limit"]);
    tree.write("install.yaml", format!("{install}  valuesFrom: [{{secret: a}}]\n"));
    assert_eq!(rules(&format!("{row}{fields}")), ["unknown-value"]);

    write(tree.write("install.yaml", install), &[]);
    assert_eq!(templates_in(&tree, "chat-claims.yaml"), 1);
    assert_eq!(checked(&tree, 0), "");
}

#[test]
fn chart_values_in_the_configuration_does_not_hide_a_known_deployer() {
    let row = "[[kinds]]\ngroup = 'helm.cattle.io'\nkind = 'HelmChart'\nchart-values = true\n";
    let tree = migrated("k3s", |tree| _ = tree.write("gpu2dra.toml", row), &[]);
    assert_eq!(templates_in(&tree, "chat-claims.yaml"), 1);
}

#[test]
fn a_patch_follows_a_new_amount_of_hami() {
    let args = ["--sharing=shares", "--kube-version=1.36"];
    let edit = |tree: &Tree| {
        tree.write("patched.yaml", tree.read("patched.yaml").replace("mem: 3000", "mem: 4000"));
    };
    let tree = migrated("sharing-hami", |_| {}, &args);
    edit(&tree);
    write(&tree, &args);
    assert_eq!(
        tree.read("patched.yaml"),
        migrated("sharing-hami", edit, &args).read("patched.yaml")
    );
}

#[test]
fn a_limit_that_the_chart_sets_is_not_missed_in_the_values() {
    let by_default = |tree: &Tree| {
        tree.write("upstream/values.yaml", "resources: {limits: {nvidia.com/gpu: 2}}\n");
        tree.write(PATCHED[0].0, tree.read(PATCHED[0].0).replace("nvidia.com/gpu: 2", "cpu: 1"));
    };
    let tree = migrated("patches", by_default, &["flux"]);
    assert!(tree.read(PATCHED[0].0).contains("resourceClaimTemplateName"));
    tree.write("gpu2dra.toml", NO_COPY).run(&["--check", "--strict", "flux"]).success();
}

#[test]
fn a_copy_of_another_version_is_named() {
    let tree = Fixture::named("releases/patches").tree();
    tree.write("upstream/Chart.yaml", tree.read("upstream/Chart.yaml").replace("0.1.0", "0.0.9"));
    assert!(checked(&tree, 1).contains("the one given is 0.0.9"));
}

/// The messages of `--check`, which must exit with `status`.
fn checked(tree: &Tree, status: i32) -> String {
    tree.run(&["--check"]).exits(status).stdout
}

fn flux_release(chart: &str, values: &str) -> Tree {
    let release = format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: chat, namespace: ai}}\n\
         spec:\n  chart:\n    spec: {{chart: {chart}, version: 1.77.0}}\n  values:\n    {values}\n"
    );
    Tree::with(&[
        ("release.yaml", &release),
        ("kustomization.yaml", "resources:\n  - release.yaml\n"),
    ])
}

#[test]
fn a_migrated_release_fails_with_an_older_chart_or_without_its_template() {
    for (path, old, new, expected) in [
        ("release.yaml", "1.77.0", "1.10.0", "with 1.10.0 the pod does not get"),
        ("kustomization.yaml", "  - chat-claims.yaml\n", "", "does not list chat-claims.yaml"),
    ] {
        let tree = flux_release("ollama", "ollama: {gpu: {enabled: true}}");
        write(&tree, &[]);
        checked(&tree, 0);
        tree.write(path, tree.read(path).replace(old, new));
        assert!(checked(&tree, 1).contains(expected), "{path}");
    }
}

#[test]
fn a_switch_for_a_gpu_in_an_unseen_chart_gets_a_warning() {
    let said = |values| checked(&flux_release("camera", values), 0);
    assert!(said("gpu: {nvidia: {enabled: true}}").contains("may make the chart ask for a GPU"));
    assert_eq!(said("gpu: {nvidia: {enabled: false}}"), "");
}

#[test]
fn a_helmfile_that_cannot_be_run_still_shows_its_releases() {
    let helmfile = "releases:\n{{ if env \"CHAT\" }}\n  - name: chat\n    namespace: {{ env \"NS\" }}\n    \
                    chart: example/chat\n    values: [chat.yaml]\n{{ end }}\n";
    let values = "resources:\n  limits:\n    nvidia.com/gpu: 1\n";
    let tree = Tree::with(&[("helmfile.yaml.gotmpl", helmfile), ("chat.yaml", values)]);
    assert!(checked(&tree, 1).contains("cannot be run offline"));
}
