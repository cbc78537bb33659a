//! A chart with its templates parsed and its values read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::chart::{Chart, Charts};
use super::effects::{Effects, Mutation};
use super::helper::Helper;
use super::outline::Outline;
use super::trace::{Definitions, Template, trace};
use super::values::{Mention, ValuesFile};
use crate::config::Settings;
use crate::migrate::Context;
use crate::migrate::findings::LEGACY_LIMIT;
use crate::model::{DataPath, Finding, Location, Step};
use crate::repository::{Repository, Topics, UNREADABLE_FILE};
use crate::syntax::gotmpl::{self, NodeKind};
use crate::text::{SourceFile, Span};

pub struct Loaded<'c> {
    pub chart: &'c Chart,
    pub helper: Helper,
    /// Its own, then those of its subcharts and parents, whose named templates it may call.
    templates: Vec<Template>,
    pub defaults: Option<ValuesFile>,
    pub mentions: Vec<Mention>,
    /// Files that could not be read.
    pub findings: Vec<Finding>,
}

/// A file that prints objects.
pub struct Traced<'t> {
    pub template: &'t Template,
    pub outline: Outline,
    pub mutations: Vec<Mutation>,
}

impl<'c> Loaded<'c> {
    pub fn new(cx: &Context, charts: &'c Charts, at: usize) -> Self {
        let chart = &charts.0[at];
        let mut findings = Vec::new();
        let read = |chart: &Chart| {
            let paths = chart
                .templates(cx.repository)
                .into_iter()
                .filter(|path| !path.ends_with("NOTES.txt"));
            Vec::from_iter(paths.map(|path| cx.repository.read(&path)))
        };
        let own = Vec::from_iter(
            read(chart)
                .into_iter()
                .filter_map(|file| file.map_err(|finding| findings.push(*finding)).ok()),
        );
        let helper = Helper::of(chart, &own, cx.repository);
        let is_helper = |file: &Arc<SourceFile>| {
            helper.stored.as_ref().is_some_and(|stored| stored.path == file.path)
        };
        let mut templates = Vec::from_iter(
            own.into_iter()
                .filter(|file| !is_helper(file))
                .filter_map(|file| parse(file).map_err(|finding| findings.push(*finding)).ok()),
        );
        let lineage = charts.lineage(at);
        let enclosing = lineage
            .iter()
            .map(|(chart, _)| *chart)
            .filter(|other| chart.folder.starts_with(&charts.0[*other].folder));
        let relatives = charts.family(at).into_iter().chain(enclosing).filter(|other| *other != at);
        let libraries = relatives
            .flat_map(|other| read(&charts.0[other]))
            .flatten()
            .filter(|file| is_partial(&file.path));
        templates.extend(libraries.filter_map(|file| parse(file).ok()));

        let (mut mentions, mut defaults) = (Vec::new(), None);
        for (holder, key) in lineage {
            for file in values_files(cx, charts, holder) {
                match file {
                    Ok(values) => {
                        mentions.extend(
                            values
                                .mentions(&cx.config.catalog)
                                .into_iter()
                                .filter_map(|mention| below(mention, &key)),
                        );
                        defaults =
                            defaults
                                .or(Some(values)
                                    .filter(|values| *values.file.path == chart.defaults()));
                    }
                    Err(finding) => findings.push(*finding),
                }
            }
        }
        mentions.retain(|mention| {
            !cx.ignores.silences(&LEGACY_LIMIT, &mention.location.path, mention.location.span)
        });
        Self { chart, helper, templates, defaults, mentions, findings }
    }

    pub fn default_values(&self) -> &Value {
        self.defaults.as_ref().map_or(&Value::Null, |values| &values.data)
    }

    pub fn folder(&self) -> PathBuf {
        self.chart.folder.join("templates")
    }

    pub fn own_templates(&self) -> impl Iterator<Item = &Template> {
        let folder = self.folder();
        self.templates.iter().filter(move |template| template.file.path.starts_with(&folder))
    }

    pub fn traced(&self, cx: &Context) -> Vec<Traced<'_>> {
        let mut definitions = Definitions::new();
        for template in &self.templates {
            for node in template.nodes.iter().flat_map(gotmpl::Node::descendants) {
                if let NodeKind::Define { name, body, end } = &node.kind {
                    definitions.entry(name).or_insert((&template.file, body, *end));
                }
            }
        }
        let printed = Vec::from_iter(
            self.own_templates().filter(|template| !is_partial(&template.file.path)),
        );
        let follow =
            |template: &&Template| trace(template, &definitions, &self.helper, &cx.config.catalog);
        let (lines, effects): (Vec<_>, Vec<_>) = printed.iter().map(follow).unzip();
        let traced = |(at, (template, lines))| Traced {
            template,
            outline: Outline::new(lines),
            mutations: Effects::mutations(&effects, at),
        };
        printed.into_iter().zip(lines).enumerate().map(traced).collect()
    }
}

/// Whether the chart, or values that reach it, mention any of `topics`.
pub fn mentions(cx: &Context, charts: &Charts, at: usize, topics: Topics) -> bool {
    let is_near = |chart: usize| {
        let chart = &charts.0[chart];
        let mut files = cx.repository.files_under(&chart.folder).chain(&chart.outside_values);
        files.any(|path| cx.repository.mentions(path, topics))
    };
    charts.lineage(at).into_iter().map(|(chart, _)| chart).chain(charts.family(at)).any(is_near)
}

/// Those of the repository, and for a chart that no other holds, those of `--values`.
pub fn values_files(
    cx: &Context,
    charts: &Charts,
    at: usize,
) -> Vec<Result<ValuesFile, Box<Finding>>> {
    let chart = &charts.0[at];
    let is_nested = chart.parents.iter().any(|(parent, _)| {
        chart.folder.starts_with(&charts.0[*parent].folder)
            && cx.repository.in_scope(&charts.0[*parent].defaults())
    });
    let settings = cx.config.settings(&chart.defaults());
    let given = given_files(cx.repository, &settings).into_iter().filter(|_| !is_nested);
    let mut paths = charts.values_files(at, cx.repository);
    paths.extend(Vec::from_iter(given.filter(|path| !paths.contains(path))));
    paths.iter().map(|path| ValuesFile::parse(cx.repository.read(path)?)).collect()
}

/// The files of `--values`: from the repository's root if they are in it, and else absolute.
pub fn given_files(repository: &Repository, settings: &Settings) -> Vec<Arc<Path>> {
    let resolve = |path: &PathBuf| {
        let absolute =
            path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or(path.clone());
        absolute.strip_prefix(repository.root()).unwrap_or(&absolute).into()
    };
    settings.values.iter().map(resolve).collect()
}

/// The mention as the subchart whose values are at `key` sees it.
fn below(mut mention: Mention, key: &DataPath) -> Option<Mention> {
    if mention.at.starts_with(key) {
        mention.at.0.drain(..key.0.len());
    } else if mention.at.0.first() != Some(&Step::Key("global".into())) {
        return None;
    }
    Some(mention)
}

/// Helm prints nothing of a file whose name starts with `_`.
fn is_partial(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"_"))
}

fn parse(file: Arc<SourceFile>) -> Result<Template, Box<Finding>> {
    match gotmpl::parse(&file.text) {
        Ok(nodes) => Ok(Template { file, nodes }),
        Err(error) => {
            let message = format!("invalid template: {}", error.cause);
            let help =
                "correct it so that `helm lint` passes, or leave the chart out with `--exclude`";
            let finding =
                Finding::new(&UNREADABLE_FILE, Location::new(&file, error.span), message, help);
            Err(Box::new(finding.within(Span::new(0, file.text.len()))))
        }
    }
}
