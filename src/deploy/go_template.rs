//! Runs the Go templates of ApplicationSets and helmfiles, with the engine that renders charts.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::dra::KubeVersion;
use crate::render::helm::{self, Chart, Values};
use crate::text::{Encoding, SourceFile};

/// `None` if it fails, or calls a function that Helm lacks or that needs a cluster.
pub fn render(text: &str, dot: &Value) -> Option<String> {
    if !text.contains("{{") {
        return Some(text.into());
    }
    let text = format!(
        r#"{{{{ define "text" }}}}{text}{{{{ end }}}}{{{{ include "text" .Values.dot }}}}"#
    );
    let file = SourceFile::new(Path::new("templates/text.yaml").into(), text, Encoding::Utf8);
    let release = helm::Release {
        name: String::new(),
        namespace: String::new(),
        kube_version: KubeVersion(34),
        values: vec![Arc::new(Values::of(json!({"dot": dot})))],
        only: None,
    };
    let mut rendering = helm::render(&Chart::default().with_files(&[Arc::new(file)]), &release);
    let printed = rendering.files.pop().filter(|_| rendering.failures.is_empty())?;
    printed.pieces.iter().all(|piece| piece.unknown.is_none()).then_some(printed.text)
}

/// Applies `fill` to every key and string.
pub fn in_strings(value: &Value, fill: &dyn Fn(&str) -> String) -> Value {
    match value {
        Value::String(text) => fill(text).into(),
        Value::Array(items) => items.iter().map(|item| in_strings(item, fill)).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(key, value)| (fill(key), in_strings(value, fill))).collect()
        }
        other => other.clone(),
    }
}
