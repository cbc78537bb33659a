//! The value `gpu2dra.enabled`, in a chart's `values.yaml`.

use std::sync::Arc;

use crate::render::helm::Chart;
use crate::syntax::yaml;
use crate::text::{Encoding, SourceFile, lines};

pub const KEY: &str = "gpu2dra";
pub const DESCRIPTION: &str = "Use DRA claims instead of accelerator limits. Needs a DRA driver.";

/// The file with the switch at its end. `None` if it has one.
pub fn add(
    chart: &Chart,
    old: Option<&Arc<SourceFile>>,
    is_on: bool,
) -> Result<Option<SourceFile>, &'static str> {
    const UNFIT: &str = "the key `gpu2dra` cannot be added to these values";
    let text = old.map_or("", |file| &file.text);
    let data = yaml::values(text)
        .map_err(|_| UNFIT)?
        .into_iter()
        .next()
        .unwrap_or_else(|| serde_json::json!({}));
    if data.get(KEY).is_some() {
        return Ok(None);
    }
    let mut wanted = data.clone();
    wanted.as_object_mut().ok_or(UNFIT)?.insert(KEY.into(), serde_json::json!({"enabled": is_on}));

    let newline = lines::newline(text, 0);
    let gap = match text {
        _ if text.trim().is_empty() || text.replace('\r', "").ends_with("\n\n") => String::new(),
        _ if text.ends_with('\n') => newline.to_owned(),
        _ => newline.repeat(2),
    };
    let block =
        format!("{KEY}:\n  # -- {DESCRIPTION}\n  enabled: {is_on}\n").replace('\n', newline);
    let holds = |text: &String| yaml::values(text).is_ok_and(|values| values == [wanted.clone()]);
    // A block scalar that keeps its line breaks would take the blank line too.
    let appended =
        [format!("{text}{gap}{block}"), format!("{text}{block}")].into_iter().find(holds);
    let new = appended
        .or_else(|| crate::text::apply(text, &yaml::parse(text).ok()?.first()?.edit(&wanted).ok()?))
        .ok_or(UNFIT)?;
    Ok(Some(match old {
        Some(file) => file.with_text(new),
        None => SourceFile::new(chart.folder.join("values.yaml").into(), new, Encoding::Utf8),
    }))
}
