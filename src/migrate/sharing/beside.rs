//! The edits that have a shared ResourceClaim deployed in the same way as one of its workloads.

use std::path::Path;

use serde_json::Value;

use super::hosts::{Author, ClaimMention};
use crate::dra::{self, Claim};
use crate::migrate::context::Context;
use crate::model::{Change, Data, Fix};
use crate::repository::Repository;
use crate::syntax::yaml::{self, Document, Layout};

pub(super) struct ClaimWriter<'w> {
    pub cx: &'w Context<'w>,
    /// The repository in which the workloads were rendered.
    pub migrated: &'w Repository,
    pub layout: Layout,
}

impl ClaimWriter<'_> {
    pub fn beside(&self, user: &ClaimMention, claim: &Claim) -> Option<Fix> {
        match user.author {
            Author::Manifest | Author::Build => self.before_document(user, claim),
            // The base may also be built for clusters that have no DRA.
            Author::Patch => self.in_kustomization(user, claim),
            Author::Chart | Author::ChartWithClaim | Author::Program => None,
        }
    }

    fn object(&self, claim: &Claim, namespace: Option<&str>, file: &Path) -> Value {
        dra::shared_claim(claim, namespace, self.cx.config.settings(file).claims.version)
    }

    fn before_document(&self, user: &ClaimMention, claim: &Claim) -> Option<Fix> {
        let (repository, path) = (self.cx.repository, &*user.object.path);
        let old = repository.read(path).ok().filter(|_| repository.in_scope(path))?;
        let new = self.migrated.read(path).ok()?;
        let mut documents = yaml::parse(&new.text).ok()?.into_iter();
        let written =
            documents.rfind(|it| it.span.start <= user.object.extent.start)?.value().ok()?;
        let is_same = |(_, value): &(Document, Value)| {
            (&value["kind"], value.name(), value.namespace())
                == (&written["kind"], written.name(), written.namespace())
        };
        let (document, value) = documents_of(&old.text).find(is_same)?;
        let namespace = match value["kind"].as_str()? {
            "List" => user.object.value.namespace(),
            _ => value["spec"]["targetNamespace"].as_str().or(value.namespace()),
        };
        let object = self.object(claim, namespace, path);
        let edits = document.edit_with_documents(&value, &[object], self.layout).ok()?;
        Some(Fix::from_iter([Change::edit(&old, edits)]))
    }

    /// A file of its own among the `resources` of the root.
    fn in_kustomization(&self, user: &ClaimMention, claim: &Claim) -> Option<Fix> {
        let (repository, folder) = (self.cx.repository, &user.bundle.path);
        let list = repository.kustomization_in(folder).filter(|path| repository.in_scope(path))?;
        let name = format!("{}.yaml", user.claim);
        let path = Some(folder.join(&name)).filter(|path| !repository.exists(path))?;
        let file = repository.read(&list).ok()?;
        let (document, mut value) = documents_of(&file.text).find(|(_, it)| it.is_object())?;
        let is_stamped = !value["namespace"].is_null();
        let object = self.object(claim, user.namespace().filter(|_| !is_stamped), &path);
        value["resources"] = [value["resources"].items(), &[name.into()]].concat().into();
        let text = self.layout.emit(&object, &yaml::Style { json: false, ..document.style() });
        let listing = Change::edit(&file, document.edit(&value).ok()?);
        Some(Fix::from_iter([Change::create(&path, text), listing]))
    }
}

fn documents_of(text: &str) -> impl Iterator<Item = (Document<'_>, Value)> {
    let documents = yaml::parse(text).unwrap_or_default().into_iter();
    documents.filter_map(|it| it.value().ok().map(|value| (it, value)))
}
