//! What a decision makes of unknown parts and of rendered surroundings, which no file can spell.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::hazards::{Rendered, Surroundings};
use super::{Context, Outcome, Subject, decide};
use crate::config::Config;
use crate::model::{DataPath, Gap, Location, Step, Unknown, Unknowns};
use crate::render::bundle::{Bundle, Object, Origin};
use crate::repository::{Repository, Scanner, Topics};
use crate::text::{Encoding, SourceFile, Span};

fn job() -> Value {
    let pod = |resources| {
        let container = json!({"name": "c", "image": "i", "resources": resources});
        json!({"template": {"spec": {"schedulerName": "default-scheduler", "containers": [container]}}})
    };
    json!({
        "apiVersion": "kubeflow.org/v1", "kind": "PyTorchJob",
        "metadata": {"name": "train", "namespace": "ml"},
        "spec": {"pytorchReplicaSpecs": {
            "Master": pod(json!({"limits": {"cpu": 1, "nvidia.com/gpu": 1}})),
            "Worker": pod(json!({"limits": {"cpu": 1}})),
        }},
    })
}

/// Steps are separated by spaces, and `Master` or `Worker` stands for the path of that pod spec.
fn path(steps: &str) -> DataPath {
    steps.split_whitespace().fold(DataPath::ROOT, |at, step| match (step, step.parse()) {
        ("Master" | "Worker", _) => {
            at.keys(&format!("spec.pytorchReplicaSpecs.{step}.template.spec"))
        }
        (_, Ok(index)) => at.join(&DataPath(vec![Step::Index(index)])),
        _ => at.key(step),
    })
}

fn doubts(all: &[(&str, Gap)]) -> Unknowns {
    let mut unknowns = Unknowns::default();
    for (at, gap) in all {
        let why = Unknown { cause: at.to_string().into(), help: "find out".into(), location: None };
        unknowns.add(path(at), *gap, Arc::new(why));
    }
    unknowns
}

/// The ids of the blockers and then of the advisories, in a repository whose only file renders to `printed`.
fn rules(object: &Value, unknowns: &Unknowns, printed: &[Value]) -> Vec<&'static str> {
    let text = "sharedDevNum: 4\ntimeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}\n";
    let file = SourceFile::new(Path::new("values.yaml").into(), text.into(), Encoding::Utf8);
    let (path, origin) = (file.path.clone(), Location::new(&file, Span::at(0)));
    let scanner = Scanner::new(&[("timeSlicing".into(), Topics::SURROUNDINGS)]).unwrap();
    let (repository, config) = (Repository::of_stream(file, scanner), Config::default());
    let as_object = |value: &Value| Object {
        value: value.clone(),
        unknowns: Unknowns::default(),
        path: path.clone(),
        extent: Span::at(0),
        origin: Origin::Traced(vec![(DataPath::ROOT, origin.clone())]),
    };
    let bundles =
        [Bundle { objects: printed.iter().map(as_object).collect(), ..Bundle::default() }];
    let rendered = Rendered { bundles: &bundles, covers: &|_| true };
    let surroundings = Surroundings::gather(&repository, &config, &|_| None, rendered);
    let cx = Context::new(&repository, &config, surroundings, None);
    let (settings, namespaces) = (config.base(), &["ml".to_owned()]);
    let subject = Subject { object, unknowns, file: &path, settings, namespaces, salt: None };
    let mut ids = match decide(&cx, subject) {
        Outcome::Refused(_, blockers) => blockers.iter().map(|problem| problem.rule.id).collect(),
        Outcome::Migrated(_) => Vec::new(),
        Outcome::Untouched(_) => vec!["untouched"],
    };
    ids.extend(cx.surroundings.advisories().map(|finding| finding.rule.id));
    ids
}

#[test]
fn a_doubt_that_bears_on_the_claims_refuses() {
    for doubt in [
        ("apiVersion", Gap::Value),
        ("spec pytorchReplicaSpecs", Gap::Entries),
        ("Master", Gap::Entries),
        ("Master tolerations", Gap::Value),
        ("Master nodeSelector", Gap::Entries),
        ("Master affinity", Gap::Value),
        ("Master containers", Gap::Alternatives),
        ("Master containers 0 resources limits nvidia.com/gpu", Gap::Value),
        ("Master containers 0 resources requests", Gap::Value),
        ("Worker containers 0", Gap::Entries),
        ("Worker containers 0 resources limits", Gap::Entries),
        ("Worker initContainers", Gap::Value),
    ] {
        assert_eq!(rules(&job(), &doubts(&[doubt]), &[]), ["unknown-value"], "{doubt:?}");
    }
}

#[test]
fn other_doubts_refuse_nothing() {
    let unknowns = doubts(&[
        ("metadata name", Gap::Value),
        ("metadata namespace", Gap::Value),
        ("metadata labels", Gap::Entries),
        ("metadata annotations", Gap::Value),
        ("spec", Gap::Entries),
        ("Master affinity podAntiAffinity", Gap::Value),
        ("Master containers 0 image", Gap::Value),
        ("Master containers 0 env", Gap::Entries),
        ("Master containers 0 resources limits cpu", Gap::Value),
        ("Worker tolerations", Gap::Value),
    ]);
    assert_eq!(rules(&job(), &unknowns, &[]), [""; 0]);
}

#[test]
fn a_stand_in_is_not_judged_and_the_rest_of_the_pod_is() {
    let (count, scheduler) =
        ("Master containers 0 resources limits nvidia.com/gpu", "Master schedulerName");
    let mut object = job();
    path(count).set(&mut object, Value::Null);
    path(scheduler).set(&mut object, "some-".into());
    path("Master nodeName").set(&mut object, "gpu-7".into());
    let unknowns = doubts(&[(count, Gap::Value), (scheduler, Gap::Value)]);
    assert_eq!(rules(&object, &unknowns, &[]), ["unknown-value", "unknown-value", "node-name"]);
}

#[test]
fn an_unknown_namespace_is_any_namespace() {
    let range = [json!({
        "kind": "LimitRange", "metadata": {"namespace": "other"},
        "spec": {"limits": [{"type": "Container", "default": {"nvidia.com/gpu": 1}}]},
    })];
    assert_eq!(rules(&job(), Unknowns::NONE, &range), [""; 0]);
    let unknowns = doubts(&[("metadata namespace", Gap::Value)]);
    assert_eq!(rules(&job(), &unknowns, &range), ["limit-range"]);
}

#[test]
fn what_a_file_renders_counts_in_place_of_its_text() {
    assert_eq!(rules(&job(), Unknowns::NONE, &[]), [""; 0]);
    let config = "sharing: {timeSlicing: {resources: [{name: nvidia.com/gpu, replicas: 4}]}}";
    let printed = [
        json!({"kind": "ConfigMap", "data": {"any": config}}),
        json!({"kind": "ResourceQuota", "spec": {"hard": {"requests.nvidia.com/gpu": 4}}}),
    ];
    assert_eq!(rules(&job(), Unknowns::NONE, &printed), ["shared-gpus", "uncounted-quota"]);
}
