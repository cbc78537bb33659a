//! What the fixtures render before and after their migration.

use serde::Deserialize;

use super::{example, template};
use crate::support::fixture::Fixture;
use crate::support::judge::assert_equivalent;
use crate::support::objects;
use crate::support::process::{Output, Run};
use crate::support::tools::Version;
use crate::support::tree::{Tree, filter};

const OFF: [&str; 2] = ["--set", "global.gpu2dra.enabled=false"];

/// An entry of a fixture's `renders.yaml`: values, and how many containers then have claims or limits.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    #[serde(default)]
    set: Vec<String>,
    migrated: usize,
    #[serde(default)]
    left: usize,
}

fn fixtures() -> Vec<(Fixture, Vec<Case>)> {
    let with_cases = |fixture: Fixture| {
        let cases = std::fs::read_to_string(fixture.folder.join("renders.yaml")).ok()?;
        Some((fixture, yaml_serde::from_str(&cases).unwrap()))
    };
    let found = Vec::from_iter(Fixture::in_area("helm").into_iter().filter_map(with_cases));
    assert!(!found.is_empty());
    found
}

#[test]
fn every_fixture_renders_claims_for_any_values_and_passes_lint() {
    for (fixture, cases) in fixtures() {
        let (old, new) = (fixture.tree(), fixture.migrated());
        for version in Version::ALL {
            version.tool("helm").arg("lint").arg(new.path()).run().success();
            for case in &cases {
                let args = Vec::from_iter(case.set.iter().flat_map(|value| ["--set", value]));
                let before = template(version, &new, &[&args[..], &OFF].concat());
                let verdict = assert_equivalent(&before, &template(version, &new, &args));
                assert_eq!(
                    (verdict.migrated, verdict.left),
                    (case.migrated, case.left),
                    "{} {args:?}",
                    fixture.name
                );
                // The stored helper's chart is migrated to begin with.
                let old_args =
                    [&args[..], if old.join("templates/_dra.tpl").exists() { &OFF } else { &[] }]
                        .concat();
                assert_eq!(
                    objects::parse(&before),
                    objects::parse(&template(version, &old, &old_args))
                );
            }
        }
    }
}

#[test]
fn without_a_gpu_or_with_the_switch_off_the_text_is_the_same() {
    let (old, new) = (example(), example());
    new.run(&["--write"]).success();
    for version in Version::ALL {
        for value in [
            r"resources.limits.nvidia\.com/gpu=0",
            r"resources.limits.nvidia\.com/gpu=null",
            "resources=null",
            "gpu2dra.enabled=false",
        ] {
            let args = ["--set", value];
            assert_eq!(template(version, &old, &args), template(version, &new, &args), "{value}");
        }
    }
}

#[test]
fn custom_kinds_render_what_the_filter_makes_of_them() {
    let fixture = Fixture::named("helm/kinds");
    let (old, new) = (fixture.tree(), fixture.migrated());
    for version in Version::ALL {
        for (format, templates) in [("format=triton", 5), ("format=pytorch", 4)] {
            let args = ["--set", format];
            let (expected, found) =
                (filter(&template(version, &old, &args), &[]), template(version, &new, &args));
            super::like_manifests::assert_alike(&expected, &found);
            assert_eq!(
                objects::of_kind(&objects::parse(&found), "ResourceClaimTemplate").len(),
                templates
            );
        }
    }
}

fn verify(version: Version, chart: &Tree, args: &[&str]) -> Output {
    chart
        .command(&[&["--verify", "--format", "json"], args].concat())
        .env("PATH", version.path_variable())
        .run()
        .success()
}

#[test]
fn verify_accepts_the_fixtures() {
    for name in ["helm/shapes", "helm/kinds", "helm/subcharts", "helm/last-resort"] {
        for version in Version::ALL {
            let output = verify(version, &Fixture::named(name).tree(), &[]);
            assert!(output.json()["summary"]["migrated"].as_u64() > Some(0), "{output}");
            assert!(!output.rules().contains(&"unverified-chart".into()), "{output}");
        }
    }
}

#[test]
fn verify_takes_required_values_from_a_file_and_overlooks_random_ones() {
    let chart = example();
    let secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {{ required \"name it\" .Values.secret }}\nstringData:\n  token: {{ randAlpha 20 }}\n";
    chart.write("templates/secret.yaml", secret);
    let elsewhere = Tree::with(&[("given.yaml", "secret: token\n")]);
    let given = elsewhere.join("given.yaml");
    let refused = verify(Version::V1_34, &chart, &[]);
    assert_eq!(refused.rules(), ["unverified-chart"]);
    assert!(refused.stdout.contains("name it"), "{refused}");
    let verified = verify(Version::V1_34, &chart, &["--values", given.to_str().unwrap()]);
    assert_eq!(verified.json()["summary"]["migrated"], 1);
}

#[test]
fn verify_sees_objects_after_an_empty_document_and_in_any_order() {
    let chart = example();
    let deployment = chart.read("templates/deployment.yaml").replace(".Release.Name", "$name");
    let body = deployment.replace(" .Values", " $.Values");
    let names = r#"keys (dict "a" 1 "b" 2 "c" 3 "d" 4)"#;
    let text = format!("---\n{{{{ range $name := {names} }}}}\n---\n{body}{{{{ end }}}}\n");
    chart.write("templates/deployment.yaml", text);
    for version in Version::ALL {
        let output = verify(version, &chart, &[]);
        assert!(output.stderr.contains("0 refused") && !output.stdout.is_empty(), "{output}");
    }
}

#[test]
fn verify_fails_on_a_limit_that_only_the_real_helm_renders() {
    let chart = example();
    // What a cipher returns is unknown offline.
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: hidden}, spec: {containers: [{resources: %s}]}}";
    let hidden = format!(
        r#"{{{{ printf "{pod}" (toJson .Values.resources) | encryptAES "key" | decryptAES "key" }}}}"#
    );
    let output = verify(Version::V1_34, chart.write("templates/hidden.yaml", hidden), &[]);
    assert!(output.stdout.contains("Pod `hidden` still has a limit"), "{output}");
    assert_eq!(output.json()["summary"]["migrated"], 0);
}

#[test]
fn a_device_that_the_repository_shares_keeps_its_limit() {
    let chart = example();
    chart.write("values.yaml", "image: app\nresources: {limits: {amd.com/gpu: 1}}\n");
    chart.write(
        "plugin.yaml",
        "sharing:\n  timeSlicing:\n    resources: [{name: nvidia.com/gpu, replicas: 4}]\n",
    );
    chart.run(&["--write"]).success();
    let nvidia =
        ["--set", r"resources.limits.amd\.com/gpu=null,resources.limits.nvidia\.com/gpu=1"];
    let has_claims = |args| template(Version::V1_34, &chart, args).contains("resourceClaims");
    assert!(has_claims(&[]) && !has_claims(&nvidia));
}
