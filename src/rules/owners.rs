//! `undeployed-claim` for a shared claim that the migrated charts of two Argo CD Applications print.

use crate::migrate::findings::UNDEPLOYED_CLAIM;
use crate::model::{Finding, Location};
use crate::render::Bundle;
use crate::sources::{ContestedClaim, Sources, contested_claims};
use crate::text::listing;

pub fn check(sources: &Sources, bundles: &[Bundle]) -> Vec<Finding> {
    let repository = sources.context.repository;
    let finding = |ContestedClaim { name, namespace, files, owners }| {
        let mut declarations = owners.iter().rev().map(|release| &release.declaration);
        let rival = declarations.find(|it| repository.in_scope(&it.file.path))?;
        let message = format!(
            "another Application prints the ResourceClaim `{name}` in `{namespace}` too, so the two fight over it"
        );
        let files = files.iter().map(|file| repository.display(file).display().to_string());
        let help = format!(
            "move the claim from {} to a manifest outside any chart, which is applied once to each namespace",
            listing(files, "and")
        );
        let location = Location::new(&rival.file, rival.document);
        Some(Finding::new(&UNDEPLOYED_CLAIM, location, message, help).within(rival.document))
    };
    contested_claims(sources, bundles).into_iter().filter_map(finding).collect()
}
