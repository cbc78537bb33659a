//! The templates that are deployed with a release already, and its references to them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::installation::Installation;
use super::names;
use super::stand_in::bjw_s;
use crate::deploy::Companion;
use crate::model::{Data, DataPath};
use crate::syntax::yaml;
use crate::text::{SourceFile, Span};

const TEMPLATE: &str = "ResourceClaimTemplate";
/// How a template in a chart of ours names the namespace of the pods.
pub const RELEASE_NAMESPACE: &str = "{{ .Release.Namespace }}";

pub struct PresentTemplates {
    pub references: Vec<TemplateReference>,
    /// The files that hold a template which the release names.
    pub files: Vec<TemplateFile>,
    /// Among the chart's extra objects, each with its path in the values.
    pub in_values: Vec<(DataPath, Value)>,
}

pub struct TemplateReference {
    pub name: String,
    pub is_in_patch: bool,
    /// In the values, or of the patch in what lists it.
    pub at: DataPath,
}

pub struct TemplateFile {
    pub file: Arc<SourceFile>,
    /// Each with its document, and with the name and namespace that it is applied with.
    pub templates: Vec<(Span, Value)>,
    /// Whether it is the file that gpu2dra made for this release.
    pub is_own: bool,
}

impl PresentTemplates {
    /// `values` are the release's, merged.
    pub fn of(release: &Installation, values: &Value) -> Self {
        let references = references(release, values);
        let is_named = |(_, it): &(Span, Value)| references.iter().any(|to| to.name == it.name());
        let own = if references.is_empty() { Vec::new() } else { own_files(release) };
        let mut files =
            Vec::from_iter(own.into_iter().filter(|it| it.templates.iter().any(is_named)));
        let mut in_values = extra_objects(release, values);
        in_values.retain(|(_, object)| object["kind"] == TEMPLATE);
        for TemplateReference { name, .. } in &references {
            let in_files = files.iter().flat_map(|file| &file.templates).map(|(_, it)| it);
            if !in_files.chain(in_values.iter().map(|(_, it)| it)).any(|it| it.name() == name) {
                files.extend(moved_file(release, name).and_then(|path| read(release, path, false)));
            }
        }
        Self { references, files, in_values }
    }

    /// Those that the chart does not print.
    pub fn in_files(&self) -> impl Iterator<Item = &Value> + Clone {
        self.files.iter().flat_map(|file| &file.templates).map(|(_, template)| template)
    }

    pub fn all(&self) -> Vec<&Value> {
        self.in_files().chain(self.in_values.iter().map(|(_, template)| template)).collect()
    }

    pub fn is_named(&self, template: &Value) -> bool {
        self.references.iter().any(|reference| reference.name == template.name())
    }
}

fn references(release: &Installation, values: &Value) -> Vec<TemplateReference> {
    let mut found = Vec::new();
    let patches = release.patches().unwrap_or_default().iter();
    for (data, patch) in
        [(values, None)].into_iter().chain(patches.map(|it| (&it.body, Some(&it.at))))
    {
        DataPath::walk(data, &mut |at, name| {
            if !name.text().is_empty() && at.last_key().is_some_and(names::is_reference) {
                let (name, is_in_patch) = (name.text().to_owned(), patch.is_some());
                found.push(TemplateReference {
                    name,
                    is_in_patch,
                    at: patch.unwrap_or(at).clone(),
                });
            }
        });
    }
    found
}

/// What a catalogued chart deploys as its values give it. What its `tpl` fills in is not known.
pub fn extra_objects(release: &Installation, values: &Value) -> Vec<(DataPath, Value)> {
    let Some(row) = release.row else { return Vec::new() };
    let listed =
        row.extra_objects.iter().flat_map(|key| DataPath::ROOT.keys(key).expand(values, "*"));
    let listed = listed.map(|at| (at.clone(), at.get(values).clone()));
    let mut all = Vec::from_iter(listed.chain(bjw_s::raw_resources(values)));
    all.retain(|(_, object)| object.is_object() && !object.to_string().contains("{{"));
    for (_, object) in all.iter_mut().filter(|(_, object)| object.namespace().is_none()) {
        place(object, release.release.namespace.clone());
    }
    all
}

pub fn own_files(release: &Installation) -> Vec<TemplateFile> {
    names::earlier_files(release).into_iter().filter_map(|it| read(release, it, true)).collect()
}

/// The ResourceClaims that helmfile adds to a release, each as a little chart of its own.
pub fn shared_claims(release: &Installation) -> Vec<Value> {
    let (repository, own) = (release.cx.repository, release.release);
    let claim = |entry: &Value| {
        let path = Path::new(entry["chart"].as_str()?).join(names::CLAIMS_TEMPLATE);
        let file = repository
            .read(&repository.resolve(own.declaration.file.path.parent()?, path)?)
            .ok()?;
        let mut claim = parse(&file.text, "ResourceClaim")?;
        let written = claim.namespace().map(str::to_owned);
        place(&mut claim, written.or(own.namespace.clone()));
        Some(claim)
    };
    own.applied["dependencies"].items().iter().filter_map(claim).collect()
}

/// The one manifest with this template, in the release's folder if it has any.
fn moved_file(release: &Installation, name: &str) -> Option<PathBuf> {
    let all = release.cx.files_with_template(name, release.release.namespace.as_deref());
    let mut all = Vec::from_iter(all);
    if let Companion::Folder { folder, .. } = &release.release.companion
        && all.iter().any(|path| path.starts_with(folder))
    {
        all.retain(|path| path.starts_with(folder));
    }
    if let [only] = all[..] { Some(only.to_path_buf()) } else { None }
}

fn read(release: &Installation, path: PathBuf, is_own: bool) -> Option<TemplateFile> {
    let file = release.cx.repository.read(&path).ok()?;
    let stamp = match &release.release.companion {
        Companion::Folder { stamped_namespace, .. } if is_own => stamped_namespace.clone(),
        _ => None,
    };
    let variable = names::variable_name(release);
    let template = |section: Span| {
        let mut object = parse(section.of(&file.text), TEMPLATE)?;
        let written = object.namespace().filter(|name| !name.contains("${")).map(str::to_owned);
        place(&mut object, stamp.clone().or(written).or(release.release.namespace.clone()));
        if let Some((applied, written)) = &variable {
            object["metadata"]["name"] = object.name().replace(written, applied).into();
        }
        Some((section, object))
    };
    let templates = yaml::sections(&file.text).into_iter().filter_map(template).collect();
    Some(TemplateFile { file, templates, is_own })
}

fn parse(document: &str, kind: &str) -> Option<Value> {
    let object = yaml::values(&document.replace(RELEASE_NAMESPACE, "null")).ok()?.pop()?;
    (object["kind"] == kind && object["metadata"].is_object()).then_some(object)
}

fn place(object: &mut Value, namespace: Option<String>) {
    DataPath::ROOT.keys("metadata.namespace").set(object, namespace.into());
}
