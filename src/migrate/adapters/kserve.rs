//! An InferenceService takes claims where it runs as a Deployment and its image does not depend on the limit.

use serde_json::Value;

use super::{Adapter, Container, Site, Subject, assume};
use crate::dra::{Ask, Role};
use crate::migrate::findings::UNSUPPORTED_KIND;
use crate::model::{Data, DataPath, Problem};

const MODE: &str = "serving.kserve.io/deploymentMode";
/// The only resource by which KServe picks an image or a node.
const READ: &str = "nvidia.com/gpu";
/// Formats whose stock runtime has one image for CPUs and GPUs. Each may also be a field of its own.
const ONE_IMAGE: [&str; 9] =
    ["triton", "onnx", "tensorrt", "sklearn", "xgboost", "lightgbm", "pmml", "paddle", "mlflow"];
const TWO_IMAGES: [&str; 3] = ["huggingface", "tensorflow", "pytorch"];

pub(super) struct Kserve;

impl Adapter for Kserve {
    fn containers<'a>(&self, object: &'a Value, component: &DataPath) -> Vec<Container<'a>> {
        let servers = ["model"]
            .iter()
            .chain(&ONE_IMAGE)
            .chain(&TWO_IMAGES)
            .flat_map(|field| component.expand(object, field));
        let servers =
            servers.map(|at| Container { name: "model", ..Container::new(object, at, Role::App) });
        Container::of_pod(object, component).into_iter().chain(servers).collect()
    }

    fn compensations(
        &self,
        subject: Subject,
        site: &Site,
        asks: &[Ask],
    ) -> Result<Vec<(DataPath, Value)>, Problem> {
        let object = subject.object;
        let annotations = site.holder.keys("metadata.annotations");
        let readers = [
            (
                site.spec.key("workerSpec"),
                "KServe sizes a multi-node service by its limits",
                "keep the limit, or use an LLMInferenceService",
            ),
            (
                annotations.key("serving.kserve.io/gke-accelerator"),
                "KServe turns this annotation into a node selector only for a pod with the limit",
                "use a node selector instead",
            ),
        ];
        if let Some((at, message, help)) =
            readers.into_iter().find(|(at, ..)| !at.get(object).is_null())
        {
            return Err(Problem::new(&UNSUPPORTED_KIND, at, message, help));
        }
        let mut compensations = Vec::new();
        for ask in asks {
            let server = &site.containers[ask.container].at;
            if server.last_key().is_some() {
                compensations.extend(keep_image(subject, server, ask)?);
            }
        }
        check_mode(subject, &annotations).map(|()| compensations)
    }
}

pub(super) fn check_mode(subject: Subject, annotations: &DataPath) -> Result<(), Problem> {
    let mode = annotations.key(MODE);
    let help = "set the annotation `serving.kserve.io/deploymentMode` to `Standard`, or `RawDeployment` in older versions";
    match mode.get(subject.object).as_str() {
        Some("Standard" | "RawDeployment") => Ok(()),
        Some(other) => Err(Problem::new(
            &UNSUPPORTED_KIND,
            mode,
            format!("in its `{other}` mode, KServe cannot pass claims on"),
            help,
        )),
        None => assume(
            subject,
            DataPath::ROOT,
            "the cluster's default mode may be Knative, which rejects claims",
            help,
        ),
    }
}

/// Without the limit, KServe would leave `-gpu` off a tag, or add `-cpu` to a repository.
fn keep_image(
    subject: Subject,
    at: &DataPath,
    ask: &Ask,
) -> Result<Option<(DataPath, Value)>, Problem> {
    let server = at.get(subject.object);
    let (runtime, image) = (server["runtime"].text(), server["image"].text());
    if !runtime.is_empty() && !runtime.starts_with("kserve-") {
        assume(
            subject,
            at.key("runtime"),
            "this runtime may add a limit of its own, or pick its image by one",
            "check that it does neither",
        )?;
    }
    let format = server["modelFormat"]["name"].as_str().or(at.last_key()).unwrap_or_default();
    let has_one_image = if runtime.is_empty() {
        ONE_IMAGE.contains(&format)
    } else {
        !["huggingface", "tensorflow", "torchserve", "vllm"]
            .iter()
            .any(|name| runtime.contains(name))
    };
    // The older fields of these two reject a GPU version where there is no limit.
    let is_pinned = image.contains("@sha256:")
        || (!server["runtimeVersion"].is_null()
            && !matches!(at.last_key(), Some("tensorflow" | "pytorch")));
    if ask.device.resource != READ || has_one_image || is_pinned {
        return Ok(None);
    }
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
    if format == "huggingface" && has_tag && !runtime.contains("vllm") {
        return Ok(
            (!image.ends_with("-gpu")).then(|| (at.key("image"), format!("{image}-gpu").into()))
        );
    }
    let help = "use `model`, and set its `runtimeVersion` to the GPU tag that runs now, such as `v0.16.0-gpu`";
    Err(Problem::new(
        &UNSUPPORTED_KIND,
        at.clone(),
        "without the limit, KServe would run the runtime's CPU image",
        help,
    ))
}
