//! Turns the changed data of a workspace into edits of the text.

use serde_json::Value;

use super::solve::Survey;
use crate::model::{Change, Data, DataPath, Step};
use crate::render::kustomize::site::Site;
use crate::render::kustomize::workspace::Workspace;
use crate::sources::manifest;
use crate::syntax::yaml::{self, Style};
use crate::text::{self, lines};

/// Marks the entries of patches that have no operation left, which Kustomize would reject.
pub fn drop_empty_patches(survey: &Survey, solution: &mut super::solve::Solution) {
    for (origin, candidate) in &survey.candidates {
        for listed in &candidate.patches {
            if solution
                .workspace
                .changed
                .get(&listed.patch)
                .is_some_and(|patch| patch.as_array().is_some_and(Vec::is_empty))
            {
                solution
                    .workspace
                    .dropped
                    .insert((listed.kustomization.clone(), listed.entry.clone()));
                solution
                    .authors
                    .entry(listed.kustomization.clone())
                    .or_default()
                    .insert(origin.clone());
            }
        }
    }
}

/// The change of one document of a file, with the strings in it, or of a new file.
pub fn change(workspace: &Workspace, site: &Site) -> Result<Change, String> {
    if let Some(values) = workspace.created.get(&site.file) {
        let style = neighbouring_style(workspace, site);
        let documents: Vec<String> = values.iter().map(|value| yaml::emit(value, &style)).collect();
        return Ok(Change::create(&site.file, documents.join(&format!("---{}", style.newline))));
    }
    let mut desired = Value::clone(&workspace.get(site));
    let inline = workspace.changed.range(site..).take_while(|(other, _)| other.outer() == *site);
    for ((string, index), value) in
        inline.filter_map(|(other, value)| Some((other.inline.as_ref()?, value)))
    {
        let Some(slot) = string.get_mut(&mut desired) else { continue };
        let documents = yaml::parse(slot.text()).map_err(|error| error.message)?;
        let edits = documents
            .get(*index)
            .ok_or("a patch is gone")?
            .edit(value)
            .map_err(|error| error.message)?;
        *slot = text::apply(slot.text(), &edits).ok_or("two edits overlap")?.into();
    }
    workspace
        .dropped
        .iter()
        .rev()
        .filter(|(holder, _)| holder == site)
        .for_each(|(_, entry)| drop_entry(&mut desired, entry));

    let file =
        workspace.repository.read(&site.file).map_err(|finding| finding.message.into_owned())?;
    let documents = yaml::parse(&file.text).map_err(|error| error.message)?;
    let document = documents.get(site.document).ok_or("the file has changed")?;
    let templates = workspace
        .templates
        .iter()
        .filter(|(origin, _)| origin.site == *site)
        .map(|(origin, templates)| (origin.member.clone(), templates.clone()));
    let edits =
        manifest::edits(document, desired, templates.collect()).map_err(|error| error.message)?;
    Ok(Change::edit(&file, edits))
}

fn drop_entry(kustomization: &mut Value, entry: &DataPath) {
    if let (Some(Value::Array(items)), Some(Step::Index(index))) =
        (entry.parent().get_mut(kustomization), entry.0.last())
    {
        items.remove(*index);
        if items.is_empty() {
            super::patch::remove(kustomization, &entry.parent());
        }
    }
}

/// That of the kustomization in the same folder.
fn neighbouring_style(workspace: &Workspace, new: &Site) -> Style {
    let beside = workspace
        .changed
        .keys()
        .filter(|site| site.folder() == new.folder())
        .find_map(|site| workspace.repository.read(&site.file).ok());
    let style = |text: &str| {
        Some(Style {
            json: false,
            newline: lines::newline(text, 0),
            ..yaml::parse(text).ok()?.first()?.style()
        })
    };
    beside.and_then(|file| style(&file.text)).unwrap_or_default()
}
