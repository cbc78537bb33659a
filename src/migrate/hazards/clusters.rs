//! Whether what two files hold can end up in one cluster.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

/// Each is the path that Flux starts from, or a name with its scheme, such as `context: prod`. Names of
/// different schemes may mean one cluster.
pub type Clusters = BTreeSet<Arc<str>>;

/// By file, or by the folder of a chart. `None` where they cannot be told.
#[derive(Debug, Default)]
pub struct ClusterMap(pub HashMap<Arc<Path>, Option<Clusters>>);

impl ClusterMap {
    pub fn of(&self, path: &Path) -> Option<&Clusters> {
        path.ancestors().find_map(|path| self.0.get(path))?.as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Overlap {
    Shared,
    Unknown,
    Apart,
}

impl Overlap {
    pub fn of(some: Option<&Clusters>, others: Option<&Clusters>) -> Self {
        let Some((some, others)) = some.zip(others) else { return Self::Unknown };
        let mut schemes =
            some.iter().chain(others).map(|name| name.split_once(": ").map(|(scheme, _)| scheme));
        let first = schemes.next();
        if !some.is_disjoint(others) {
            Self::Shared
        } else if schemes.all(|scheme| Some(scheme) == first) {
            Self::Apart
        } else {
            Self::Unknown
        }
    }

    /// For the place of something that counts against a workload.
    pub fn qualify(self, label: &'static str) -> Cow<'static, str> {
        match self {
            Self::Unknown => format!("{label}, perhaps for another cluster").into(),
            _ => label.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_of_one_scheme_tell_clusters_apart() {
        let set = |names: &[&str]| Clusters::from_iter(names.iter().map(|name| Arc::from(*name)));
        let with_prod = |names| Overlap::of(Some(&set(&["prod"])), Some(&set(names)));
        assert_eq!(with_prod(&["dev", "prod"]), Overlap::Shared);
        assert_eq!(with_prod(&["dev"]), Overlap::Apart);
        assert_eq!(with_prod(&["dev", "context: dev"]), Overlap::Unknown);
        assert_eq!(Overlap::of(Some(&set(&["dev"])), None), Overlap::Unknown);
    }
}
