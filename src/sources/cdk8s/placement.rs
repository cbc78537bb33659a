//! Checks of a construct whose pods may be placed differently, although they are decided on as one.

use serde_json::Value;

use super::candidate::Candidate;
use crate::catalog::sharing::SHARING;
use crate::dra::Sharing;
use crate::migrate::Migrated;
use crate::migrate::findings::{SHARED_CLAIM, UNKNOWN_VALUE, UNSUPPORTED_OPTION};
use crate::model::{DataPath, Problem};
use crate::render::cdk8s::interpreter::TreeKind;
use crate::render::cdk8s::{Limit, remove_key};

impl Candidate<'_, '_> {
    /// Pods that share a claim must select the same node. `migrate::sharing` compares different
    /// workloads, but sees all the pods of one construct as one.
    pub fn check_shared_node(&self, migrated: &Migrated) -> Result<(), Problem> {
        let is_disputed = |label: &DataPath| match self.construct.tree.at(label).map(|it| &it.kind)
        {
            Some(TreeKind::Scalar(values)) => values.iter().any(|value| *value != values[0]),
            _ => false,
        };
        let shared = migrated.problems.iter().filter(|it| it.rule == &SHARED_CLAIM);
        let pods = shared.filter_map(|it| self.limits.iter().find(|limit| limit.path == it.at));
        let mut labels = pods.flat_map(|limit| limit.pod().expand(&self.bare, "nodeSelector.*"));
        labels.find(is_disputed).map_or(Ok(()), |label| {
            let message = format!(
                "a shared claim is on one node, and the pods made here select different values of `{}`",
                label.last_key().unwrap_or_default()
            );
            let help = "give each value a construct of its own, or choose another `--sharing`";
            Err(Problem::new(&UNSUPPORTED_OPTION, label, message, help))
        })
    }

    /// The sample has what any caller sets. A claim that follows from it would be wrong for the others.
    pub fn check_optional_placement(&self, migrated: &Migrated) -> Result<(), Problem> {
        let specs = |migrated: &Migrated| {
            Vec::from_iter(migrated.templates.iter().map(|template| template["spec"].clone()))
        };
        let shapes_claims = |at: &DataPath| {
            let mut without = self.sample.clone();
            remove_key(&mut without, at);
            !matches!(self.migrate(&without), Ok(Some(other)) if specs(&other) == specs(migrated))
        };
        let mut optional = self.placement();
        optional.retain(|at| self.analysis.may_lack(self.construct, at));
        optional.into_iter().find(shapes_claims).map_or(Ok(()), |at| {
            let message = format!(
                "`{}` shapes the claim, and only some of the pods made here may have it",
                at.last_key().unwrap_or_default()
            );
            let help = "set it for all of them, or give each case a construct of its own";
            Err(Problem::new(&UNKNOWN_VALUE, at, message, help))
        })
    }

    /// Whether one of its pods may get no claim, and so still needs its node labels.
    pub fn may_ask_for_nothing(&self) -> bool {
        let is_never_zero = |limit: &Limit| match &limit.count().kind {
            TreeKind::Scalar(values) => {
                limit.known_counts().len() == values.len()
                    && !self.analysis.may_lack(self.construct, &limit.path)
            }
            _ => false,
        };
        let counts = || self.limits.iter().filter(|it| !SHARING.hami.is_meter(&it.resource));
        counts().any(|limit| !counts().any(|it| it.pod() == limit.pod() && is_never_zero(it)))
    }

    /// The parts of its pods from which the options may read a slice, a share, a machine or a selector.
    fn placement(&self) -> Vec<DataPath> {
        let sharing = self.settings.claims.sharing;
        if sharing.is_none() && self.nics.is_empty() && !self.settings.lift_node_selectors {
            return Vec::new();
        }
        let mut pods =
            Vec::from_iter(self.limits.iter().filter(|it| it.is_in_pod()).map(Limit::pod));
        pods.sort();
        pods.dedup();
        let mut parts = Vec::new();
        for pod in pods {
            parts.extend(pod.expand(&self.bare, "nodeSelector.*"));
            parts.push(pod.keys("affinity.nodeAffinity"));
            if sharing == Some(Sharing::Shares) {
                let annotations = pod.parent().keys("metadata.annotations");
                parts.extend(SHARING.hami.filters.iter().map(|it| annotations.key(&it.annotation)));
                parts.push(pod.key("schedulerName"));
            }
        }
        parts.retain(|at| *at.get(&self.bare) != Value::Null);
        parts
    }
}
