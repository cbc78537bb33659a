//! The files of a chart that are to be edited, and the form that is being tried for each.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::survey::{Sighting, View};
use crate::migrate::{Migrated, Outcome};
use crate::render::helm::Template;

/// The ways to edit a file, the smallest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// It calls the helper already, which only has to cover more.
    AsItIs,
    InPlace,
    /// The action that prints its objects is piped through the converter.
    Piped,
    /// All of it is.
    Enclosed,
}

/// A file that prints objects that are to be migrated.
pub struct FileTask<'v> {
    pub template: Arc<Template>,
    pub wanted: Vec<(&'v View, &'v Sighting, &'v Migrated)>,
    /// `None` once no form is left to try.
    pub form: Option<Form>,
    /// Why each earlier form was given up.
    pub failures: Vec<(Form, String)>,
}

impl FileTask<'_> {
    pub fn give_up(&mut self, why: String) {
        let Some(form) = self.form else { return };
        tracing::debug!(
            "{} cannot be edited as {form:?}: {why}",
            self.template.file.path.display()
        );
        self.failures.push((form, why));
        self.form =
            [Form::InPlace, Form::Piped, Form::Enclosed].into_iter().find(|next| *next > form);
    }
}

/// One task for each file that prints an object that should be migrated and is not.
pub fn tasks<'v>(views: &'v [View], first: Form) -> Vec<FileTask<'v>> {
    let mut tasks: BTreeMap<&Path, FileTask> = BTreeMap::new();
    for view in views {
        for sighting in view
            .sightings
            .iter()
            .filter(|sighting| sighting.ignored.is_none() && !sighting.is_converted)
        {
            let Outcome::Migrated(migrated) = &sighting.outcome else { continue };
            let template = &view.before.files[sighting.file].template;
            let new = || FileTask {
                template: template.clone(),
                wanted: Vec::new(),
                form: Some(first),
                failures: Vec::new(),
            };
            tasks
                .entry(&template.file.path)
                .or_insert_with(new)
                .wanted
                .push((view, sighting, migrated));
        }
    }
    tasks.into_values().collect()
}
