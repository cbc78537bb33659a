//! Reads the HelmChart of k3s and RKE2 as a release.

use super::applied::Applied;
use super::inventory::Inventory;
use super::layers::{self, LayerStack};
use super::reader::{Reader, scalar};
use super::release::{ChartSource, Deployer, Release};
use crate::model::{Data, DataPath};

pub const GROUP: &str = "helm.cattle.io";

pub fn release(reader: &Reader, inventory: &Inventory, object: &Applied) -> Option<Release> {
    let (applied, address) = (object.value(), object.address());
    let spec = &applied["spec"];
    let mut stack = LayerStack::new(reader);
    let config = inventory.find(object, "HelmChartConfig", applied.name(), None);
    for holder in [object].into_iter().chain(config) {
        let at = |key| holder.address().join(&DataPath::ROOT.key("spec").key(key));
        let spec = &holder.value()["spec"];
        stack.unknown.extend(holder.doubt().cloned());
        stack.add_text(&at("valuesContent"), spec["valuesContent"].text());
        stack.add_mapping(&at("values"), &spec["values"]);
        if !spec["valuesSecrets"].items().is_empty() {
            stack.doubt(&at("valuesSecrets"), "the values in these Secrets cannot be read");
        }
    }
    for (path, value) in spec["set"].entries() {
        let at = address.join(&DataPath::ROOT.keys("spec.set").key(path));
        stack.add_setting(&at, path, Some(layers::typed(value)));
    }
    let chart = spec["chart"].text();
    let chart = if chart.is_empty() || chart.ends_with(".tgz") || !spec["chartContent"].is_null() {
        let help = "name the chart with `repo`, `chart` and `version`, or migrate it by hand";
        ChartSource::Unknown(reader.unknown(address, "this chart is given as an archive", help))
    } else {
        ChartSource::remote(chart, scalar(&spec["version"]), scalar(&spec["repo"]))
    };
    Some(Release {
        deployer: Deployer::K3s,
        name: applied.name().into(),
        namespace: scalar(&spec["targetNamespace"]).or(object.namespace().map(Into::into)),
        declaration: reader.written(address)?,
        applied: applied.clone(),
        chart,
        values: stack.layers,
        unknown_values: stack.unknown,
        companion: object.companion(reader),
        barred: object.delivery.barred.clone(),
        outer: None,
        clusters: object.clusters(),
    })
}
