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
    pub fn parse(file: Arc<SourceFile>) -> Result<Self, yaml::Error> {
        let (mut data, mut span) = (Value::Object(Default::default()), Span::at(0));
        for document in yaml::parse(&file.text)? {
            match document.value()? {
                Value::Null => continue,
                mapping @ Value::Object(_) => (data, span) = (mapping, document.span),
                _ => {
                    let message = "values must be a mapping".into();
                    return Err(yaml::Error { span: document.content(), message });
                }
            }
            break;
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
