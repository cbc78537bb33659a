//! Converts the objects of a file to the version that the target serves.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::conversion::Conversion;
use super::{program, template};
use crate::dra::KubeVersion;
use crate::model::{Assurance, Change, DataPath, Fix, Migration};
use crate::render::bundle::{Object, Origin};
use crate::repository::Format;
use crate::syntax::typescript::{Module, Style};
use crate::syntax::yaml::{self, Document};
use crate::text::{Edit, SourceFile, Span, lines};

const UNRENDERED: &str =
    "Claims in charts were converted as text. Check them with `helm template`.";
const UNSYNTHESIZED: &str =
    "Claims in cdk8s programs were converted as text. Check them with `cdk8s synth`.";
/// Confirming an edit parses its whole document, so more items of a `List` are converted together.
const MAX_SEPARATE: usize = 32;

static ALIAS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\s\[{,]\*[^\s*]").expect("a valid pattern"));
static FIRST_KEY: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^(?:apiVersion|kind|metadata|spec):").expect("a valid pattern")
});

/// A fix for each object of `file` that can have one. An object comes as what it becomes in each
/// bundle that uses it.
pub fn repair(
    file: &SourceFile,
    objects: &[Vec<&Object>],
    target: KubeVersion,
) -> Vec<Option<Migration>> {
    let migration = |edits, assurance| {
        let fix = Fix::from_iter([Change::edit(file, edits)]);
        Migration { fix, assurance, ..Migration::default() }
    };
    let mut fixes = Vec::from_iter(objects.iter().map(|_| None));
    let mut documents: BTreeMap<Span, Vec<Outdated>> = BTreeMap::new();
    let is_program = Format::of(&file.path) == Format::TypeScript && !objects.is_empty();
    let module = is_program.then(|| Module::parse(file.with_text(file.text.clone()).into()));
    let program = module.as_ref().map(|module| (module, Style::of(module)));
    for (position, variants) in objects.iter().enumerate() {
        match &variants[0].origin {
            Origin::Yaml { document, prefix } => {
                documents.entry(*document).or_default().push(Outdated {
                    position,
                    prefix,
                    variants,
                });
            }
            Origin::Traced(_) if let Some((module, style)) = &program => {
                let edits = program::edits(module, style, variants[0], target);
                fixes[position] =
                    edits.map(|edits| migration(edits, Assurance::Structural(UNSYNTHESIZED)));
            }
            Origin::Traced(_) => {
                let edits = in_template(file, variants[0], target);
                fixes[position] =
                    edits.map(|edits| migration(edits, Assurance::Structural(UNRENDERED)));
            }
        }
    }
    for (span, members) in documents {
        for (position, edits) in in_document(file, span, &members, target).unwrap_or_default() {
            fixes[position] = Some(migration(edits, Assurance::Evaluated));
        }
    }
    fixes
}

struct Outdated<'a> {
    /// Among the objects of the file.
    position: usize,
    prefix: &'a DataPath,
    variants: &'a [&'a Object],
}

/// `members` are in document order. Returns the edits with their positions.
fn in_document(
    file: &SourceFile,
    span: Span,
    members: &[Outdated],
    target: KubeVersion,
) -> Option<Vec<(usize, Vec<Edit>)>> {
    let document = yaml::parse_section(&file.text, span).ok()?.into_iter().next()?;
    let written = document.value().ok()?;
    let convert = |&Outdated { position, prefix, variants }| {
        // A patch is written for the old layout, and names the old version.
        let is_patched = |variant: &&Object| {
            ["apiVersion", "spec"].iter().any(|key| variant.value[key] != prefix.get(&written)[key])
        };
        let conversion = Conversion::new(&written, prefix, target)?;
        (!variants.iter().any(is_patched)).then_some((position, conversion))
    };
    let (positions, conversions): (Vec<_>, Vec<_>) = members.iter().filter_map(convert).unzip();
    let edits_for = |some: &[Conversion]| confirmed(&document, &file.text, &written, some);
    let edits: Vec<Option<Vec<Edit>>> = if conversions.len() <= MAX_SEPARATE {
        conversions.chunks(1).map(edits_for).collect()
    } else if ALIAS.is_match(span.of(&file.text)) {
        // An edit to one item may reach another, whose own fix the user may not take.
        return None;
    } else {
        share_out(edits_for(&conversions)?, &conversions, &document)?
            .into_iter()
            .map(Some)
            .collect()
    };
    Some(positions.into_iter().zip(edits).filter_map(|(at, edits)| Some((at, edits?))).collect())
}

fn confirmed(
    document: &Document,
    text: &str,
    written: &Value,
    conversions: &[Conversion],
) -> Option<Vec<Edit>> {
    let mut desired = written.clone();
    conversions.iter().for_each(|each| each.prefix.set(&mut desired, each.converted.clone()));
    let by_lines: Option<Vec<_>> =
        conversions.iter().map(|each| each.edits(document, text)).collect();
    (by_lines.map(|edits| edits.concat()))
        .filter(|edits| document.confirm(edits, &[&desired]).is_ok())
        .or_else(|| document.edit(&desired).ok())
}

/// The edits of each conversion. `None` if one edit belongs to several.
fn share_out(
    edits: Vec<Edit>,
    conversions: &[Conversion],
    document: &Document,
) -> Option<Vec<Vec<Edit>>> {
    let starts = conversions.iter().map(|each| Some(document.value_span(each.prefix)?.start));
    let starts: Vec<usize> = starts.collect::<Option<_>>()?;
    let mut shares = vec![Vec::new(); starts.len()];
    for edit in edits {
        let next = starts.partition_point(|start| *start <= edit.span.start);
        if starts.get(next).is_some_and(|start| edit.span.end > *start) {
            return None;
        }
        shares[next.checked_sub(1)?].push(edit);
    }
    shares.iter().all(|share| !share.is_empty()).then_some(shares)
}

fn in_template(file: &SourceFile, object: &Object, target: KubeVersion) -> Option<Vec<Edit>> {
    let extent = Some(object.extent).filter(|_| Format::of(&file.path) == Format::Manifest)?;
    // What stands above the object, such as a licence in a template comment, need not be read.
    let from = lines::start(&file.text, extent.start);
    let start = from + FIRST_KEY.find(file.text.get(from..extent.end)?)?.start();
    let end = start + file.text.get(start..extent.end)?.trim_end().len();
    let text = &file.text[start..lines::next(&file.text, end)];
    let masked = template::mask(text)?;
    let [document] = &yaml::parse(&masked).ok()?[..] else { return None };
    let written = document.value().ok()?;
    // A template that picks its version in branches has a layout for each.
    let picks_version = text.lines().filter(|line| line.starts_with("apiVersion")).count() > 1;
    if picks_version || ["apiVersion", "kind"].iter().any(|key| written[key] != object.value[key]) {
        return None;
    }
    let root = DataPath::ROOT;
    let conversion = Conversion::new(&written, &root, target)?;
    document.confirm(&conversion.edits(document, &masked)?, &[&conversion.converted]).ok()?;
    let edits = conversion.edits(document, text)?;
    let in_file =
        |Edit { span, text }| Edit::replace(Span::new(start + span.start, start + span.end), text);
    edits.iter().all(template::keeps_branches).then(|| edits.into_iter().map(in_file).collect())
}
