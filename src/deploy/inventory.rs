//! The objects that releases and Kustomizations refer to by name.

use std::collections::HashMap;
use std::rc::Rc;

use super::applied::Applied;
use super::delivery::Delivery;
use crate::model::Data;

/// Those that Flux refers to.
const FLUX_KINDS: [&str; 6] =
    ["ConfigMap", "Secret", "GitRepository", "HelmRepository", "OCIRepository", "HelmChart"];

/// With more namesakes than this, the one that is meant must be in the referrer's own build.
const MAX_NAMESAKES: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Scope {
    Build(*const Delivery),
    /// `None` for objects whose namespace cannot be told.
    Namespace(Option<String>),
    Anywhere,
}

pub struct Inventory {
    /// Objects of other kinds are not kept.
    kinds: Vec<String>,
    /// By kind and name.
    objects: HashMap<(String, String, Scope), Vec<Rc<Applied>>>,
}

impl Inventory {
    pub fn new<'k>(more_kinds: impl Iterator<Item = &'k str>) -> Self {
        let kinds = FLUX_KINDS.into_iter().chain(more_kinds).map(str::to_owned).collect();
        Self { kinds, objects: HashMap::new() }
    }

    pub fn add(&mut self, object: &Rc<Applied>) {
        let kind = &object.resource.id.kind;
        if !self.kinds.contains(kind) {
            return;
        }
        let build = Scope::Build(Rc::as_ptr(&object.delivery));
        let namespace = Scope::Namespace(object.namespace().map(Into::into));
        for scope in [build, namespace, Scope::Anywhere] {
            let key = (kind.clone(), object.value().name().to_owned(), scope);
            self.objects.entry(key).or_default().push(object.clone());
        }
    }

    /// The object that `referrer` means. `None` if there is none, or several that differ.
    /// Without a `namespace`, it is in the referrer's.
    pub fn find(
        &self,
        referrer: &Applied,
        kind: &str,
        name: &str,
        namespace: Option<&str>,
    ) -> Option<&Applied> {
        let namespace = namespace.or(referrer.namespace());
        let scopes = [
            Scope::Build(Rc::as_ptr(&referrer.delivery)),
            Scope::Namespace(namespace.map(Into::into)),
            if namespace.is_some() { Scope::Namespace(None) } else { Scope::Anywhere },
        ];
        let may_be_meant = |object: &&Rc<Applied>| {
            let (own, other) = (&referrer.delivery.cluster, &object.delivery.cluster);
            namespace.zip(object.namespace()).is_none_or(|(wanted, found)| wanted == found)
                && (own.is_none() || other.is_none() || own == other)
        };
        let mut candidates = scopes.into_iter().find_map(|scope| {
            let namesakes = self.objects.get(&(kind.to_owned(), name.to_owned(), scope))?;
            let found = namesakes.iter().take(MAX_NAMESAKES + 1).filter(may_be_meant);
            Some(Vec::from_iter(found))
                .filter(|found| !found.is_empty() && namesakes.len() <= MAX_NAMESAKES)
        })?;
        if candidates.iter().any(|object| object.delivery.is_declared) {
            candidates.retain(|object| object.delivery.is_declared);
        }
        let first = candidates[0];
        let agrees = |other: &&Rc<Applied>| {
            ["spec", "data", "stringData"]
                .iter()
                .all(|key| other.value()[key] == first.value()[key])
        };
        candidates.iter().all(agrees).then_some(first)
    }
}
