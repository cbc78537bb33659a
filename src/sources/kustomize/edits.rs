//! Turns the changed data of a draft into edits of the text.

use std::collections::BTreeSet;

use serde_json::Value;

use super::patch;
use super::solve::Draft;
use crate::model::{Change, Data, DataPath, Fix, Step};
use crate::render::kustomize::{self, Address, Workspace};
use crate::sources::manifest;
use crate::syntax::yaml::Style;
use crate::text::{self, Edit, Span, lines};

/// `others`, and the changes of `documents`. The error says why one cannot be edited.
pub fn fix(
    draft: &Draft,
    documents: &BTreeSet<Address>,
    others: Vec<Change>,
) -> Result<Fix, String> {
    others
        .into_iter()
        .map(Ok)
        .chain(documents.iter().map(|document| change(draft, document)))
        .collect()
}

/// The change of one document of a file, with the strings in it, or of a new file.
fn change(draft: &Draft, address: &Address) -> Result<Change, String> {
    const GONE: &str = "the file has changed";
    let workspace = &draft.workspace;
    if let Some(values) = workspace.created.get(&address.file) {
        let style = draft
            .lister_of(&address.file)
            .and_then(|lister| style_of(workspace, lister))
            .unwrap_or_default();
        let emit = |position| {
            manifest::LAYOUT.emit(&workspace.get(&Address::new(&address.file, position)), &style)
        };
        let documents: Vec<String> = (0..values.len()).map(emit).collect();
        return Ok(Change::create(&address.file, documents.join(&format!("---{}", style.newline))));
    }
    let file = workspace.original(&address.file).ok_or(GONE)?;
    let mut desired = Value::clone(&workspace.get(address));
    let is_inside =
        |other: &Address| other.file == address.file && other.document == address.document;
    for (other, value) in
        workspace.changed.range(address..).take_while(|(other, _)| is_inside(other))
    {
        let Some((string, index)) = &other.inline else { continue };
        let Some(slot) = string.get_mut(&mut desired) else { continue };
        let tree = Workspace::inline_tree(slot.text(), *index).ok_or("a patch is gone")?;
        let edits = tree.edit(&value.read()).map_err(|error| error.message)?;
        *slot = text::apply(slot.text(), &edits).ok_or("two edits overlap")?.into();
    }
    let original = file.documents.get(address.document).ok_or(GONE)?;
    let written = original.written.read();
    if original.value.read() != written {
        desired = kustomize::respell(&desired, &written);
    }
    let dropped =
        Vec::from_iter(draft.dropped.range(address..).take_while(|entry| is_inside(entry)));
    for entry in dropped.into_iter().rev() {
        drop_entry(&kustomize::as_written(&desired, &entry.part), &mut desired);
    }

    let templates =
        workspace.templates.range(address..).take_while(|(object, _)| is_inside(object));
    let templates = templates.map(|(object, templates)| {
        (
            object.part.clone(),
            templates.iter().map(|template| Value::clone(&template.read())).collect(),
        )
    });
    let tree = file.tree(address.document).ok_or(GONE)?;
    let mut edits =
        manifest::edits(&tree, desired, templates.collect()).map_err(|error| error.message)?;
    if address.document > 0 {
        edits
            .iter_mut()
            .for_each(|edit| keep_after_previous(edit, original.span, &file.source.text));
    }
    Ok(Change::edit(&file.source, edits))
}

/// Another fix may append to the previous document, at the very offset where this one starts. An
/// insertion that takes in the first character comes second, in whichever order the fixes are.
fn keep_after_previous(edit: &mut Edit, document: Span, text: &str) {
    if let (true, Some(first)) =
        (edit.span == Span::at(document.start), document.of(text).chars().next())
    {
        edit.span.end += first.len_utf8();
        edit.text.push(first);
    }
}

fn drop_entry(entry: &DataPath, kustomization: &mut Value) {
    if let (Some(Value::Array(items)), Some(Step::Index(index))) =
        (entry.parent().get_mut(kustomization), entry.0.last())
    {
        items.remove(*index);
        if items.is_empty() {
            patch::remove(kustomization, &entry.parent());
        }
    }
}

fn style_of(workspace: &Workspace, kustomization: &Address) -> Option<Style> {
    let file = workspace.original(&kustomization.file)?;
    Some(Style {
        json: false,
        newline: lines::newline(&file.source.text, 0),
        ..file.tree(0)?.style()
    })
}
