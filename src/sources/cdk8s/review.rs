//! Decides whether a site can be migrated, by migrating a sample of its objects as data.

use serde_json::Value;

use super::read::{Analysis, Limit, Site};
use super::rules::{NULL_LIMIT, OLD_IMPORTS, UNTRACEABLE_LIMIT};
use crate::migrate::Context;
use crate::migrate::existing::classes;
use crate::migrate::findings::{EMBEDDED_LIMIT, MIXED_ALLOCATION};
use crate::migrate::{self, Migrated, Outcome, Subject};
use crate::model::{Count, Data, DataPath, Finding, Problem, UNKNOWN, Unknowns, Workload};
use crate::repository::UNREADABLE_FILE;
use crate::syntax::typescript::{Env, Node, Val};

/// Stands in for a count that the program does not show. It is the smallest that gets a ladder.
const SAMPLE_COUNT: u64 = 2;

/// A site that has limits to migrate.
pub(super) struct Case<'a, 'p> {
    pub cx: &'a Context<'a>,
    pub analysis: &'a Analysis<'p>,
    pub site: &'a Site<'p>,
    /// Never empty.
    pub limits: Vec<Limit<'a, 'p>>,
    /// Without any accelerator limit.
    pub bare: Value,
    /// With one count for each limit.
    pub sample: Value,
    namespaces: Vec<String>,
}

impl<'a, 'p> Case<'a, 'p> {
    pub fn new(
        cx: &'a Context<'a>,
        analysis: &'a Analysis<'p>,
        site: &'a Site<'p>,
        limits: Vec<Limit<'a, 'p>>,
    ) -> Self {
        let mut bare = site.object(analysis.catalog);
        if let Some(metadata) = bare.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, value| {
                !["name", "namespace"].contains(&key.as_str()) || !value.text().contains(UNKNOWN)
            });
        }
        if let Some((api_version, kind)) = site.representative_kind(analysis.catalog) {
            (bare["apiVersion"], bare["kind"]) = (api_version.into(), kind.into());
        }
        let namespaces = namespaces(analysis, site);
        let mut case = Self { cx, analysis, site, limits, sample: Value::Null, bare, namespaces };
        case.sample = case.with_counts(|limit| case.sample_count(limit));
        case
    }

    fn sample_count(&self, limit: &Limit) -> Value {
        let is_twin = |other: &&Limit| {
            other.resource == limit.resource && other.container() == limit.container()
        };
        let twin = self
            .limits
            .iter()
            .find(is_twin)
            .filter(|twin| !(twin.shape.is_constant() && limit.shape.is_constant()));
        let count =
            twin.unwrap_or(limit).known_counts().into_iter().next().unwrap_or(SAMPLE_COUNT.into());
        let stays_boxed =
            limit.shape.get("value").is_some() && !self.site.class.schema.unboxes(&limit.path);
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
    pub fn migrate(&self, object: &Value) -> Result<Option<Box<Migrated>>, Problem> {
        let file = &self.site.call.module.file.path;
        let subject = Subject {
            object,
            file,
            settings: &self.cx.config.settings(file),
            namespaces: &self.namespaces,
            salt: None,
            unknowns: Unknowns::NONE,
        };
        match migrate::decide(self.cx, subject) {
            Outcome::Migrated(migrated) => Ok(Some(migrated)),
            Outcome::Refused(_, problem) => Err(problem.first().clone()),
            Outcome::Untouched(problems) => problems
                .into_iter()
                .find(|problem| self.limits.iter().any(|limit| limit.path == problem.at))
                .map_or(Ok(None), Err),
        }
    }

    pub fn review(&self) -> Result<Option<Box<Migrated>>, Box<Finding>> {
        if let Some(error) = &self.site.call.module.error {
            let place = crate::model::Location::new(&self.site.call.module.file, error.span);
            let problem = Problem::new(
                &UNREADABLE_FILE,
                DataPath::ROOT,
                "this file cannot be parsed, so it is not edited",
                "correct the syntax, or write it more plainly",
            );
            return Err(self.refusal(problem.caused_by(&place, error.cause)).into());
        }
        self.checked().map_err(|problem| self.refusal(problem).into())
    }

    fn checked(&self) -> Result<Option<Box<Migrated>>, Problem> {
        if let Some(key) = ["kind", "apiVersion"]
            .into_iter()
            .find(|key| self.sample[key].as_str().is_none_or(|text| text.contains(UNKNOWN)))
        {
            let message = format!("the `{key}` of this object is known only at run time");
            return Err(Problem::new(
                &UNTRACEABLE_LIMIT,
                DataPath::ROOT.key(key),
                message,
                "give each kind a `new ApiObject` of its own",
            ));
        }
        let Some(mut migrated) = self.migrate(&self.sample)? else { return Ok(None) };
        self.check_boxes()?;
        self.check_other_counts()?;
        self.check_schema(&migrated)?;
        self.check_existing_claims(&migrated)?;
        // These are reported where the text is written.
        migrated.problems.retain(|problem| *problem.rule != EMBEDDED_LIMIT);
        for demand in &mut migrated.demands {
            if self
                .limits
                .iter()
                .any(|limit| limit.resource == demand.resource && !limit.count().is_constant())
            {
                demand.count = Count::Placeholder(UNKNOWN.into());
            }
        }
        Ok(Some(migrated))
    }

    fn check_boxes(&self) -> Result<(), Problem> {
        let is_patched = |limit: &Limit<'_, 'p>| {
            self.analysis
                .sources(self.site, limit)
                .iter()
                .any(|source| source.method_call().is_some())
        };
        let is_bare = |limit: &&Limit<'_, 'p>| {
            limit.shape.get("value").is_none()
                && (!limit.known_counts().is_empty() || limit.shape.is_open() && is_patched(limit))
        };
        let Some(limit) = self
            .limits
            .iter()
            .filter(is_bare)
            .find(|limit| self.site.class.schema.unboxes(&limit.path))
        else {
            return Ok(());
        };
        let message = format!(
            "unless this count is a `Quantity`, it synthesizes as `{}: null` and asks for no device",
            limit.resource
        );
        Err(Problem::new(
            &NULL_LIMIT,
            limit.path.clone(),
            message,
            "write it as `{ value: count }`, and run gpu2dra again",
        ))
    }

    /// Each count that a caller or a loop gives must work, not only the sample's.
    fn check_other_counts(&self) -> Result<(), Problem> {
        let mut counts: Vec<(String, Value)> = Vec::new();
        for limit in self.limits.iter().filter(|limit| !limit.shape.is_constant()) {
            let new: Vec<_> = limit
                .known_counts()
                .into_iter()
                .map(|count| (limit.resource.clone(), count))
                .filter(|it| !counts.contains(it))
                .collect();
            counts.extend(new);
        }
        counts.into_iter().try_for_each(|(resource, count)| {
            self.migrate(&self.with_counts(|limit| {
                if limit.resource == resource { count.clone() } else { Value::Null }
            }))
            .map(drop)
        })
    }

    fn check_schema(&self, migrated: &Migrated) -> Result<(), Problem> {
        let schema = &self.site.class.schema;
        let mut drops_any = false;
        DataPath::walk(&migrated.object, &mut |path, value| {
            drops_any = drops_any
                || (value.is_string() && path.get(&self.sample).is_null() && !schema.keeps(path));
        });
        if !drops_any {
            return Ok(());
        }
        let (culprit, help) =
            schema.update(self.cx.config.settings(&self.site.call.module.file.path).claims.version);
        let problem = Problem::new(
            &OLD_IMPORTS,
            DataPath::ROOT,
            format!("{culprit} would drop the claim without an error"),
            help,
        );
        Err(problem.caused_by(
            &self.site.call.callee().unwrap_or(self.site.call).location(),
            "too old to know claims",
        ))
    }

    /// The shared check knows only the templates that are written in YAML.
    fn check_existing_claims(&self, migrated: &Migrated) -> Result<(), Problem> {
        let wanted: Vec<&str> = migrated.templates.iter().flat_map(classes).collect();
        for limit in &self.limits {
            let entries = limit.pod().get(&self.bare)["resourceClaims"].items();
            let names: Vec<&str> = entries
                .iter()
                .flat_map(|entry| {
                    ["resourceClaimTemplateName", "resourceClaimName"].map(|key| entry[key].text())
                })
                .collect();
            let is_rival = |other: &Site| {
                let object = other.object(self.analysis.catalog);
                names.contains(&other.name_of(&object).as_str())
                    && classes(&object).iter().any(|class| wanted.contains(class))
            };
            if !names.is_empty() && self.analysis.sites.iter().any(is_rival) {
                let message = format!(
                    "the pod has a limit for `{}` and also claims such devices",
                    limit.resource
                );
                return Err(Problem::new(
                    &MIXED_ALLOCATION,
                    limit.path.clone(),
                    message,
                    "remove the limit, or the claim",
                ));
            }
        }
        Ok(())
    }

    /// The node at which it is reported: its first limit, unless only the site is within PATH.
    fn place(&self) -> Node<'p> {
        let limit = self.site.setter(&self.limits[0].path);
        if self.cx.repository.in_scope(&limit.module.file.path) { limit } else { self.site.call }
    }

    pub fn workload(&self) -> Workload {
        let place = self.place();
        let mut workload = migrate::describe(
            &self.sample,
            place.field("key").unwrap_or(place).location(),
            place.statement().span(),
        );
        if workload.name.is_empty() {
            workload.name =
                self.site.call.arguments().get(1).and_then(|id| id.string()).unwrap_or_default();
        }
        workload
    }

    pub fn refusal(&self, mut problem: Problem) -> Finding {
        problem.message = problem.message.replace(UNKNOWN, "…").into();
        migrate::blocker(&self.workload(), problem, |path| self.site.locate(path))
    }

    /// An ignore comment may stand at the site, at a limit or at a patch.
    pub fn is_silenced(&self, rule: &crate::model::Rule) -> bool {
        let of_limit = |limit: &Limit<'_, 'p>| {
            [self.analysis.sources(self.site, limit), limit.shape.setters.clone()].concat()
        };
        let statements =
            self.limits.iter().flat_map(of_limit).chain([self.site.call]).map(Node::statement);
        statements
            .filter(|it| self.cx.ignores.silences(rule, &it.module.file.path, it.span()))
            .count()
            > 0
    }
}

/// Its own, or else its chart's. Empty if that could be any.
pub(super) fn namespaces<'p>(analysis: &Analysis<'p>, site: &Site<'p>) -> Vec<String> {
    let eval = &analysis.eval;
    let env = &Env::default();
    let of_chart = |scope: Val<'p>| {
        let is_chart = |call: &Node<'p>| matches!(&eval.callees(*call)[..], [Val::External(class)] if class.is("cdk8s", "Chart"));
        let call = match scope {
            Val::Made(_, call, _) => Some(call),
            Val::Instance(class) => class.constructor().and_then(|it| {
                it.descendants().find(|call| call.callee().is_some_and(|callee| callee.is("super")))
            }),
            _ => None,
        };
        call.filter(is_chart).map_or(vec![Val::Unknown], |call| {
            eval.member(&eval.argument(call, 2, env), "namespace")
        })
    };
    let mut values =
        eval.member(&eval.member(&eval.argument(site.call, 2, env), "metadata"), "namespace");
    if values.iter().all(|value| !value.is_present()) {
        values = eval
            .argument(site.call, 0, env)
            .into_iter()
            .filter(|scope| *scope != Val::Varies)
            .flat_map(of_chart)
            .collect();
    }
    let names = values
        .iter()
        .filter(|value| **value != Val::Varies)
        .map(|value| Some(value.spelling()).filter(|name| !name.contains(UNKNOWN)));
    names.collect::<Option<_>>().unwrap_or_default()
}
