//! cdk8s programs in TypeScript, and the limits in code that is only reported.
//!
//! `read` finds the objects that a program makes, `rewrite` changes the program, and `helper` is the
//! code that a rewritten program calls where its limits are known only at run time.

mod bundles;
mod foreign;

mod helper;
mod orphans;
mod output;
mod plan;
mod read;
mod review;
mod rewrite;
mod rules;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::OnceLock;

use output::Output;
use read::Project;
pub use rules::RULES;

use super::Source;
use crate::config::Config;
use crate::migrate::Context;
use crate::model::Plan;
use crate::render::Bundle;
use crate::repository::{Format, Repository, Topics};

/// Following a value recurses, to a bounded depth that a small stack would not hold.
const STACK_SIZE: usize = 64 << 20;

struct Cdk8s {
    output: Output,
    project: OnceLock<Option<Project>>,
}

pub(super) fn discover(
    repository: &Repository,
    _: &Config,
    is_taken: &(dyn Fn(&Path) -> bool + Sync),
) -> Box<dyn Source> {
    Box::new(Cdk8s { output: Output::find(repository, is_taken), project: OnceLock::new() })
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
        let mut plan =
            project.map(|project| with_room(|| plan::plan(cx, project))).unwrap_or_default();
        plan.findings.extend(foreign::findings(cx, project));
        plan.findings.extend(self.output.findings(cx));
        plan
    }

    fn bundles(&self, cx: &Context, topics: Topics) -> Vec<Bundle> {
        self.project(cx)
            .map(|project| with_room(|| bundles::bundles(cx, project, topics)))
            .unwrap_or_default()
    }
}

fn with_room<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        thread
            .expect("a thread can be started")
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
