//! Decides which fixes become suggestions, and which go into the one comment with a patch.

use std::collections::{HashMap, HashSet};
use std::ptr;

use anyhow::Result;

use super::api::{Change, ChangedFile, Diff, Forge, Inline};
use super::checkout::Checkout;
use super::invocation::Invocation;
use super::markdown::code;
use super::proposal::Proposal;
use super::suggestion;
use super::summary::Summary;
use crate::report::{Originals, Report, Suggestion, qualified_name};
use crate::text::short_hash;

/// More would bury the conversation, and come close to GitHub's limits.
const MAX_SUGGESTIONS: usize = 30;
pub(super) const SUMMARY_KEY: &str = "summary";

pub struct Review<'r> {
    report: &'r Report,
    invocation: &'r Invocation,
    /// Each with its suggestion, if it can have one.
    proposals: Vec<(Proposal<'r>, Option<Inline>)>,
    is_truncated: bool,
    /// Tells this job's comments from those of a job that reviews other paths.
    scope: String,
}

impl<'r> Review<'r> {
    pub fn new(
        report: &'r Report,
        invocation: &'r Invocation,
        change: &Change,
        checkout: Checkout,
        forge: &dyn Forge,
    ) -> Self {
        let scope = short_hash(&invocation.paths.join("\0"));
        let mut offers = Offers {
            forge,
            checkout,
            scope: &scope,
            files: change.files.iter().map(|file| (&*file.path, file)).collect(),
            made: Vec::new(),
            keys: HashMap::new(),
            originals: Originals::default(),
        };
        let proposals =
            Proposal::all(report).map(|proposal| (proposal, offers.make(proposal))).collect();
        Self { report, invocation, proposals, is_truncated: change.truncated, scope }
    }

    pub(super) fn suggestions(&self) -> impl Iterator<Item = &Inline> {
        self.proposals.iter().filter_map(|(_, inline)| inline.as_ref())
    }

    /// The key in the marker that a comment of this job starts with.
    pub(super) fn key_of<'b>(&self, body: &'b str) -> Option<&'b str> {
        let rest =
            body.strip_prefix("<!-- gpu2dra ")?.strip_prefix(&self.scope)?.strip_prefix(' ')?;
        Some(rest.split_once(" -->")?.0)
    }

    /// The comment with all that is in no suggestion, or in one of the `rejected`.
    pub(super) fn summary(
        &self,
        rejected: &HashSet<String>,
        limit: usize,
    ) -> Result<Option<String>> {
        let marker = marker(&self.scope, SUMMARY_KEY);
        let is_patched = |inline: &Inline| rejected.contains(&inline.key);
        Ok(self.text(is_patched, limit - marker.len())?.map(|text| marker + &text))
    }

    /// Everything in one text, for where no comment can be posted.
    pub fn page(&self, limit: usize) -> Result<Option<String>> {
        self.text(|_| true, limit)
    }

    fn text(&self, is_patched: impl Fn(&Inline) -> bool, limit: usize) -> Result<Option<String>> {
        let patched =
            self.proposals.iter().filter(|(_, inline)| inline.as_ref().is_none_or(&is_patched));
        let mut findings = self.report.entries(|entry| entry.migration.is_none());
        findings.sort_by_key(|entry| entry.finding.severity);
        let refused = self.report.parts.iter().flat_map(|part| &part.plan.refused);
        let blockers: HashSet<_> =
            refused.flat_map(|refusal| &refusal.findings).map(ptr::from_ref).collect();
        let (refusals, findings) = findings
            .into_iter()
            .partition(|entry| blockers.contains(&ptr::from_ref(entry.finding)));
        let summary = Summary {
            refusals,
            findings,
            proposals: patched.map(|(proposal, _)| *proposal).collect(),
            invocation: self.invocation,
            is_truncated: self.is_truncated,
        };
        summary.text(limit)
    }

    /// What would be posted on a change that has no comments yet.
    pub fn preview(&self, forge: &dyn Forge) -> Result<String> {
        let inline = self.suggestions().map(|Inline { path, anchor, body, .. }| {
            format!(
                "=== on {}, lines {} to {}\n{body}\n",
                code(path),
                anchor.lines.start(),
                anchor.lines.end()
            )
        });
        let summary = self.summary(&HashSet::new(), forge.max_body())?;
        Ok(inline.chain(summary.map(|body| format!("=== on the conversation\n{body}\n"))).collect())
    }
}

/// Comments of earlier releases are found by it, so its form and its hashes must not change.
fn marker(scope: &str, key: &str) -> String {
    format!("<!-- gpu2dra {scope} {key} -->\n")
}

struct Offers<'a> {
    forge: &'a dyn Forge,
    checkout: Checkout,
    scope: &'a str,
    files: HashMap<&'a str, &'a ChangedFile>,
    made: Vec<Suggestion<'a>>,
    /// How often each was given out.
    keys: HashMap<String, usize>,
    originals: Originals,
}

impl<'a> Offers<'a> {
    fn make(&mut self, proposal: Proposal<'a>) -> Option<Inline> {
        let fix = Some(&proposal.migration.fix).filter(|_| self.made.len() < MAX_SUGGESTIONS)?;
        let suggestion = Suggestion::of(fix, proposal.repository, &mut self.originals)?;
        let file = *self.files.get(&*proposal.git_path(suggestion.path))?;
        let Diff::Shown(hunks) = &file.diff else { return None };
        let is_verified =
            self.checkout == Checkout::HasHead || hunks.in_one_hunk(&suggestion.lines);
        if !is_verified || self.made.iter().any(|earlier| earlier.overlaps(&suggestion)) {
            return None;
        }
        let finding = proposal.fixed().next()?.finding;
        let anchor = self.forge.anchor(hunks, &suggestion, finding.location.line)?;
        let subject = proposal
            .migration
            .workloads
            .first()
            .map_or(finding.message.to_string(), qualified_name);
        let key = self.key(&file.path, &subject);
        let body =
            marker(self.scope, &key) + &suggestion::body(proposal, &anchor.info, &suggestion.text);
        if body.len() > self.forge.max_body() {
            return None;
        }
        self.made.push(suggestion);
        Some(Inline { key, path: file.path.clone(), old_path: file.old_path.clone(), anchor, body })
    }

    /// Has no line or commit in it, so that it outlasts pushes.
    fn key(&mut self, path: &str, subject: &str) -> String {
        let hash = short_hash(&format!("{path}\0{subject}"));
        let ordinal = self.keys.entry(hash.clone()).and_modify(|count| *count += 1).or_default();
        format!("{hash}-{ordinal}")
    }
}
