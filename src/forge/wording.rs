//! The sentences that suggestions and the summary share, for a reader who has never heard of DRA.

use std::collections::BTreeSet;

use similar::TextDiff;

use super::markdown::{code, details, fence, prose};
use super::proposal::{Proposal, is_stale_helper};
use crate::catalog::sharing::SHARING;
use crate::migrate::claim_rules::UNUSED_TEMPLATE;
use crate::model::{Assurance, Finding, Render, Replan, Severity};

pub const WHY_CLAIMS: &str = "This repository is moving from limits to claims (Kubernetes' Dynamic Resource Allocation, or DRA), which let the scheduler choose devices by model, health and closeness.";

/// What the fixes change and why, in two sentences. `noun` is what the reader is offered.
pub fn purpose(proposals: &[Proposal], noun: &str) -> String {
    let fixed = || proposals.iter().flat_map(|each| each.fixed()).map(|entry| entry.finding);
    let workloads: usize = proposals.iter().map(|each| each.migration.workloads.len()).sum();
    let replans = Vec::from_iter(proposals.iter().flat_map(|each| &each.migration.replans));
    let is_resize = replans.iter().all(|replan| **replan == Replan::Resize);
    match (workloads, fixed().next()) {
        (1.., _) if replans.len() == workloads && is_resize => format!(
            "This {noun} resizes a claim: the limit that was written beside it becomes its new count. A claim is how a pod asks for accelerators such as GPUs, and it needs a new template for another count."
        ),
        (1.., _) if replans.len() == workloads => format!(
            "This {noun} replaces the claims with which these workloads ask for accelerators such as GPUs. gpu2dra wrote them, and they no longer match a new limit, this repository's settings or this version of gpu2dra."
        ),
        (0, _) if fixed().all(|finding| finding.rule == &UNUSED_TEMPLATE) => format!(
            "This {noun} removes templates with which pods used to ask for accelerators such as GPUs. Nothing in the repository names them any more, but a rollback still would."
        ),
        (0, _) if fixed().all(is_stale_helper) => format!(
            "This {noun} regenerates the file with which a chart or a program asks for accelerators such as GPUs. gpu2dra wrote that file, and it no longer matches this repository's settings or this version of gpu2dra."
        ),
        (0, _) => format!(
            "This {noun} updates objects that ask for accelerators such as GPUs to the API version of this repository's cluster. They ask for the same devices as before, and the cluster would reject them as they are."
        ),
        (1, Some(only)) if fixed().count() == 1 => format!(
            "{}, and this {noun} asks for the same devices with a claim instead. {WHY_CLAIMS}",
            prose(&only.message)
        ),
        _ => format!(
            "This {noun} makes the workloads below ask for the same accelerators with a claim instead of a limit. {WHY_CLAIMS}"
        ),
    }
}

/// What is wrong, and the next step unless a fix takes it.
pub fn sentence(found: &Finding) -> String {
    let (message, rule) = (prose(&found.message), found.rule.id);
    match found.severity {
        _ if found.fixable => format!("{message} (`{rule}`)"),
        Severity::Note => format!("{message}; {} (`{rule}`)", prose(&found.help)),
        severity => format!("**{}** `{rule}`: {message}; {}", severity.name(), prose(&found.help)),
    }
}

pub fn renders(proposals: &[Proposal]) -> String {
    let mut text = String::new();
    for proposal in proposals {
        for Render { folder, before, after } in &proposal.migration.renders {
            let name = code(&proposal.argument(folder));
            let changes = TextDiff::from_lines(before, after).unified_diff().to_string();
            let shown = format!("What {name} renders:\n\n{}\n", fence("diff", &changes));
            if !changes.is_empty() && !text.contains(&shown) {
                text += &shown;
            }
        }
    }
    details("The rendered objects", &text)
}

pub fn needs(proposals: &[Proposal]) -> String {
    let migrations = || proposals.iter().map(|proposal| proposal.migration);
    let mut needs: BTreeSet<&str> = migrations().flat_map(|each| each.needs.iter()).collect();
    SHARING.shares.drop_superseded(&mut needs);
    let list: String = needs.into_iter().map(|need| format!("- {}\n", prose(need))).collect();
    let assurances: BTreeSet<Assurance> = migrations().map(|each| each.assurance).collect();
    let advice = assurances.into_iter().filter_map(|assurance| match assurance {
        Assurance::Structural(advice) => Some(format!("\n{}\n", prose(advice))),
        Assurance::Evaluated => None,
    });
    advice.collect::<String>()
        + &details("What the cluster needs first: ask whoever runs it", &list)
}
