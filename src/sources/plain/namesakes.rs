//! Keeps two workloads from getting templates of the same name.

use std::collections::HashMap;
use std::path::Path;

use compact_str::CompactString;
use serde_json::Value;

use crate::model::Data;
use crate::text::short_hash;

/// By the offset at which a workload starts.
pub(super) type Salts = HashMap<usize, String>;

/// A template's name, and who would take it.
pub(super) struct Claimed {
    template: CompactString,
    namespace: Option<CompactString>,
    kind: CompactString,
    /// `None` with `generateName`, where each object is a workload of its own.
    name: Option<CompactString>,
    offset: usize,
}

impl Claimed {
    pub fn new(template: &Value, workload: &Value, offset: usize) -> Self {
        Self {
            template: template.name().into(),
            namespace: workload.namespace().map(Into::into),
            kind: workload["kind"].text().into(),
            name: workload["metadata"]["name"].as_str().map(Into::into),
            offset,
        }
    }

    /// Copies of one workload, such as those of two environments, may have the same template.
    fn clashes_with(&self, other: &Self) -> bool {
        let may_meet =
            self.namespace.as_ref().zip(other.namespace.as_ref()).is_none_or(|(a, b)| a == b);
        may_meet && (self.name.is_none() || !self.is_copy_of(other))
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        (&self.kind, &self.name) == (&other.kind, &other.name)
    }
}

/// The workloads that have one template's name: at most one in each namespace.
#[derive(Default)]
struct Holders<'a> {
    by_namespace: HashMap<Option<&'a str>, &'a Claimed>,
    /// The first, and the first that is no copy of it. Whatever could be in any namespace and clashes
    /// with some holder clashes with one of these.
    earliest: Vec<&'a Claimed>,
}

impl<'a> Holders<'a> {
    fn rival(&self, wanted: &Claimed) -> Option<&'a Claimed> {
        let clashes = |holder: &&Claimed| wanted.clashes_with(holder);
        match wanted.namespace.as_deref() {
            None => self.earliest.iter().copied().find(clashes),
            own => [own, None]
                .iter()
                .filter_map(|name| self.by_namespace.get(name).copied())
                .find(clashes),
        }
    }

    fn add(&mut self, holder: &'a Claimed) {
        self.by_namespace.entry(holder.namespace.as_deref()).or_insert(holder);
        if self.earliest.len() < 2 && self.earliest.iter().all(|first| !holder.is_copy_of(first)) {
            self.earliest.push(holder);
        }
    }
}

/// For each file. The first workload to want a name keeps it.
pub(super) fn salts<'a>(files: impl Iterator<Item = (&'a Path, &'a [Claimed])>) -> Vec<Salts> {
    let mut holders: HashMap<&str, Holders> = HashMap::new();
    let of_file = |(path, claimed): (&Path, &'a [Claimed])| {
        let mut salts = Salts::new();
        for wanted in claimed {
            let earlier = holders.entry(wanted.template.as_str()).or_default();
            match earlier.rival(wanted) {
                Some(holder) if holder.kind != wanted.kind && wanted.name.is_some() => {
                    salts.insert(wanted.offset, wanted.kind.as_str().to_ascii_lowercase());
                }
                Some(_) => {
                    salts.insert(
                        wanted.offset,
                        short_hash(&format!("{} {}", path.display(), wanted.offset)),
                    );
                }
                None => earlier.add(wanted),
            }
        }
        salts
    };
    files.map(of_file).collect()
}
