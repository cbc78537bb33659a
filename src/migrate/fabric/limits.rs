//! Finds the limits of a pod that ask for fabric NICs.

use crate::catalog::nics::{self, Nic};
use crate::migrate::site::Site;
use crate::migrate::subject::Subject;
use crate::model::{Count, Data, DataPath};

pub(super) struct NicLimit<'a> {
    /// Its position in the order of starting.
    pub container: usize,
    pub at: DataPath,
    pub resource: &'a str,
    pub row: Option<&'a Nic>,
    /// `None` for one that is unknown, a placeholder or invalid.
    pub count: Option<u64>,
}

impl<'a> NicLimit<'a> {
    pub fn class(&self) -> Option<&'a str> {
        self.row?.class.as_deref()
    }
}

/// Without those of 0.
pub(super) fn of<'a>(
    subject: Subject<'a>,
    site: &Site,
    configured: &'a [Nic],
) -> impl Iterator<Item = NicLimit<'a>> {
    let Subject { object, unknowns, .. } = subject;
    site.containers.iter().enumerate().flat_map(move |(container, own)| {
        let resources = own.resources.get(object);
        resources["limits"].entries().filter_map(move |(resource, written)| {
            let row = nics::rows(configured).find(|row| row.resource == *resource);
            if row.is_none() && !nics::looks_like_nic(resource) {
                return None;
            }
            let at = own.resources.key("limits").key(resource);
            let request = resources["requests"].get(resource).unwrap_or(written);
            let count = Count::of(written)
                .filter(|count| Count::of(request).as_ref() == Some(count))
                .and_then(|count| count.exact())
                .filter(|_| unknowns.at(object, &at).is_none());
            (count != Some(0)).then_some(NicLimit { container, at, resource, row, count })
        })
    })
}
