use serde_json::json;

use super::*;
use crate::model::DataPath;
use crate::render::helm::Values;
use crate::text::{Encoding, SourceFile};

const HELPERS: &str = "{{ define \"limits\" -}}\nlimits:\n  gpu: {{ .Values.count }}\n{{- end }}\n{{ define \"on\" }}{{ if .Values.flag }}true{{ end }}{{ end }}";

fn shown(paths: &[DataPath]) -> Vec<String> {
    paths.iter().map(DataPath::to_string).collect()
}

fn umbrella() -> Arc<Chart> {
    let files = [
        ("Chart.yaml", "{name: demo, dependencies: [{name: app, alias: one}, {name: other}]}"),
        ("values.yaml", "global:\n  tier: a\none:\n  resources:\n    limits: {gpu: 1}\n"),
        ("charts/other/Chart.yaml", "name: other"),
        ("charts/other/templates/a.yaml", "{{ define \"sibling\" }}1{{ end }}kind: Other"),
        ("charts/app/Chart.yaml", "name: app"),
        ("charts/app/values.yaml", "resources:\n  limits:\n    cpu: 2\n"),
        (
            "charts/app/templates/a.yaml",
            "tier: {{ .Values.global.tier }}{{ include \"sibling\" . }}\nresources: {{ toYaml .Values.resources | nindent 2 }}",
        ),
    ];
    load(&folder(&files), "")
}

#[test]
fn a_line_of_a_named_template_is_traced_to_its_own_text() {
    let template =
        "{{ $limits := include \"limits\" . | trim }}\nresources: {{ $limits | nindent 2 }}";
    let rendering = render_files(&[
        ("values.yaml", "count: 2"),
        ("templates/_h.tpl", HELPERS),
        ("templates/a.yaml", template),
    ]);
    let (printed, at) = (&rendering.files[0], DataPath::ROOT.keys("resources.limits.gpu"));
    let object = &printed.objects(&Catalog::default())[0];

    let key = printed.key_span(object, &at).start;
    let trail = &printed.piece_at(key).trail;
    assert!(trail.is_text && trail.template.is_partial());
    assert_eq!(printed.source_offset(key), HELPERS.find("gpu").unwrap());
    assert_eq!(trail.caller.as_ref().unwrap().node.of(template), "{{ $limits | nindent 2 }}");

    let value = printed.piece_at(printed.value_span(object, &at).unwrap().start);
    assert_eq!(
        (value.trail.node.of(HELPERS), shown(&value.reads)),
        ("{{ .Values.count }}", vec!["count".into()])
    );
    assert_eq!(
        String::from_iter(printed.pieces.iter().map(|piece| piece.span.of(&printed.text))),
        printed.text
    );
}

#[test]
fn each_line_of_to_yaml_knows_its_value_and_the_layer_that_wrote_it() {
    let rendering = render(&umbrella(), &release());
    let printed = &rendering.files[0];
    let origin = |word| {
        let read = &printed.piece_at(printed.text.find(word).unwrap()).reads[0];
        let location = rendering.locate_value(read).unwrap();
        format!("{read} {}:{}", location.path.display(), location.line)
    };
    assert_eq!(origin("gpu"), "one.resources.limits.gpu values.yaml:5");
    assert_eq!(
        origin("cpu").replace('\\', "/"),
        "one.resources.limits.cpu charts/app/values.yaml:3"
    );
    assert_eq!(origin("a1"), "global.tier values.yaml:2");
}

#[test]
fn a_condition_knows_the_values_that_fed_it() {
    let template = "{{ $gpu := .Values.gpu | default dict }}{{ if $gpu.enabled }}{{ else if include \"on\" . }}{{ end }}{{ range list 1 }}{{ end }}{{ with uuidv4 }}{{ end }}";
    let rendering = render_files(&[("templates/_h.tpl", HELPERS), ("templates/a.yaml", template)]);
    let own = rendering.conditions.iter().filter(|condition| !condition.template.is_partial());
    let found =
        Vec::from_iter(own.map(|condition| (condition.taken, shown(&condition.reads).join(" "))));
    assert_eq!(
        found,
        [
            (Some(false), "gpu.enabled".into()),
            (Some(false), "flag".into()),
            (Some(true), String::new()),
            (None, String::new())
        ]
    );
}

#[test]
fn one_subchart_renders_alone_as_it_does_among_the_others() {
    let (chart, given) = (
        umbrella(),
        json!({"global": {"tier": "b"}, "one": {"resources": {"limits": {"cpu": null}}}}),
    );
    let all = Release { values: vec![Arc::new(Values::of(given))], ..release() };
    let alone = render(&chart, &Release { only: Some("charts/app".into()), ..all.clone() });
    assert_eq!(alone.files.len(), 1);
    assert_eq!(alone.files[0].text, "tier: b1\nresources: \n  limits:\n    gpu: 1");
    assert_eq!(alone.files[0].text, render(&chart, &all).files[0].text);
}

#[test]
fn changed_files_replace_their_namesakes() {
    let file = |path: &str, text: &str| {
        Arc::new(SourceFile::new(Path::new(path).into(), text.into(), Encoding::Utf8))
    };
    let chart = umbrella();
    let changed = chart.with_files(&[
        file("charts/app/templates/a.yaml", "a: {{ include \"new\" . }}"),
        file("charts/app/templates/_new.tpl", "{{ define \"new\" }}{{ .Values.b }}{{ end }}"),
        file("charts/app/values.yaml", "b: 3"),
        file("templates/broken.yaml", "{{ if }}"),
    ]);
    assert_eq!(render(&changed, &release()).files[0].text, "a: 3");
    assert_eq!(changed.faults.len(), 1);
    assert!(Arc::ptr_eq(&chart.subcharts[1].chart, &changed.subcharts[1].chart));
}
