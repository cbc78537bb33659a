//! Converts an object to the version that the target serves.

use serde_json::Value;

use super::nesting::Move;
use super::template;
use crate::dra::{ClaimSpec, Field, KubeVersion, has_flat_requests};
use crate::model::{Assurance, Change, Data, DataPath, Fix, Migration};
use crate::render::bundle::{Object, Origin};
use crate::repository::Format;
use crate::rules::invalid;
use crate::rules::kinds::preferred_version;
use crate::syntax::yaml::{self, Document};
use crate::text::{Edit, SourceFile, Span, lines};

const UNRENDERED: &str =
    "Claims in charts were converted as text. Check them with `helm template`.";

/// `variants` are what one object of `file` becomes in each bundle that uses it.
pub fn repair(file: &SourceFile, variants: &[&Object], target: KubeVersion) -> Option<Migration> {
    let first = variants.first()?;
    let (edits, assurance) = match &first.origin {
        Origin::Yaml { document, prefix } => {
            (in_manifest(file, *document, prefix, variants, target)?, Assurance::Evaluated)
        }
        Origin::Traced(_) => (in_template(file, first, target)?, Assurance::Structural(UNRENDERED)),
    };
    let fix = Fix::from_iter([Change::edit(file, edits)]);
    Some(Migration { fix, assurance, ..Migration::default() })
}

fn in_manifest(
    file: &SourceFile,
    span: Span,
    prefix: &DataPath,
    variants: &[&Object],
    target: KubeVersion,
) -> Option<Vec<Edit>> {
    let document = yaml::parse_section(&file.text, span).ok()?.into_iter().next()?;
    let written = document.value().ok()?;
    // A patch is written for the old shape, and names the old version.
    let is_patched = |variant: &&Object| {
        ["apiVersion", "spec"].iter().any(|key| variant.value[key] != prefix.get(&written)[key])
    };
    if variants.iter().any(is_patched) {
        return None;
    }
    let conversion = Conversion::new(written, prefix, target)?;
    let kept = conversion.edits(&document, &file.text, &file.text);
    kept.or_else(|| document.edit(&conversion.desired).ok())
}

fn in_template(file: &SourceFile, object: &Object, target: KubeVersion) -> Option<Vec<Edit>> {
    let text = &file.text;
    let extent = Some(object.extent).filter(|_| Format::of(&file.path) == Format::Manifest)?;
    let span = Span::new(lines::start(text, extent.start), lines::next(text, extent.end));
    let masked = template::mask(text, span)?;
    let [document] = &yaml::parse_section(&masked, span).ok()?[..] else { return None };
    let written = document.value().ok()?;
    // A template that picks its version in branches has a layout for each.
    let picks_version =
        span.of(text).lines().filter(|line| line.starts_with("apiVersion")).count() > 1;
    if picks_version || ["apiVersion", "kind"].iter().any(|key| written[key] != object.value[key]) {
        return None;
    }
    let conversion = Conversion::new(written, &DataPath::ROOT, target)?;
    let edits = conversion.edits(document, &masked, text)?;
    edits.iter().all(template::keeps_branches).then_some(edits)
}

struct Conversion {
    /// The whole document afterwards.
    desired: Value,
    api_version: DataPath,
    moves: Vec<Move>,
}

impl Conversion {
    /// `None` if the result would not be valid.
    fn new(mut document: Value, prefix: &DataPath, target: KubeVersion) -> Option<Self> {
        let object = prefix.get(&document);
        let was_flat = has_flat_requests(object["apiVersion"].text())?;
        let wanted = preferred_version(object["kind"].text(), target)?;
        let moves = match (was_flat, target.nests_requests()) {
            (true, false) | (false, true) => Vec::new(),
            _ => moves(object, prefix, was_flat)?,
        };
        moves.iter().try_for_each(|each| each.apply(&mut document))?;
        let api_version = prefix.key("apiVersion");
        *api_version.get_mut(&mut document)? = wanted.into();
        let converted = Field::certain(prefix.get(&document));
        let is_valid =
            invalid::check(&converted, ClaimSpec::of(&converted).as_ref(), target).is_empty();
        is_valid.then_some(Self { desired: document, api_version, moves })
    }

    /// Confirmed edits that keep each line as it is, but for its indentation. `document` was parsed from
    /// `parsed`, and the lines come from `text`, which has the same offsets.
    fn edits(&self, document: &Document, parsed: &str, text: &str) -> Option<Vec<Edit>> {
        let edits_of = |text: &str| {
            let (span, wanted) =
                (document.value_span(&self.api_version)?, self.api_version.get(&self.desired));
            let old = span.of(text).trim_matches(['"', '\'']);
            let version = Edit::replace(span, span.of(text).replace(old, wanted.text()));
            let moved = self.moves.iter().map(|each| each.edit(document, text));
            [Some(version)].into_iter().chain(moved).collect::<Option<Vec<Edit>>>()
        };
        document.confirm(&edits_of(parsed)?, &[&self.desired]).ok()?;
        edits_of(text)
    }
}

/// `v1beta2` put a request's fields under `exactly`, and took a device's out of `basic`.
fn moves(object: &Value, prefix: &DataPath, was_flat: bool) -> Option<Vec<Move>> {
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
            moves.push(Move::new(prefix.join(&at), item, wrapper, is_nesting));
        }
    }
    Some(moves)
}
