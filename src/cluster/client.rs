//! A blocking client for the few API calls that the cluster commands make.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::{Method, Request, StatusCode, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::params::ListParams;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::runtime::Runtime;

const PAGE_SIZE: u32 = 500;
/// The first call is small, so a cluster that is slow to answer it is taken to be unreachable.
const GREETING_TIMEOUT: Duration = Duration::from_secs(8);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a list starts again because the server has compacted the snapshot being paged.
const LIST_ATTEMPTS: usize = 3;

/// Which cluster to talk to.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", global = true)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME", global = true)]
    pub context: Option<String>,
}

impl Connection {
    pub fn is_explicit(&self) -> bool {
        self.kubeconfig.is_some() || self.context.is_some()
    }
}

/// The API server answered, and said no.
#[derive(Debug)]
struct Rejection {
    status: StatusCode,
    message: String,
}

impl std::error::Error for Rejection {}

impl std::fmt::Display for Rejection {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => {
                "; log in again, or choose other credentials with --context"
            }
            StatusCode::FORBIDDEN => "; ask a cluster administrator for this RBAC permission",
            _ => "",
        };
        write!(f, "the API server answered {}: {}{advice}", self.status, self.message)
    }
}

/// Turns one kind of rejection into `None`.
pub fn unless<T>(status: StatusCode, result: Result<T>) -> Result<Option<T>> {
    let expected = |rejection: &Rejection| rejection.status == status;
    match result {
        Err(error) if error.downcast_ref().is_some_and(expected) => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Deserialize)]
struct Page<T> {
    items: Option<Vec<T>>,
    #[serde(default)]
    metadata: kube::core::ListMeta,
}

pub struct Client {
    kube: kube::Client,
    runtime: Runtime,
    pub server: String,
    /// As the server states it, such as `v1.34.3-eks-1a2b`.
    pub git_version: String,
}

impl Client {
    pub fn connect(connection: &Connection) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let config = runtime.block_on(load_config(connection))?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let kube = runtime
            .block_on(async { kube::Client::try_from(config) })
            .map_err(|error| anyhow!("cannot use the kubeconfig's entry for {server}: {error}"))?;
        let mut client = Self { kube, runtime, server, git_version: String::new() };
        let version: Value =
            client.send(Request::get("/version").body(Vec::new())?, GREETING_TIMEOUT)?;
        let git_version = version["gitVersion"].as_str();
        client.git_version = git_version
            .with_context(|| format!("{} is not a Kubernetes API server", client.server))?
            .to_owned();
        Ok(client)
    }

    /// The object at this path, if there is one.
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        let request = Request::get(path).body(Vec::new())?;
        unless(StatusCode::NOT_FOUND, self.send(request, REQUEST_TIMEOUT))
    }

    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let resource = path.rsplit('/').next().unwrap_or(path);
        for _ in 0..LIST_ATTEMPTS {
            let items = unless(StatusCode::GONE, self.list_pages(path));
            if let Some(items) = items.with_context(|| format!("cannot list {resource}"))? {
                return Ok(items);
            }
        }
        bail!("cannot list {resource}: the list expired {LIST_ATTEMPTS} times while being read")
    }

    pub fn create(&self, path: &str, object: &Value) -> Result<()> {
        self.write(Method::POST, path, "application/json", object)
    }

    pub fn merge(&self, path: &str, patch: &Value) -> Result<()> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    pub fn delete(&self, path: &str, options: &Value) -> Result<()> {
        self.write(Method::DELETE, path, "application/json", options)
    }

    fn list_pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let request = kube::core::Request::new(path).list(&params)?;
            let page: Page<T> = self.send(request, REQUEST_TIMEOUT)?;
            items.extend(page.items.into_iter().flatten());
            let Some(token) = page.metadata.continue_.filter(|token| !token.is_empty()) else {
                return Ok(items);
            };
            ensure!(params.continue_token.as_ref() != Some(&token), "the server repeats one page");
            params = params.continue_token(&token);
        }
    }

    fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> Result<()> {
        let request = Request::builder()
            .method(method)
            .uri(path)
            .header(header::CONTENT_TYPE, media_type)
            .body(serde_json::to_vec(body)?)?;
        self.send::<Value>(request, REQUEST_TIMEOUT).map(drop)
    }

    fn send<T: DeserializeOwned>(&self, request: Request<Vec<u8>>, limit: Duration) -> Result<T> {
        let path = request.uri().path().to_owned();
        let answer = async { tokio::time::timeout(limit, self.kube.request_text(request)).await };
        let cause = match self.runtime.block_on(answer) {
            Ok(Ok(text)) => {
                return serde_json::from_str(&text)
                    .with_context(|| format!("cannot read the answer of {}{path}", self.server));
            }
            Ok(Err(kube::Error::Api(status))) => bail!(Rejection {
                status: StatusCode::from_u16(status.code)?,
                message: status.message,
            }),
            Ok(Err(error)) => anyhow!(error).root_cause().to_string(),
            Err(_) => format!("no answer in {} seconds", limit.as_secs()),
        };
        bail!(
            "cannot reach the cluster at {}: {cause}; check the network, --kubeconfig and --context",
            self.server
        )
    }
}

/// Only a kubeconfig is used: a pod's own service account never stands in for a missing one.
async fn load_config(connection: &Connection) -> Result<kube::Config> {
    let kubeconfig = match &connection.kubeconfig {
        Some(path) => Kubeconfig::read_from(path),
        None => Kubeconfig::read(),
    }
    .map_err(|error| anyhow!("cannot read the kubeconfig: {error}; name one with --kubeconfig"))?;
    let contexts: Vec<_> = kubeconfig.contexts.iter().map(|context| &*context.name).collect();
    let contexts = contexts.join(", ");
    let options = KubeConfigOptions { context: connection.context.clone(), ..Default::default() };
    kube::Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| {
        anyhow!("cannot use the kubeconfig: {error}; its contexts are [{contexts}]")
    })
}
