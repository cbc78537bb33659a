//! Which budgets a pod may meet, and what they ask of its migration.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::assessment::Assessment;
use super::budget::{Budget, FEW};
use super::clusters::{ClusterMap, Clusters, Overlap};
use super::operators::could_be_any;
use super::pod::AssessedPod;
use super::quota::{Classes, Escape};
use super::rules::{LIMIT_RANGE, QUOTA_ESCAPE, QUOTA_TWIN};
use crate::model::{Change, DataPath, Problem, Severity};

/// By resource.
#[derive(Debug, Default)]
pub(super) struct Budgets(HashMap<String, ByNamespace>);

#[derive(Debug, Default)]
struct ByNamespace {
    all: Cohort,
    /// Those that could be in any namespace.
    anywhere: Cohort,
    named: HashMap<String, Cohort>,
}

/// Budgets that many pods meet together, so that what they ask is worked out once.
#[derive(Debug, Default)]
struct Cohort {
    budgets: Vec<Arc<Budget>>,
    /// By the classes that the options choose, and by the pod's clusters.
    terms: Mutex<BTreeMap<(Classes, Option<Clusters>), Terms>>,
}

#[derive(Clone, Debug, Default)]
struct Terms {
    problems: Vec<Problem>,
    changes: Vec<Change>,
}

impl Budgets {
    pub fn index(budgets: Vec<Budget>) -> Self {
        // Which quota a patch is for is not known, so they all change with it.
        let is_patched =
            budgets.iter().flat_map(|budget| &budget.quota).any(|quota| quota.is_patch());
        let mut index = Self::default();
        for budget in budgets.into_iter().map(Arc::new) {
            let cohorts = index.0.entry(budget.resource.clone()).or_default();
            if could_be_any(&budget.namespaces) || (is_patched && budget.quota.is_some()) {
                cohorts.anywhere.budgets.push(budget.clone());
            } else {
                for namespace in &budget.namespaces {
                    cohorts
                        .named
                        .entry(namespace.clone())
                        .or_default()
                        .budgets
                        .push(budget.clone());
                }
            }
            cohorts.all.budgets.push(budget);
        }
        index
    }

    pub fn assess(&self, pod: &AssessedPod, clusters: &ClusterMap, assessment: &mut Assessment) {
        let mut cohorts = Vec::new();
        for of_resource in pod.devices.iter().filter_map(|device| self.0.get(&device.resource)) {
            if could_be_any(pod.namespaces) {
                cohorts.push(&of_resource.all);
            } else {
                cohorts.push(&of_resource.anywhere);
                cohorts
                    .extend(pod.namespaces.iter().filter_map(|name| of_resource.named.get(name)));
            }
        }
        // A budget that is put in several of the pod's namespaces is in several cohorts.
        let mut seen = HashSet::new();
        for Terms { problems, changes } in
            cohorts.into_iter().map(|cohort| cohort.terms(pod, clusters))
        {
            assessment.changes.extend(changes);
            for problem in problems {
                let place =
                    problem.cause.as_ref().map(|cause| (cause.0.path.clone(), cause.0.span));
                if seen.insert((place, problem.message.clone())) {
                    assessment.raise(problem, pod.settings);
                }
            }
        }
    }
}

impl Cohort {
    fn terms(&self, pod: &AssessedPod, clusters: &ClusterMap) -> Terms {
        let (chosen, own) = (&pod.settings.claims.classes, clusters.of(pod.file));
        let overlap = |budget: &Budget| Overlap::of(own, clusters.of(&budget.location.path));
        let mut known = self.terms.lock().unwrap_or_else(PoisonError::into_inner);
        known
            .entry((chosen.clone(), own.cloned()))
            .or_insert_with(|| self.work_out(chosen, overlap))
            .clone()
    }

    fn work_out(&self, chosen: &Classes, overlap: impl Fn(&Budget) -> Overlap) -> Terms {
        let (mut problems, mut edits, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for budget in self.budgets.iter().filter(|budget| overlap(budget) != Overlap::Apart) {
            let Budget { resource, location, quota, .. } = &**budget;
            let (rule, message, help) = match quota.as_ref().map(|quota| quota.twins(chosen)) {
                None => (
                    &LIMIT_RANGE,
                    format!("a LimitRange would put `{resource}` back beside the claim"),
                    "remove it from the LimitRange".into(),
                ),
                Some(Ok(edit)) if edit.is_empty() => continue,
                Some(Ok(edit)) => {
                    edits.extend(seen.insert(edit.as_ptr()).then_some(edit));
                    let help =
                        "lower the old key as workloads move: on 1.34 the two are separate budgets";
                    (&QUOTA_TWIN, "the quota gains a key that counts claims".into(), help.into())
                }
                Some(Err(Escape { why, help })) => {
                    let message = format!("a claim would escape the quota on `{resource}`, {why}");
                    (&QUOTA_ESCAPE, message, help)
                }
            };
            let problem = Problem::new(rule, DataPath::ROOT, message, help);
            let label = match rule.severity {
                Severity::Error => overlap(budget).qualify("set here"),
                _ => "set here".into(),
            };
            problems.push(problem.caused_by(location, label));
        }
        if edits.len() > FEW {
            edits = vec![edits.iter().flat_map(|edit| edit.iter().cloned()).collect()];
        }
        let in_fix = |edit: Arc<[Change]>| match &edit[..] {
            [only] if only.edits.len() <= FEW => Some(only.clone()),
            _ => Change::sharing(edit),
        };
        Terms {
            problems: if problems.len() > FEW { first_of_each(problems) } else { problems },
            changes: edits.into_iter().filter_map(in_fix).collect(),
        }
    }
}

/// One problem for each message, which says how many it stands for.
fn first_of_each(mut problems: Vec<Problem>) -> Vec<Problem> {
    let mut others: HashMap<_, usize> = HashMap::new();
    problems.retain(|problem| {
        *others.entry(problem.message.clone()).and_modify(|count| *count += 1).or_default() == 0
    });
    for Problem { message, cause, .. } in &mut problems {
        if let (Some(cause), count @ 1..) = (cause, others[message]) {
            cause.1 = format!("{}, and in {count} more", cause.1).into();
        }
    }
    problems
}
