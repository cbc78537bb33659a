//! Makes a small Kustomize tree from a seed: a base, a component, overlays, and one that gathers them.

use serde_json::{Value, json};

use crate::support::objects::to_yaml;
use crate::support::tree::Tree;

const GPU: &str = "nvidia.com/gpu";
const GPU_POINTER: &str = "resources/limits/nvidia.com~1gpu";

/// A workload's API version, kind, name and path to its pod spec.
type Workload = (&'static str, &'static str, &'static str, &'static str);

const WORKLOADS: [Workload; 4] = [
    ("apps/v1", "Deployment", "chat", "spec/template/spec"),
    ("batch/v1", "CronJob", "tune", "spec/jobTemplate/spec/template/spec"),
    ("v1", "Pod", "probe", "spec"),
    ("argoproj.io/v1alpha1", "Rollout", "rank", "spec/template/spec"),
];

pub struct Generator {
    state: u64,
    tree: Tree,
    workloads: Vec<Workload>,
}

impl Generator {
    /// With the folders that can be built.
    pub fn tree(seed: u64) -> (Tree, Vec<&'static str>) {
        let mut generator = Self { state: seed, tree: Tree::empty(), workloads: Vec::new() };
        generator.base();
        let component =
            json!({"apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component"});
        generator.kustomization("component", component, 1);
        for folder in ["a", "b"] {
            let mut overlay = json!({"resources": ["../base"]});
            if folder == "a" || generator.one_in(2) {
                overlay["components"] = json!(["../component"]);
            }
            match generator.below(3) {
                0 => overlay["namespace"] = folder.into(),
                1 => {
                    overlay[generator.pick(&["namePrefix", "nameprefix"])] =
                        format!("{folder}-").into()
                }
                _ => overlay["nameSuffix"] = format!("-{folder}").into(),
            }
            generator.kustomization(folder, overlay, 3);
        }
        let mut top = json!({"resources": if generator.one_in(2) { vec!["../a"] } else { vec!["../a", "../b"] }});
        if generator.one_in(3) {
            top["namePrefix"] = "top-".into();
        }
        let features = usize::from(top["resources"][1].is_null());
        generator.kustomization("top", top, features);
        (generator.tree, vec!["base", "a", "b", "top"])
    }

    /// SplitMix64, so that a seed means the same tree in every release of every crate.
    fn below(&mut self, end: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = (self.state ^ (self.state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }

    fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    fn base(&mut self) {
        let first = self.below(WORKLOADS.len());
        let count = 1 + self.below(2);
        self.workloads = WORKLOADS.into_iter().cycle().skip(first).take(count).collect();
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"tag": "2", "gpus": "2", "team": "ml"}}),
        ];
        for workload in self.workloads.clone() {
            let limits = self.pick(&[
                json!({GPU: 1}),
                json!({GPU: 2, "memory": "1Gi"}),
                json!({"memory": "1Gi"}),
            ]);
            let main = json!({"name": "main", "image": "example.com/main:1", "resources": {"limits": limits}});
            let mut pod =
                json!({"containers": [main, {"name": "proxy", "image": "example.com/proxy:1"}]});
            if self.one_in(4) {
                pod["tolerations"] = json!([{"key": "spot", "operator": "Exists"}]);
            }
            let mut object = with_pod(workload, pod);
            object["metadata"]["labels"] = json!({"app": workload.2});
            objects.push(object);
        }
        self.tree.write("base/objects.yaml", to_yaml(&objects));
        self.tree.write("base/kustomization.yaml", "resources:\n- objects.yaml\n");
    }

    fn kustomization(&mut self, folder: &str, mut content: Value, most_features: usize) {
        content["commonAnnotations"] = json!({"example.com/layer": folder});
        for number in 0..most_features.min(1 + self.below(3)) {
            let workload = self.pick(&self.workloads.clone());
            let file = format!("patch-{number}.yaml");
            let (field, entry) = match self.below(10) {
                0..=3 => self.merge_patch(workload, folder, &file),
                4..=7 => self.json_patch(workload, folder),
                8 => ("replacements", self.replacement(workload)),
                _ => self.pick(&[
                    ("images", json!({"name": "example.com/main", "newTag": "3"})),
                    ("labels", json!({"pairs": {"tier": "gpu"}, "includeTemplates": true})),
                    (
                        "configMapGenerator",
                        json!({"name": format!("{folder}-{number}"), "literals": ["a=b"]}),
                    ),
                ]),
            };
            let entries = content[field].as_array().cloned().unwrap_or_default();
            content[field] = entries.into_iter().chain([entry]).collect();
        }
        self.tree.write(format!("{folder}/kustomization.yaml"), to_yaml(&[content]));
    }

    fn merge_patch(
        &mut self,
        workload: Workload,
        folder: &str,
        file: &str,
    ) -> (&'static str, Value) {
        let container = |name: &str, resources: Value| json!({"containers": [{"name": name, "image": "example.com/main:4", "resources": resources}]});
        let count = 1 + self.below(4);
        let pod = self.pick(&[
            container("main", json!({"limits": {GPU: count}})),
            container("main", json!({"limits": {GPU: count}, "requests": {GPU: count}})),
            container("proxy", json!({"limits": {GPU: 1}})),
            container("proxy", json!({"limits": {"cpu": 1}})),
            container("main", json!({"limits": {GPU: null}})),
            container("main", json!({"limits": {GPU: 0}})),
            container("main", json!({"limits": {GPU: null, "amd.com/gpu": count}})),
            container("main", json!({"$patch": "replace", "limits": {GPU: count}})),
            container("main", Value::Null),
            json!({"containers": [{"name": "main", "$patch": "delete"}]}),
            json!({"containers": [{"name": "main", "$patch": "replace", "image": "other"}]}),
            json!({"containers": [{"$patch": "replace"}, {"name": "only", "image": "other"}]}),
            json!({"tolerations": [{"key": "zone", "operator": "Exists"}]}),
        ]);
        let patch = with_pod(workload, pod);
        let text = to_yaml(&[if self.one_in(5) {
            json!({"apiVersion": "v1", "kind": "List", "items": [patch]})
        } else {
            patch
        }]);
        if self.one_in(3) {
            return ("patches", json!({"patch": text}));
        }
        self.tree.write(format!("{folder}/{file}"), text);
        match self.below(3) {
            0 => ("patchesStrategicMerge", file.into()),
            1 => ("patches", json!({"path": file, "target": self.target(workload)})),
            _ => ("patches", json!({"path": file})),
        }
    }

    fn json_patch(&mut self, workload: Workload, folder: &str) -> (&'static str, Value) {
        let (_, kind, name, pod) = workload;
        let main = |rest: &str| format!("/{pod}/containers/0/{rest}");
        let count = 1 + self.below(4);
        let operation = self.pick(&[
            json!({"op": "add", "path": main(GPU_POINTER), "value": count}),
            json!({"op": "replace", "path": main(GPU_POINTER), "value": count}),
            json!({"op": "remove", "path": main(GPU_POINTER)}),
            json!({"op": "add", "path": main("resources/limits/cpu"), "value": 2}),
            json!({"op": "add", "path": main("resources"), "value": {"limits": {GPU: count}}}),
            json!({"op": "add", "path": format!("/{pod}/tolerations"), "value": [{"key": "zone", "operator": "Exists"}]}),
            json!({"op": "add", "path": format!("/{pod}/containers/0"), "value": {"name": format!("first-{folder}"), "image": "other"}}),
            json!({"op": "copy", "from": main("resources"), "path": format!("/{pod}/containers/1/resources")}),
            json!({"op": "replace", "path": "/metadata/name", "value": format!("{name}-of-{folder}")}),
        ]);
        let patch = to_yaml(&[json!([operation])]);
        if self.one_in(5) {
            return (
                "patchesJson6902",
                json!({"target": {"kind": kind, "name": name}, "patch": patch}),
            );
        }
        ("patches", json!({"target": self.target(workload), "patch": patch}))
    }

    fn target(&mut self, (_, kind, name, _): Workload) -> Value {
        self.pick(&[
            json!({"kind": kind}),
            json!({"kind": kind, "name": name}),
            json!({"name": format!("{name}.*")}),
            json!({"labelSelector": format!("app={name}")}),
        ])
    }

    fn replacement(&mut self, (_, kind, _, pod): Workload) -> Value {
        let main = format!("{}.containers.[name=main]", pod.replace('/', "."));
        let setting = |key: &str| json!({"kind": "ConfigMap", "name": "settings", "fieldPath": format!("data.{key}")});
        let limit = format!("{main}.resources.limits.[{GPU}]");
        let (source, path, options) = self.pick(&[
            (setting("tag"), format!("{main}.image"), json!({"delimiter": ":", "index": 1})),
            (setting("team"), "metadata.annotations.team".into(), json!({"create": true})),
            (setting("team"), "metadata.namespace".into(), json!({"create": true})),
            (setting("gpus"), limit.clone(), json!({"create": true})),
            (
                json!({"kind": kind, "fieldPath": limit}),
                "metadata.annotations.gpus".into(),
                json!({"create": true}),
            ),
        ]);
        json!({"source": source, "targets": [{"select": {"kind": kind}, "fieldPaths": [path], "options": options}]})
    }
}

fn with_pod((api_version, kind, name, path): Workload, pod: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    *path.split('/').fold(&mut object, |value, key| &mut value[key]) = pod;
    object
}
