//! Releases of a chart that a repository on loopback serves, as the real deployers render them.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, thread};

use serde_json::{Value, json};
use tiny_http::{Response, Server};

use crate::support::cluster::Cluster;
use crate::support::devices::Node;
use crate::support::fixture::Fixture;
use crate::support::judge::assert_migrated;
use crate::support::objects::{self, items, of_kind, to_yaml};
use crate::support::process::{self, Output, Run};
use crate::support::tools::Version;
use crate::support::tree::Tree;

const VERSION: Version = Version::V1_34;
const FOLDERS: [&str; 3] = ["flux", "kustomize", "helmfile"];
const ROW: &str = "[[charts]]\nname = 'demo'\nsince = '0.1.0'\npods = [{ containers = [''] }]\n";

/// The releases of `fixtures/releases/patches`, with their chart moved to a server.
struct ServedReleases {
    tree: Tree,
    /// Holds the packed chart, and the caches of all programs.
    home: Tree,
    server: Arc<Server>,
    downloads: Arc<AtomicUsize>,
}

impl ServedReleases {
    fn start() -> Self {
        let (original, home, tree) =
            (Fixture::named("releases/patches").tree(), Tree::empty(), Tree::empty());
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let url = format!("http://{}", server.server_addr());
        for (path, bytes) in original.files() {
            if FOLDERS.iter().any(|folder| path.starts_with(&format!("{folder}/"))) {
                tree.write(
                    path,
                    String::from_utf8(bytes).unwrap().replace("https://charts.example.com", &url),
                );
            }
        }
        let served = Self { tree, home, server, downloads: Arc::default() };
        served
            .tool("helm")
            .arg("package")
            .arg(original.join("upstream"))
            .arg("-d")
            .arg(served.home.path())
            .run()
            .success();
        served
            .tool("helm")
            .args(["repo", "index", "--url", &url])
            .arg(served.home.path())
            .run()
            .success();

        let (server, folder, downloads) =
            (served.server.clone(), served.home.path().to_owned(), served.downloads.clone());
        thread::spawn(move || {
            for request in server.incoming_requests() {
                downloads.fetch_add(request.url().ends_with(".tgz").into(), Ordering::SeqCst);
                let response = match fs::read(folder.join(request.url().trim_start_matches('/'))) {
                    Ok(bytes) => Response::from_data(bytes),
                    Err(_) => Response::from_data([]).with_status_code(404),
                };
                request.respond(response).ok();
            }
        });
        served
    }

    fn at_home(&self, mut command: Command) -> Command {
        for name in ["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"] {
            command.env(name, self.home.join(name));
        }
        command.env("PATH", VERSION.path_variable());
        command
    }

    fn tool(&self, name: &str) -> Command {
        self.at_home(VERSION.tool(name))
    }

    fn gpu2dra(&self, args: &[&str]) -> Output {
        self.at_home(self.tree.command(args)).run()
    }

    fn replace(&self, path: &str, old: &str, new: &str) {
        let text = self.tree.read(path);
        assert!(text.contains(old), "{path} has no `{old}`");
        self.tree.write(path, text.replacen(old, new, 1));
    }

    /// On a copy, since Kustomize saves the chart beside the kustomization.
    fn deploy(&self, folder: &str) -> Output {
        let copy = Tree::copy_of(self.tree.join(folder));
        match folder {
            "flux" => self.flux(&copy),
            "kustomize" => {
                self.tool("kustomize").args(["build", "--enable-helm"]).arg(copy.path()).run()
            }
            _ => {
                let helmfile = VERSION.bin().join("../../deployers/bin/helmfile");
                self.at_home(process::isolated(helmfile))
                    .args(["--quiet", "template"])
                    .current_dir(copy.path())
                    .run()
            }
        }
    }

    /// The steps of Flux's controllers: a build, Helm, and one more build for each post-renderer.
    fn flux(&self, folder: &Tree) -> Output {
        let build = |tree: &Tree| self.tool("kustomize").arg("build").arg(tree.path()).run();
        let applied = objects::parse(&build(folder).success().stdout);
        let release = of_kind(&applied, "HelmRelease")[0];
        let scratch = Tree::with(&[("values.json", &release["spec"]["values"].to_string())]);
        let mut helm = self.tool("helm");
        helm.args(["template", "chat"]).arg(self.home.join("demo-0.1.0.tgz"));
        let mut output = helm.arg("--values").arg(scratch.join("values.json")).run().success();
        for step in items(&release["spec"]["postRenderers"]) {
            let listing =
                json!({"resources": ["all.yaml"], "patches": step["kustomize"]["patches"]});
            output = build(
                scratch
                    .write("all.yaml", &output.stdout)
                    .write("kustomization.yaml", listing.to_string()),
            );
        }
        let templates: Vec<Value> =
            of_kind(&applied, "ResourceClaimTemplate").into_iter().cloned().collect();
        output.stdout += &format!("---\n{}", to_yaml(&templates));
        output
    }

    /// Migrates all three releases, and returns what each then deploys.
    fn migrate(&self, args: &[&str]) -> [String; 3] {
        let render = || FOLDERS.map(|folder| self.deploy(folder).success().stdout);
        let before = render();
        self.gpu2dra(&["--check"]).exits(1);
        self.gpu2dra(&[&["--write"], args].concat()).success();
        let after = render();
        before.iter().zip(&after).for_each(|(before, after)| assert_migrated(before, after, 1));
        self.gpu2dra(&["--check"]).success();
        self.gpu2dra(&[&["--check"], args].concat()).success();
        after
    }
}

impl Drop for ServedReleases {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

#[test]
fn patched_releases_are_allocated_and_fail_once_their_workload_changes() {
    let served = ServedReleases::start();
    let deployed = served.migrate(&["--fetch-charts"]);
    let cluster = Cluster::start(VERSION, &[Node::pcie("gpus")]);
    for (manifests, (name, count)) in
        deployed.iter().zip([("chat", 2), ("speech", 1), ("vision", 1)])
    {
        cluster.apply(manifests);
        assert_eq!(cluster.wait_scheduled(&format!("-l app={name}")).devices().len(), count);
    }

    let values = [
        ("flux/release.yaml", "    "),
        ("kustomize/kustomization.yaml", "      "),
        ("helmfile/values.yaml", ""),
    ];
    for (folder, (path, indentation)) in FOLDERS.into_iter().zip(values) {
        let (migrated, resources) = (served.tree.read(path), format!("\n{indentation}resources:"));
        let renamed = format!("\n{indentation}name: renamed{resources}");
        for (old, new) in [(&*resources, &*renamed), ("nvidia.com/gpu: ", "nvidia.com/gpu: 1")] {
            served.replace(path, old, new);
            assert_ne!(served.deploy(folder).code, 0, "{folder} deploys with `{new}`");
            served.tree.write(path, &migrated);
        }
    }
}

#[test]
fn a_resized_patch_deploys_what_a_first_migration_would() {
    let (resized, fresh) = (ServedReleases::start(), ServedReleases::start());
    resized.gpu2dra(&["--write", "--fetch-charts"]).success();
    for served in [&resized, &fresh] {
        served.replace("flux/release.yaml", "nvidia.com/gpu: 2", "nvidia.com/gpu: 4");
        for path in ["kustomize/kustomization.yaml", "helmfile/values.yaml"] {
            served.replace(path, "nvidia.com/gpu: 1", "nvidia.com/gpu: 4");
        }
        served.gpu2dra(&["--write", "--fetch-charts"]).success();
    }
    for folder in FOLDERS {
        let [resized, fresh] =
            [&resized, &fresh].map(|it| objects::parse(&it.deploy(folder).success().stdout));
        assert!(fresh.iter().all(|object| resized.contains(object)), "{folder}");
        assert_eq!(of_kind(&resized, "ResourceClaimTemplate").len(), 2, "{folder}");
    }
}

#[test]
fn a_row_in_the_configuration_migrates_releases_through_their_values() {
    let served = ServedReleases::start();
    served.tree.write("gpu2dra.toml", ROW);
    served.replace(
        "flux/release.yaml",
        "tolerations, value: [{key: team, operator: Exists}]",
        "hostname, value: chat",
    );
    served.migrate(&[]);
    for (path, bytes) in served.tree.files() {
        assert!(!String::from_utf8_lossy(&bytes).contains("op: test"), "{path} has a patch");
    }
}

#[test]
fn a_chart_is_pulled_once_and_a_failed_pull_refuses_only_its_release() {
    let served = ServedReleases::start();
    served.replace("helmfile/helmfile.yaml", "0.1.0", "0.2.0");
    let first = served.gpu2dra(&["--fetch-charts"]);
    assert_eq!(first.stderr.matches("Pulling demo 0.1.0").count(), 1, "{first}");
    assert_eq!(first.stderr.matches("the chart `demo` cannot be pulled").count(), 1, "{first}");
    let is_changed = FOLDERS.map(|folder| first.stdout.contains(&format!("+++ b/{folder}/")));
    assert_eq!(is_changed, [true, true, false], "{first}");

    let second = served.gpu2dra(&["--fetch-charts"]);
    assert_eq!((&second.stdout, served.downloads.load(Ordering::SeqCst)), (&first.stdout, 1));
    let archive = format!("demo={}", served.home.join("demo-0.1.0.tgz").display());
    assert_eq!(served.gpu2dra(&["--chart", &archive]).stdout, first.stdout);
}

#[test]
fn a_k3s_release_is_migrated_through_the_values_in_its_string() {
    let values = "name: chat\nresources:\n  limits:\n    nvidia.com/gpu: 2\n";
    let release = format!(
        "apiVersion: helm.cattle.io/v1\nkind: HelmChart\nmetadata: {{name: chat, namespace: kube-system}}\n\
        spec:\n  chart: demo\n  version: 0.1.0\n  targetNamespace: ml\n  valuesContent: |\n    {}\n",
        values.trim_end().replace('\n', "\n    ")
    );
    let tree = Tree::with(&[("gpu2dra.toml", ROW), ("manifests/chat.yaml", &release)]);
    // k3s applies each file of the folder, and its controller runs Helm with the string as values.
    let deploy = || {
        let files = tree.files().into_keys().filter(|path| path.starts_with("manifests/"));
        let mut applied = Vec::from_iter(files.flat_map(|path| objects::parse(&tree.read(&path))));
        let chart = applied.extract_if(.., |it| it["kind"] == "HelmChart").next().unwrap();
        let scratch =
            Tree::with(&[("values.yaml", chart["spec"]["valuesContent"].as_str().unwrap())]);
        let mut helm = VERSION.tool("helm");
        helm.args(["template", "chat", "--namespace", "ml", "--values"])
            .arg(scratch.join("values.yaml"));
        helm.arg(Fixture::named("releases/patches").folder.join("input/upstream"));
        format!("{}---\n{}", helm.run().success().stdout, to_yaml(&applied))
    };
    let before = deploy();
    tree.run(&["--write"]).success();
    assert_migrated(&before, &deploy(), 1);
}
