//! A real control plane on loopback. It has no kubelet: pods get devices and a node, but never run.

mod servers;

use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::devices::{self, Node};
use super::objects::{self, items, text};
use super::process::{Output, Run};
use super::tools::Version;
use servers::Servers;

/// Far above what any step needs: it only keeps a broken test from hanging.
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Cluster {
    pub version: Version,
    servers: Servers,
}

/// Where the scheduler put a pod.
#[derive(Debug)]
pub struct Placement {
    pub pod: String,
    pub node: String,
    pub allocations: Vec<Allocation>,
}

#[derive(Debug)]
pub struct Allocation {
    /// The name of the entry in the pod's `resourceClaims`.
    pub claim: String,
    /// `gpu`, or `gpu/nvlink` for a tier of a ladder.
    pub request: String,
    pub driver: String,
    pub device: String,
}

impl Placement {
    /// The names of the allocated devices, sorted.
    pub fn devices(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.allocations.iter().map(|a| a.device.as_str()).collect();
        names.sort_unstable();
        names
    }

    /// The tier that the first request got, if it is a ladder.
    pub fn tier(&self) -> Option<&str> {
        Some(self.allocations.first()?.request.split_once('/')?.1)
    }
}

impl Cluster {
    /// Starts a control plane with every vendor's device class and these nodes.
    pub fn start(version: Version, nodes: &[Node]) -> Self {
        Self::start_with_gates(version, nodes, &[])
    }

    /// The same, with more feature gates on, such as `DRAConsumableCapacity`.
    pub fn start_with_gates(version: Version, nodes: &[Node], gates: &[&str]) -> Self {
        let cluster = Self { version, servers: Servers::start(version, gates) };
        cluster.apply_objects(&devices::inventory(version, nodes));
        cluster
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.servers.kubeconfig()
    }

    pub fn kubectl(&self, args: &[&str]) -> Output {
        self.kubectl_command().args(args).run()
    }

    pub fn kubectl_command(&self) -> Command {
        self.servers.client("kubectl")
    }

    /// Helm 3 on 1.32 and Helm 4 on 1.34, pointed at this cluster.
    pub fn helm(&self) -> Command {
        self.servers.client("helm")
    }

    /// Applies manifests, rejecting unknown fields.
    pub fn try_apply(&self, manifests: &str) -> Output {
        let args = ["apply", "--validate=strict", "--filename=-"];
        self.kubectl_command().args(args).run_with_stdin(manifests)
    }

    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.try_apply(manifests).success();
    }

    #[track_caller]
    pub fn apply_objects(&self, objects: &[Value]) {
        self.apply(&objects::to_yaml(objects));
    }

    /// What `kubectl get QUERY` finds, such as `pods --selector app=web --namespace ml`.
    #[track_caller]
    pub fn get(&self, query: &str) -> Vec<Value> {
        let mut kubectl = self.kubectl_command();
        kubectl.args(["get", "--output=json", "--ignore-not-found"]).args(query.split_whitespace());
        objects::parse(&kubectl.run().success().stdout)
    }

    /// Waits until a pod among `kubectl get pods QUERY` is bound.
    #[track_caller]
    pub fn wait_scheduled(&self, query: &str) -> Placement {
        let pod =
            self.wait_for_pod(query, "be scheduled", |pod| pod["spec"]["nodeName"].is_string());
        self.placement(&pod)
    }

    /// Waits until the scheduler has turned such a pod down with a message that holds `reason`.
    #[track_caller]
    pub fn wait_unschedulable(&self, query: &str, reason: &str) {
        self.wait_for_pod(query, &format!("be unschedulable for {reason:?}"), |pod| {
            items(&pod["status"]["conditions"]).iter().any(|condition| {
                condition["reason"] == "Unschedulable"
                    && text(&condition["message"]).contains(reason)
            })
        });
    }

    /// Gives these devices of a node to a pod of that name, and waits until it has them.
    #[track_caller]
    pub fn occupy(&self, pod: &str, node: &Node, devices: &[usize]) {
        self.apply_objects(&node.holder(self.version, pod, devices));
        self.wait_scheduled(pod);
    }

    pub fn placement(&self, pod: &Value) -> Placement {
        let mut allocations = Vec::new();
        for claim in self.claims_of(pod) {
            let name = &claim["metadata"]["annotations"]["resource.kubernetes.io/pod-claim-name"];
            let results = items(&claim["status"]["allocation"]["devices"]["results"]);
            allocations.extend(results.iter().map(|result| Allocation {
                claim: text(name),
                request: text(&result["request"]),
                driver: text(&result["driver"]),
                device: text(&result["device"]),
            }));
        }
        let (pod, node) = (text(&pod["metadata"]["name"]), text(&pod["spec"]["nodeName"]));
        Placement { pod, node, allocations }
    }

    /// Those made from its templates. A bound pod's status may lack one, and then all are searched.
    fn claims_of(&self, pod: &Value) -> Vec<Value> {
        let entries = items(&pod["spec"]["resourceClaims"]).iter();
        let expected = entries.filter(|it| it["resourceClaimTemplateName"].is_string()).count();
        if expected == 0 {
            return Vec::new();
        }
        let statuses = items(&pod["status"]["resourceClaimStatuses"]).iter();
        let names = Vec::from_iter(statuses.map(|status| text(&status["resourceClaimName"])));
        let names = if names.len() == expected { names.join(" ") } else { String::new() };
        let namespace = text(&pod["metadata"]["namespace"]);
        let mut claims = self.get(&format!("resourceclaims {names} --namespace {namespace}"));
        claims.retain(|it| it["metadata"]["ownerReferences"][0]["uid"] == pod["metadata"]["uid"]);
        claims
    }

    #[track_caller]
    fn wait_for_pod(&self, query: &str, goal: &str, test: impl Fn(&Value) -> bool) -> Value {
        let pods = || self.get(&format!("pods {query}"));
        match poll(|| pods().into_iter().find(&test)) {
            Some(pod) => pod,
            None => panic!("pod {query} did not {goal}:\n{}", objects::to_yaml(&pods())),
        }
    }
}

/// Repeats an attempt until it gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    poll(attempt).unwrap_or_else(|| panic!("gave up waiting for {what}"))
}

fn poll<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(100));
    while start.elapsed() < PATIENCE {
        if let Some(value) = attempt() {
            return Some(value);
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_secs(2));
    }
    None
}
