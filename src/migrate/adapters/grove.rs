//! Grove gives a clique its multi-node NVLink channel only if it sees the limit.

use super::adapter::{Adaptation, Adapter};
use crate::dra::Ask;
use crate::migrate::site::Site;
use crate::model::{Data, DataPath};

const GROUP: &str = "grove.io/mnnvl-group";
/// What releases before v0.1.0-alpha.9 read instead.
const AUTOMATIC: &str = "grove.io/auto-mnnvl";

pub(super) struct Grove;

impl Adapter for Grove {
    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        if asks.iter().all(|ask| ask.device.resource != "nvidia.com/gpu") {
            return;
        }
        if let Some(annotation) = enrolment(site, work) {
            let message =
                "Grove sets up multi-node NVLink only for pods in which it sees the limit";
            let help = "keep the limit, or remove the annotation and claim a channel of your own ComputeDomain";
            work.refuse(annotation, message, help);
        }
    }
}

/// The annotation that enrols the clique. Its own counts first, then its scaling group's, then the set's.
fn enrolment(site: &Site, work: &mut Adaptation) -> Option<DataPath> {
    let clique = site.spec.parent().parent();
    let name = work.object.read(&clique.key("name"));
    let mut groups = work.object.expand(&site.holder, "spec.template.podCliqueScalingGroups.*");
    groups.retain(|group| work.object.read(&group.key("cliqueNames")).items().contains(name));
    let set = site.holder.key("metadata");
    for holder in [&clique].into_iter().chain(&groups).chain([&set]) {
        let annotation = holder.key("annotations").key(GROUP);
        if let Some(group) = work.object.read(&annotation).as_str() {
            return (group != "none").then_some(annotation);
        }
    }
    let automatic = set.key("annotations").key(AUTOMATIC);
    (work.object.read(&automatic) == "enabled").then_some(automatic)
}
