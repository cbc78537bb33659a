//! The claims, templates and classes of the whole repository, by name.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::kinds::is_dra;
use super::namesakes::{Definition, Namesakes};
use super::wording::MAX_SUGGESTIONS;
use crate::dra::cel::Selection;
use crate::dra::{ClaimReference, Selector};
use crate::migrate::existing::channel_template;
use crate::model::Data;
use crate::render::Bundle;

#[derive(Default)]
pub struct Definitions<'a> {
    /// By kind, and then by bundle, where `None` is the whole repository.
    scopes: HashMap<&'a str, HashMap<Option<usize>, NameIndex<'a>>>,
    /// The names of the templates that ComputeDomains make in the cluster.
    pub channels: HashSet<&'a str>,
}

/// The objects of one kind in one scope.
#[derive(Default)]
pub struct NameIndex<'a> {
    by_name: HashMap<&'a str, Namesakes<'a>>,
    /// Whether one has a name that is filled in later.
    pub hides_names: bool,
    /// For a bundle only: the names, and the same spelled backwards.
    forwards: BTreeSet<&'a str>,
    backwards: BTreeSet<(String, &'a str)>,
}

impl<'a> Definitions<'a> {
    pub fn of(bundles: &'a [Bundle]) -> Self {
        let mut all = Self::default();
        for (bundle, Bundle { objects, .. }) in bundles.iter().enumerate() {
            for object in objects {
                let root = object.root();
                all.channels.extend(channel_template(&object.value));
                if !is_dra(&root) {
                    continue;
                }
                let (name, text) = (root.object_name(), object.value.name());
                let namespace = root.keys("metadata.namespace").literal();
                let definition = Definition { object, bundle, namespace };
                let scopes = all.scopes.entry(object.value["kind"].text()).or_default();
                let own = scopes.entry(Some(bundle)).or_default();
                own.by_name.entry(text).or_default().add(definition);
                own.hides_names |= name.name().is_pending();
                own.forwards.insert(text);
                own.backwards.insert((text.chars().rev().collect(), text));
                // A stand-in in one bundle says nothing of another.
                if name.doubt().is_none() {
                    let whole = scopes.entry(None).or_default();
                    whole.by_name.entry(text).or_default().add(definition);
                }
            }
        }
        all
    }

    /// Without a bundle, those of the whole repository.
    pub fn of_kind(&self, kind: &str, bundle: Option<usize>) -> Option<&NameIndex<'a>> {
        self.scopes.get(kind)?.get(&bundle)
    }

    pub fn named(&self, kind: &str, name: &str, bundle: Option<usize>) -> Option<&Namesakes<'a>> {
        self.of_kind(kind, bundle)?.by_name.get(name)
    }

    /// Those of one bundle, or else of any.
    fn nearest(&self, kind: &str, name: &str, bundle: usize) -> Option<&Namesakes<'a>> {
        self.named(kind, name, Some(bundle)).or_else(|| self.named(kind, name, None))
    }

    /// A name that is partly known is looked for in its own bundle only.
    pub fn referred_to(&self, to: &ClaimReference, bundle: usize) -> Option<&Namesakes<'a>> {
        let name = to.name.value.text();
        match to.name.doubt() {
            None => self.nearest(to.kind, name, bundle),
            Some(_) if name.contains('-') => self.named(to.kind, name, Some(bundle)),
            Some(_) => None,
        }
    }

    /// What is known of the devices of a class: one that a driver installs, or one of the repository.
    pub fn selection(&self, class: &str, bundle: usize) -> Option<Selection> {
        Selection::of_class(class).or_else(|| {
            let [only] = self.nearest("DeviceClass", class, bundle)?.all.members[..] else {
                return None;
            };
            let mut selection = Selection::default();
            for selector in Selector::all_in(&only.object.root().key("spec")).complete().ok()? {
                selection.narrow(selector.expression.known()?).ok()?;
            }
            Some(selection)
        })
    }
}

impl<'a> NameIndex<'a> {
    /// A name within two typing errors of `name`. Such a name has the same start or the same end,
    /// so only the neighbours in the two orders are tried.
    pub fn misspelt_as(&self, name: &str) -> Option<&'a str> {
        let reversed = (name.chars().rev().collect::<String>(), "");
        let by_end = neighbours(&self.backwards, &reversed).map(|(_, other)| *other);
        let by_start = neighbours(&self.forwards, &name).copied();
        let is_close = |other: &&str| {
            other.len().abs_diff(name.len()) <= 2 && strsim::damerau_levenshtein(other, name) <= 2
        };
        let found = by_start.chain(by_end).find(is_close)?;
        self.forwards.get(found).copied()
    }
}

fn neighbours<'s, T: Ord>(sorted: &'s BTreeSet<T>, of: &'s T) -> impl Iterator<Item = &'s T> {
    let before = sorted.range(..of).rev().take(MAX_SUGGESTIONS / 2);
    before.chain(sorted.range(of..).take(MAX_SUGGESTIONS / 2))
}
