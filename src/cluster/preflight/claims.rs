//! Finds the claims and templates that a pod names.

use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;

use crate::dra::{ClaimReference, Field, GROUP};
use crate::model::{Data, DataPath};
use crate::render::Bundle;
use crate::render::bundle::Object;

pub fn has_claims(object: &Value) -> bool {
    let is_reference = |entry| ClaimReference::of(&Field::certain(entry)).is_some();
    let mut found = false;
    DataPath::walk(object, &mut |_, part| {
        found |= part["resourceClaims"].items().iter().any(is_reference);
    });
    found
}

/// The claims and templates of the whole repository, by kind, name and where they can be found.
pub struct Claims<'a> {
    bundles: &'a [Bundle],
    index: HashMap<(&'a str, &'a str, Scope<'a>, Namespace<'a>), Candidates<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Scope<'a> {
    Bundle(usize),
    /// Any bundle at or below this path.
    Folder(&'a Path),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Namespace<'a> {
    Named(&'a str),
    /// Left out, or not known.
    Unset,
    Any,
}

struct Candidates<'a> {
    first: &'a Object,
    differ: bool,
}

impl<'a> Namespace<'a> {
    fn of(object: &Field<'a>) -> Self {
        let is_known = object.keys("metadata.namespace").doubt().is_none();
        object.value.namespace().filter(|_| is_known).map_or(Self::Unset, Self::Named)
    }
}

impl<'a> Claims<'a> {
    pub fn of(bundles: &'a [Bundle]) -> Self {
        let mut index = HashMap::new();
        for (position, Bundle { path, objects, .. }) in bundles.iter().enumerate() {
            for object in objects.iter().filter(|object| object.value.group() == GROUP) {
                let (root, value) = (object.root(), &object.value);
                let namespaces = [Namespace::of(&root), Namespace::Any];
                let scopes =
                    [Scope::Bundle(position)].into_iter().chain(folders(path, &root.object_name()));
                for (scope, namespace) in scopes.flat_map(|scope| namespaces.map(|it| (scope, it)))
                {
                    index
                        .entry((value["kind"].text(), value.name(), scope, namespace))
                        .and_modify(|known: &mut Candidates| {
                            known.differ =
                                known.differ || known.first.value["spec"] != value["spec"];
                        })
                        .or_insert(Candidates { first: object, differ: false });
                }
            }
        }
        Self { bundles, index }
    }

    /// What an entry of a workload's `resourceClaims` names. Of several, it is the one nearest to
    /// the workload: in its bundle, else in its namespace, and then in the closest folder.
    pub fn find(
        &self,
        entry: &Field,
        workload: &Field,
        bundle: usize,
    ) -> Result<&'a Object, String> {
        let unknown = |field: &Field| {
            let doubt = field.doubt_within()?;
            Some(format!("the name of its claim is not known: {}", doubt.why.cause))
        };
        let Some(ClaimReference { kind, name: field }) = ClaimReference::of(entry) else {
            let nothing = || "an entry of its `resourceClaims` names nothing".into();
            return Err(unknown(entry).unwrap_or_else(nothing));
        };
        let (name, own) = (field.value.text(), Namespace::of(workload));
        let namespaces =
            [own, if own == Namespace::Unset { Namespace::Any } else { Namespace::Unset }];
        let in_bundle = namespaces.map(|namespace| (Scope::Bundle(bundle), namespace));
        let elsewhere = namespaces.into_iter().flat_map(|namespace| {
            folders(&self.bundles[bundle].path, &field).map(move |folder| (folder, namespace))
        });
        let mut places = in_bundle.into_iter().chain(elsewhere);
        match places.find_map(|(scope, namespace)| self.index.get(&(kind, name, scope, namespace)))
        {
            Some(&Candidates { first, differ: false }) => Ok(first),
            Some(_) => Err(unknown(&field).unwrap_or_else(|| {
                format!("this repository has several different {kind}s named {name}")
            })),
            None => Err(unknown(&field)
                .unwrap_or_else(|| format!("the {kind} {name} is not in this repository"))),
        }
    }
}

/// Innermost first. There are none for a name that is a stand-in, which holds only in its bundle.
fn folders<'p>(path: &'p Path, name: &Field) -> impl Iterator<Item = Scope<'p>> + use<'p> {
    let is_known = name.doubt().is_none();
    path.ancestors().filter(move |_| is_known).map(Scope::Folder)
}
