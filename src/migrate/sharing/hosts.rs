//! The pods that name a shared ResourceClaim, and the documents beside which it can be written.

use std::collections::HashMap;
use std::path::Path;
use std::ptr;
use std::sync::Arc;

use serde_json::Value;

use crate::dra::{self, Claim};
use crate::migrate::context::Context;
use crate::migrate::hazards::Clusters;
use crate::migrate::sites::sites;
use crate::model::{Change, Data};
use crate::render::{Bundle, Object};
use crate::repository::{Format, Repository};
use crate::syntax::yaml::{self, Document, Layout};

/// A rendered object in its surroundings: a workload that names a claim, or the claim itself.
#[derive(Clone, Copy)]
pub(super) struct Deployed<'a> {
    pub object: &'a Object,
    /// The name of the ResourceClaim.
    pub claim: &'a str,
    pub bundle: &'a Bundle,
    /// Whether its bundle is a Kustomize root, which may be all that its cluster gets.
    is_in_build: bool,
    /// `None` if they cannot be told.
    clusters: Option<&'a Clusters>,
}

/// By the name of the claim, and the namespace.
#[derive(Default)]
pub(super) struct Providers<'a>(HashMap<(&'a str, Option<&'a str>), Vec<Deployed<'a>>>);

/// The workloads in `bundles` that name a ResourceClaim, and the ResourceClaims there.
pub(super) fn survey<'a>(
    cx: &'a Context,
    bundles: &'a [Bundle],
) -> (Vec<Deployed<'a>>, Providers<'a>) {
    let (mut users, mut providers) = (Vec::new(), Providers::default());
    for bundle in bundles {
        for object in &bundle.objects {
            let deployed = |claim| Deployed {
                object,
                claim,
                bundle,
                is_in_build: !cx.repository.has(&bundle.path)
                    && is_manifest(cx.repository, &object.path),
                clusters: cx.surroundings.clusters_for(&object.path),
            };
            let value = &object.value;
            if value["kind"] == "ResourceClaim" {
                providers.add(deployed(value.name()));
            }
            let pods = sites(value, &cx.config.catalog);
            let entries = pods.iter().flat_map(|pod| pod.claims().get(value).items());
            users.extend(entries.filter_map(|it| it["resourceClaimName"].as_str()).map(deployed));
        }
    }
    (users, providers)
}

/// Whether the file is applied as YAML, and not printed by a chart or a program.
fn is_manifest(repository: &Repository, path: &Path) -> bool {
    Format::of(path) != Format::Program && !repository.is_in_chart(path)
}

impl<'a> Providers<'a> {
    pub fn add(&mut self, claim: Deployed<'a>) {
        self.0.entry((claim.claim, claim.object.value.namespace())).or_default().push(claim);
    }

    /// Those that are deployed wherever `user` is.
    pub fn of(&self, user: &Deployed<'a>) -> impl Iterator<Item = &Deployed<'a>> {
        let namesakes = self.0.get(&(user.claim, user.object.value.namespace()));
        namesakes.into_iter().flatten().filter(move |claim| claim.reaches(user))
    }

    /// Whether the build that holds `user` has its claim twice, which Kustomize rejects.
    pub fn is_repeated_for(&self, user: &Deployed<'a>) -> bool {
        self.of(user).filter(|claim| ptr::eq(claim.bundle, user.bundle)).count() > 1
    }

    pub fn has_any(&self, name: &str) -> bool {
        self.0.keys().any(|(known, _)| *known == name)
    }
}

impl<'a> Deployed<'a> {
    /// The `nodeSelector` of each of its pods that names the claim.
    pub fn node_labels(&self, cx: &Context) -> Vec<(&'a String, &'a Value)> {
        let value = &self.object.value;
        let names_it = |entry: &Value| entry["resourceClaimName"] == self.claim;
        let pods = sites(value, &cx.config.catalog).into_iter();
        let sharing = pods.filter(|pod| pod.claims().get(value).items().iter().any(names_it));
        sharing.flat_map(|pod| pod.spec.get(value)["nodeSelector"].entries()).collect()
    }

    /// The same for each build that holds the same text.
    pub fn source(&self) -> (&'a Arc<Path>, usize, &'a str) {
        (&self.object.path, self.object.extent.start, self.claim)
    }

    /// In doubt the answer is no: a second copy is applied without harm, and a missing one strands pods.
    fn reaches(&self, user: &Self) -> bool {
        let is_named = user.object.value.namespace().is_some();
        match self.clusters.zip(user.clusters) {
            _ if ptr::eq(self.bundle, user.bundle) => true,
            Some((own, wanted)) => is_named && own.is_superset(wanted),
            None if user.is_in_build => false,
            None => is_named || self.object.path.parent() == user.object.path.parent(),
        }
    }

    /// The edit that puts `claim` in front of the document that this workload comes from, and so has
    /// it deployed in the same way. `migrated` is the repository in which it was rendered.
    pub fn host(
        &self,
        cx: &Context,
        migrated: &Repository,
        claim: &Claim,
        layout: Layout,
    ) -> Option<Change> {
        let path = &*self.object.path;
        if !is_manifest(cx.repository, path) || !cx.repository.in_scope(path) {
            return None;
        }
        let (old, new) = (cx.repository.read(path).ok()?, migrated.read(path).ok()?);
        let mut documents = yaml::parse(&new.text).ok()?.into_iter();
        let written =
            documents.rfind(|it| it.span.start <= self.object.extent.start)?.value().ok()?;
        let is_same = |(_, value): &(Document, Value)| {
            (&value["kind"], value.name(), value.namespace())
                == (&written["kind"], written.name(), written.namespace())
        };
        let originals = yaml::parse(&old.text).ok()?.into_iter();
        let (document, value) =
            originals.filter_map(|it| it.value().ok().map(|value| (it, value))).find(is_same)?;
        let namespace = match value["kind"].as_str()? {
            "List" => self.object.value.namespace(),
            _ => value["spec"]["targetNamespace"].as_str().or(value.namespace()),
        };
        let object = dra::shared_claim(claim, namespace, cx.config.settings(path).claims.version);
        Some(Change::edit(&old, document.edit_with_documents(&value, &[object], layout).ok()?))
    }
}
