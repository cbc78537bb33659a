//! Parts of files, and whether a place lies in one of them.

use std::collections::HashMap;
use std::path::Path;

use super::finding::Location;
use crate::text::Span;

/// The extents of one file are sorted, and must not overlap.
pub struct Extents<'p>(HashMap<&'p Path, Vec<Span>>);

impl<'p> FromIterator<(&'p Path, Span)> for Extents<'p> {
    fn from_iter<I: IntoIterator<Item = (&'p Path, Span)>>(all: I) -> Self {
        let mut by_file: HashMap<_, Vec<Span>> = HashMap::new();
        all.into_iter().for_each(|(path, extent)| by_file.entry(path).or_default().push(extent));
        by_file.values_mut().for_each(|extents| extents.sort_by_key(|extent| extent.start));
        Self(by_file)
    }
}

impl Extents<'_> {
    pub fn cover(&self, location: &Location) -> bool {
        let extents = self.0.get(&*location.path).map_or(&[][..], Vec::as_slice);
        let before = &extents[..extents.partition_point(|it| it.start <= location.span.start)];
        before.last().is_some_and(|extent| location.span.start < extent.end)
    }
}
