//! Analyses the edited program, and proves of each of its objects that only the decision differs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use crate::migrate::Migrated;
use crate::migrate::proof::{Expected, differences, prove};
use crate::model::{DataPath, Location};
use crate::render::cdk8s::{Analysis, Construct, Project, analyse};
use crate::sources::cdk8s::candidate::bare_object;
use crate::sources::cdk8s::inline::template_names;
use crate::text::{self, Edit, SourceFile};

/// What an edit is to do to a construct.
pub enum Goal<'a> {
    WrittenOut {
        sample: &'a Value,
        migrated: &'a Migrated,
    },
    /// With the object, less its limits, that the helper is to get.
    PassedToHelper(&'a Value),
}

/// The constructs that do not come out as meant, or `None` if the edits do not even give a program.
///
/// A construct without a goal is to stay as it is.
pub fn faults(
    old: &Analysis,
    edits: &BTreeMap<&str, Vec<Edit>>,
    helpers: &[SourceFile],
    goals: &BTreeMap<usize, Goal>,
) -> Option<BTreeSet<usize>> {
    let project = edited(old.project, edits, helpers)?;
    let (catalog, new) = (old.catalog, analyse(&project, old.catalog));
    let shifts: HashMap<&str, Shifts> =
        edits.iter().map(|(path, edits)| (*path, Shifts::of(edits))).collect();
    let mut by_start: HashMap<(&str, usize), &Construct> = new
        .constructs
        .iter()
        .rev()
        .map(|it| ((&*it.call.module.path, it.call.span().start), it))
        .collect();
    let successors = Vec::from_iter(old.constructs.iter().map(|construct| {
        let (path, start) = (construct.call.module.path.as_str(), construct.call.span().start);
        by_start.remove(&(path, shifts.get(path).map_or(start, |shifts| shifts.apply(start))))
    }));
    // What is left was added. Generated names are only stand-ins, so templates are sought by file.
    let mut added: HashMap<(&str, String), Vec<Value>> = HashMap::new();
    for ((path, _), construct) in by_start {
        let mut template = bare_object(construct, catalog);
        let name = construct.name_of(&template);
        template["metadata"]["name"] = name.as_str().into();
        let namesakes = added.entry((path, name)).or_default();
        namesakes.extend(Some(template).filter(|template| !namesakes.contains(template)));
    }

    let fault = |index: usize| {
        let before = &old.constructs[index];
        let Some(after) = successors[index] else { return Some("it would be lost".to_owned()) };
        let is = with_pending_limits(&new, after);
        let differing = match goals.get(&index) {
            None => differences(&with_pending_limits(old, before), &is),
            Some(Goal::PassedToHelper(_)) if after.claims.is_empty() => {
                return Some("it would not reach the helper".to_owned());
            }
            Some(Goal::PassedToHelper(was)) => {
                let mut paths = differences(was, &is);
                paths.retain(|at| {
                    !(at.get(&is).is_null() && held_only_limits(old, before, was, at))
                });
                paths
            }
            Some(Goal::WrittenOut { sample, migrated }) => {
                let named = template_names(&is).into_iter();
                let templates =
                    named.filter_map(|name| added.get(&(&*after.call.module.path, name)));
                let rendered =
                    Vec::from_iter(templates.flatten().chain(&migrated.reused).chain([&is]));
                let expected = Expected { before: sample, migrated: Some(migrated) };
                return prove(&[expected], &rendered, catalog).first().map(ToString::to_string);
            }
        };
        differing.first().map(|at| format!("it would be wrong at `{at}`"))
    };
    let is_wrong = |index: &usize| {
        let Some(fault) = fault(*index) else { return false };
        let Location { path, line, .. } = old.constructs[*index].call.location();
        tracing::debug!("{}:{line}: an edit failed its proof: {fault}", path.display());
        true
    };
    Some((0..old.constructs.len()).filter(is_wrong).collect())
}

/// `None` if the edits overlap, or leave a file that does not parse.
fn edited(
    project: &Project,
    edits: &BTreeMap<&str, Vec<Edit>>,
    helpers: &[SourceFile],
) -> Option<Project> {
    let mut files = Vec::from_iter(helpers.iter().map(|file| file.with_text(file.text.clone())));
    for module in &project.program.modules {
        if let Some(edits) = edits.get(module.path.as_str()) {
            files.push(module.file.with_text(text::apply(module.text(), edits)?));
        }
    }
    let project = project.with_files(files);
    let mut modules = project.program.modules.iter();
    modules
        .all(|module| module.error.is_none() || !edits.contains_key(&*module.path))
        .then_some(project)
}

/// Where each edit of a file ends, before and after they are made.
struct Shifts(Vec<(usize, usize)>);

impl Shifts {
    fn of(edits: &[Edit]) -> Self {
        let mut edits = Vec::from_iter(edits);
        edits.sort_by_key(|edit| edit.span);
        let ends = edits.into_iter().scan((0, 0), |(old, new), edit| {
            *new += edit.span.start - *old + edit.text.len();
            *old = edit.span.end;
            Some((*old, *new))
        });
        Self(ends.collect())
    }

    fn apply(&self, offset: usize) -> usize {
        let passed = &self.0[..self.0.partition_point(|(end, _)| *end <= offset)];
        passed.last().map_or(offset, |(old, new)| new + offset - old)
    }
}

/// With the limits that no helper takes.
fn with_pending_limits<'p>(analysis: &Analysis<'p>, construct: &Construct<'p>) -> Value {
    let mut object = bare_object(construct, analysis.catalog);
    for limit in analysis.pending(construct) {
        limit.path.set(&mut object, limit.tree.to_value());
    }
    object
}

/// Whether the part at `at` was there only because a patch put a limit below it.
fn held_only_limits(
    analysis: &Analysis,
    construct: &Construct,
    object: &Value,
    at: &DataPath,
) -> bool {
    let mut is_empty = true;
    DataPath::walk(at.get(object), &mut |_, part| is_empty &= part.is_object() || part.is_array());
    is_empty && construct.limits(analysis.catalog).iter().any(|limit| limit.path.starts_with(at))
}
