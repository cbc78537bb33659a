//! What the named templates of a widely used library can print, for charts that come without it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::model::MissingDependency;
use super::template::Template;
use crate::model::Data;
use crate::text::{Encoding, SourceFile};

static BITNAMI_COMMON: LazyLock<Arc<Template>> = LazyLock::new(|| {
    let (name, text) = ("bitnami_common.tpl", include_str!("bitnami_common.tpl"));
    let file = SourceFile::new(Path::new(name).into(), text.into(), Encoding::Utf8);
    Arc::new(Template::parse(Arc::new(file), name.into()).expect("the summary is a valid template"))
});

/// Only for a dependency whose source and major version are the ones that were summarized.
pub fn of(missing: &MissingDependency) -> Option<Arc<Template>> {
    let version = missing.version.trim_start_matches(['^', '~', '=', ' ']);
    let is_summarized = missing.name == "common"
        && missing.requirement.0["repository"].text().contains("bitnami")
        && version.starts_with("2.")
        && !version.contains(['|', ' ']);
    is_summarized.then(|| BITNAMI_COMMON.clone())
}
