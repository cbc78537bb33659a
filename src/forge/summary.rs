//! The one comment on the change as a whole: the patch, and what has no fix.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::invocation::Invocation;
use super::markdown::{code, details, fence, prose};
use super::opt_out;
use super::proposal::{Proposal, chart_of_template};
use super::wording::{WHY_CLAIMS, needs, purpose, renders, sentence};
use crate::migrate::findings::LEGACY_LIMIT;
use crate::model::{Finding, Location, Severity};
use crate::report::{Entry, diff};
use crate::repository::Patch;
use crate::repository::{SKIPPED_FILE, UNUSED_IGNORE};
use crate::text::{listing, plural};

/// A longer patch is collapsed.
const MAX_OPEN_LINES: usize = 25;
/// Of a list of findings or of files, this many are shown; the rest are collapsed or counted.
const MAX_OPEN_ITEMS: usize = 10;
/// Enough for the line that counts the items left out, and for what collapses a list.
const MORE_ROOM: usize = 200;
/// The fixed, the caveats, the refused and the others: each list may take this part of a comment.
const LIST_SHARE: usize = 8;

pub struct Summary<'r> {
    pub proposals: Vec<Proposal<'r>>,
    /// Why workloads keep their limits.
    pub refusals: Vec<Entry<'r>>,
    /// The other findings that belong to no fix.
    pub findings: Vec<Entry<'r>>,
    pub invocation: &'r Invocation,
    /// Whether some files of the change are unknown.
    pub is_truncated: bool,
}

impl Summary<'_> {
    /// At most `limit` bytes. A patch or a diff is there whole or not at all.
    pub fn text(&self, limit: usize) -> Result<Option<String>> {
        let unfixed = self.unfixed(limit / LIST_SHARE);
        if unfixed.is_empty() && self.proposals.is_empty() && !self.is_truncated {
            return Ok(None);
        }
        let mut heading = String::from("### gpu2dra\n");
        if self.is_truncated {
            heading += "\nThis change has more files than the forge lists, and the others were not reviewed. Fetch the whole history in the job to have them reviewed.\n";
        }
        let mut texts = (self.offers(limit / LIST_SHARE)?.into_iter())
            .map(|offer| format!("{heading}{offer}{unfixed}"))
            .chain([format!("{heading}\nRun `gpu2dra --check` to see what it found.\n")]);
        Ok(texts.find(|text| text.len() <= limit))
    }

    /// The ways to present the fixes, longest first.
    fn offers(&self, list_room: usize) -> Result<Vec<String>> {
        let proposals = &self.proposals[..];
        if proposals.is_empty() {
            return Ok(vec![String::new()]);
        }
        let fixed = || proposals.iter().flat_map(|proposal| proposal.fixed());
        let (purpose, places) = (purpose(proposals, "patch"), list(fixed(), list_room));
        let opening = format!("\n{purpose}\n\n{places}\n{}\n", self.reach());
        let mut closing = opt_out::by_line(fixed().map(|entry| (entry, entry.finding.rule)));
        let caveats = list(proposals.iter().flat_map(|proposal| proposal.caveats()), list_room);
        if !caveats.is_empty() {
            closing += &format!("\n**Before you deploy:**\n\n{caveats}");
        }

        let (patch, renders, needs) = (self.patch()?, renders(proposals), needs(proposals));
        let command = fence("sh", &self.invocation.command(proposals));
        let by_command = format!(
            "run this at the top of the repository, and commit the result. It also migrates any other workload in those paths.\n\n{command}"
        );
        // A comment loses carriage returns, and a patch cannot hold UTF-16.
        let accept = match patch.contains('\r') || patch.lines().any(|line| line.starts_with('#')) {
            true => by_command.clone(),
            false => format!(
                "save the patch below as `gpu2dra.patch`, run `git apply gpu2dra.patch`, and commit the result. If you have gpu2dra, you can instead {by_command}"
            ),
        };
        let shown = format!("{opening}\n**To accept,** {accept}{closing}{}", collapsed(&patch));
        let too_long = match renders.is_empty() {
            true => "",
            false => "\nThe diff of the rendered objects is too long for a comment.\n",
        };
        Ok(vec![
            format!("{shown}{renders}{needs}"),
            format!("{shown}{too_long}{needs}"),
            format!(
                "{opening}\nThe patch is too long for a comment. **To accept,** {by_command}{closing}{needs}"
            ),
        ])
    }

    /// The files of the patch, which the change itself may not touch.
    fn reach(&self) -> String {
        let [mut added, mut edited, mut charts] = [(); 3].map(|()| BTreeSet::new());
        for proposal in &self.proposals {
            for change in &proposal.migration.fix.changes {
                let files = if change.base.is_none() { &mut added } else { &mut edited };
                files.insert(proposal.git_path(&change.path));
                let chart = chart_of_template(proposal.repository, &change.path);
                charts.extend(chart.map(|folder| proposal.argument(folder)));
            }
        }
        let parts = [("edits", &edited), ("adds", &added)].into_iter();
        let parts = parts.filter(|(_, files)| !files.is_empty());
        let parts = parts.map(|(verb, files)| format!("{verb} {}", names(files, "file")));
        let mut text = format!("It {}.", parts.collect::<Vec<_>>().join(", and "));
        if added.len() + edited.len() > 1 {
            text += " Take all of it: the parts work only together.";
        }
        if !charts.is_empty() {
            let charts = names(&charts, "chart");
            text +=
                &format!(" It changes the templates of {charts}, and so every release of them.");
        }
        text
    }

    fn unfixed(&self, list_room: usize) -> String {
        let mut text = String::new();
        if !self.refusals.is_empty() {
            let why = if self.proposals.is_empty() { WHY_CLAIMS } else { "" };
            let opening = format!(
                "These workloads ask for accelerators with a limit, and gpu2dra cannot rewrite them until the cause below is settled. {why}"
            );
            text += &format!("\n#### Not migrated\n\n{}\n\n", opening.trim_end());
            text += &list(self.refusals.iter().copied(), list_room);
            text += &opt_out::by_line(self.refusals.iter().map(|entry| (*entry, &LEGACY_LIMIT)));
        }
        if !self.findings.is_empty() {
            text += "\n#### To look at\n\nThese findings are about how this change uses accelerators such as GPUs. `gpu2dra explain RULE` tells more about each rule.\n\n";
            text += &list(self.findings.iter().copied(), list_room);
            let unwanted = self.findings.iter().filter(|entry| is_worth_ignoring(entry.finding));
            text += &opt_out::by_line(unwanted.map(|entry| (*entry, entry.finding.rule)));
        }
        text
    }

    fn patch(&self) -> Result<String> {
        let mut text = String::new();
        for together in self.proposals.chunk_by(|a, b| std::ptr::eq(a.repository, b.repository)) {
            for patch in Patch::all(together.iter().map(|proposal| &proposal.migration.fix)) {
                let name = together[0].git_path(patch.path);
                text += &diff::unified(together[0].repository, &patch, Path::new(&name))?;
            }
        }
        Ok(text)
    }
}

/// A note does no harm, and the other two rules are not about a line that could take a comment.
fn is_worth_ignoring(finding: &Finding) -> bool {
    finding.severity != Severity::Note && ![&UNUSED_IGNORE, &SKIPPED_FILE].contains(&finding.rule)
}

fn collapsed(patch: &str) -> String {
    let (block, lines) = (fence("diff", patch), patch.lines().count());
    match lines > MAX_OPEN_LINES {
        true => details(&format!("The patch ({lines} lines)"), &block),
        false => format!("\n{block}"),
    }
}

fn names(paths: &BTreeSet<String>, noun: &str) -> String {
    match paths.len() > MAX_OPEN_ITEMS {
        true => plural(paths.len(), noun),
        false => listing(paths.iter().map(|path| code(path)), "and"),
    }
}

/// At most `room` bytes, unless that is too few to say what is left out.
fn list<'r>(entries: impl Iterator<Item = Entry<'r>>, room: usize) -> String {
    let entries: Vec<Entry> = entries.collect();
    let (mut open, mut rest) = (String::new(), String::new());
    for (index, entry) in entries.iter().enumerate() {
        let item = item(entry);
        let is_full = open.len() + rest.len() + item.len() + MORE_ROOM > room;
        let text = if index < MAX_OPEN_ITEMS { &mut open } else { &mut rest };
        if is_full {
            let left = entries.len() - index;
            *text += &format!("- and {left} more, which `gpu2dra --check` lists\n");
            break;
        }
        *text += &item;
    }
    open + &details(&format!("{} more", entries.len().saturating_sub(MAX_OPEN_ITEMS)), &rest)
}

fn item(entry: &Entry) -> String {
    let place = |at: &Location| code(&format!("{}:{}", entry.git_path(&at.path), at.line));
    let mut text = format!("- {} {}\n", place(&entry.finding.location), sentence(entry.finding));
    let related = entry.finding.related.iter().take(MAX_OPEN_ITEMS);
    text.extend(related.map(|(at, label)| format!("  - {} {}\n", place(at), prose(label))));
    text
}
