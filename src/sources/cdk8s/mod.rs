//! cdk8s programs in TypeScript, and the limits in code that is only reported.
//!
//! `render::cdk8s` finds the objects that a program makes. Here `candidate` has each decided, `rewrite`
//! changes the program, and `helper` is the code that it calls for claims that are not written out.

mod attempt;
mod bundles;
mod called_helper;
mod candidate;
mod checks;
mod dead_ends;
mod deployed_claims;
mod doubts;
mod draft;
mod foreign;
mod helper;
mod inline;
mod late_changes;
mod listed_objects;
mod names;
mod orphans;
mod output;
mod placement;
mod plan;
mod rewrite;
mod rules;
#[cfg(test)]
mod tests;
mod upkeep;

pub use rules::{OUTDATED_HELPER, RULES};

use std::path::Path;
use std::sync::OnceLock;

use super::Source;
use crate::config::Config;
use crate::migrate::Context;
use crate::model::Plan;
use crate::render::cdk8s::{Project, analyse};
use crate::render::{Bundle, Object};
use crate::repository::{Format, Repository, Topics};
use helper::StoredHelper;
use output::Output;

/// Following a value recurses, to a bounded depth that a small stack would not hold.
const STACK_SIZE: usize = 64 << 20;

struct Cdk8s {
    output: Output,
    project: OnceLock<Option<Project>>,
    /// Kept from the analysis that made the plan, so that the rules need no second one.
    bundles: OnceLock<Vec<Bundle>>,
}

pub(super) fn discover(
    repository: &Repository,
    _: &Config,
    is_taken: &(dyn Fn(&Path) -> bool + Sync),
) -> Box<dyn Source> {
    Box::new(Cdk8s {
        output: Output::find(repository, is_taken),
        project: OnceLock::new(),
        bundles: OnceLock::new(),
    })
}

impl Cdk8s {
    fn project(&self, cx: &Context) -> Option<&Project> {
        self.project.get_or_init(|| Project::load(cx.repository)).as_ref()
    }
}

impl Source for Cdk8s {
    fn owns(&self, path: &Path) -> bool {
        self.output.has(path) || matches!(Format::of(path), Format::TypeScript | Format::Program)
    }

    fn plan(&self, cx: &Context) -> Plan {
        let project = self.project(cx);
        let plan_of = |project| {
            let analysis = analyse(project, &cx.config.catalog);
            let stored = StoredHelper::all_in(project, &cx.config.catalog);
            self.bundles.get_or_init(|| bundles::bundles(cx, &analysis, &stored));
            plan::plan(cx, &analysis, &stored, &self.output)
        };
        let mut plan =
            project.map(|project| with_large_stack(|| plan_of(project))).unwrap_or_default();
        plan.findings.extend(foreign::findings(cx, project));
        plan.findings.extend(self.output.findings(cx));
        plan
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        let render = |project| {
            let stored = StoredHelper::all_in(project, &cx.config.catalog);
            with_large_stack(|| {
                bundles::bundles(cx, &analyse(project, &cx.config.catalog), &stored)
            })
        };
        let all = self.bundles.get_or_init(|| self.project(cx).map(render).unwrap_or_default());
        let is_wanted =
            |object: &&Object| cx.repository.topics_in(&object.value.to_string()).any_of(topics);
        let narrowed = all.iter().map(|bundle| Bundle {
            path: bundle.path.clone(),
            objects: bundle.objects.iter().filter(is_wanted).cloned().collect(),
        });
        narrowed.filter(|bundle| !bundle.objects.is_empty()).collect()
    }
}

fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        thread
            .expect("a thread can be started")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
