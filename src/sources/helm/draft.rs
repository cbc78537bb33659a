//! One candidate for a chart's new files: each file in the form that is being tried for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use super::deployment::Deployed;
use super::edit::written::{self, WrittenPods};
use super::edit::{InPlace, Misfit, convert};
use super::helper::{self, Coverage, Feature, Naming, Stored, USUAL};
use super::source::{Calls, Outline};
use super::survey::{Sighting, View};
use crate::config::Settings;
use crate::dra::Role;
use crate::migrate::{self, Context, Migrated, Outcome};
use crate::model::Data;
use crate::render::helm::{Printed, Template};
use crate::text::{self, Edit, SourceFile, Span};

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

pub struct Draft {
    /// The templates that change, and the helper.
    pub files: Vec<Arc<SourceFile>>,
}

pub struct Drafter<'d> {
    pub cx: &'d Context<'d>,
    pub deployed: &'d Deployed,
    pub settings: &'d Settings,
    pub stored: Option<&'d Stored>,
    /// A helper in an earlier format, whose place the new one takes.
    pub inherited: Option<&'d Stored>,
    /// What the helper covers whichever files are edited.
    pub baseline: Coverage,
}

/// The files that cannot take their form, and why.
pub type Misfits = Vec<(Arc<Path>, Misfit)>;

impl Drafter<'_> {
    pub fn draft(&self, tasks: &[FileTask]) -> Result<Draft, Misfits> {
        let (chart, catalog) = (&self.deployed.chart, &self.cx.config.catalog);
        let replaced = self.stored.or(self.inherited).map(|helper| &*helper.file);
        let is_taken = |path: &Path| {
            self.cx.repository.exists(path) && replaced.is_none_or(|file| *file.path != *path)
        };
        let fresh = |distinction: Option<&str>| {
            let naming = Naming::fresh(chart, &is_taken, distinction);
            Naming {
                path: replaced.map_or(naming.path.clone(), |file| file.path.clone()),
                ..naming
            }
        };
        let mut naming = self.stored.map_or_else(|| fresh(None), Naming::of_stored);
        let (mut files, coverage) = self.edit(tasks, &naming)?;
        let neighbour = replaced.or(tasks.first().map(|task| &*task.template.file));
        let generate = |naming: &Naming, coverage: &Coverage, settings: &Settings| {
            helper::generate(naming, coverage, settings, catalog, neighbour)
        };

        let usual = Coverage {
            accelerators: [USUAL.to_owned()].into(),
            allowed: coverage.allowed.clone(),
            ..Coverage::default()
        };
        let own = generate(&naming, &coverage, self.settings);
        let is_usual = || own.text == generate(&naming, &usual, &Settings::default()).text;
        if self.stored.is_none() && (self.deployed.has_namesake || !is_usual()) {
            let folder = self
                .deployed
                .has_namesake
                .then(|| chart.folder.to_string_lossy().replace('\\', "/"));
            let texts = files
                .iter()
                .map(|file| file.text.as_str())
                .chain([own.text.as_str()])
                .chain(folder.as_deref());
            naming = fresh(Some(&String::from_iter(texts).replace('\r', "")));
            files = self.edit(tasks, &naming)?.0;
        }
        if !self.stored.is_some_and(|stored| stored.is_edited) {
            files.push(Arc::new(generate(&naming, &coverage, self.settings)));
        }
        Ok(Draft { files })
    }

    fn edit(
        &self,
        tasks: &[FileTask],
        naming: &Naming,
    ) -> Result<(Vec<Arc<SourceFile>>, Coverage), Misfits> {
        let catalog = &self.cx.config.catalog;
        let mut coverage = self.baseline.clone();
        let demands = tasks
            .iter()
            .filter(|task| task.form.is_some())
            .flat_map(|task| &task.wanted)
            .flat_map(|(_, _, migrated)| &migrated.demands);
        coverage.accelerators.extend(
            demands
                .filter_map(|demand| Some(catalog.device(&demand.resource)?.row.resource.clone())),
        );

        let (mut edits, mut misfits) =
            (BTreeMap::<Arc<Path>, (Arc<Template>, Vec<Edit>)>::new(), Misfits::new());
        let mut record = |template: &Arc<Template>,
                          result: Result<Vec<Edit>, Misfit>,
                          askers: &[Arc<Path>]| match result {
            Ok(new) => edits
                .entry(template.file.path.clone())
                .or_insert_with(|| (template.clone(), Vec::new()))
                .1
                .extend(new),
            Err(why) => misfits.extend(askers.iter().map(|path| (path.clone(), why))),
        };
        let (mut pods, mut askers) =
            (WrittenPods::new(), BTreeMap::<Arc<Path>, Vec<Arc<Path>>>::new());
        for task in tasks {
            let (file, own) = (&task.template.file, [task.template.file.path.clone()]);
            let is_converted = file.text.contains(&naming.quoted("convert"));
            match task.form {
                None => {}
                Some(Form::AsItIs) if is_converted => self.cover_for_converter(task, &mut coverage),
                Some(Form::AsItIs) => {}
                Some(_) if is_converted => {
                    record(&task.template, Err("it is piped through the converter already"), &own)
                }
                Some(Form::Piped | Form::Enclosed)
                    if file.text.contains(&naming.quoted("claim")) =>
                {
                    record(&task.template, Err("it has claims in the usual form already"), &own);
                }
                Some(Form::InPlace) => match self.written_pods(task, &mut pods) {
                    Ok(paths) => paths
                        .into_iter()
                        .for_each(|path| askers.entry(path).or_default().push(file.path.clone())),
                    Err(why) => record(&task.template, Err(why), &own),
                },
                Some(form) => {
                    self.cover_for_converter(task, &mut coverage);
                    record(&task.template, self.converted(task, form, naming), &own);
                }
            }
        }

        let calls = if pods.is_empty() {
            Calls::default()
        } else {
            Calls::of(super::witness::templates(&self.deployed.chart))
        };
        for (path, askers) in &askers {
            let own = Vec::from_iter(
                pods.range((path.clone(), 0)..(path.clone(), usize::MAX))
                    .map(|((_, spec), pod)| (*spec, pod)),
            );
            let template = &own[0].1.template;
            let outline = Outline::new(&template.file.text, &template.nodes);
            record(
                template,
                InPlace { calls: &calls, naming, catalog }.edit(&outline, &own, &mut coverage),
                askers,
            );
        }

        let mut files = Vec::new();
        for (path, (template, edits)) in edits {
            match text::apply(&template.file.text, &edits) {
                Some(text) => files.push(Arc::new(template.file.with_text(text))),
                None => misfits.extend(
                    askers
                        .get(&path)
                        .unwrap_or(&vec![path.clone()])
                        .iter()
                        .map(|path| (path.clone(), "two edits overlap")),
                ),
            }
        }
        if misfits.is_empty() { Ok((files, coverage)) } else { Err(misfits) }
    }

    /// Adds the task's pods, and gives the files that they are written in.
    fn written_pods(
        &self,
        task: &FileTask,
        pods: &mut WrittenPods,
    ) -> Result<BTreeSet<Arc<Path>>, Misfit> {
        if !self.settings.node_selector.is_empty() {
            return Err("`--node-selector` must be merged into the pod's own");
        }
        let gather = |pods: &mut WrittenPods| {
            task.wanted.iter().try_for_each(|(view, sighting, migrated)| {
                let locator = view.locator(sighting, self.cx);
                written::gather(
                    pods,
                    locator.printed,
                    locator.object,
                    migrated,
                    &self.cx.config.catalog,
                )
            })
        };
        let mut own = WrittenPods::new();
        gather(&mut own).ok_or("its pods are not written as plain pod specs in one template")?;
        if !own.keys().all(|(path, _)| {
            self.deployed.chart.templates.iter().any(|template| template.file.path == *path)
        }) {
            return Err("its pods come from another chart");
        }
        gather(pods);
        Ok(own.into_keys().map(|(path, _)| path).collect())
    }

    fn converted(&self, task: &FileTask, form: Form, naming: &Naming) -> Result<Vec<Edit>, Misfit> {
        let (file, chart) = (&task.template.file, &self.deployed.chart);
        let outline = Outline::new(&file.text, &task.template.nodes);
        if form == Form::Piped {
            let printers = task.wanted.iter().map(|(view, sighting, _)| {
                let locator = view.locator(sighting, self.cx);
                printing_action(locator.printed, locator.object.document)
            });
            return convert::pipe(
                &outline,
                &printers.collect::<Option<_>>().ok_or("no one action prints its objects")?,
                naming,
            );
        }
        let name = file
            .path
            .strip_prefix(chart.folder.join("templates"))
            .unwrap_or(&file.path)
            .to_string_lossy()
            .replace('\\', "/");
        let is_included =
            chart.templates.iter().any(|other| other.file.text.contains(&format!("/{name}\"")));
        convert::enclose(&outline, &name, is_included, naming)
    }

    fn cover_for_converter(&self, task: &FileTask, coverage: &mut Coverage) {
        let catalog = &self.cx.config.catalog;
        coverage.features.extend([Feature::NodeName, Feature::SchedulerName, Feature::Plain]);
        for (view, sighting, migrated) in &task.wanted {
            let object = view.locator(sighting, self.cx).object;
            let (value, sites) = (&object.value, migrate::sites(&object.value, catalog));
            for holder in sites.iter().map(|site| site.holder.get(value)).chain([value]) {
                // A library chart lets values choose among these.
                let kinds = if holder["apiVersion"] == "apps/v1" {
                    vec!["Deployment", "StatefulSet", "DaemonSet"]
                } else {
                    vec![holder["kind"].text()]
                };
                coverage.kinds.extend(
                    kinds
                        .into_iter()
                        .map(|kind| (holder["apiVersion"].text().to_owned(), kind.to_owned())),
                );
            }
            let limits = migrate::limits_in(value, catalog);
            let mut inits = sites
                .iter()
                .flat_map(|site| &site.containers)
                .filter(|container| container.role == Role::Init);
            let features = [
                (
                    Feature::InitContainers,
                    self.settings.all_charts
                        || inits.any(|init| limits.iter().any(|limit| limit.starts_with(&init.at))),
                ),
                (
                    Feature::Hooks,
                    written::is_hook(migrated) || matches!(value["kind"].text(), "Job" | "Pod"),
                ),
                (Feature::Lists, !object.prefix.0.is_empty()),
            ];
            coverage.features.extend(
                features
                    .into_iter()
                    .filter(|(_, is_needed)| *is_needed)
                    .map(|(feature, _)| feature),
            );
        }
    }
}

/// The action of the file that printed all of a document.
fn printing_action(printed: &Printed, document: Span) -> Option<Span> {
    let is_content = |piece: &&crate::render::helm::Piece| {
        let shared =
            Span::new(piece.span.start.max(document.start), piece.span.end.min(document.end));
        shared.start < shared.end
            && shared
                .of(&printed.text)
                .lines()
                .any(|line| !line.trim().is_empty() && !line.starts_with(['#', '-']))
    };
    let outermost = |piece: &crate::render::helm::Piece| {
        std::iter::successors(Some(&piece.trail), |trail| trail.caller.as_ref())
            .last()
            .filter(|trail| !trail.is_text)
            .map(|trail| trail.node)
    };
    let actions: BTreeSet<Span> =
        printed.pieces.iter().filter(is_content).map(outermost).collect::<Option<_>>()?;
    actions.first().copied().filter(|_| actions.len() == 1)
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
