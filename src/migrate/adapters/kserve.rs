//! An InferenceService takes claims where it runs as a Deployment and its image does not depend on the limit.

use super::adapter::{Adaptation, Adapter, POD_CONTAINERS, containers_at};
use super::inherited::{self, MergedSpec};
use crate::dra::{Ask, Role};
use crate::migrate::doubts::Doubts;
use crate::migrate::hazards::{Declared, Lookup};
use crate::migrate::site::{Container, Site};
use crate::model::{Data, DataPath};

const MODE: &str = "serving.kserve.io/deploymentMode";
const RUNTIME_KINDS: [&str; 2] = ["ServingRuntime", "ClusterServingRuntime"];
const SERVER_TYPE: &str = "serving.kserve.io/server-type";
/// The resource by which every version of KServe picks an image.
const WHOLE_GPU: &str = "nvidia.com/gpu";
/// Newer versions also go by a MIG slice.
const MIG_PREFIX: &str = "nvidia.com/mig";
/// Words in the names and types of the servers that have an image for CPUs and another for GPUs.
const SERVERS_WITH_TWO_IMAGES: [&str; 4] = ["huggingface", "tensorflow", "torchserve", "vllm"];
/// Formats whose stock runtime has one image for CPUs and GPUs. Each may also be a field of its own.
const ONE_IMAGE: [&str; 9] =
    ["triton", "onnx", "tensorrt", "sklearn", "xgboost", "lightgbm", "pmml", "paddle", "mlflow"];
const TWO_IMAGES: [&str; 3] = ["huggingface", "tensorflow", "pytorch"];

pub(super) struct Kserve;

impl Adapter for Kserve {
    fn containers<'a>(&self, object: &mut Doubts<'a>, component: &DataPath) -> Vec<Container<'a>> {
        let fields = ["model"].into_iter().chain(ONE_IMAGE).chain(TWO_IMAGES);
        let servers = containers_at(object, component, fields.map(|field| (field, Role::App)));
        let mut containers = containers_at(object, component, POD_CONTAINERS);
        containers.extend(servers.into_iter().map(|server| Container { name: "model", ..server }));
        containers
    }

    fn adapt(&self, site: &Site, asks: &[Ask], work: &mut Adaptation) {
        let workers = site.spec.key("workerSpec");
        if !work.object.peek(&workers).is_null() {
            let help = "keep the limit, or use an LLMInferenceService";
            work.refuse(workers, "KServe sizes a multi-node service by its limits", help);
        }
        let annotations = site.holder.keys("metadata.annotations");
        let accelerator = annotations.key("serving.kserve.io/gke-accelerator");
        if !work.object.peek(&accelerator).is_null() {
            let message =
                "KServe turns this annotation into a node selector only for a pod with the limit";
            work.refuse(accelerator, message, "use a node selector instead");
        }
        // A model server is a field of its own, where other containers are items of a list.
        for (position, server) in site.containers.iter().enumerate() {
            if server.at.last_key().is_some() {
                let runtimes = inherit_from_runtime(site, &server.at, work);
                for ask in asks.iter().filter(|ask| ask.container == position) {
                    keep_image(&server.at, ask, &runtimes, work);
                }
            }
        }
        check_mode(&annotations, work);
    }
}

pub(super) fn check_mode(annotations: &DataPath, work: &mut Adaptation) {
    let mode = annotations.key(MODE);
    let help = "set the annotation `serving.kserve.io/deploymentMode` to `Standard`, or `RawDeployment` in older versions";
    match work.object.read(&mode).as_str() {
        Some("Standard" | "RawDeployment") => {}
        Some(other) => {
            work.refuse(mode, format!("in its `{other}` mode, KServe cannot pass claims on"), help);
        }
        None => {
            let message = "the cluster's default mode may be Knative, which rejects claims";
            work.assume(DataPath::ROOT, message, help);
        }
    }
}

fn model_format(server: &DataPath, object: &mut Doubts) -> String {
    let format = object.read(&server.keys("modelFormat.name")).as_str();
    format.or(server.last_key()).unwrap_or_default().to_owned()
}

/// Returns the runtimes of the repository that KServe may choose for the server.
fn inherit_from_runtime<'w>(
    site: &Site,
    server: &DataPath,
    work: &mut Adaptation<'w, '_>,
) -> Vec<&'w Declared> {
    let name = work.object.read(&server.key("runtime")).text();
    let format = model_format(server, work.object);
    let find = |lookup, name| Vec::from_iter(work.operators.find(lookup, name, work.namespaces));
    let mut runtimes = match name {
        "" => find(Lookup::RuntimeForFormat, &format),
        _ => RUNTIME_KINDS.map(|kind| find(Lookup::Named(kind), name)).concat(),
    };
    // One that is surely in the service's namespace hides those of the cluster.
    let is_own = |runtime: &&Declared| {
        runtime.value["kind"] == RUNTIME_KINDS[0]
            && runtime.value.namespace() == site.holder.get(work.object.object).namespace()
    };
    if runtimes.iter().any(is_own) {
        runtimes.retain(|runtime| runtime.value["kind"] == RUNTIME_KINDS[0]);
    }
    if runtimes.is_empty() && !name.is_empty() && !name.starts_with("kserve-") {
        let message = "this runtime is not in the repository: it may add a limit, pick its image by one, or have tolerations that would be replaced";
        work.assume(server.key("runtime"), message, "check that it does none of these");
    }
    let merged = |source: &&'w Declared| MergedSpec { source, spec: &source.value["spec"] };
    let specs = Vec::from_iter(runtimes.iter().map(merged));
    specs.iter().for_each(|below| inherited::check(site, *below, work));
    inherited::repeat_tolerations(site, &specs, work);
    runtimes
}

/// What KServe takes the server of a runtime in the repository for; empty for one that it does not know.
fn server_type(runtime: &Declared) -> &str {
    let stock = Some(runtime.value.name()).filter(|name| name.starts_with("kserve-"));
    runtime.value["metadata"]["annotations"][SERVER_TYPE].as_str().or(stock).unwrap_or_default()
}

/// Without the limit, KServe would leave `-gpu` off a tag, or add `-cpu` to a repository.
fn keep_image(server: &DataPath, ask: &Ask, runtimes: &[&Declared], work: &mut Adaptation) {
    let resource = &ask.device.resource;
    if resource != WHOLE_GPU && !resource.starts_with(MIG_PREFIX) {
        return;
    }
    let named = work.object.read(&server.key("runtime")).text();
    let format = model_format(server, work.object);
    let types = match runtimes {
        [] => vec![named],
        _ => runtimes.iter().map(|runtime| server_type(runtime)).collect(),
    };
    let is_any = |words: &[&str]| types.iter().any(|it| words.iter().any(|word| it.contains(word)));
    // Where no runtime is named, a stock one that the repository lacks may be chosen.
    let may_be_stock =
        named.is_empty() && runtimes.iter().all(|it| it.value["kind"] != RUNTIME_KINDS[0]);
    let is_stock_unsafe = match runtimes {
        [] => !ONE_IMAGE.contains(&&*format),
        _ => TWO_IMAGES.contains(&&*format),
    };
    let has_one_image = !(is_any(&SERVERS_WITH_TWO_IMAGES) || may_be_stock && is_stock_unsafe);
    if has_one_image {
        return;
    }
    // The older fields of these two reject a GPU version where there is no limit.
    let has_version = !matches!(server.last_key(), Some("tensorflow" | "pytorch"))
        && !work.object.read(&server.key("runtimeVersion")).is_null();
    if has_version {
        return;
    }
    let image = work.object.read(&server.key("image")).text();
    if image.contains("@sha256:") {
        return;
    }
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
    if format != "huggingface" || !has_tag || is_any(&["vllm"]) || resource != WHOLE_GPU {
        let message = "without the limit, KServe would run the runtime's CPU image";
        let help = "use `model`, and set its `runtimeVersion` to the GPU tag that runs now, such as `v0.16.0-gpu`";
        work.refuse(server.clone(), message, help);
    } else if !image.ends_with("-gpu") {
        work.set(server.key("image"), format!("{image}-gpu"));
    }
}
