//! Stands in for the API servers that cannot be run here, and for ones that misbehave.

use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};
use tiny_http::{Request, Response, Server};

use crate::support::objects::text;
use crate::support::process::{Output, Run};
use crate::support::tree::Tree;

/// Far below what a client asks for, so that every list has several pages.
const PAGE: usize = 2;

#[derive(Default)]
pub struct State {
    minor: u32,
    pub objects: Vec<Value>,
    /// Each request's method and URL.
    pub log: Vec<String>,
    pub authorization: Option<String>,
    /// The effect of each version of a rule that was written.
    pub effects: Vec<String>,
    /// Requests whose URL has this text are answered with this status.
    pub failing: Option<(&'static str, u16)>,
    pub never_evicts: bool,
}

pub struct Mock {
    server: Arc<Server>,
    state: Arc<Mutex<State>>,
    /// Holds `kubeconfig`.
    pub tree: Tree,
}

impl Mock {
    /// Kubernetes 1.`minor`, with DRA from 1.34 and DeviceTaintRules from 1.36.
    pub fn start(minor: u32, objects: Vec<Value>) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State { minor, objects, ..State::default() }));
        let (listener, shared) = (server.clone(), state.clone());
        thread::spawn(move || {
            listener.incoming_requests().for_each(|request| shared.lock().unwrap().serve(request));
        });
        let mock = Self { server, state, tree: Tree::empty() };
        mock.tree.write("kubeconfig", kubeconfig(&mock.url(), json!({})));
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn run(&self, args: &str) -> Output {
        self.tree.command(&Vec::from_iter(args.split(' '))).arg("--kubeconfig=kubeconfig").run()
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

/// Its context `guest` has no credentials, and `member` has `user`.
pub fn kubeconfig(server: &str, user: Value) -> String {
    let context = |name| json!({"name": name, "context": {"cluster": "mock", "user": name}});
    let config = json!({
        "current-context": "guest",
        "contexts": [context("guest"), context("member")],
        "users": [{"name": "guest", "user": {}}, {"name": "member", "user": user}],
        "clusters": [{"name": "mock", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
    });
    config.to_string()
}

impl State {
    fn serve(&mut self, mut request: Request) {
        let (method, url) = (request.method().to_string(), request.url().to_owned());
        let credentials =
            request.headers().iter().find(|header| header.field.equiv("authorization"));
        self.authorization = credentials.map(|header| header.value.to_string());
        self.log.push(format!("{method} {url}"));
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let answer = match self.failing.filter(|(part, _)| url.contains(part)) {
            Some((_, code)) => Err(code),
            None => self.answer(&method, &url, body).ok_or(404),
        };
        let (code, body) = match answer {
            Ok(body) => (200, body),
            Err(code) => (
                code,
                json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"}),
            ),
        };
        request.respond(Response::from_string(body.to_string()).with_status_code(code)).ok();
    }

    fn answer(&mut self, method: &str, url: &str, body: Value) -> Option<Value> {
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let rules = match self.minor {
            ..36 => "",
            36 => "v1beta2",
            _ => "v1",
        };
        let resource = |name| json!({"name": name, "kind": "", "namespaced": false, "singularName": "", "verbs": []});
        match (method, &path.split('/').skip(1).collect::<Vec<_>>()[..]) {
            (_, ["version"]) => Some(json!({"gitVersion": format!("v1.{}.0-mock", self.minor)})),
            (_, ["apis", ..]) if self.minor < 34 => None,
            (_, ["apis", group]) => {
                let version =
                    |name| json!({"groupVersion": format!("{group}/{name}"), "version": name});
                Some(json!({"name": group, "versions": [version("v1"), version("v1beta2")]}))
            }
            (_, ["apis", _, version]) => {
                let served = [("resourceslices", "v1"), ("devicetaintrules", rules)];
                let own = served.into_iter().filter(|(_, served)| served == version);
                Some(
                    json!({"groupVersion": version, "resources": Vec::from_iter(own.map(|(name, _)| resource(name)))}),
                )
            }
            (_, ["apis", _, version, "devicetaintrules", ..]) if *version != rules => None,
            ("GET", ["api", _, plural] | ["apis", _, _, plural]) => Some(self.page(plural, query)),
            ("GET", [.., plural, name]) => Some(self.objects[self.position(plural, name)?].clone()),
            ("DELETE", [.., plural, name]) => {
                Some(self.objects.remove(self.position(plural, name)?))
            }
            _ => Some(self.write_rule(body)),
        }
    }

    fn position(&self, plural: &str, name: &str) -> Option<usize> {
        self.objects
            .iter()
            .position(|object| is_of(object, plural) && object["metadata"]["name"] == name)
    }

    fn page(&self, plural: &str, query: &str) -> Value {
        let token = query.split('&').find_map(|pair| pair.strip_prefix("continue="));
        let first = token.map_or(0, |token| token.parse().unwrap());
        let mut rest = self.objects.iter().filter(|object| is_of(object, plural)).skip(first);
        let items: Vec<_> = rest.by_ref().take(PAGE).collect();
        json!({"items": items, "metadata": {"continue": rest.next().map(|_| (first + PAGE).to_string())}})
    }

    /// Acts as the eviction controller too: `NoExecute` deletes the pods named `evicted`.
    fn write_rule(&mut self, mut rule: Value) -> Value {
        // In a merge patch, null removes a key.
        if let Some(Value::Object(annotations)) = rule.pointer_mut("/metadata/annotations") {
            annotations.retain(|_, value| !value.is_null());
        }
        let effect = text(&rule["spec"]["taint"]["effect"]);
        let evicts = effect == "NoExecute" && !self.never_evicts;
        self.objects.retain(|object| {
            let name = &object["metadata"]["name"];
            *name != rule["metadata"]["name"]
                && !(evicts && is_of(object, "pods") && name == "evicted")
        });
        rule["status"]["conditions"] = json!([{
            "type": "EvictionInProgress",
            "status": "False",
            "reason": "Mock",
            "message": "1 pod would be evicted",
            "lastTransitionTime": "2020-01-01T00:00:00Z",
        }]);
        self.effects.push(effect);
        self.objects.push(rule.clone());
        rule
    }
}

fn is_of(object: &Value, plural: &str) -> bool {
    let rest = plural.strip_prefix(&text(&object["kind"]).to_lowercase());
    matches!(rest, Some("s" | "es"))
}
