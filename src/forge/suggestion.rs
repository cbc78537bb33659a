//! The comment that holds a one-click suggestion.

use super::markdown::fence;
use super::opt_out;
use super::proposal::Proposal;
use super::wording::{needs, purpose, renders, sentence};

/// Has no line numbers, so that it stays true while the forge moves it along with its lines.
pub fn body(proposal: Proposal, info: &str, replacement: &str) -> String {
    let proposals = [proposal];
    let mut text = purpose(&proposals, "suggestion") + "\n";
    // The purpose names a single workload itself.
    if proposal.migration.workloads.len() != 1 {
        text += "\n";
        text.extend(proposal.fixed().map(|entry| format!("- {}\n", sentence(entry.finding))));
    }
    text +=
        "\n**To accept,** commit the suggestion below with its button. It is the whole change.\n";
    text.extend(
        proposal.fixed().next().map(|entry| opt_out::in_place((entry, entry.finding.rule))),
    );
    let caveats: String =
        proposal.caveats().map(|entry| format!("- {}\n", sentence(entry.finding))).collect();
    if !caveats.is_empty() {
        text += &format!("\n**Before you deploy:**\n\n{caveats}");
    }
    let offer = fence(info, &format!("{replacement}\n"));
    format!("{text}\n{offer}{}{}", renders(&proposals), needs(&proposals))
}
