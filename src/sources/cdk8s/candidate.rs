//! A construct with limits, and one object that stands for all those that it may make.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::Value;

use super::doubts::{is_read_by_helper, label_values, open_gaps};
use super::inline::InlineTemplates;
use crate::catalog::{Catalog, nics};
use crate::config::Settings;
use crate::migrate::findings::OPERATOR_SETTING;
use crate::migrate::{
    self, AppliedTemplates, Blockers, Context, Migrated, Outcome, Subject, hazards,
};
use crate::model::{Data, DataPath, Gap, Refusal, Rule, Unknowns, Workload};
use crate::render::cdk8s::interpreter::ValueTree;
use crate::render::cdk8s::{Analysis, Construct, Limit};
use crate::syntax::typescript::Node;

/// Stands in for a count that the program does not show. It is the smallest that gets a ladder.
const SAMPLE_COUNT: u64 = 2;

/// A construct that has limits to migrate, or claims to refresh.
pub(super) struct Candidate<'a, 'p> {
    pub cx: &'a Context<'a>,
    pub analysis: &'a Analysis<'p>,
    pub construct: &'a Construct<'p>,
    pub settings: Cow<'a, Settings>,
    /// Empty for a refresh.
    pub limits: Vec<Limit<'a, 'p>>,
    /// The limits that `--align-nics` claims together with those.
    pub nics: Vec<Limit<'a, 'p>>,
    /// Without any accelerator limit.
    pub bare: Value,
    /// With one count for each limit.
    pub sample: Value,
    /// The templates whose claims may be resized and refreshed.
    inline: Option<&'a InlineTemplates<'p>>,
    pub namespaces: Vec<String>,
    /// What could hide something from the decision.
    gaps: Vec<(DataPath, Gap)>,
    /// The gaps that are left when the helper reads the object at run time.
    unknowns: Unknowns,
}

impl<'a, 'p> Candidate<'a, 'p> {
    pub fn new(
        cx: &'a Context<'a>,
        analysis: &'a Analysis<'p>,
        construct: &'a Construct<'p>,
        limits: Vec<Limit<'a, 'p>>,
    ) -> Self {
        let (bare, namespaces) =
            (bare_object(construct, analysis.catalog), analysis.namespaces(construct));
        let mut gaps = open_gaps(construct, &bare, analysis.catalog);
        let settings = cx.config.settings(&construct.call.module.file.path);
        let has_class = |name: &str| {
            let row = nics::rows(&cx.config.nics).find(|row| row.resource == name);
            row.is_some_and(|row| row.class.is_some())
        };
        let nics = if settings.align_nics { construct.limits_for(has_class) } else { Vec::new() };
        let mut candidate = Self {
            cx,
            analysis,
            construct,
            settings,
            nics,
            inline: None,
            limits,
            sample: Value::Null,
            bare,
            namespaces,
            gaps: Vec::new(),
            unknowns: Unknowns::default(),
        };
        let mut sample = candidate.with_counts(|limit| candidate.sample_count(limit));
        for nic in candidate.nics.iter().filter(|nic| !nic.count().is_open()) {
            nic.path.set(&mut sample, candidate.sample_count(nic));
        }
        candidate.sample = sample;
        gaps.retain(|(at, _)| !candidate.is_indifferent_to(at));
        candidate.unknowns =
            construct.unknowns(gaps.iter().filter(|(at, _)| !is_read_by_helper(at)).cloned());
        candidate.gaps = gaps;
        candidate
    }

    pub fn among(mut self, inline: &'a InlineTemplates<'p>) -> Self {
        self.inline = Some(inline);
        // cdk8s names a template at run time, but it is known which one is meant.
        let mut gaps = std::mem::take(&mut self.gaps);
        gaps.retain(|(at, _)| {
            at.last_key() != Some("resourceClaimTemplateName")
                || self.inline_template(at.get(&self.bare).text()).is_none()
        });
        Self { gaps, ..self }
    }

    /// The hazards of leaving limits behind were accepted when the workload got its helper.
    pub fn already_migrated(mut self) -> Self {
        let accepted = hazards::RULES.iter().filter(|rule| {
            **rule != &hazards::SHARED_GPUS || self.settings.claims.sharing.is_none()
        });
        let accepted =
            Vec::from_iter(accepted.chain(&[&OPERATOR_SETTING]).map(|rule| rule.id.to_owned()));
        self.settings.to_mut().allow.extend(accepted);
        self
    }

    pub fn inline_template(&self, name: &str) -> Option<Arc<Value>> {
        self.inline?.seen_from(self.construct.call).named(name, self.bare.namespace())
    }

    /// Whether each value that the program gives the node label at `at` leads to the same claims.
    fn is_indifferent_to(&self, at: &DataPath) -> bool {
        let Some(values) = label_values(self.construct, at) else { return false };
        let templates = |value: &Value| {
            let mut object = self.sample.clone();
            at.set(&mut object, value.clone());
            Some(self.verdict(self.decide(&object, Unknowns::NONE)).ok()??.templates)
        };
        let wanted = templates(at.get(&self.sample));
        wanted.is_some() && values.into_iter().all(|value| templates(value) == wanted)
    }

    fn sample_count(&self, limit: &Limit) -> Value {
        let is_twin = |other: &&Limit| {
            other.resource == limit.resource && other.container() == limit.container()
        };
        let twin = self
            .limits
            .iter()
            .chain(&self.nics)
            .find(is_twin)
            .filter(|twin| !(twin.tree.is_constant() && limit.tree.is_constant()));
        // Only one replica of a shared GPU has a claim.
        let stand_in = if self.settings.claims.sharing.is_some() { 1 } else { SAMPLE_COUNT };
        let count =
            twin.unwrap_or(limit).known_counts().into_iter().next().unwrap_or(stand_in.into());
        let stays_boxed =
            limit.tree.get("value").is_some() && !self.construct.class.schema.unboxes(&limit.path);
        if stays_boxed { serde_json::json!({"value": count}) } else { count }
    }

    /// A null count leaves the limit out.
    pub fn with_counts(&self, count: impl Fn(&Limit) -> Value) -> Value {
        let mut object = self.bare.clone();
        for (limit, count) in self
            .limits
            .iter()
            .map(|limit| (limit, count(limit)))
            .filter(|(_, count)| !count.is_null())
        {
            limit.path.set(&mut object, count);
        }
        object
    }

    /// `None` if the object has nothing to migrate after all.
    pub fn migrate(&self, object: &Value) -> Result<Option<Box<Migrated>>, Blockers> {
        self.verdict(self.decide(object, &self.unknowns))
    }

    /// The same, with no regard for the generated claims that the workload has.
    pub fn migrate_afresh(&self, object: &Value) -> Result<Option<Box<Migrated>>, Blockers> {
        self.verdict(migrate::decide(self.cx, self.subject(object, &self.unknowns)))
    }

    /// Of the sample.
    pub fn outcome(&self) -> Outcome {
        self.decide(&self.sample, &self.unknowns)
    }

    /// Whether it can be migrated only through the helper, which reads at run time what is unknown here.
    pub fn needs_helper(&self) -> bool {
        let outcome = || self.decide(&self.sample, &self.construct.unknowns(self.gaps.clone()));
        self.gaps.iter().any(|(at, _)| is_read_by_helper(at))
            && !matches!(outcome(), Outcome::Migrated(_))
    }

    fn subject<'s>(&'s self, object: &'s Value, unknowns: &'s Unknowns) -> Subject<'s> {
        let (file, settings) = (&self.construct.call.module.file.path, &*self.settings);
        Subject { object, file, settings, namespaces: &self.namespaces, salt: None, unknowns }
    }

    fn decide(&self, object: &Value, unknowns: &Unknowns) -> Outcome {
        let subject = self.subject(object, unknowns);
        match self.inline {
            Some(inline) => {
                migrate::replan(self.cx, subject, &inline.seen_from(self.construct.call))
            }
            None => migrate::decide(self.cx, subject),
        }
    }

    fn verdict(&self, outcome: Outcome) -> Result<Option<Box<Migrated>>, Blockers> {
        match outcome {
            Outcome::Migrated(migrated) => Ok(Some(migrated)),
            Outcome::Refused(_, blockers) => Err(blockers),
            Outcome::Untouched(mut problems) => {
                problems.retain(|problem| self.limits.iter().any(|limit| limit.path == problem.at));
                Blockers::of(problems).map_or(Ok(None), Err)
            }
        }
    }

    /// The node at which it is reported: its first limit, unless only the construct is within PATH.
    fn reported_at(&self) -> Node<'p> {
        let Some(first) = self.limits.first() else { return self.construct.call };
        let limit = self.construct.setter(&first.path);
        if self.cx.repository.in_scope(&limit.module.file.path) {
            limit
        } else {
            self.construct.call
        }
    }

    pub fn workload(&self) -> Workload {
        let place = self.reported_at();
        let mut workload = migrate::describe(
            &self.sample,
            place.field("key").unwrap_or(place).location(),
            place.statement().span(),
        );
        if workload.name.is_empty() {
            workload.name = self
                .construct
                .call
                .arguments()
                .get(1)
                .and_then(|id| id.string())
                .unwrap_or_default();
        }
        workload
    }

    /// `None` if ignore comments silence every blocker.
    pub fn refusal(&self, blockers: Blockers) -> Option<Refusal> {
        let heard = blockers.into_iter().filter(|problem| !self.is_silenced(problem.rule));
        let blockers = Blockers::of(heard.collect())?;
        Some(migrate::refusal(self.workload(), blockers, |path| self.construct.locate(path)))
    }

    /// An ignore comment may stand at the construct, at a limit or at a patch.
    pub fn is_silenced(&self, rule: &Rule) -> bool {
        let of_limit = |limit: &Limit<'_, 'p>| {
            [self.analysis.sources(self.construct, limit), limit.tree.setters.clone()].concat()
        };
        let statements =
            self.limits.iter().flat_map(of_limit).chain([self.construct.call]).map(Node::statement);
        // Each comment has to be asked, or it would be reported as unused.
        let silences = |it: Node| self.cx.ignores.silences(rule, &it.module.file.path, it.span());
        statements.fold(false, |is_silenced, it| is_silenced | silences(it))
    }
}

/// A construct's object as it is decided on: without limits, of one kind, and with no stand-in for a name.
pub(super) fn bare_object(construct: &Construct, catalog: &Catalog) -> Value {
    let mut bare = construct.object(catalog);
    if let Some((Value::Object(metadata), given)) =
        bare.get_mut("metadata").zip(construct.tree.get("metadata"))
    {
        let is_unknown = |key: &str| given.get(key).is_some_and(ValueTree::is_stand_in);
        metadata
            .retain(|key, _| !(["name", "namespace"].contains(&key.as_str()) && is_unknown(key)));
    }
    if let Some((api_version, kind)) = construct.representative_kind(catalog) {
        (bare["apiVersion"], bare["kind"]) = (api_version.into(), kind.into());
    }
    bare
}
