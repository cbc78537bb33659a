//! Gets a chart with the user's own `helm pull`, into a cache.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

use super::version;
use crate::text::short_hash;

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Pull<'a> {
    pub name: &'a str,
    pub version: Option<&'a str>,
    pub repository: &'a str,
}

impl Pull<'_> {
    /// The archive. A range is pulled on every run, since what it means may have changed.
    pub fn archive(&self, announce: fn(&str)) -> Result<PathBuf> {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        ensure!(
            self.name.chars().all(is_plain) && !self.name.starts_with(['-', '.']),
            "that is not the name of a chart"
        );
        let folder = cache()?.join(short_hash(self.repository));
        let pinned = (self.version.and_then(version::exact))
            .map(|version| folder.join(format!("{}-{version}.tgz", self.name)));
        if let Some(cached) = pinned.as_ref().filter(|archive| archive.is_file()) {
            return Ok(cached.clone());
        }
        announce(&format!("Pulling {} {}", self.name, self.version.unwrap_or("*")));
        let scratch = fs::create_dir_all(&folder)
            .and_then(|()| tempfile::tempdir_in(&folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        self.run(scratch.path())?;
        let pulled = fs::read_dir(scratch.path())?.next().context("helm saved nothing")??;
        let archive = pinned.unwrap_or_else(|| folder.join(pulled.file_name()));
        fs::rename(pulled.path(), &archive)?;
        Ok(archive)
    }

    fn run(&self, destination: &Path) -> Result<()> {
        let mut helm = Command::new("helm");
        helm.args(["pull", "--destination"]).arg(destination);
        helm.args(
            self.version.map(|it| format!("--version={}", it.split('@').next().unwrap_or(it))),
        );
        match self.repository.split_once("://") {
            Some(("oci", _)) => {
                helm.arg(format!("{}/{}", self.repository.trim_end_matches('/'), self.name))
            }
            Some(("http" | "https", _)) => {
                helm.arg(format!("--repo={}", self.repository)).arg(self.name)
            }
            _ => bail!("its repository is no `https://` or `oci://` address"),
        };
        // Helm prefers a folder of the chart's name in its working directory.
        helm.current_dir(destination);
        let errors = tempfile::NamedTempFile::new()?;
        helm.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.reopen()?);
        let (mut child, started) = (helm.spawn().context("cannot run helm")?, Instant::now());
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() < TIMEOUT => thread::sleep(Duration::from_millis(20)),
                None => {
                    child.kill().and_then(|()| child.wait())?;
                    bail!("helm took longer than the limit of {} seconds", TIMEOUT.as_secs());
                }
            }
        };
        let said = fs::read_to_string(errors.path()).unwrap_or_default();
        let last = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("helm failed");
        ensure!(status.success(), "{}", last.trim_start_matches("Error: "));
        Ok(())
    }
}

fn cache() -> Result<PathBuf> {
    let named = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let base = named.or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(base.context("neither XDG_CACHE_HOME nor HOME is set")?.join("gpu2dra").join("charts"))
}
