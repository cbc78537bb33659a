//! One set of values, and where each of them is written.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::model::{DataPath, Location};
use crate::render::helm::layout::Layout;
use crate::syntax::yaml;
use crate::text::{SourceFile, Span};

/// One set of values, as `--values` or a deployer gives it.
#[derive(Debug)]
pub struct Values {
    pub data: Value,
    /// Where it is written; `None` for values that gpu2dra makes up.
    pub file: Option<Arc<SourceFile>>,
    document: Span,
    prefix: DataPath,
    layout: OnceLock<Option<Layout>>,
}

impl Values {
    /// Merges the documents of the file, as Helm 4 does. Only the first has exact locations.
    pub fn parse(file: Arc<SourceFile>) -> Result<Self, yaml::Error> {
        let (mut data, mut span) = (Value::Object(Default::default()), Span::at(0));
        for document in yaml::parse(&file.text)? {
            match document.value()? {
                Value::Null => {}
                mapping @ Value::Object(_) => {
                    overlay(&mut data, mapping);
                    span = if span.is_empty() { document.span } else { span };
                }
                _ => {
                    let message = "values must be a mapping".into();
                    return Err(yaml::Error { span: document.content(), message });
                }
            }
        }
        Ok(Self::within(file, span, DataPath::ROOT, data))
    }

    pub fn of(data: Value) -> Self {
        Self {
            data,
            file: None,
            document: Span::at(0),
            prefix: DataPath::ROOT,
            layout: OnceLock::new(),
        }
    }

    /// Values at `prefix` of the YAML document that fills `document`, as in a HelmRelease.
    pub fn within(file: Arc<SourceFile>, document: Span, prefix: DataPath, data: Value) -> Self {
        Self { file: Some(file), document, prefix, ..Self::of(data) }
    }

    /// The key or item that `at` leads to, or its nearest ancestor.
    pub fn locate(&self, at: &DataPath) -> Option<Location> {
        let file = self.file.as_ref()?;
        let layout = self.layout.get_or_init(|| {
            let documents = yaml::parse_section(&file.text, self.document).ok()?;
            let document = documents.first()?;
            Some(Layout::of(document, &document.value().ok()?, 0))
        });
        Some(Location::new(file, layout.as_ref()?.nearest(&self.prefix.join(at)).key))
    }
}

fn overlay(weak: &mut Value, strong: Value) {
    match (weak, strong) {
        (Value::Object(weak), Value::Object(strong)) if !weak.is_empty() => {
            for (key, value) in strong {
                overlay(weak.entry(key).or_insert(Value::Null), value);
            }
        }
        (weak, strong) => *weak = strong,
    }
}
