//! Starts etcd, the API server, the controller manager and the scheduler, and stops them on drop.

use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::super::process::Run;
use super::super::tools::Version;
use super::super::tree::Tree;
use super::wait_for;

pub struct Servers {
    version: Version,
    folder: Tree,
    running: Vec<(&'static str, Child)>,
}

impl Servers {
    pub fn start(version: Version, more_gates: &[&str]) -> Self {
        let mut servers = Self { version, folder: Tree::empty(), running: Vec::new() };
        let (gates, api) = match version {
            Version::V1_32 => ("DynamicResourceAllocation=true", "resource.k8s.io/v1beta1=true"),
            Version::V1_34 => ("DRADeviceTaints=true", "resource.k8s.io/v1alpha3=true"),
        };
        let gates =
            more_gates.iter().fold(gates.to_owned(), |all, gate| format!("{all},{gate}=true"));
        let [port, etcd_port, peer_port] = free_ports();
        let etcd = format!("http://127.0.0.1:{etcd_port}");
        servers.write_credentials(port);
        servers.spawn(
            "etcd",
            &format!(
                "--data-dir=etcd --unsafe-no-fsync --listen-client-urls={etcd}
                 --advertise-client-urls={etcd} --listen-peer-urls=http://127.0.0.1:{peer_port}"
            ),
        );
        // The serving key, which the API server makes itself, also signs service account tokens.
        servers.spawn(
            "kube-apiserver",
            &format!(
                "--etcd-servers={etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
                 --secure-port={port} --endpoint-reconciler-type=none --cert-dir=certs
                 --token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged
                 --service-account-issuer=https://localhost
                 --service-account-key-file=certs/apiserver.key
                 --service-account-signing-key-file=certs/apiserver.key
                 --disable-admission-plugins=ServiceAccount,TaintNodesByCondition
                 --enable-admission-plugins=ExtendedResourceToleration
                 --feature-gates={gates} --runtime-config={api}"
            ),
        );
        wait_for("the API server to be ready", || {
            servers.assert_running();
            (servers.client("kubectl").args(["get", "--raw=/readyz"]).run().code == 0).then_some(())
        });
        let common = format!(
            "--kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --feature-gates={gates}
             --kube-api-qps=500 --kube-api-burst=500"
        );
        // No kubelet reports, so the node lifecycle controller would taint every node.
        let controllers = "--controllers=*,-node-lifecycle-controller";
        servers.spawn("kube-controller-manager", &format!("{common} {controllers}"));
        servers.spawn("kube-scheduler", &common);
        servers
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    pub fn client(&self, name: &str) -> Command {
        let mut command = self.version.tool(name);
        command.env("KUBECONFIG", self.kubeconfig()).env("HOME", self.folder.path());
        command
    }

    fn write_credentials(&self, port: u16) {
        let token = format!("{:016x}", RandomState::new().hash_one(port));
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
            "users": [{"name": "admin", "user": {"token": token}}],
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority": self.folder.join("certs/apiserver.crt"),
            }}],
        });
        self.folder.write("kubeconfig", config.to_string());
        self.folder.write("tokens.csv", format!("{token},admin,1,system:masters\n"));
    }

    fn spawn(&mut self, name: &'static str, args: &str) {
        let log = File::create(self.folder.join(format!("{name}.log"))).unwrap();
        let mut command = self.version.tool(name);
        command.args(args.split_whitespace()).current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        self.running.push((name, command.spawn().unwrap_or_else(|e| panic!("{name}: {e}"))));
    }

    fn assert_running(&mut self) {
        for (name, child) in &mut self.running {
            if let Some(status) = child.try_wait().unwrap() {
                panic!("{name} ended with {status}:\n{}", self.folder.read(format!("{name}.log")));
            }
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for (_, child) in self.running.iter_mut().rev() {
            child.kill().and_then(|()| child.wait()).ok();
        }
    }
}

fn free_ports() -> [u16; 3] {
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    listeners.map(|listener| listener.local_addr().unwrap().port())
}
