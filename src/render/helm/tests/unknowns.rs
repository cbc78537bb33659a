use serde_json::json;

use super::*;

/// Stands for a condition that is unknown, and most likely false.
const MAYBE: &str = r#"(.Capabilities.APIVersions.Has "example.com/v1")"#;

#[track_caller]
fn assert_doubts(cases: &[(&str, &[&str])]) {
    let mut wrong = Vec::new();
    for (template, expected) in cases {
        let rendering = render_template(&template.replace("MAYBE", MAYBE));
        let found = doubts(&rendering.files[0]);
        if found != *expected {
            wrong.push(format!("{template}\ngives {found:?}, not {expected:?}\n"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn an_unknown_in_a_line_is_that_scalar() {
    assert_doubts(&[
        ("a: {{ include \"x\" . }}-b\nc: 1", &["a"]),
        ("a: [1, {{ randInt 1 9 }}]", &["a[1]"]),
        ("a:\n- b: {{ now | date \"2006\" | quote }}\n  c: 1", &["a[0].b"]),
        ("a: {{ (lookup \"v1\" \"Secret\" \"\" \"s\").data.key }}\nb: 1", &["a"]),
        ("a: {{ required \"set it\" .Values.a | b64enc }}", &["a"]),
        ("a: {{ (genCA \"ca\" 1).Cert | noSuchFunction }}", &["a"]),
        ("a: |\n  text\n  {{ uuidv4 }}\nb: 1", &["a"]),
        ("a:\n  {{ include \"x\" . }}: 1\n  b: 2", &["a+", "a.unknown"]),
        ("a: 1 # {{ now }}", &[]),
    ]);
}

#[test]
fn an_unknown_line_opens_only_the_collection_at_its_indentation() {
    assert_doubts(&[
        ("a:\n  b:\n    c: 1\n    {{- include \"x\" . | nindent 4 }}\n  d: 1", &["a.b+"]),
        ("a:\n  b:\n    c: 1\n  {{- include \"x\" . | nindent 2 }}", &["a+"]),
        ("a:\n  b: {{- include \"x\" . | nindent 4 }}\n  d: 1", &["a.b"]),
        ("a:\n  b: {{- include \"x\" . | nindent 4 }}\n    c: 1", &["a.b+"]),
        ("a:\n  - 1\n{{ include \"x\" . | trim | indent 2 }}\nb: 1", &["a+"]),
        ("a:\n  b: {{ include \"x\" . }}\n    c: 1", &["a.b+"]),
        // Without `indent`, the named template brings its own indentation.
        ("a:\n  b: 1\n{{ include \"x\" . }}\nc: 1", &["+", "a+"]),
        ("a:\n  b: 1\n  {{- include \"x\" . }}\nc: 1", &["+", "a+"]),
    ]);
}

#[test]
fn an_unknown_condition_doubts_what_each_branch_prints() {
    assert_doubts(&[
        ("a:\n  b: 1\n  {{- if MAYBE }}\n  c:\n    d: 1\n  {{- end }}\n  e: 1", &["a.c"]),
        (
            "a:\n  b: 1\n  {{- if not MAYBE }}\n  c: 1\n  {{- else }}\n  d: 1\n  {{- end }}",
            &["a.c", "a.d"],
        ),
        ("a:\n  {{ if MAYBE }}\n  c: 1\n  {{ end }}\n  e: 1", &["a.c"]),
        ("a:\n  {{- if MAYBE }}\n  c: 1\n  {{- end }}\nb: 1", &["a"]),
        ("a:\n- 1\n{{- if MAYBE }}\n- 2\n{{- end }}\nb: 1", &["a+"]),
        ("a:\n- b: 1\n{{- if MAYBE }}\n  c: 2\n- d: 1\n{{- end }}", &["a+", "a[0].c"]),
        ("a: {{ if MAYBE }}1{{ else }}2{{ end }}\nb: x{{ if MAYBE }}y{{ end }}\nc: 1", &["a", "b"]),
        (
            "a:\n  b: 1\n{{- range (lookup \"v1\" \"Node\" \"\" \"\").items }}\n  {{ .name }}: 1\n{{- end }}",
            &["a+"],
        ),
        (
            "{{ define \"x\" }}b: 1{{ if MAYBE }}\nc: 1{{ end }}{{ end }}a: {{ include \"x\" . | nindent 2 }}",
            &["a.c"],
        ),
        ("a: {{ if and MAYBE false }}1{{ end }}\nb: {{ or MAYBE true }}", &[]),
    ]);
}

#[test]
fn an_unknown_condition_doubts_what_each_branch_changes() {
    assert_doubts(&[
        (
            "{{ $a := 1 }}{{ $b := 1 }}{{ if MAYBE }}{{ $a = 2 }}{{ end }}a: {{ $a }}\nb: {{ $b }}",
            &["a"],
        ),
        (
            "{{ $d := dict \"a\" 1 \"b\" 1 }}{{ if MAYBE }}{{ $_ := set $d \"a\" 2 }}{{ $_ := set $d \"c\" 2 }}{{ end }}{{ toYaml $d }}",
            &["a", "c"],
        ),
        (
            "{{ $d := dict }}{{ if MAYBE }}{{ $_ := set $d \"c\" 2 }}{{ end }}a: {{ hasKey $d \"c\" }}\nb: {{ hasKey $d \"b\" }}",
            &["a"],
        ),
        (
            "a:\n{{- range until 2 }}\n{{- if $.Capabilities.APIVersions.Has \"x/v1\" }}{{ break }}{{ end }}\n  - 1\n{{- end }}\nb: 1",
            &["a+", "a[0]", "a[1]"],
        ),
    ]);
}

#[test]
fn an_unknown_keeps_its_place_in_data() {
    assert_doubts(&[
        ("{{ dict \"a\" (list 1 uuidv4) \"b\" 1 | toYaml }}", &["a[1]"]),
        ("{{ dict \"a\" uuidv4 \"b\" 1 | toYaml | fromYaml | toYaml }}", &["a"]),
        ("{{ dict \"a\" uuidv4 \"b\" 1 | toJson }}", &["a"]),
        (
            "a: {{ merge (dict \"b\" 1) (include \"x\" . | fromYaml) | toYaml | nindent 2 }}",
            &["a+"],
        ),
        ("a: {{ list 1 uuidv4 | join \",\" }}\nb: {{ list 1 uuidv4 | first }}", &["a"]),
        ("a: {{ tpl \"b: {{ uuidv4 }}\\nc: 1\" . | nindent 2 }}", &["a.b"]),
    ]);
}

#[test]
fn whole_documents_under_an_unknown_condition_are_known() {
    let template = format!(
        "kind: A\n{{{{- if {MAYBE} }}}}\n---\nkind: B\nsize: {{{{ 1 }}}}\n{{{{- end }}}}\n---\n{{{{ if not {MAYBE} }}}}\nkind: C\n{{{{ end }}}}"
    );
    let (rendering, catalog) = (render_template(&template), Catalog::default());
    let printed = &rendering.files[0];
    let objects = printed
        .objects(&catalog)
        .iter()
        .map(|object| (object.value.clone(), object.condition.is_some()));
    let expected = [
        (json!({"kind": "A"}), false),
        (json!({"kind": "B", "size": 1}), true),
        (json!({"kind": "C"}), true),
    ];
    assert_eq!(Vec::from_iter(objects), expected);
    assert!(doubts(printed).is_empty() && printed.unknown_documents(&catalog).is_empty());
    assert_eq!(
        printed.source_offset(printed.text.find("size").unwrap()),
        template.find("size").unwrap()
    );
}

#[test]
fn more_objects_than_are_shown_are_not_overlooked() {
    let catalog = Catalog::default();
    let after = render_template("kind: A\n{{ include \"x\" . }}\n");
    assert_eq!(after.files[0].unknown_documents(&catalog).len(), 1);
    let list = render_template("kind: List\nitems:\n- kind: A\n{{ include \"x\" . | indent 0 }}\n");
    assert!(list.files[0].unparsed(&catalog)[0].unknown.is_some());
}

#[test]
fn a_missing_dependency_names_the_next_step() {
    let rendering = render_files(&[
        (
            "Chart.yaml",
            "{name: demo, dependencies: [{name: db}, {name: idle, condition: idle.enabled}]}",
        ),
        ("values.yaml", "{db: {user: me}, idle: {enabled: false}}"),
        ("templates/a.yaml", "# All of it:\n{{ include \"db.all\" . }}\n"),
        (
            "templates/b.yaml",
            "a: {{ .Values.db.user }}\nb: {{ .Values.db.auth.port }}\nc: {{ .Values.idle.port }}",
        ),
    ]);
    let [piece] = rendering.files[0].unknown_documents(&Catalog::default())[..] else { panic!() };
    let help = &piece.unknown.as_ref().unwrap().help;
    assert!(help.starts_with("run `helm dependency build`") && help.contains("--chart db=PATH"));
    assert_eq!(piece.trail.node.start, "# All of it:\n".len());
    assert_eq!(doubts(&rendering.files[1]), ["b"]);
    assert!(rendering.failures.is_empty());
}

#[test]
fn incomplete_values_are_failures_and_rendering_goes_on() {
    let rendering = render_template(
        "a: x{{ .Values.a.b }}\nb: {{ len .Values.a }}\nc: {{ gt .Values.a 0.0 }}\nd: x{{ fail \"no\" }}",
    );
    assert_eq!(
        Vec::from_iter(rendering.failures.iter().map(|failure| failure.location.line)),
        [1, 2, 3, 4]
    );
    assert_eq!(rendering.files[0].text, "a: x\nb: 0\nc: false\nd: x");
    assert!(
        render_template(&format!("{{{{ if {MAYBE} }}}}{{{{ fail \"no\" }}}}{{{{ end }}}}"))
            .failures
            .is_empty()
    );
}
