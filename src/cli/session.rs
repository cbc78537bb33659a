//! One repository with its configuration, ready to be planned.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};

use super::args::Options;
use super::progress;
use crate::cluster::{self, saved};
use crate::config::Config;
use crate::engine;
use crate::model::{Data, Plan};
use crate::repository::{self, MAX_FILE_SIZE, Place, Repository};
use crate::syntax::yaml;
use crate::text::SourceFile;

pub const STDIN: &str = "<stdin>";

pub struct Session {
    pub config: Config,
    pub repository: Repository,
}

/// The repositories of the PATHs, which default to the working directory.
pub fn places(paths: &[PathBuf]) -> Result<Vec<Place>> {
    if paths.is_empty() { repository::locate(&[".".into()]) } else { repository::locate(paths) }
}

/// The configuration that holds in `folder`.
pub fn configuration(options: &Options, folder: &Path) -> Result<Config> {
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let nearest = || {
        repository::find_config(&here.join(folder))
            .map(|file| file.strip_prefix(&here).map_or(file.clone(), Path::to_owned))
    };
    let mut config = Config::load(
        options.config.clone().or_else(nearest).as_deref(),
        options.layer(),
        &super::rules(),
    )?;
    config.verify = options.verify;
    config.fetch_charts = options.fetch_charts.then_some(progress::announce);
    Ok(config)
}

impl Session {
    pub fn open(place: Place, options: &Options) -> Result<Self> {
        engine::write::refuse_if_interrupted(&place.root)?;
        let config = configuration(options, &place.root)?;
        Ok(Self { repository: engine::open(place, &config)?, config })
    }

    pub fn of_stdin(options: &Options) -> Result<Self> {
        let config = configuration(options, Path::new(""))?;
        let mut bytes = Vec::new();
        io::stdin()
            .take(MAX_FILE_SIZE + 1)
            .read_to_end(&mut bytes)
            .context("cannot read standard input")?;
        ensure!(
            bytes.len() as u64 <= MAX_FILE_SIZE,
            "standard input is larger than the limit of 64 MiB; split it"
        );
        let file = SourceFile::decode(Path::new(STDIN).into(), bytes).map_err(|read| {
            anyhow!(
                "{STDIN}:{}: this is not valid UTF-8 or UTF-16; convert it to UTF-8",
                read.line(read.text.len())
            )
        })?;
        refuse_function_options(&file.text)?;
        Ok(Self { repository: engine::open_stream(file, &config)?, config })
    }

    /// With a saved device list, claims name only what it publishes, and must fit on it.
    pub fn plan(&mut self) -> Result<Plan> {
        let Some(file) = &self.config.devices else {
            return Ok(engine::plan(&self.repository, &self.config, None));
        };
        let inventory = saved::read(file)?;
        if let Some(mismatch) = inventory.api.lacks(self.config.base().claims.version.api_version())
        {
            warn(&mismatch);
        }
        self.config.restrict_to(inventory.published());
        self.config.learn_sharing(inventory.driver_shares());
        let gate = cluster::gate(&inventory, &self.config.catalog);
        Ok(engine::plan(&self.repository, &self.config, Some(&gate)))
    }
}

/// Other Kustomize functions take their options there, and they must not be dropped unseen.
fn refuse_function_options(input: &str) -> Result<()> {
    let documents = input.contains("functionConfig").then(|| yaml::values(input).ok()).flatten();
    for list in documents.iter().flatten().filter(|it| it["kind"] == "ResourceList") {
        for field in ["spec", "data"] {
            ensure!(
                list["functionConfig"][field].entries().next().is_none(),
                "`functionConfig.{field}` is not read; give those options in the function's `args`, or in gpu2dra.toml"
            );
        }
    }
    Ok(())
}

/// For what is wrong with the run rather than with a file.
pub fn warn(message: &str) {
    writeln!(io::stderr(), "warning: {}", crate::report::readable(message)).ok();
}
