//! What the user must know of a share that is migrated.

use super::reading::Reading;
use super::signs::Offer;
use crate::catalog::hazards::FactKind;
use crate::catalog::sharing::SHARING;
use crate::dra::Portion;
use crate::migrate::findings::{
    ADMIN_ACCESS, SHARED_CLAIM, SHARING_LABEL, UNSUPPORTED_OPTION, WHOLE_GPU,
};
use crate::migrate::hazards::Fact;
use crate::migrate::site::Site;
use crate::migrate::subject::Subject;
use crate::model::{DataPath, Problem};

pub(super) const OTHER_MODE: &str =
    "choose another mode of `sharing` for this path, with `[[overrides]]` in gpu2dra.toml";

/// For a user who passed `--sharing`, and may expect a share.
pub(super) fn of_whole(Subject { settings, .. }: Subject, limit: &DataPath) -> Option<Problem> {
    (settings.claims.sharing.is_some() && settings.shared_gpus.is_none()).then(|| {
        let message = "nothing shows this limit to be a share, so it keeps whole devices";
        let help = "if it is one, set `shared-gpus = true` for it in gpu2dra.toml";
        Problem::new(&WHOLE_GPU, limit.clone(), message, help)
    })
}

/// The part of the pod that showed its limit to be a share stays in it.
pub(super) fn of_kept_sign(sign: &Fact, reading: &mut Reading) {
    match sign.kind {
        FactKind::NodeLabel => {
            let message = format!("`{}` describes the device plugin's sharing", sign.key);
            let help = "remove the selector, or set the label on the DRA nodes yourself";
            reading.raise(Problem::new(&SHARING_LABEL, sign.at.clone(), message, help));
        }
        FactKind::Scheduler => {
            let name = sign.value();
            reading.needs.push(format!("the scheduler `{name}`, for as long as pods name it"));
        }
        _ => {}
    }
}

pub(super) fn of_portion(
    portion: &Portion,
    subject: Subject,
    limit: &DataPath,
    reading: &mut Reading,
) {
    let (rule, message, help, need) = match portion {
        Portion::AdminAccess => (
            &ADMIN_ACCESS,
            "admin access is a privilege: whoever can create claims in this namespace can then reach any device, also one that is in use",
            "label the namespace `resource.kubernetes.io/admin-access: \"true\"` only if you trust all who deploy there",
            "the label `resource.kubernetes.io/admin-access: \"true\"` on",
        ),
        Portion::SharedClaim => (
            &SHARED_CLAIM,
            "every pod that names the namespace's shared claim runs on the node of its one device",
            "check that one node suits them all, and that no other namespace needs that device",
            "a device to itself for the shared claim in",
        ),
        _ => return,
    };
    let namespaces = match subject.namespaces {
        [] => vec!["the namespace of each such workload".to_owned()],
        known => known.iter().map(|name| format!("the namespace `{name}`")).collect(),
    };
    reading.raise(Problem::new(rule, limit.clone(), message, help));
    reading.needs.extend(namespaces.iter().map(|namespace| format!("{need} {namespace}")));
}

/// Completes "the cluster needs".
pub(super) fn driver_settings(offer: Offer) -> String {
    let value = match offer {
        Offer::Shared(shares) => shares.to_string(),
        Offer::Exclusive | Offer::Unknown => "<the device plugin's replicas>".into(),
    };
    SHARING.shares.needs.replace("{value}", &value)
}

/// Why a pod cannot name a shared ResourceClaim. `queue` is what admits it, if not the
/// default scheduler alone.
pub fn unfit_for_shared_claim(site: &Site, kind: &str, queue: Option<&str>) -> Option<Problem> {
    let message = match queue {
        _ if kind == "DaemonSet" => {
            "a shared claim is on one node, and a DaemonSet's pods are on all".to_owned()
        }
        Some(queue) => format!("{queue} is not known to admit pods that share a ResourceClaim"),
        None => return None,
    };
    Some(Problem::new(&UNSUPPORTED_OPTION, site.spec.clone(), message, OTHER_MODE))
}
