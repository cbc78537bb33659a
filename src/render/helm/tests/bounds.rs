use super::*;

#[test]
fn a_runaway_is_a_failure_and_leaves_the_rest_unknown() {
    let runaways = [
        "{{ define \"a\" }}{{ include \"a\" . }}{{ end }}{{ include \"a\" . }}",
        "{{ $t := \"{{ tpl . . }}\" }}{{ tpl $t $t }}",
        "{{ range until 9999 }}{{ range until 9999 }}{{ end }}{{ end }}",
        "{{ until 9999999999 }}",
        "{{ range 9999999999 }}{{ end }}",
        "{{ repeat 9999999999 \"a\" }}",
        "{{ indent 9999999999 \"a\" }}",
        "{{ $s := \"a\" }}{{ range until 99 }}{{ $s = print $s $s }}{{ end }}",
        "{{ $s := \"aa\" }}{{ range until 99 }}{{ $s = replace \"a\" $s $s }}{{ end }}",
        "{{ $l := list 1 }}{{ range until 99 }}{{ $l = concat $l $l }}{{ end }}",
        "{{ $l := list 1 }}{{ range until 99 }}{{ $l = list $l $l }}{{ end }}{{ toJson $l }}",
        "{{ $l := list }}{{ range until 99999 }}{{ $l = list $l }}{{ end }}{{ $l }}",
        "{{ $d := dict }}{{ $_ := set $d \"a\" $d }}{{ toYaml $d }}",
        "{{ $d := dict }}{{ $_ := set $d \"a\" $d }}{{ deepCopy $d }}",
        "{{ $s := repeat 1000000 \"a\" }}{{ range until 99 }}{{ $s }}{{ end }}",
    ];
    for template in runaways {
        // A test's thread has as little stack as one of rayon's.
        let rendering =
            render_files(&[("templates/a.yaml", "kind: A"), ("templates/b.yaml", template)]);
        let [failure] = &rendering.failures[..] else {
            panic!("{template}: {:?}", rendering.failures)
        };
        assert!(failure.is_runaway && failure.location.path.ends_with("b.yaml"), "{template}");
        let catalog = Catalog::default();
        assert!(
            rendering.files.iter().all(|file| file.unknown_documents(&catalog).len() == 1),
            "{template}"
        );
    }
}

#[test]
fn aliases_cannot_multiply_the_output() {
    let document = "---\na: &a [1,1,1,1,1,1,1,1]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a]\nc: [*b,*b,*b,*b,*b,*b,*b,*b]\n";
    let (rendering, catalog) = (render_template(&document.repeat(100)), Catalog::default());
    assert!(rendering.files[0].objects(&catalog).is_empty());
    assert!(rendering.files[0].unparsed(&catalog)[0].message.contains("aliases"));
}

#[test]
fn a_recursion_over_unknown_data_ends() {
    let rendering = render_template(
        "{{ define \"a\" }}{{ range . }}{{ include \"a\" . }}{{ end }}{{ end }}a: x{{ include \"a\" (lookup \"\" \"\" \"\" \"\") }}",
    );
    assert!(rendering.failures.is_empty());
    assert_eq!(doubts(&rendering.files[0]), ["a"]);
}

#[test]
fn no_function_panics_on_odd_arguments() {
    let arguments = ["nil", "\"é\"", "-1", "(list \"\")", "(dict \"\" 1.5)"];
    let mut template = String::new();
    for name in crate::render::helm::functions::names() {
        for a in arguments {
            for b in arguments {
                let calls = [
                    a.to_owned(),
                    format!("{a} {b}"),
                    format!("{a} {b} {b}"),
                    format!("{a} {a} {b}"),
                ];
                template.extend(calls.map(|call| format!("{{{{ {name} {call} }}}}")));
            }
        }
    }
    let rendering = render_template(&template);
    assert!(rendering.failures.iter().all(|failure| !failure.is_runaway));
    assert!(!rendering.files[0].text.is_empty());
}
