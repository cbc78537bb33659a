//! An InferenceService takes claims where it runs as a Deployment and its image does not depend on the limit.

use super::adapter::{Adaptation, Adapter, POD_CONTAINERS, containers_at};
use crate::dra::{Ask, Role};
use crate::migrate::doubts::Doubts;
use crate::migrate::site::{Container, Site};
use crate::model::{Data, DataPath};

const MODE: &str = "serving.kserve.io/deploymentMode";
/// The only resource by which KServe picks an image or a node.
const PICKS_IMAGE: &str = "nvidia.com/gpu";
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
        for ask in asks {
            let container = &site.containers[ask.container].at;
            // A model server is a field of its own, where other containers are items of a list.
            if container.last_key().is_some() {
                keep_image(container, ask, work);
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

/// Without the limit, KServe would leave `-gpu` off a tag, or add `-cpu` to a repository.
fn keep_image(server: &DataPath, ask: &Ask, work: &mut Adaptation) {
    let runtime = work.object.read(&server.key("runtime")).text();
    if !runtime.is_empty() && !runtime.starts_with("kserve-") {
        let message = "this runtime may add a limit of its own, or pick its image by one";
        work.assume(server.key("runtime"), message, "check that it does neither");
    }
    if ask.device.resource != PICKS_IMAGE {
        return;
    }
    let format = work.object.read(&server.keys("modelFormat.name")).as_str();
    let format = format.or(server.last_key()).unwrap_or_default();
    let has_one_image = if runtime.is_empty() {
        ONE_IMAGE.contains(&format)
    } else {
        !["huggingface", "tensorflow", "torchserve", "vllm"]
            .iter()
            .any(|name| runtime.contains(name))
    };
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
    if format != "huggingface" || !has_tag || runtime.contains("vllm") {
        let message = "without the limit, KServe would run the runtime's CPU image";
        let help = "use `model`, and set its `runtimeVersion` to the GPU tag that runs now, such as `v0.16.0-gpu`";
        work.refuse(server.clone(), message, help);
    } else if !image.ends_with("-gpu") {
        work.set(server.key("image"), format!("{image}-gpu"));
    }
}
