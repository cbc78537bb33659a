//! The sets of values of a release, strongest first, and which subcharts they turn on.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::dra::KubeVersion;
use crate::model::{DataPath, Location, Step};
use crate::render::helm::chart::{Index, Requirement, Values};

#[derive(Clone)]
pub struct Release {
    pub name: String,
    pub namespace: String,
    pub kube_version: KubeVersion,
    /// Later ones win, as with several `--values`.
    pub values: Vec<Arc<Values>>,
    /// Render only the templates of the chart with this folder, not those of its parents or
    /// subcharts. Named templates of the whole tree stay callable.
    pub only: Option<PathBuf>,
}

/// Answers questions about single values without merging all of them.
pub struct Layers {
    pub index: Arc<Index>,
    pub given: Vec<Arc<Values>>,
    enabled: Vec<OnceLock<bool>>,
}

impl Layers {
    pub fn new(index: Arc<Index>, given: Vec<Arc<Values>>) -> Self {
        Self { enabled: vec![OnceLock::new(); index.members.len()], index, given }
    }

    pub fn locate(&self, at: &DataPath) -> Option<Location> {
        let (values, at, _) = self.find(&at.0)?;
        values.locate(&DataPath(at.to_vec()))
    }

    /// The strongest set that has this path of the root's values, the path there, and the value.
    fn find<'p>(&self, path: &'p [Step]) -> Option<(&Values, &'p [Step], &Value)> {
        let mut charts = vec![0];
        while let Some(Step::Key(key)) = path.get(charts.len() - 1)
            && let Some(child) =
                self.index.members[charts[charts.len() - 1]].children.get(key.as_str())
        {
            charts.push(*child);
        }
        let written_from = |start: usize, depth: usize| {
            let given = self.given.iter().rev().filter(move |_| depth == 0);
            given
                .chain(&self.index.members[charts[depth]].chart.defaults)
                .map(move |values| (values, &path[start..]))
        };
        // A subchart's `global` is first of all the root's.
        let own = charts.len() - 1;
        let is_global = own > 0 && matches!(path.get(own), Some(Step::Key(key)) if key == "global");
        let inherited = (0..own).filter(|_| is_global).flat_map(|depth| written_from(own, depth));
        let direct = (0..=own).flat_map(|depth| written_from(depth, depth));
        inherited.chain(direct).find_map(|(values, at)| {
            let found = at.iter().try_fold(&values.data, |data, step| match step {
                Step::Key(key) => data.get(key.as_str()),
                Step::Index(index) => data.get(index),
            });
            Some((&**values, at, found?))
        })
    }

    pub fn is_enabled(&self, member: usize) -> bool {
        *self.enabled[member].get_or_init(|| {
            let member = &self.index.members[member];
            member.parent.is_none_or(|parent| {
                self.is_enabled(parent) && self.wants(parent, &member.requirement)
            })
        })
    }

    /// The first condition that is set decides, and else the tags do.
    pub fn wants(&self, parent: usize, dependency: &Requirement) -> bool {
        let scope = &self.index.members[parent].scope;
        let flag = |at: DataPath| self.find(&at.0)?.2.as_bool();
        dependency.conditions().iter().find_map(|at| flag(scope.join(at))).unwrap_or_else(|| {
            let tag = |name| {
                let at = DataPath::ROOT.key("tags").key(name);
                let own =
                    || at.get(&self.index.members[parent].chart.defaults.as_ref()?.data).as_bool();
                flag(at.clone()).or_else(own)
            };
            dependency.tags().filter_map(tag).max().unwrap_or(true)
        })
    }
}
