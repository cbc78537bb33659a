//! Evidence that a limit means less than a whole GPU.

use std::sync::LazyLock;

use regex::Regex;

use super::*;
use crate::model::{Location, Quantity};
use crate::syntax::yaml;
use crate::text::SourceFile;

pub(super) const NEEDLES: [&str; 7] = [
    "timeSlicing",
    "mps:",
    "\"mps\"",
    "sharedDevNum",
    "shared-dev-num",
    "mig.config",
    "trategy: single",
];
const NVIDIA_GPU: &str = "nvidia.com/gpu";

static INTEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:sharedDevNum"?:\s*|shared-dev-num[="'\s-]+)["']?(?:[2-9]|[1-9]\d)"#)
});
static REPLICAS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:timeSlicing|\bmps)\\?"?\s*[:=](?s:.){0,400}?replicas"#));
static SINGLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:migStrategy|mig:\s+strategy|mig\.strategy)"?[:=]\s*["']?single"#)
});
static LAYOUT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:mig\.config"?[:=]|default:)\s*["']?all-\d+g\."#));

pub(super) fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

#[derive(Debug, Default)]
pub(super) struct Sharing {
    /// Resources that a device plugin advertises more of than there are devices.
    shared: Vec<(String, Location)>,
    single_strategy: Option<Location>,
    mig_layout: bool,
}

impl Sharing {
    /// `documents` is `None` for a file that does not parse.
    pub fn of(file: &SourceFile, documents: Option<&[(yaml::Document, Value)]>) -> Self {
        let find = |regex: &LazyLock<Regex>, needle| {
            file.text
                .contains(needle)
                .then(|| {
                    surroundings::outside_comments(file, (0..file.text.len()).into(), regex).next()
                })
                .flatten()
        };
        let mut shared = Vec::new();
        for (document, value) in documents.unwrap_or_default() {
            DataPath::walk(value, &mut |at, value| {
                let location = || Location::new(file, document.locate(at));
                shared.extend(
                    replicated(at.last_key(), value)
                        .into_iter()
                        .map(|resource| (resource, location())),
                );
            });
        }
        if documents.is_none() && !file.text.contains("renameByDefault: true") {
            shared.extend(
                find(&REPLICAS, "replicas").map(|location| (NVIDIA_GPU.to_owned(), location)),
            );
        }
        if let Some(location) = find(&INTEL, "shared") {
            shared.extend(
                ["gpu.intel.com/i915", "gpu.intel.com/xe"]
                    .map(|resource| (resource.to_owned(), location.clone())),
            );
        }
        Self {
            shared,
            single_strategy: find(&SINGLE, "single"),
            mig_layout: find(&LAYOUT, "all-").is_some(),
        }
    }

    pub fn of_rendered(object: &Value, locate: &dyn Fn(&DataPath) -> Location) -> Self {
        let mut found = Self::default();
        DataPath::walk(object, &mut |at, value| {
            let shared = replicated(at.last_key(), value).into_iter();
            found.shared.extend(shared.map(|resource| (resource, locate(at))));
            let Some(line) = as_line(at, value) else { return };
            if INTEL.is_match(&line) {
                let resources = ["gpu.intel.com/i915", "gpu.intel.com/xe"];
                found.shared.extend(resources.map(|resource| (resource.to_owned(), locate(at))));
            }
            if found.single_strategy.is_none() && SINGLE.is_match(&line) {
                found.single_strategy = Some(locate(at));
            }
            found.mig_layout |= LAYOUT.is_match(&line);
        });
        found
    }

    pub fn absorb(&mut self, other: Self) {
        self.shared.extend(other.shared);
        self.single_strategy = self.single_strategy.take().or(other.single_strategy);
        self.mig_layout |= other.mig_layout;
    }
}

/// A scalar or a list of scalars behind its last two keys, as the patterns for text expect it.
fn as_line(at: &DataPath, value: &Value) -> Option<String> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    let text = match value {
        Value::Array(items) => items.iter().map(word).collect::<Option<Vec<_>>>()?.join(" "),
        scalar => word(scalar)?,
    };
    Some(format!("{}: {}: {text}", at.parent().last_key().unwrap_or_default(), at.last_key()?))
}

/// The resources that NVIDIA's device plugin replicates under their own name, if `value` configures that.
fn replicated(key: Option<&str>, value: &Value) -> Vec<String> {
    if let Some(text) = value.as_str().filter(|text| text.contains("replicas")) {
        let Ok(configs) = yaml::values(text) else {
            return Vec::from_iter(
                (REPLICAS.is_match(text) && !text.contains("renameByDefault: true"))
                    .then(|| NVIDIA_GPU.to_owned()),
            );
        };
        let mut found = Vec::new();
        for config in configs.iter().filter(|config| config.is_object()) {
            DataPath::walk(config, &mut |at, value| found.extend(replicated(at.last_key(), value)));
        }
        return found;
    }
    if !matches!(key, Some("timeSlicing" | "mps")) || value["renameByDefault"] == true {
        return Vec::new();
    }
    let is_replicated = |entry: &&Value| {
        entry["rename"].is_null()
            && Quantity::of(&entry["replicas"]).is_none_or(|replicas| replicas.whole() > Some(1))
    };
    let names =
        value["resources"].items().iter().filter(is_replicated).map(|entry| entry["name"].text());
    names
        .map(|name| if name.contains('/') { name.to_owned() } else { format!("nvidia.com/{name}") })
        .collect()
}

pub(super) fn review(pod: &AssessedPod, sharing: &Sharing, review: &mut Assessment) {
    let wishes = pod.wishes();
    let problems = [shared(pod, &wishes, sharing), sliced(pod, &wishes, sharing)];
    problems.into_iter().flatten().for_each(|problem| review.raise(pod, problem));
}

fn shared(pod: &AssessedPod, wishes: &[Wish], sharing: &Sharing) -> Option<Problem> {
    // Whether a wish asks for a sharing node, for an unshared one, or says nothing.
    let asks_for_sharing = |wish: &Wish| match wish.key {
        "cloud.google.com/gke-gpu-sharing-strategy"
        | "cloud.google.com/gke-max-shared-clients-per-gpu" => Some(true),
        "nvidia.com/gpu.sharing-strategy" => Some(wish.values != ["none"]),
        "nvidia.com/gpu.replicas" => Some(wish.values != ["1"]),
        "nvidia.com/mps.capable" => Some(wish.values != ["false"]),
        "nvidia.com/gpu.product" if !wish.values.is_empty() => {
            Some(wish.values.iter().any(|product| product.ends_with("-SHARED")))
        }
        _ => None,
    };
    let is_hami = |key: &str| {
        key.starts_with("hami.io/")
            || ["-gputype", "-gpuuuid", "/vgpu-mode"].iter().any(|ending| key.ends_with(ending))
    };
    let selected =
        wishes.iter().find(|wish| asks_for_sharing(wish) == Some(true)).map(|wish| wish.at.clone());
    if let Some(at) = selected.or_else(|| {
        pod.metadata("annotations").into_iter().find(|(key, _)| is_hami(key)).map(|(_, at)| at)
    }) {
        return Some(Problem::new(
            &SHARED_GPUS,
            at,
            "the pod asks for a shared GPU, and a claim would take a whole one",
            "keep the limit",
        ));
    }
    if let Some(declared) = pod.settings.shared_gpus {
        let message = "`shared-gpus` says that a limit is a share of a GPU here, and a claim would take a whole one";
        return declared
            .then(|| Problem::new(&SHARED_GPUS, DataPath::ROOT, message, "keep the limit"));
    }
    let avoids_sharing = wishes.iter().any(|wish| asks_for_sharing(wish) == Some(false));
    let (resource, location) =
        sharing.shared.iter().find(|(resource, _)| !avoids_sharing && pod.uses(resource))?;
    let message =
        format!("`{resource}` may be a share of a GPU here, and a claim would take a whole one");
    let help = "if this workload does not run on such nodes, set `shared-gpus = false` for it in gpu2dra.toml";
    Some(
        Problem::new(&SHARED_GPUS, DataPath::ROOT, message, help)
            .caused_by(location, "sharing is configured here"),
    )
}

fn sliced(pod: &AssessedPod, wishes: &[Wish], sharing: &Sharing) -> Option<Problem> {
    if !pod.uses(NVIDIA_GPU)
        || pod
            .settings
            .claims
            .classes
            .get(NVIDIA_GPU)
            .is_some_and(|class| class == "mig.nvidia.com")
    {
        return None;
    }
    let asks_for_slices = |wish: &Wish| match wish.key {
        "cloud.google.com/gke-gpu-partition-size" => Some(true),
        "nvidia.com/gpu.product" => {
            Some(wish.values.iter().any(|product| product.contains("-MIG-")))
        }
        "nvidia.com/mig.config" => Some(
            wish.values
                .iter()
                .any(|layout| layout.starts_with("all-") && *layout != "all-disabled"),
        ),
        _ => None,
    };
    let problem = |at| {
        let message = "under MIG's `single` strategy `nvidia.com/gpu` is a slice, and its class selects whole GPUs";
        Problem::new(&MIG_SINGLE, at, message, "ask for `nvidia.com/mig-<profile>` instead")
    };
    if let Some(wish) = wishes.iter().find(|wish| asks_for_slices(wish) == Some(true)) {
        return Some(problem(wish.at.clone()));
    }
    let may_be_sliced =
        sharing.mig_layout && wishes.iter().all(|wish| asks_for_slices(wish).is_none());
    sharing
        .single_strategy
        .as_ref()
        .filter(|_| may_be_sliced)
        .map(|location| problem(DataPath::ROOT).caused_by(location, "the strategy is set here"))
}
