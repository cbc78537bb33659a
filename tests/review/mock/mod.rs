//! A forge on loopback that serves a real git repository and enforces the documented rules.

mod diff;
mod github;
mod gitlab;

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use serde_json::{Value, json};

pub const TOKEN: &str = "t0ken-that-must-stay-secret";
pub const BOT: &str = "github-actions[bot]";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    GitHub,
    GitLab,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    headers: Vec<(String, String)>,
    body: Value,
}

impl Request {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn path(&self) -> &str {
        self.url.split('?').next().unwrap()
    }

    fn number(&self, name: &str) -> Option<usize> {
        let query = self.url.split_once('?')?.1;
        query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')?.parse().ok())
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Value,
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::new(status, json!({"message": message}))
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

#[derive(Clone, Debug, Default)]
pub struct Comment {
    pub id: usize,
    pub author: String,
    pub body: String,
    pub place: Option<Place>,
    pub reply_to: Option<usize>,
    pub resolved: bool,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub path: String,
    pub first: usize,
    pub last: usize,
    /// The last head in which these lines were unchanged.
    pub commit: String,
}

type Hook = Box<dyn FnMut(&mut State, &Request) -> Option<Reply> + Send>;

pub struct State {
    kind: Kind,
    url: String,
    repository: PathBuf,
    pub base: String,
    pub head: String,
    pub comments: Vec<Comment>,
    pub requests: Vec<Request>,
    /// Who the token is. A name that ends in `[bot]` cannot ask GitHub for itself.
    pub login: String,
    pub read_only: bool,
    /// As for files that are too large to show.
    pub withhold_diffs: bool,
    pub max_files: usize,
    /// How many requests broke a rule.
    pub violations: usize,
    /// By base and head. Nearly every request needs one, and git is slow to start.
    diffs: RefCell<HashMap<[String; 2], Vec<diff::File>>>,
    last_id: usize,
    hook: Option<Hook>,
}

impl State {
    pub fn add(&mut self, comment: Comment) -> usize {
        self.last_id += 1;
        self.comments.push(Comment { id: self.last_id, ..comment });
        self.last_id
    }

    /// Moves the head, and with it each comment whose lines are still there.
    pub fn push(&mut self, head: &str) {
        for place in self.comments.iter_mut().filter_map(|comment| comment.place.as_mut()) {
            if place.commit == self.head {
                diff::follow(&self.repository, place, head);
            }
        }
        head.clone_into(&mut self.head);
    }

    /// The normal answer to a request.
    pub fn answer(&mut self, request: &Request) -> Reply {
        let reply = match self.kind {
            Kind::GitHub => github::answer(self, request),
            Kind::GitLab => gitlab::answer(self, request),
        };
        self.violations += usize::from(matches!(reply.status, 400 | 401 | 404 | 422));
        reply
    }

    fn serve(&mut self, request: &Request) -> Reply {
        self.requests.push(request.clone());
        let mut hook = self.hook.take();
        let reply = hook.as_mut().and_then(|hook| hook(self, request));
        self.hook = hook;
        reply.unwrap_or_else(|| self.answer(request))
    }

    fn files(&self) -> Vec<diff::File> {
        let compute = || diff::files(&self.repository, &self.base, &self.head);
        let commits = [self.base.clone(), self.head.clone()];
        self.diffs.borrow_mut().entry(commits).or_insert_with(compute).clone()
    }

    fn post(&mut self, body: &str, place: Option<Place>) -> usize {
        self.add(Comment {
            author: self.login.clone(),
            body: body.to_owned(),
            place,
            ..Comment::default()
        })
    }

    fn comment(&mut self, id: &str) -> Option<&mut Comment> {
        self.comments.iter_mut().find(|comment| comment.id.to_string() == id)
    }

    fn page(&self, request: &Request, items: &[Value], default_size: usize) -> Reply {
        let size = request.number("per_page").unwrap_or(default_size).min(100);
        let page = request.number("page").unwrap_or(1);
        let reply =
            Reply::new(200, items.iter().skip((page - 1) * size).take(size).cloned().collect());
        let link = |page: usize, name: &str| {
            format!("<{}{}?per_page={size}&page={page}>; rel=\"{name}\"", self.url, request.path())
        };
        match (self.kind, page * size < items.len()) {
            (Kind::GitHub, true) => {
                reply.with("Link", &format!("{}, {}", link(1, "first"), link(page + 1, "next")))
            }
            (Kind::GitHub, false) => reply.with("Link", &link(1, "first")),
            (Kind::GitLab, true) => reply.with("X-Next-Page", &(page + 1).to_string()),
            (Kind::GitLab, false) => reply.with("X-Next-Page", ""),
        }
    }
}

pub struct Mock {
    server: Arc<tiny_http::Server>,
    state: Arc<Mutex<State>>,
    thread: Option<JoinHandle<()>>,
}

impl Mock {
    pub fn start(kind: Kind, repository: &Path, base: &str, head: &str) -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let state = Arc::new(Mutex::new(State {
            kind,
            url: format!("http://{}", server.server_addr()),
            repository: repository.to_owned(),
            base: base.to_owned(),
            head: head.to_owned(),
            comments: Vec::new(),
            requests: Vec::new(),
            login: BOT.to_owned(),
            read_only: false,
            withhold_diffs: false,
            max_files: 3000,
            violations: 0,
            diffs: RefCell::default(),
            last_id: 0,
            hook: None,
        }));
        let shared = (Arc::clone(&server), Arc::clone(&state));
        let thread = std::thread::spawn(move || {
            shared.0.incoming_requests().for_each(|request| respond(request, &shared.1))
        });
        Self { server, state, thread: Some(thread) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn url(&self) -> String {
        self.state().url.clone()
    }

    /// The variables of a CI job for this change.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let state = self.state();
        match state.kind {
            Kind::GitHub => vec![
                ("GITHUB_API_URL", format!("{}/api/v3", state.url)),
                ("GITHUB_REPOSITORY", "acme/models".to_owned()),
                ("GITHUB_TOKEN", TOKEN.to_owned()),
            ],
            Kind::GitLab => vec![
                ("CI_API_V4_URL", format!("{}/api/v4", state.url)),
                ("CI_MERGE_REQUEST_PROJECT_ID", "42".to_owned()),
                ("CI_MERGE_REQUEST_IID", "7".to_owned()),
                ("GITLAB_TOKEN", TOKEN.to_owned()),
            ],
        }
    }

    /// Lets a test answer requests itself. `None` leaves one to the forge.
    pub fn intercept(
        &self,
        hook: impl FnMut(&mut State, &Request) -> Option<Reply> + Send + 'static,
    ) {
        self.state().hook = Some(Box::new(hook));
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn respond(mut raw: tiny_http::Request, state: &Mutex<State>) {
    let header = |header: &tiny_http::Header| {
        (header.field.to_string().to_lowercase(), header.value.to_string())
    };
    let request = Request {
        method: raw.method().to_string(),
        url: raw.url().to_owned(),
        headers: raw.headers().iter().map(header).collect(),
        body: serde_json::from_reader(raw.as_reader()).unwrap_or_default(),
    };
    let reply = state.lock().unwrap().serve(&request);
    let body = if reply.status == 204 { String::new() } else { reply.body.to_string() };
    let mut response = tiny_http::Response::from_string(body).with_status_code(reply.status);
    for (name, value) in reply.headers {
        response.add_header(tiny_http::Header::from_bytes(name, value).unwrap());
    }
    raw.respond(response).unwrap();
}
