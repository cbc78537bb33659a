//! What changes in one object when it moves to the version that the target serves.

use serde_json::Value;

use super::nesting::Move;
use crate::dra::{ClaimSpec, Field, KubeVersion, has_flat_requests};
use crate::model::{Data, DataPath};
use crate::rules::invalid;
use crate::rules::kinds::preferred_version;
use crate::syntax::yaml::Document;
use crate::text::Edit;

pub struct Conversion<'p> {
    /// Where the object is in its document.
    pub prefix: &'p DataPath,
    /// The object afterwards.
    pub converted: Value,
    moves: Vec<Move>,
}

impl<'p> Conversion<'p> {
    /// `None` if the result would not be valid.
    pub fn new(document: &Value, prefix: &'p DataPath, target: KubeVersion) -> Option<Self> {
        let mut converted = prefix.get(document).clone();
        let was_flat = has_flat_requests(converted["apiVersion"].text())?;
        let moves = match (was_flat, target.nests_requests()) {
            (true, false) | (false, true) => Vec::new(),
            _ => moves(&converted, was_flat)?,
        };
        moves.iter().try_for_each(|each| each.apply(&mut converted))?;
        converted["apiVersion"] = preferred_version(converted["kind"].text(), target)?.into();
        let root = Field::certain(&converted);
        let is_valid = invalid::check(&root, ClaimSpec::of(&root).as_ref(), target).is_empty();
        is_valid.then_some(Self { prefix, converted, moves })
    }

    /// Unconfirmed edits that keep each line as it is, but for its indentation. `text` is what
    /// `document` was parsed from, or has the same offsets.
    pub fn edits(&self, document: &Document, text: &str) -> Option<Vec<Edit>> {
        let span = document.value_span(&self.prefix.key("apiVersion"))?;
        let (old, new) = (span.of(text).trim_matches(['"', '\'']), &self.converted["apiVersion"]);
        let version = Edit::replace(span, span.of(text).replace(old, new.text()));
        let moved = self.moves.iter().map(|each| each.edit(document, self.prefix, text));
        [Some(version)].into_iter().chain(moved).collect()
    }
}

/// `v1beta2` put a request's fields under `exactly`, and took a device's out of `basic`.
fn moves(object: &Value, was_flat: bool) -> Option<Vec<Move>> {
    let root = Field::certain(object);
    let (list, wrapper, is_nesting) = match ClaimSpec::of(&root) {
        Some(claim) => (claim.at.key("requests"), "exactly", was_flat),
        None if object["kind"] == "ResourceSlice" => {
            (DataPath::ROOT.keys("spec.devices"), "basic", !was_flat)
        }
        None => return Some(Vec::new()),
    };
    let mut holders =
        std::iter::successors(Some(list.clone()), |at| (!at.0.is_empty()).then(|| at.parent()));
    if holders.any(|at| root.descend(&at).is_open()) {
        return None;
    }
    let mut moves = Vec::new();
    for field in root.descend(&list).items() {
        if field.is_open() || field.key(wrapper).is_open() {
            return None;
        }
        let Field { at, value: item, .. } = field;
        // Only the version is wrong where the fields are already in their new place.
        let is_done = item.get(wrapper).is_some() == is_nesting;
        if !is_done && item["firstAvailable"].items().is_empty() {
            moves.push(Move::new(at, item, wrapper, is_nesting));
        }
    }
    Some(moves)
}
