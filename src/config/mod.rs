//! Settings from `gpu2dra.toml` and from flags, and which of them hold for a path.

mod file;
mod layer;
mod paths;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
pub use layer::{Layer, Settings, parse_label};
pub use paths::Globs;

use crate::catalog::Catalog;
use crate::catalog::charts::Charts;
use crate::catalog::nics::Nic;
use crate::catalog::xids::FencePolicy;
use crate::dra::{DriverShares, Published};
use crate::model::Rule;

pub const FILE_NAME: &str = "gpu2dra.toml";

#[derive(Debug, Default)]
pub struct Config {
    pub catalog: Catalog,
    pub charts: Charts,
    /// The rows of `[[nics]]`.
    pub nics: Vec<Nic>,
    pub fence: FencePolicy,
    /// Local copies of charts that live elsewhere, by the chart's name.
    pub chart_copies: BTreeMap<String, PathBuf>,
    /// Set if charts may be pulled, and told of each pull. Only a flag can allow that.
    pub fetch_charts: Option<fn(&str)>,
    pub exclude: Globs,
    /// A saved list of the cluster's devices to plan against.
    pub devices: Option<PathBuf>,
    /// Whether the real helm and kustomize may be run. Only a flag can say so.
    pub verify: bool,
    /// Whether only findings are printed, so that edits which cannot fail need not be made.
    pub hides_edits: bool,
    /// The file and the flags, without overrides.
    base: Settings,
    overrides: Vec<(Globs, Layer)>,
    flags: Layer,
}

impl Config {
    /// `rules` are the ones that may be named.
    pub fn load(file: Option<&Path>, flags: Layer, rules: &[&Rule]) -> Result<Self> {
        let mut stored = file.map(|path| file::read(path, rules)).transpose()?.unwrap_or_default();
        flags.validate(rules).map_err(|mistake| anyhow!(mistake.message))?;
        let mut base = Settings::default();
        stored.apply(&mut base);
        flags.apply(&mut base);
        base.claims.validate().map_err(|message| anyhow!(message))?;
        let overrides =
            stored.overrides.drain(..).map(|layer| Ok((Globs::new(&layer.paths)?, layer)));
        Ok(Self {
            overrides: overrides.collect::<Result<_>>()?,
            exclude: Globs::new(stored.exclude.iter().chain(&flags.exclude))?,
            devices: flags.devices.clone().or(stored.devices),
            catalog: Catalog::with(stored.accelerators, stored.kinds),
            charts: Charts(stored.charts),
            nics: stored.nics,
            fence: stored.fence,
            chart_copies: stored.chart.into_iter().chain(flags.chart.clone()).collect(),
            fetch_charts: None,
            verify: false,
            hides_edits: false,
            base,
            flags,
        })
    }

    /// What holds where no override does.
    pub fn base(&self) -> &Settings {
        &self.base
    }

    /// For a path relative to the repository. Later overrides win, and flags win over all.
    pub fn settings(&self, path: &Path) -> Cow<'_, Settings> {
        let mut settings = Cow::Borrowed(&self.base);
        for (_, layer) in self.overrides.iter().filter(|(paths, _)| paths.matches(path)) {
            layer.apply(settings.to_mut());
            self.flags.apply(settings.to_mut());
        }
        settings
    }

    /// How a known cluster's driver shares GPUs counts where the configuration does not say.
    pub fn learn_sharing(&mut self, of_cluster: Option<DriverShares>) {
        self.base.claims.driver_shares = self.base.claims.driver_shares.or(of_cluster);
    }

    /// Keeps claims to the attributes that a known cluster publishes.
    pub fn restrict_to(&mut self, published: Published) {
        self.base.claims.published = Some(Arc::new(published));
    }
}
