//! Limits in text that is not parsed: scripts, and manifests inside strings.

use std::sync::LazyLock;

use regex::Regex;

use super::findings::EMBEDDED_LIMIT;
use crate::catalog::Catalog;
use crate::model::{DataPath, Problem};
use crate::text::{Span, lines};

/// A resource name as a key with a count that is not 0, in YAML, JSON, HCL or `--set`, or at the
/// end of a JSON pointer.
static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:^|[\s"'{,=]|limits\.|requests\.)((?:[a-z0-9-]+\\{0,2}\.)+[a-z]+/[a-zA-Z0-9_.-]+)\\?["']?[ \t]*[:=][ \t]*\\?["']?[1-9$<{]|/limits/([a-z0-9.-]+~1[a-zA-Z0-9_.-]+)"#).expect("a valid pattern")
});

/// False for nearly all text, and quickly.
pub(super) fn may_write_limit(text: &str) -> bool {
    text.contains('/') && (text.contains("limits") || text.contains("requests"))
}

/// Where text that is not parsed seems to set a limit.
pub fn written_limits<'t>(text: &'t str, catalog: &'t Catalog) -> impl Iterator<Item = Span> + 't {
    let names = may_write_limit(text)
        .then(|| WRITTEN.captures_iter(text))
        .into_iter()
        .flatten()
        .filter_map(|captures| captures.get(1).or(captures.get(2)));
    let is_limit = move |name: &regex::Match| {
        let plain = name.as_str().replace('\\', "").replace("~1", "/");
        let plain = plain.rsplit_once("limits.").map_or(plain.as_str(), |(_, name)| name);
        catalog.device(plain).is_some()
            && !text[lines::start(text, name.start())..].trim_start().starts_with('#')
    };
    names.filter(is_limit).map(|name| name.range().into())
}

pub fn embedded_limit(at: DataPath) -> Problem {
    Problem::new(
        &EMBEDDED_LIMIT,
        at,
        "this text sets an accelerator limit, and is not rewritten",
        "pipe the manifest that it makes through `gpu2dra -`",
    )
}
