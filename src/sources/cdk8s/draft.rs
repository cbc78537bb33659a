//! The edits of all rewrites together, and the fixes that they are offered as.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::helper::{EarlierHelpers, HelperFiles};
use super::rewrite::{Editors, Rewrite};
use crate::migrate::Context;
use crate::model::{Change, Fix};
use crate::text::{Edit, SourceFile};

pub(super) struct Draft<'p> {
    /// By path.
    pub edits: BTreeMap<&'p str, Vec<Edit>>,
    /// The helpers that are new.
    pub helpers: Vec<SourceFile>,
    helper_changes: Vec<Change>,
    /// For each rewrite, the indices of the `helper_changes` that it needs.
    calls: Vec<Vec<usize>>,
}

impl<'p> Draft<'p> {
    pub fn of(cx: &Context, earlier: EarlierHelpers, rewrites: &[Rewrite<'p>]) -> Self {
        let uses = rewrites.iter().flat_map(Rewrite::uses);
        let files = HelperFiles::place(cx.repository, earlier, uses);
        let mut editors = Editors::default();
        rewrites.iter().for_each(|rewrite| rewrite.write(&mut editors, &files));
        let needed = |rewrite: &Rewrite| {
            rewrite.uses().filter_map(|(helper, user)| files.import(helper, user).change).collect()
        };
        Self {
            edits: editors.finish(),
            calls: rewrites.iter().map(needed).collect(),
            helpers: files.new,
            helper_changes: files.changes,
        }
    }

    /// Rewrites that edit one file are one fix, since they share its imports and constants.
    ///
    /// Each fix comes with the indices of its rewrites.
    pub fn fixes(mut self, rewrites: &[Rewrite<'p>]) -> Vec<(Fix, Vec<usize>)> {
        let mut by_path: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, rewrite) in rewrites.iter().enumerate() {
            rewrite
                .modules()
                .iter()
                .for_each(|module| by_path.entry(&module.path).or_default().push(index));
        }
        let (mut fixes, mut seen) = (Vec::new(), HashSet::new());
        for first in 0..rewrites.len() {
            let (mut changes, mut members, mut pending) = (Vec::new(), Vec::new(), vec![first]);
            while let Some(index) = pending.pop() {
                if !seen.insert(index) {
                    continue;
                }
                members.push(index);
                for module in rewrites[index].modules() {
                    let path = module.path.as_str();
                    pending.extend(by_path.remove(path).into_iter().flatten());
                    let edits = self.edits.remove(path).filter(|edits| !edits.is_empty());
                    changes.extend(edits.map(|edits| Change::edit(&module.file, edits)));
                }
            }
            members.sort_unstable();
            let called = BTreeSet::from_iter(members.iter().flat_map(|index| &self.calls[*index]));
            changes.extend(called.into_iter().map(|index| self.helper_changes[*index].clone()));
            fixes.extend((!members.is_empty()).then(|| (Fix::from_iter(changes), members)));
        }
        fixes
    }
}
