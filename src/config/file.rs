//! Reads `gpu2dra.toml`, and says where it is wrong.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::Layer;
use crate::model::{Location, Rule};
use crate::text::{SourceFile, Span, nearest, printable};

pub(super) fn read(path: &Path, rules: &[&Rule]) -> Result<Layer> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let file = SourceFile::decode(path.into(), bytes)
        .map_err(|read| error_at(&read, read.text.len(), "not UTF-8; save it as UTF-8"))?;
    let mut layer: Layer = toml::from_str(&file.text).map_err(|error| {
        error_at(
            &file,
            error.span().map_or(0, |span| span.start),
            &with_suggestion(error.message()),
        )
    })?;
    let find = |near: &str| file.text.find(near).unwrap_or(0);
    if !layer.paths.is_empty() {
        return Err(error_at(&file, find("paths"), "`paths` belongs in `[[overrides]]`"));
    }
    layer
        .validate(rules)
        .map_err(|mistake| error_at(&file, find(&mistake.near), &mistake.message))?;

    let folder = path.parent().unwrap_or(Path::new(""));
    let of_overrides = layer.overrides.iter_mut().flat_map(|layer| &mut layer.values);
    layer
        .values
        .iter_mut()
        .chain(&mut layer.devices)
        .chain(of_overrides)
        .for_each(|named| *named = folder.join(&*named));
    // Whoever changes this file must not make a review read from outside the repository.
    let real = |path: &Path| Path::new(".").join(path).canonicalize().ok();
    for (name, copy) in &mut layer.chart {
        let offset = find(&copy.to_string_lossy());
        *copy = folder.join(&*copy);
        if !real(copy).zip(real(folder)).is_some_and(|(copy, folder)| copy.starts_with(folder)) {
            let message = format!(
                "the copy of `{name}` is not in this file's folder; pass one that lies elsewhere as `--chart {name}=PATH`"
            );
            return Err(error_at(&file, offset, &message));
        }
    }
    Ok(layer)
}

fn error_at(file: &SourceFile, offset: usize, message: &str) -> anyhow::Error {
    let Location { line, column, excerpt, .. } = Location::new(file, Span::at(offset));
    anyhow!(
        "{}:{line}:{column}: {message}\n  {line} | {}",
        file.path.display(),
        printable(&excerpt)
    )
}

/// Shortens serde's "unknown field `x`, expected one of `a`, `b`" to the likeliest one.
fn with_suggestion(message: &str) -> String {
    let mut quoted = message.split('`').skip(1).step_by(2);
    match (message.starts_with("unknown field"), quoted.next()) {
        (true, Some(key)) => match nearest(key, quoted.clone()) {
            Some(meant) => format!("unknown key `{key}`; did you mean `{meant}`?"),
            None => format!(
                "unknown key `{key}`; the keys are {}",
                quoted.collect::<Vec<_>>().join(", ")
            ),
        },
        _ => message.trim().replace("unknown variant", "unknown value"),
    }
}
