//! Gets new templates deployed with a release, in the namespace of its pods.

use std::path::Path;

use serde_json::{Value, json};

use super::installation::Installation;
use super::present::{PresentTemplates, RELEASE_NAMESPACE};
use super::proposal::{DocumentEdit, Proposal};
use super::values::Operation;
use super::{advice, names};
use crate::deploy::{Companion, Deployer, Written};
use crate::model::{Change, Data, DataPath, Problem, Unknown};
use crate::sources::deployed::set_labels;
use crate::sources::manifest::LAYOUT;
use crate::syntax::yaml::{self, Style};
use crate::text::{Edit, SourceFile, lines};

const NO_MANIFEST: &str = "nothing applies a manifest with this release";

/// Adds the proposal's templates to it, as a manifest that the release's deployer applies. They go
/// after those of `earlier`, or else into a new file whose name starts with `stem`.
pub fn deploy(
    release: &Installation,
    proposal: &mut Proposal,
    stem: &str,
    earlier: Option<&SourceFile>,
) -> Result<(), Problem> {
    if proposal.templates.is_empty() {
        return Ok(());
    }
    let text = text(release, proposal.templates.clone())?;
    if let Some(file) = earlier {
        proposal.template_edits.push(appended(file, &text));
        return Ok(());
    }
    let mut path = names::free_path(release, stem);
    match &release.release.companion {
        Companion::Folder { obstacle: Some(why), .. } => return Err(obstructed(why)),
        Companion::Folder { kustomization: Some(file), .. } => {
            proposal.edits.push(listing(release, file, &path)?)
        }
        Companion::Folder { .. } | Companion::Chart(_) => {}
        Companion::None => {
            add_dependency(release, &path, proposal)?;
            path.push(names::CLAIMS_TEMPLATE);
        }
    }
    proposal.new_files.push((path, text));
    Ok(())
}

fn text(release: &Installation, mut templates: Vec<Value>) -> Result<String, Problem> {
    // Whatever selects this object by its labels must take the templates too.
    if matches!(release.release.deployer, Deployer::Flux | Deployer::Controller) {
        let written = release.documents.value(&release.release.declaration);
        templates.iter_mut().for_each(|it| set_labels(it, &written["metadata"]["labels"]));
    }
    if let Some(variable) = names::variable_name(release) {
        templates.iter_mut().for_each(|template| names::respell(template, &variable));
    }

    match (&release.release.companion, release.release.deployer) {
        (Companion::Folder { is_renamed: true, .. }, _) => Err(cannot_deploy(
            "the build would rename it, and not the reference to it",
            "drop `namePrefix` and `nameSuffix` for this folder, or migrate this release by hand",
        )),
        (Companion::Folder { stamped_namespace, .. }, _) => {
            for template in &mut templates {
                let namespace = namespace(release, template, stamped_namespace.as_deref())?;
                set_namespace(template, namespace);
            }
            Ok(manifest(release, &templates))
        }
        (Companion::Chart(_), _) | (_, Deployer::Helmfile) => {
            Ok(chart_template(release, templates))
        }
        (_, Deployer::ArgoCd) => Err(cannot_deploy(
            NO_MANIFEST,
            "add an entry of `sources` whose `path` is a folder of this repository",
        )),
        _ => Err(cannot_deploy(
            NO_MANIFEST,
            "move the release into a folder that is applied to the cluster of its pods",
        )),
    }
}

fn appended(file: &SourceFile, documents: &str) -> Change {
    let (end, newline) = (file.text.len(), lines::newline(&file.text, 0));
    let line_end = if file.text.ends_with('\n') { "" } else { newline };
    let separator = if documents.starts_with("---") { "".into() } else { format!("---{newline}") };
    Change::edit(file, vec![Edit::insert(end, format!("{line_end}{separator}{documents}"))])
}

/// [`deploy`], into the release's own file of templates.
pub fn deploy_templates(
    release: &Installation,
    present: &PresentTemplates,
    proposal: &mut Proposal,
) -> Result<(), Problem> {
    let earlier = present.files.iter().find(|it| it.is_own).map(|it| &*it.file);
    deploy(release, proposal, &names::file_stem(release), earlier)
}

/// For an edit of the declaration itself.
pub fn require_editable(release: &Installation) -> Result<(), Problem> {
    if release.documents.value(&release.release.declaration).is_object() {
        return Ok(());
    }
    let message = "this release needs an edit, and a template prints it".into();
    Err(advice::external(message, "write the release as plain YAML, or migrate it by hand"))
}

fn obstructed(why: &Unknown) -> Problem {
    Problem { cause: advice::unknown(why).cause, ..cannot_deploy(&why.cause, &why.help) }
}

fn cannot_deploy(why: &str, help: &str) -> Problem {
    advice::external(format!("its claim template cannot be deployed with it: {why}"), help)
}

/// What a manifest beside the release must say, to end up in the namespace of the pods.
fn namespace(
    release: &Installation,
    template: &Value,
    stamped: Option<&str>,
) -> Result<Option<String>, Problem> {
    let (own, wanted) = (release.release, template.namespace());
    let is_flux = own.deployer == Deployer::Flux;
    if is_flux && !own.applied["spec"]["kubeConfig"].is_null() {
        let help = "migrate this release by hand, and apply the template to that cluster";
        return Err(cannot_deploy("`kubeConfig` sends the pods to another cluster", help));
    }
    let written = release.documents.value(&own.declaration);
    let stays = is_flux
        && own.applied["spec"]["targetNamespace"].is_null()
        && wanted == own.namespace.as_deref();
    let is_placed_alike = stamped.is_some()
        || written.namespace() == wanted
        || written.namespace().is_some_and(|name| name.contains("${"));
    match (stamped, wanted) {
        // Whatever places the HelmRelease then places the template too.
        _ if stays && is_placed_alike => Ok(written.namespace().map(str::to_owned)),
        (Some(stamped), Some(wanted)) if stamped == wanted => Ok(None),
        (Some(stamped), Some(wanted)) => Err(cannot_deploy(
            &format!("the build would put it in `{stamped}`, and the pods go to `{wanted}`"),
            "move the release to the namespace of its pods, or migrate it by hand",
        )),
        (None, Some(wanted)) => Ok(Some(wanted.to_owned())),
        (None, None) if own.deployer == Deployer::Kustomize => Ok(None),
        (_, None) => {
            Err(cannot_deploy("the namespace of the pods is not known", "name it in the release"))
        }
    }
}

pub fn set_namespace(template: &mut Value, namespace: Option<String>) {
    let operation = namespace.map_or(Operation::Remove, |name| Operation::Set(name.into()));
    operation.apply(template, &DataPath::ROOT.keys("metadata.namespace"));
}

/// In the style of the release's own document.
fn manifest(release: &Installation, documents: &[Value]) -> String {
    let parsed = release.documents.get(&release.release.declaration);
    let style =
        parsed.as_ref().map(|it| Style { json: false, ..it.tree.style() }).unwrap_or_default();
    let separator = format!("---{}", style.newline);
    let text = Vec::from_iter(documents.iter().map(|it| LAYOUT.emit(it, &style))).join(&separator);
    if parsed.is_some_and(|it| it.tree.marker.is_some()) { separator + &text } else { text }
}

fn chart_template(release: &Installation, mut templates: Vec<Value>) -> String {
    const OWN: &str = "RELEASE_NAMESPACE";
    for template in &mut templates {
        if template.namespace() == release.release.namespace.as_deref() {
            set_namespace(template, Some(OWN.into()));
        }
    }
    let text = manifest(release, &templates).replace("{{", "{{ \"{{\" }}");
    text.replace(&format!("namespace: {OWN}"), &format!("namespace: {RELEASE_NAMESPACE}"))
}

fn listing(
    release: &Installation,
    kustomization: &Path,
    new: &Path,
) -> Result<DocumentEdit, Problem> {
    let unreadable = || advice::unsafe_edit("its kustomization cannot be read");
    let file = release.cx.repository.read(kustomization).map_err(|_| unreadable())?;
    let documents = yaml::parse(&file.text).map_err(|_| unreadable())?;
    let mut read = documents.iter().filter_map(|it| Some((it.span, it.value().ok()?)));
    let (document, value) = read.find(|(_, value)| value.is_object()).ok_or_else(unreadable)?;
    let name = new
        .strip_prefix(kustomization.parent().unwrap_or(Path::new("")))
        .map_err(|_| unreadable())?;
    let is_dotted = value["resources"].items().iter().any(|entry| entry.text().starts_with("./"));
    let entry = format!(
        "{}{}",
        if is_dotted { "./" } else { "" },
        name.to_string_lossy().replace('\\', "/")
    );
    let append = (DataPath::ROOT.key("resources"), Operation::Append(entry.into()));
    Ok(DocumentEdit::new(
        Written { file: file.clone(), document, at: DataPath::ROOT },
        vec![append],
    ))
}

/// helmfile adds a local chart to a release as one of its dependencies.
fn add_dependency(
    release: &Installation,
    folder: &Path,
    proposal: &mut Proposal,
) -> Result<(), Problem> {
    const VERSION: &str = "0.1.0";
    require_editable(release)?;
    let declaration = &release.release.declaration;
    if release.documents.value(declaration)["dependencies"].is_null()
        && !release.release.applied["dependencies"].is_null()
    {
        return Err(cannot_deploy(
            "its `dependencies` are inherited",
            "list them in the release itself",
        ));
    }

    let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let chart = json!({"apiVersion": "v2", "name": name, "version": VERSION});
    proposal.new_files.push((folder.join("Chart.yaml"), manifest(release, &[chart])));

    let entry = json!({"chart": format!("./{name}"), "version": VERSION});
    let append = (DataPath::ROOT.key("dependencies"), Operation::Append(entry));
    proposal.edits.push(DocumentEdit::new(declaration.clone(), vec![append]));
    Ok(())
}
