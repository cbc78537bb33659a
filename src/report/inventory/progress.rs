//! Splits the requests into a few rows: by cluster where the repository has several, or by folder.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::tally::{Listing, Tally};
use crate::model::RequestStatus;

pub struct Progress {
    /// What a row is: "cluster" or "folder".
    pub unit: &'static str,
    pub rows: Vec<(String, Tally)>,
    /// The name and the tally of what did not fit.
    pub rest: Option<(String, Tally)>,
}

type Rows = BTreeMap<String, Tally>;

/// Folders are told apart down to this depth.
const MAX_DEPTH: usize = 6;

impl Progress {
    pub fn of(all: &[Listing], max_rows: usize) -> Self {
        let (unit, rows) = match by_cluster(all) {
            Some(rows) => ("cluster", rows),
            None => ("folder", by_folder(all, max_rows)),
        };
        let mut rows = Vec::from_iter(rows);
        if rows.len() <= max_rows {
            return Self { unit, rows, rest: None };
        }
        rows.sort_by_key(|(_, tally)| Reverse(tally.total()));
        let (others, mut rest) = (rows.split_off(max_rows - 1), Tally::default());
        for status in RequestStatus::ALL {
            rest.add(status, others.iter().map(|(_, tally)| tally.count(status)).sum());
        }
        Self { unit, rows, rest: Some((format!("{} more {unit}s", others.len()), rest)) }
    }
}

/// A request that reaches several clusters is in the row of each.
fn by_cluster(all: &[Listing]) -> Option<Rows> {
    let clusters = BTreeSet::from_iter(all.iter().flat_map(|listing| &listing.request.clusters));
    let placed = all.iter().filter(|listing| !listing.request.clusters.is_empty()).count();
    if clusters.len() < 2 || 2 * placed < all.len() {
        return None;
    }
    let mut rows = Rows::new();
    for request in all.iter().map(|listing| listing.request) {
        let unplaced = request.clusters.is_empty().then_some("(unknown)");
        for name in request.clusters.iter().map(|name| &**name).chain(unplaced) {
            rows.entry(name.into()).or_default().add(request.status, 1);
        }
    }
    Some(rows)
}

/// At the shallowest depth that gives the most rows that fit, or the first that gives more than one.
fn by_folder(all: &[Listing], max_rows: usize) -> Rows {
    let paths = Vec::from_iter(all.iter().map(|it| it.name_of(&it.request.location.path)));
    let at_depth = |depth: usize| {
        let mut rows = Rows::new();
        for (path, listing) in paths.iter().zip(all) {
            let end = path.match_indices('/').take(depth).last().map(|(at, _)| at.max(1));
            let folder = end.map_or(".", |end| &path[..end]);
            rows.entry(folder.into()).or_default().add(listing.request.status, 1);
        }
        rows
    };
    let mut best = at_depth(1);
    for rows in (2..=MAX_DEPTH).map(at_depth) {
        let is_too_coarse = best.values().any(|row| 5 * row.total() > 4 * all.len());
        if rows.len() > best.len() && (rows.len() <= max_rows || is_too_coarse) {
            best = rows;
        }
    }
    best
}
