//! A release's objects, for the checks and for preflight.

use serde_json::Value;

use super::installation::Installation;
use super::present;
use crate::model::{DataPath, Unknowns};
use crate::render::bundle::Origin;
use crate::render::{Bundle, Object};
use crate::repository::Topics;

/// What its chart renders, or without a copy what a catalogued chart makes of its values.
pub fn of(release: &Installation, topics: Topics) -> Option<Bundle> {
    let (layers, mut objects) = (release.layers(), Vec::new());
    let declaration = &release.release.declaration;
    let mut add = |value: Value, unknowns: Unknowns, mut origins: Vec<(DataPath, DataPath)>| {
        if !release.cx.repository.topics_in(&value.to_string()).any_of(topics) {
            return;
        }
        origins.retain(|(_, at)| layers.iter().any(|layer| !at.get(layer).is_null()));
        let locate = |at: &DataPath| release.documents.locate_value(release.release, at);
        let claims = origins.iter().find(|(field, _)| field.last_key() == Some("resourceClaims"));
        let (root, extent) = locate(claims.map_or(&DataPath::ROOT, |(_, at)| at));
        let path = root.path.clone();
        let parts = origins.iter().map(|(field, at)| (field.clone(), locate(at).0));
        let origin = Origin::Traced([(DataPath::ROOT, root)].into_iter().chain(parts).collect());
        objects.push(Object { value, unknowns, path, extent, origin });
    };
    if let Ok(Some(rendered)) = release.rendering() {
        rendered.iter().for_each(|it| add(it.value.clone(), it.unknowns.clone(), Vec::new()));
    } else {
        let values = release.current_row().map(|_| release.merge(&layers))?;
        for stand_in in release.stand_ins(&values).into_iter().filter(|it| it.is_enabled) {
            let origins = stand_in.links.into_iter().map(|link| (link.field, link.value));
            add(stand_in.object, Unknowns::default(), origins.collect());
        }
        for (_, extra) in present::extra_objects(release, &values) {
            add(extra, Unknowns::default(), Vec::new());
        }
    }
    for claim in present::shared_claims(release) {
        add(claim, Unknowns::default(), Vec::new());
    }
    Some(Bundle { path: declaration.file.path.to_path_buf(), objects })
        .filter(|it| !it.objects.is_empty())
}
