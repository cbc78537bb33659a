//! The templates that a program writes out, and those among them that nothing names any more.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use crate::dra::Generated;
use crate::migrate::claim_rules::{UNUSED_TEMPLATE, unused_template};
use crate::migrate::existing::nearest_template;
use crate::migrate::{AppliedTemplates, Context};
use crate::model::{Change, Data, DataPath, Fix, Migration, Plan};
use crate::render::cdk8s::{Analysis, Construct};
use crate::repository::Topics;
use crate::syntax::typescript::{Editor, Node};

/// By name, or by the stand-in for the name that cdk8s gives. Only those whose spec is wholly known.
#[derive(Default)]
pub(super) struct InlineTemplates<'p>(HashMap<String, Vec<InlineTemplate<'p>>>);

struct InlineTemplate<'p> {
    call: Node<'p>,
    object: Arc<Value>,
    has_own_name: bool,
}

impl<'p> InlineTemplates<'p> {
    pub fn of(analysis: &Analysis<'p>) -> Self {
        let mut all = Self::default();
        let is_template = |construct: &&Construct| {
            construct.tree.get("kind").is_some_and(|it| it.to_value() == "ResourceClaimTemplate")
                && construct.tree.get("spec").is_some_and(|spec| spec.is_constant())
        };
        for construct in analysis.constructs.iter().filter(is_template) {
            let mut object = construct.object(analysis.catalog);
            let (name, has_own_name) = (construct.name_of(&object), !object.name().is_empty());
            DataPath::ROOT.keys("metadata.name").set(&mut object, name.as_str().into());
            let template =
                InlineTemplate { call: construct.call, object: object.into(), has_own_name };
            all.0.entry(name).or_default().push(template);
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn seen_from<'t>(&'t self, workload: Node<'p>) -> TemplatesInReach<'t, 'p> {
        TemplatesInReach { all: self, workload }
    }

    /// Warns of each generated template that nothing names, and with `--prune` removes it.
    pub fn report_unused(&self, cx: &Context, analysis: &Analysis<'p>, plan: &mut Plan) {
        let mut named = HashSet::new();
        for construct in analysis.constructs.iter().filter(|_| !self.is_empty()) {
            named.extend(template_names(&construct.tree.to_value()));
        }
        let unnamed = self.0.iter().filter(|(name, _)| !named.contains(*name));
        let mut unused =
            Vec::from_iter(unnamed.flat_map(|(_, all)| all).filter(|it| it.is_unused(cx)));
        unused.sort_by_key(|it| (&it.call.module.path, it.call.span()));
        // A removal may take an import with it that another fix needs, so it waits for the next run.
        let changes = plan.migrations.iter().flat_map(|migration| &migration.fix.changes);
        let edited: HashSet<Arc<Path>> = changes.map(|change| change.path.clone()).collect();
        for of_file in unused.chunk_by(|a, b| a.call.module.path == b.call.module.path) {
            let module = of_file[0].call.module;
            let path = &module.file.path;
            let is_pruned =
                cx.config.settings(path).prune && !edited.contains(path) && module.error.is_none();
            let findings = of_file.iter().map(|template| {
                let id = template.call.arguments().get(1).and_then(|id| id.string());
                let id = id.filter(|_| !template.has_own_name);
                let name = id.as_deref().unwrap_or(template.object.name());
                unused_template(name, template.call.location(), is_pruned)
                    .within(template.call.statement().span())
            });
            if !is_pruned {
                plan.findings.extend(findings);
                continue;
            }
            let mut editor = Editor::new(module);
            of_file.iter().for_each(|template| editor.discard(template.call.statement()));
            let fix = Fix::from_iter([Change::edit(&module.file, editor.finish())]);
            plan.migrations.push(Migration {
                fix,
                findings: findings.collect(),
                ..Migration::default()
            });
        }
    }
}

/// The templates that the pods of an object name.
pub(super) fn template_names(object: &Value) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    DataPath::walk(object, &mut |_, part| {
        names.extend(part["resourceClaimTemplateName"].as_str().map(str::to_owned))
    });
    names
}

impl InlineTemplate<'_> {
    /// Given that no pod of the program is seen to name it.
    fn is_unused(&self, cx: &Context) -> bool {
        let (statement, path) = (self.call.statement(), &self.call.module.file.path);
        let is_spelt_elsewhere = || {
            let files =
                cx.repository.files_with(Topics::DRA).filter_map(|it| cx.repository.read(it).ok());
            files.map(|file| file.text.matches(self.object.name()).count()).sum::<usize>()
                > statement.text().matches(self.object.name()).count()
        };
        cx.repository.in_scope(path)
            && statement.is("expression_statement")
            && self.call.parent() == Some(statement)
            && Generated::read(&self.object, &cx.config.catalog).is_some_and(|it| it.is_untouched)
            && !(self.has_own_name && is_spelt_elsewhere())
            && !cx.ignores.silences(&UNUSED_TEMPLATE, path, statement.span())
    }
}

pub(super) struct TemplatesInReach<'t, 'p> {
    all: &'t InlineTemplates<'p>,
    workload: Node<'p>,
}

impl AppliedTemplates for TemplatesInReach<'_, '_> {
    /// A template is written beside its workload. Other constructs may have one with the same id.
    fn named(&self, name: &str, namespace: Option<&str>) -> Option<Arc<Value>> {
        let namesakes = self.all.0.get(name)?.iter();
        let beside = namesakes.filter(|it| it.call.function() == self.workload.function());
        let beside = Vec::from_iter(beside.map(|template| template.object.clone()));
        beside.iter().all(|it| it["spec"] == beside[0]["spec"]).then_some(())?;
        nearest_template(beside.into_iter(), namespace)
    }
}
