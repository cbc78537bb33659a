//! What each deployer's files are read as.

use std::fs;

use serde_json::json;

use super::*;
use crate::repository::{self, Scanner};

/// `files` holds each file after a line `=== PATH`.
fn read(files: &str) -> Deployers {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files.split("=== ").filter_map(|file| file.split_once('\n')) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if !name.is_empty() {
            fs::write(path, text).unwrap();
        }
    }
    let place = repository::locate(&[folder.path().to_owned()]).unwrap().remove(0);
    let config = Config::default();
    let needles = needles(&config.catalog).map(|needle| (needle.into(), Topics::DEPLOYER));
    let scanner = Scanner::new(&Vec::from_iter(needles)).unwrap();
    Deployers::read(&Repository::open(place, Default::default(), scanner), &config)
}

/// For each release: `NAMESPACE/NAME CHART`, a line for each layer, and one for each unknown.
fn releases(files: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for release in read(files).releases {
        let chart = match &release.chart {
            ChartSource::Local(folder) => folder.display().to_string(),
            ChartSource::Remote { name, version, repository } => {
                let [version, repository] =
                    [version, repository].map(|it| it.as_deref().unwrap_or("?"));
                format!("{repository}/{name}@{version}")
            }
            ChartSource::Unknown(why) => why.cause.to_string(),
        };
        lines.push(format!(
            "{}/{} {chart}",
            release.namespace.as_deref().unwrap_or("?"),
            release.name
        ));
        for ValuesLayer { data, origin } in &release.values {
            let place = match origin {
                ValuesOrigin::Mapping(written) => format!("at `{}`", written.at),
                ValuesOrigin::Text { string, within } => {
                    format!("at `{within}` in `{}`", string.at)
                }
                ValuesOrigin::Computed(_) => "computed".into(),
            };
            lines.push(format!("{data} {} {place}", origin.path().display()));
        }
        lines.extend(release.unknown_values.iter().map(|why| why.cause.to_string()));
    }
    lines
}

fn kustomization(name: &str, path: &str, rest: &str) -> String {
    format!(
        "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {{name: {name}, namespace: flux-system}}\n\
        spec: {{path: {path}, sourceRef: {{kind: GitRepository, name: flux-system}}, {rest}}}\n---\n"
    )
}

const HELM_RELEASE: &str =
    "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: chat}";
const APPLICATION: &str =
    "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: chat}";

#[test]
fn a_helm_release_has_the_values_of_its_generator_its_patches_and_its_variables() {
    let patch =
        r#"{target: {kind: HelmRelease}, patch: "{kind: HelmRelease, spec: {values: {c: 3}}}"}"#;
    let settings =
        format!("targetNamespace: ml, patches: [{patch}], postBuild: {{substitute: {{N: '2'}}}}");
    let files = format!(
        "=== cluster/sync.yaml\n{}{}\
        === app/kustomization.yaml\nresources: [release.yaml]\nconfigMapGenerator: [{{name: base, files: [values.yaml=own.yaml]}}]\n\
        === app/own.yaml\na: 1\n\
        === app/release.yaml\n{HELM_RELEASE}\nspec:\n  chartRef: {{kind: OCIRepository, name: chart}}\n  \
        valuesFrom: [{{kind: ConfigMap, name: base}}, {{kind: Secret, name: keys}}]\n  values: {{b: '${{N}}'}}\n---\n\
        apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {{name: chart}}\n\
        spec: {{url: 'oci://example.com/charts/app', ref: {{tag: 1.2.3}}}}\n",
        kustomization("flux-system", "./cluster", ""),
        kustomization("app", "./app", &settings),
    );
    let expected = [
        "ml/chat oci://example.com/charts/app@1.2.3",
        r#"{"a":1} app/own.yaml at ``"#,
        r#"{"b":2} app/release.yaml at `spec.values`"#,
        r#"{"c":3} cluster/sync.yaml at `spec.values` in `spec.patches[0].patch`"#,
        "the values in the Secret `keys` cannot be read",
    ];
    assert_eq!(releases(&files), expected);
    let deployers = read(&files);
    let companion = Companion::Folder {
        folder: "app".into(),
        kustomization: Some(Path::new("app/kustomization.yaml").into()),
        stamped_namespace: Some("ml".into()),
        is_renamed: false,
        obstacle: None,
    };
    assert_eq!(deployers.releases[0].companion, companion);
    let clusters = deployers.clusters.of(Path::new("app/own.yaml"));
    assert_eq!(clusters, Some(&["cluster".into()].into()));
}

#[test]
fn clusters_share_a_release_unless_they_change_it() {
    let count = |in_stage: &str| {
        let cluster = |name: &str, rest: &str| {
            let own = kustomization("flux-system", &format!("./{name}"), "");
            format!("=== {name}/sync.yaml\n{own}{}", kustomization("app", "./app", rest))
        };
        let release = format!(
            "=== app/release.yaml\n{HELM_RELEASE}\nspec: {{chart: {{spec: {{chart: app}}}}}}\n"
        );
        let found = read(&(cluster("prod", "") + &cluster("stage", in_stage) + &release)).releases;
        Vec::from_iter(found.into_iter().map(|release| release.clusters.unwrap().len()))
    };
    assert_eq!((count(""), count("targetNamespace: stage")), (vec![2], vec![1, 1]));
}

#[test]
fn kustomizations_that_apply_each_other_come_to_an_end() {
    let grows = "postBuild: {substitute: {A: 'x${A}'}}";
    let files = format!(
        "=== a/ks.yaml\n{}{}=== b/ks.yaml\n{}",
        kustomization("flux-system", "./a", ""),
        kustomization("b", "./b", grows),
        kustomization("a", "./a", grows),
    );
    let deployers = read(&files);
    assert_eq!(deployers.clusters.of(Path::new("b/ks.yaml")), None);
}

#[test]
fn a_scan_leaves_out_what_flux_ignores() {
    let clusters = |own: &str, inline: &str| {
        let source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\nmetadata: {name: flux-system}";
        let deployers = read(&format!(
            "=== .sourceignore\n/*\n!/prod\n=== prod/.sourceignore\n{own}\n=== prod/old/a.yaml\na: 1\n\
            === prod/sync.yaml\n{}{source}\nspec: {{ignore: '{inline}'}}\n",
            kustomization("flux-system", "./prod", ""),
        ));
        deployers.clusters_of(Path::new("prod/old/a.yaml")).is_some()
    };
    assert!(clusters("", "") && clusters("old/", "!/prod/old"));
    assert!(!clusters("old/", "") && !clusters("", "a.yaml"));
}

#[test]
fn a_source_with_another_address_is_not_this_repository() {
    let overlays = |url: &str| {
        let spec =
            json!({"source": {"repoURL": url, "path": "app", "kustomize": {"namePrefix": "a-"}}});
        let files = format!(
            "=== .git/config\n[remote \"origin\"]\nurl = https://example.com/infra\n\
            === app/kustomization.yaml\nresources: []\n=== app.yaml\n{APPLICATION}\nspec: {spec}\n"
        );
        read(&files).overlays.len()
    };
    assert_eq!(["git@example.com:infra.git", "https://example.com/other"].map(overlays), [1, 0]);
}

#[test]
fn an_application_has_files_inline_values_and_parameters() {
    let helm = json!({
        "valueFiles": ["$infra/chat.yaml", "inside.yaml"],
        "values": "list: [{a: 1}, {a: 2}]",
        "parameters": [{"name": r"list[1].x\.y", "value": "3"}],
    });
    let chart = json!({"repoURL": "example.com/charts", "chart": "app", "targetRevision": "1.0.0", "helm": helm});
    let spec = json!({"destination": {"namespace": "ml"}, "sources": [chart, {"ref": "infra"}]});
    let expected = [
        "ml/chat oci://example.com/charts/app@1.0.0",
        r#"{"a":1} chat.yaml at ``"#,
        r#"{"list":[{"a":1},{"a":2}]} app.yaml at `` in `spec.sources[0].helm.values`"#,
        r#"{"list":[{"a":1},{"a":2,"x.y":3}]} app.yaml computed"#,
        "`inside.yaml` is not in the repository",
    ];
    assert_eq!(
        releases(&format!("=== chat.yaml\na: 1\n=== app.yaml\n{APPLICATION}\nspec: {spec}\n")),
        expected
    );
}

#[test]
fn a_set_installs_a_wrapper_for_each_combination() {
    let list = json!({"list": {"elements": [{"stage": "Dev"}, {"stage": "Prod"}]}});
    let git = json!({"git": {"directories": [{"path": "apps/*"}, {"path": "apps/old", "exclude": true}]}});
    let spec = json!({
        "goTemplate": true,
        "generators": [{"matrix": {"generators": [list, git]}}],
        "template": {"metadata": {"name": "{{ .path.basename }}"}, "spec": {"destination": {"namespace": "{{ .stage | lower }}"}}},
        "templatePatch": "spec: {source: {path: {{ .path.path }} }}",
    });
    let files = format!(
        "=== set.yaml\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nspec: {spec}\n\
        === apps/old/Chart.yaml\nname: old\n=== apps/chat/values.yaml\nweb: {{a: 1}}\n\
        === apps/chat/Chart.yaml\ndependencies: [{{name: app, alias: web, version: 1.0.0, repository: 'https://example.com'}}]\n"
    );
    let layer = r#"{"a":1} apps/chat/values.yaml at `web`"#;
    let expected = [
        "dev/chat apps/chat",
        "prod/chat apps/chat",
        "dev/chat https://example.com/app@1.0.0",
        layer,
        "prod/chat https://example.com/app@1.0.0",
        layer,
    ];
    assert_eq!(releases(&files), expected);
}

#[test]
fn a_helmfile_release_inherits_and_names_files_by_environment() {
    let files = "=== prod/chat.yaml\na: 1\n=== helmfile.yaml\n\
        environments: {prod: {}}\nrepositories: [{name: team, url: 'https://example.com'}]\n\
        templates: {usual: {values: ['{{ .Environment.Name }}/{{`{{ .Release.Name }}`}}.yaml', '{{ env \"X\" }}']}}\n\
        releases: [{name: chat, namespace: ml, chart: team/app, version: 1.0.0, inherit: [{template: usual}], set: [{name: b.c, value: 2}]}]\n";
    let expected = [
        "ml/chat https://example.com/app@1.0.0",
        r#"{"a":1} prod/chat.yaml at ``"#,
        r#"{"b":{"c":2}} helmfile.yaml computed"#,
        "`{{ env \"X\" }}` is not in the repository",
    ];
    assert_eq!(releases(files), expected);
}

#[test]
fn kustomize_and_k3s_have_their_own_order_of_values() {
    let files = "=== a/values.yaml\na: 1\n=== a/kustomization.yaml\nnamespace: ml\n\
        helmCharts: [{name: app, releaseName: chat, version: 1.0.0, valuesFile: values.yaml, valuesInline: {a: 2}, valuesMerge: merge}]\n\
        === k3s.yaml\napiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {name: web}\n\
        spec: {chart: 'oci://example.com/app', targetNamespace: web, valuesContent: 'a: 1', set: {a: '3'}}\n---\n\
        apiVersion: helm.cattle.io/v1\nkind: HelmChartConfig\nmetadata: {name: web}\nspec: {values: {a: 2}}\n";
    let expected = [
        "web/web oci://example.com/app@?",
        r#"{"a":1} k3s.yaml at `` in `spec.valuesContent`"#,
        r#"{"a":2} k3s.yaml at `spec.values`"#,
        r#"{"a":3} k3s.yaml computed"#,
        "ml/chat ?/app@1.0.0",
        r#"{"a":2} a/kustomization.yaml at `helmCharts[0].valuesInline`"#,
        r#"{"a":1} a/values.yaml at ``"#,
    ];
    assert_eq!(releases(files), expected);
}
