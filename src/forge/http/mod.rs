//! A JSON client that keeps its token to one origin and waits out rate limits.

mod error;
mod headers;
mod origin;
mod retry;

use std::time::SystemTime;

use anyhow::{Context, bail};
use http::{HeaderValue, Method, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use error::{ApiError, Fault, Result};
use headers::{next_page, redirect};
use origin::{Origin, agent};
use retry::Retry;

const MAX_REDIRECTS: usize = 5;
const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 500;
const MAX_RESPONSE_BYTES: u64 = 256 << 20;
const MAX_QUOTED_CHARS: usize = 300;

/// The header that carries the token, and what comes before the token in it.
pub struct Auth {
    pub header: &'static str,
    pub prefix: &'static str,
}

pub struct Client {
    agent: ureq::Agent,
    base: String,
    origin: Origin,
    auth: (&'static str, HeaderValue),
    token: String,
}

impl Client {
    pub fn new(base: &str, auth: &Auth, token: &str) -> anyhow::Result<Self> {
        // The URL is not quoted, since it may hold a password.
        let Some(origin) = Origin::of(base) else {
            bail!("the API URL must look like https://HOST/PATH, with no user name or password");
        };
        let token = token.trim();
        let mut value = HeaderValue::from_str(&format!("{}{token}", auth.prefix))
            .context("the token has a character that no token has; copy it again")?;
        value.set_sensitive(true);
        Ok(Self {
            agent: agent(&origin),
            base: base.trim_end_matches('/').to_owned(),
            origin,
            auth: (auth.header, value),
            token: token.to_owned(),
        })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let url = format!("{}{path}", self.base);
        self.decode(&url, &self.call(&Method::GET, &url, None)?)
    }

    /// Every page of a list, or an error: acting on part of one would duplicate comments.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_by(path, PAGE_SIZE)
    }

    pub fn list_by<T: DeserializeOwned>(&self, path: &str, page_size: usize) -> Result<Vec<T>> {
        let first = format!("{}{path}?per_page={page_size}", self.base);
        let mut url = first.clone();
        let mut items = Vec::new();
        for _ in 0..MAX_PAGES {
            let response = self.call(&Method::GET, &url, None)?;
            items.extend(self.decode::<Vec<T>>(&url, &response)?);
            match next_page(&first, response.headers()) {
                Some(next) => url = self.confine(&next)?,
                None => return Ok(items),
            }
        }
        Err(ApiError::new(Fault::Other, format!("{first} has more than {MAX_PAGES} pages")))
    }

    pub fn send(&self, method: &Method, path: &str, body: &Value) -> Result<()> {
        self.call(method, &format!("{}{path}", self.base), Some(body)).map(drop)
    }

    /// Succeeds also when someone else was quicker.
    pub fn delete(&self, path: &str) -> Result<()> {
        match self.call(&Method::DELETE, &format!("{}{path}", self.base), None) {
            Err(error) if error.fault != Fault::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    fn call(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Response<String>> {
        let mut attempt = 0;
        loop {
            let (retry, cause) = match self.follow(method, url, body)? {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    (retry::after(&response, SystemTime::now()), self.describe(&response))
                }
                Err(error) => (retry::after_error(&error), error.to_string()),
            };
            let fail = |fault, advice: &str| {
                self.error(fault, &format!("{method} {url}: {cause}{advice}"))
            };
            let wait = match retry {
                Retry::Never(fault) => return Err(fail(fault, "")),
                Retry::IfIdempotent if method == Method::POST => {
                    return Err(fail(Fault::Uncertain, ""));
                }
                Retry::IfIdempotent => {
                    retry::backoff(attempt).ok_or_else(|| fail(Fault::Other, ""))?
                }
                Retry::RateLimited(asked) => {
                    retry::rate_limit_wait(asked, attempt).ok_or_else(|| {
                        fail(
                            Fault::Other,
                            "; the rate limit has not lifted, so run the job again later",
                        )
                    })?
                }
            };
            crate::forge::warn(fail(
                Fault::Other,
                &format!("; trying again in {} s", wait.as_secs()),
            ));
            std::thread::sleep(wait);
            attempt += 1;
        }
    }

    /// The outer error is a redirect that must not be followed, the inner one a failure to get an answer.
    fn follow(&self, method: &Method, url: &str, body: Option<&Value>) -> Result<Answer> {
        let mut url = url.to_owned();
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.exchange(method, &url, body);
            match answer.as_ref().ok().and_then(|response| redirect(method, response)) {
                Some(location) => url = self.confine(location)?,
                None => return Ok(answer),
            }
        }
        Err(self.error(Fault::Other, &format!("{method} {url}: too many redirects")))
    }

    fn exchange(&self, method: &Method, url: &str, body: Option<&Value>) -> Answer {
        let request =
            http::Request::builder().method(method).uri(url).header(self.auth.0, &self.auth.1);
        let response = match body {
            Some(body) => self
                .agent
                .run(request.header("content-type", "application/json").body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        };
        let (head, body) = response?.into_parts();
        let bytes = body.into_with_config().limit(MAX_RESPONSE_BYTES).read_to_vec()?;
        Ok(Response::from_parts(head, String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Makes a URL that the server gave absolute, and refuses one that would take the token elsewhere.
    fn confine(&self, target: &str) -> Result<String> {
        if target.starts_with('/') && !target.starts_with("//") {
            return Ok(format!("{}{target}", self.origin));
        }
        if Origin::of(target).as_ref() == Some(&self.origin) {
            return Ok(target.to_owned());
        }
        let shown = target.split('?').next().unwrap_or_default();
        let advice =
            "the token goes to the configured API only; if the forge has moved, change the API URL";
        Err(self.error(Fault::Other, &format!("{} points to {shown}, but {advice}", self.origin)))
    }

    fn decode<T: DeserializeOwned>(&self, url: &str, response: &Response<String>) -> Result<T> {
        serde_json::from_str(response.body()).map_err(|error| {
            let cause = self.quote(&error.to_string());
            self.error(
                Fault::Other,
                &format!("GET {url}: unexpected answer ({cause}); check the API URL"),
            )
        })
    }

    fn describe(&self, response: &Response<String>) -> String {
        let advice = match response.status() {
            StatusCode::UNAUTHORIZED => "; the token is wrong or has expired",
            _ => "",
        };
        format!("{} {}{advice}", response.status(), self.quote(response.body()))
            .trim_end()
            .to_owned()
    }

    /// Hides the token before shortening, so that no part of it is left.
    fn quote(&self, text: &str) -> String {
        self.hide_token(text).chars().take(MAX_QUOTED_CHARS).collect()
    }

    fn hide_token(&self, text: &str) -> String {
        text.replace(&self.token, "***")
    }

    fn error(&self, fault: Fault, message: &str) -> ApiError {
        ApiError::new(fault, self.hide_token(message).replace(char::is_control, " "))
    }
}

type Answer = std::result::Result<Response<String>, ureq::Error>;

#[cfg(test)]
mod tests {
    use super::*;

    fn client(base: &str) -> anyhow::Result<Client> {
        Client::new(base, &Auth { header: "authorization", prefix: "Bearer " }, "s3cret\n")
    }

    #[test]
    fn only_the_same_scheme_host_and_port_get_the_token() {
        let client = client("https://forge.example/api/v3").unwrap();
        assert_eq!(client.confine("/x").unwrap(), "https://forge.example/x");
        assert!(client.confine("https://FORGE.example:443/x").is_ok());
        for elsewhere in [
            "http://forge.example/x",
            "https://forge.example:8443/x",
            "https://forge.example.other.example/x",
            "https://forge.example@other.example/x",
            "//other.example/x",
        ] {
            assert!(client.confine(elsewhere).is_err(), "{elsewhere}");
        }
    }

    #[test]
    fn a_password_in_the_url_is_refused_and_not_shown() {
        let error = client("https://me:hunter2@forge.example").err().unwrap().to_string();
        assert!(!error.contains("hunter2"), "{error}");
    }

    #[test]
    fn shortening_leaves_no_part_of_the_token() {
        let quoted =
            client("https://forge.example").unwrap().quote(&format!("{}s3cret", "x".repeat(296)));
        assert!(quoted.ends_with("x***"), "{quoted}");
    }
}
