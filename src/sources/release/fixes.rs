//! Turns proposals into edits of the text, and confirms that the deployers then read what was meant.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::documents::{self, DocumentId};
use super::examine::Verdict;
use super::installation::Installation;
use super::proposal::{DocumentEdit, Proposal};
use super::values::Operation;
use super::{advice, patches, values};
use crate::deploy::{ChartSource, Deployer, Deployers, Release};
use crate::migrate::Context;
use crate::model::{Change, Data, DataPath, Fix, Location, Problem};
use crate::syntax::yaml;
use crate::text::{self, Edit, Span};

/// Releases whose edits meet in a document, and so make one fix.
pub struct Group {
    pub members: Vec<usize>,
    pub fix: Result<Fix, Problem>,
}

/// `all` is every release of the repository, also those of its own charts.
pub fn groups(
    cx: &Context,
    releases: &[Installation],
    verdicts: &[Verdict],
    all: &[Release],
) -> Vec<Group> {
    let proposals = Vec::from_iter(verdicts.iter().map(|verdict| verdict.proposal.as_ref()));
    let group = |members: Vec<usize>| {
        let fix = fix(members.iter().filter_map(|at| proposals[*at])).map_err(advice::unsafe_edit);
        Group { members, fix }
    };
    let mut groups = Vec::from_iter(connected(&proposals).into_iter().map(group));
    refuse_namesakes(releases, &proposals, &mut groups);
    if groups.iter().any(|group| group.fix.is_ok()) {
        confirm(cx, releases, &proposals, all, &mut groups);
    }
    groups
}

fn touched(proposal: &Proposal) -> impl Iterator<Item = DocumentId> {
    let new = proposal.new_files.iter().map(|(path, _)| (path.as_path().into(), Span::at(0)));
    proposal.edits.iter().map(|edit| documents::id(&edit.target)).chain(new)
}

fn connected(proposals: &[Option<&Proposal>]) -> Vec<Vec<usize>> {
    let mut users: HashMap<DocumentId, Vec<usize>> = HashMap::new();
    for (at, proposal) in proposals.iter().enumerate() {
        proposal
            .iter()
            .flat_map(|it| touched(it))
            .for_each(|id| users.entry(id).or_default().push(at));
    }
    let (mut left, mut groups) = (proposals.to_vec(), Vec::new());
    for first in 0..left.len() {
        let (mut members, mut pending) = (Vec::new(), vec![first]);
        while let Some(at) = pending.pop() {
            let Some(proposal) = left[at].take() else { continue };
            members.push(at);
            pending.extend(touched(proposal).filter_map(|id| users.remove(&id)).flatten());
        }
        members.sort_unstable();
        groups.extend(Some(members).filter(|members| !members.is_empty()));
    }
    groups
}

pub fn fix<'p>(proposals: impl Iterator<Item = &'p Proposal>) -> Result<Fix, String> {
    let mut by_document: BTreeMap<DocumentId, Vec<&DocumentEdit>> = BTreeMap::new();
    let mut new_files: BTreeMap<&Path, &String> = BTreeMap::new();
    let mut fix = Fix::default();
    for proposal in proposals {
        for edit in &proposal.edits {
            by_document.entry(documents::id(&edit.target)).or_default().push(edit);
        }
        for (path, text) in &proposal.new_files {
            if new_files.insert(path, text).is_some_and(|other| other != text) {
                return Err("releases that share these files need different claims".into());
            }
        }
        let changes = proposal.template_edits.iter().chain(&proposal.consequences.changes);
        changes.for_each(|change| fix.add(change.clone()));
    }
    for edits in by_document.values() {
        fix.add(change(edits).map_err(|error| error.message)?);
    }
    new_files.into_iter().for_each(|(path, text)| fix.add(Change::create(path, text.clone())));
    Ok(fix)
}

/// `edits` are for one document.
fn change(edits: &[&DocumentEdit]) -> Result<Change, yaml::Error> {
    let (file, span) = (&edits[0].target.file, edits[0].target.document);
    let failure = |message: &str| yaml::Error { span, message: message.into() };
    let apply = |edit: &DocumentEdit, root: &mut Value, start: &DataPath| {
        for (at, operation) in &edit.operations {
            operation.apply(root, &values::as_written(root, &start.join(at)));
        }
    };
    let documents = yaml::parse_section(&file.text, span)?;
    let document = documents.first().ok_or_else(|| failure("the document is empty"))?;
    let mut desired = document.value()?;
    for edit in edits {
        let Some(within) = &edit.within else {
            apply(edit, &mut desired, &edit.target.at);
            continue;
        };
        let string = edit.target.at.get(&desired).text().to_owned();
        let inner = yaml::parse(&string)?;
        let inner = inner.first().ok_or_else(|| failure("the string holds no values"))?;
        let mut values = inner.value()?;
        apply(edit, &mut values, within);
        let edited = text::apply(&string, &inner.edit(&values)?)
            .ok_or_else(|| failure("two edits overlap"))?;
        edit.target.at.set(&mut desired, edited.into());
    }
    let mut changes = document.edit(&desired)?;
    // The writer quotes what starts with a dot. A path needs no quotes, and its neighbours have none.
    for (_, operation) in edits.iter().flat_map(|edit| &edit.operations) {
        if let Operation::Append(path @ Value::String(plain)) = operation {
            let unquoted =
                |it: &Edit| Edit::replace(it.span, it.text.replace(&path.to_string(), plain));
            let unquoted = Vec::from_iter(changes.iter().map(unquoted));
            if document.confirm(&unquoted, &[&desired]).is_ok() {
                changes = unquoted;
            }
        }
    }
    Ok(Change::edit(file, changes))
}

/// Two releases cannot both own one template.
fn refuse_namesakes(
    releases: &[Installation],
    proposals: &[Option<&Proposal>],
    groups: &mut [Group],
) {
    let mut owners: HashMap<(Option<String>, String), Vec<&Release>> = HashMap::new();
    for group in groups {
        for at in &group.members {
            let release = releases[*at].release;
            let is_rival = |other: &&Release| {
                let clusters = release.clusters.as_ref().zip(other.clusters.as_ref());
                other.name != release.name && clusters.is_none_or(|(a, b)| !a.is_disjoint(b))
            };
            for template in proposals[*at].iter().flat_map(|proposal| &proposal.templates) {
                let key = (template.namespace().map(str::to_owned), template.name().to_owned());
                let earlier = owners.entry(key).or_default();
                if let Some(rival) = earlier.iter().copied().find(is_rival) {
                    let cause = format!(
                        "the release `{}` would also deploy `{}`",
                        rival.name,
                        template.name()
                    );
                    group.fix = Err(advice::unsafe_edit(cause));
                }
                earlier.push(release);
            }
        }
    }
}

type ReleaseId<'r> = (&'r Arc<Path>, &'r DataPath, &'r str, Option<&'r str>);

fn identity(release: &Release) -> ReleaseId<'_> {
    let Release { declaration, name, namespace, .. } = release;
    (&declaration.file.path, &declaration.at, name, namespace.as_deref())
}

/// Reads the deployers again with all fixes made. Each release must have the values and patches of
/// its proposal, or else the pods that it had.
fn confirm(
    cx: &Context,
    releases: &[Installation],
    proposals: &[Option<&Proposal>],
    all: &[Release],
    groups: &mut [Group],
) {
    let changed =
        match cx.repository.with_fixes(groups.iter().filter_map(|it| it.fix.as_ref().ok())) {
            Ok(changed) => changed,
            Err(error) => {
                return groups.iter_mut().for_each(|it| it.fix = Err(advice::unsafe_edit(&error)));
            }
        };
    let (mut editors, mut planned) = (HashMap::new(), HashMap::new());
    for (number, group) in groups.iter().enumerate().filter(|(_, group)| group.fix.is_ok()) {
        for (at, proposal) in group.members.iter().filter_map(|at| Some((*at, proposals[*at]?))) {
            editors.extend(touched(proposal).map(|id| (id, number)));
            planned.insert(std::ptr::from_ref(releases[at].release), proposal);
        }
    }
    let installations =
        HashMap::<_, _>::from_iter(releases.iter().map(|it| (std::ptr::from_ref(it.release), it)));
    let deployers = Deployers::read(&changed, cx.config);
    let mut after: HashMap<ReleaseId, Vec<&Release>> = HashMap::new();
    deployers.releases.iter().rev().for_each(|it| after.entry(identity(it)).or_default().push(it));

    let merged = |release: &Release| values::merged(release.values.iter().map(|layer| &layer.data));
    let post_renderers = |Release { applied, .. }: &Release| {
        [&applied["spec"]["postRenderers"], &applied["jsonPatches"]].map(Value::clone)
    };
    for old in all {
        let new = after.get_mut(&identity(old)).and_then(Vec::pop);
        let written = old.values.iter().filter_map(documents::holder).chain([&old.declaration]);
        let concerned = Vec::from_iter(written.filter_map(|it| editors.get(&documents::id(it))));
        let is_right = |new: &Release| match planned.get(&std::ptr::from_ref(old)) {
            Some(proposal) => {
                let has_patches = |wanted: &Vec<patches::Patch>| {
                    // No overlay or variable changes a kustomization's patches, so they are as written.
                    old.deployer == Deployer::Kustomize
                        || patches::listed(new, &new.applied, &changed)
                            .is_ok_and(|found| found == *wanted)
                };
                merged(new) == values::merged(&proposal.layers)
                    && proposal.patches.as_ref().is_none_or(has_patches)
            }
            // A wrapper's values hold those of its dependencies.
            None if matches!(old.chart, ChartSource::Local(_)) => true,
            None if post_renderers(new) != post_renderers(old) => false,
            None => {
                let installation = installations.get(&std::ptr::from_ref(old));
                merged(new) == merged(old) || installation.is_some_and(|it| keeps_its_pods(it, new))
            }
        };
        if !concerned.is_empty() && !new.is_some_and(is_right) {
            let strongest = old.values.last().map(|layer| layer.origin.path());
            let with = strongest
                .filter(|path| **path != old.declaration.file.path)
                .map(|path| format!(" with {}", cx.repository.display(path).display()));
            let cause = format!(
                "the release `{}`{} reads the same text, and would not get what it needs",
                old.name,
                with.unwrap_or_default()
            );
            let problem = advice::unsafe_edit(cause).caused_by(
                &Location::new(&old.declaration.file, old.declaration.document),
                "declared here",
            );
            concerned.into_iter().for_each(|number| groups[*number].fix = Err(problem.clone()));
        }
    }
}

/// Whether a known chart ignores the values that `new` has gained, as where its GPU is switched off.
fn keeps_its_pods(old: &Installation, new: &Release) -> bool {
    let pods = |release: &Release| {
        let layers = Vec::from_iter(release.values.iter().map(|layer| layer.data.clone()));
        Vec::from_iter(old.stand_ins(&old.merge(&layers)).into_iter().map(|it| it.object))
    };
    old.current_row().is_some() && pods(new) == pods(old.release)
}
