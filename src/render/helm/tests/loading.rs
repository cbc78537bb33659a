use std::io::{self, Read};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;

/// Each file has its text, and then this many spaces.
fn pack(target: &Path, files: &[(&str, &str, u64)]) {
    let mut archive =
        tar::Builder::new(GzEncoder::new(fs::File::create(target).unwrap(), Compression::none()));
    for (name, text, padding) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64 + padding);
        archive
            .append_data(&mut header, name, text.as_bytes().chain(io::repeat(b' ').take(*padding)))
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap();
}

fn texts(chart: &Chart) -> Vec<String> {
    render(chart, &release()).files.into_iter().map(|file| file.text).collect()
}

#[test]
fn an_archive_wins_over_a_folder_even_if_git_ignores_it() {
    let folder = folder(&[
        (".gitignore", "*.tgz"),
        ("Chart.yaml", "{name: demo, dependencies: [{name: app}]}"),
        ("charts/app/Chart.yaml", "name: app"),
        ("charts/app/templates/a.yaml", "folder"),
    ]);
    pack(
        &folder.path().join("charts/app-1.tgz"),
        &[("app/Chart.yaml", "name: app", 0), ("app/templates/a.yaml", "archive", 0)],
    );
    let chart = load(&folder, "");
    assert_eq!(texts(&chart), ["archive"]);
    assert_eq!(chart.subcharts[0].chart.folder, Path::new("charts/app-1.tgz/app"));
    assert!(chart.subcharts[0].chart.archive.is_some());
}

#[test]
fn an_archive_that_is_too_large_or_broken_is_a_fault() {
    let folder = folder(&[("charts/broken.tgz", "text")]);
    pack(&folder.path().join("charts/large.tgz"), &[("app/Chart.yaml", "name: app", 65 << 20)]);
    let chart = load(&folder, "");
    assert!(chart.subcharts.is_empty());
    assert_eq!(chart.faults.len(), 2);
    assert!(chart.faults[1].message.contains("64 MiB"));
}

#[test]
fn a_local_dependency_is_read_in_place_and_a_circle_ends() {
    let folder = folder(&[
        ("a/Chart.yaml", "{name: a, dependencies: [{name: b, repository: 'file://../b'}]}"),
        ("b/Chart.yaml", "{name: b, dependencies: [{name: a, repository: 'file://../a'}]}"),
        ("b/.helmignore", "*.bak"),
        ("b/templates/a.yaml", "local"),
        ("b/templates/a.bak", "hidden"),
        ("b/templates/NOTES.txt", "notes"),
    ]);
    let chart = load(&folder, "a");
    assert_eq!(texts(&chart), ["local"]);
    assert_eq!(chart.subcharts[0].chart.missing[0].name, "a");
}

#[test]
fn values_are_read_as_helm_4_reads_them() {
    let values = "a: {b: 1, c: null}\n---\na: {d: 2}\n";
    let folder = folder(&[("values.yaml", values), ("templates/a.yaml", "{{ toJson .Values }}")]);
    assert_eq!(texts(&load(&folder, "")), [r#"{"a":{"b":1,"d":2}}"#]);
}

#[cfg(unix)]
#[test]
fn a_link_that_leaves_the_chart_is_not_read() {
    let folder = folder(&[
        ("private/key", "private"),
        ("chart/Chart.yaml", "name: a"),
        ("chart/own", "own"),
        ("chart/templates/a.yaml", "a: {{ .Files.Get \"out/key\" }}\nb: {{ .Files.Get \"in\" }}"),
    ]);
    for (link, target) in [
        ("out", "../private"),
        ("in", "own"),
        ("loop", "."),
        ("templates/b.yaml", "../../private/key"),
    ] {
        std::os::unix::fs::symlink(target, folder.path().join("chart").join(link)).unwrap();
    }
    let chart = load(&folder, "chart");
    assert_eq!(texts(&chart), ["a: unknown\nb: own"]);
    assert_eq!(chart.faults.len(), 1);
}
