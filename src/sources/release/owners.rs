//! What the names of a release's templates start with. Releases that share the text with their limit
//! can share only one name for its template.

use std::collections::{HashMap, HashSet};

use super::documents::{self, DocumentId};
use crate::deploy::{ChartSource, Deployer, Release, ValuesLayer, Written};
use crate::model::{Data, DataPath};

type Place<'r> = (DocumentId, &'r DataPath);

#[derive(Default)]
pub struct Owners<'r> {
    /// The name of the first release that took its limit from there.
    of_values: HashMap<Place<'r>, String>,
    /// The names of the releases that each ApplicationSet makes.
    generated: HashMap<Place<'r>, HashSet<&'r str>>,
}

impl<'r> Owners<'r> {
    pub fn of(releases: &'r [Release]) -> Self {
        let mut owners = Self::default();
        for Release { deployer, declaration, name, .. } in releases {
            if *deployer == Deployer::ArgoCd && !declaration.at.0.is_empty() {
                owners.generated.entry(place(declaration)).or_default().insert(name);
            }
        }
        owners
    }

    /// `asking` is the strongest layer with a limit.
    pub fn name(&mut self, release: &'r Release, asking: Option<&'r ValuesLayer>) -> String {
        let declaration = &release.declaration;
        let in_file =
            asking.and_then(documents::holder).filter(|it| it.file.path != declaration.file.path);
        let is_one_of_several =
            self.generated.get(&place(declaration)).is_some_and(|it| it.len() > 1);
        match (in_file, &release.chart) {
            (Some(values), _) => {
                self.of_values.entry(place(values)).or_insert_with(|| own_name(release)).clone()
            }
            (None, ChartSource::Remote { name, .. }) if is_one_of_several => name.clone(),
            (None, _) => own_name(release),
        }
    }
}

fn place(written: &Written) -> Place<'_> {
    (documents::id(written), &written.at)
}

fn own_name(release: &Release) -> String {
    match (release.deployer, release.applied["alias"].as_str()) {
        (Deployer::Flux, _) => release.applied.name().to_owned(),
        (Deployer::Wrapper, Some(alias)) if release.name.is_empty() => alias.into(),
        (Deployer::Wrapper, Some(alias)) if alias != release.name => {
            format!("{}-{alias}", release.name)
        }
        (Deployer::Wrapper, None) if release.name.is_empty() => {
            release.applied["name"].text().into()
        }
        _ => release.name.clone(),
    }
}
