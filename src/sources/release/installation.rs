//! A release of a chart that lives elsewhere, with all that is known about it.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::documents::Documents;
use super::patches::{self, Patch};
use super::rendered::{self, RenderedObject};
use super::stand_in::{StandIn, StandIns};
use super::values;
use crate::catalog::charts::ChartRow;
use crate::config::Config;
use crate::deploy::{ChartSource, Deployer, Release, Written};
use crate::migrate::{self, AppliedTemplates, Context, Outcome, Subject};
use crate::model::{Data, DataPath, Location, Unknown, Unknowns};
use crate::render::helm::Chart;
use crate::sources::copies::{ChartCopy, version};

/// `None` without a copy of the chart.
pub type Rendering = Result<Option<Vec<RenderedObject>>, Box<Unknown>>;

/// What is kept of a release for the whole run.
pub struct ForeignRelease {
    /// Among the releases of the deployers.
    pub position: usize,
    /// Whether its templates belong in its own values, since other releases print its wrapper's too.
    pub keeps_to_its_values: bool,
    copy: ChartCopy,
    passed_over: Option<String>,
    owner: String,
    patches: OnceLock<Result<Vec<Patch>, Box<Unknown>>>,
    rendering: OnceLock<Rendering>,
}

impl ForeignRelease {
    pub fn new(
        position: usize,
        copy: ChartCopy,
        passed_over: Option<String>,
        owner: String,
    ) -> Self {
        let (patches, rendering) = Default::default();
        Self { position, keeps_to_its_values: false, copy, passed_over, owner, patches, rendering }
    }
}

pub struct Installation<'a> {
    pub cx: &'a Context<'a>,
    pub documents: &'a Documents<'a>,
    pub release: &'a Release,
    pub kept: &'a ForeignRelease,
    /// What the names of its templates start with.
    pub owner: &'a str,
    pub row: Option<&'a ChartRow>,
    /// The oldest version of the chart that it may get, to be compared with the row's.
    pub version: Option<semver::Version>,
}

/// The row for a release's chart, by its name.
pub fn row<'c>(config: &'c Config, release: &Release) -> Option<&'c ChartRow> {
    let ChartSource::Remote { name, repository, .. } = &release.chart else { return None };
    config.charts.row(name, repository.as_deref())
}

impl<'a> Installation<'a> {
    pub fn new(
        cx: &'a Context<'a>,
        documents: &'a Documents<'a>,
        release: &'a Release,
        kept: &'a ForeignRelease,
    ) -> Self {
        let (row, owner) = (row(cx.config, release), &kept.owner);
        let mut this = Self { cx, documents, release, kept, owner, row, version: None };
        this.version = match this.written_version() {
            Some(written) if this.chart().is_none() => version::oldest(written),
            _ => this.chart().and_then(|chart| version::exact(&chart.version)),
        };
        // A chart on a library is tried with the values of that library, and the render decides.
        let on_library =
            this.chart().into_iter().flat_map(|chart| &chart.subcharts).find_map(|it| {
                let mut rows = cx.config.charts.rows().filter(|_| it.chart.is_library);
                let row = rows.find(|row| row.library.as_ref() == Some(&it.chart.name))?;
                Some((row, version::exact(&it.chart.version).filter(|it| *it >= row.since)?))
            });
        if let (None, Some((row, version))) = (this.row, on_library) {
            (this.row, this.version) = (Some(row), Some(version));
        }
        this
    }

    pub fn chart(&self) -> Option<&'a Arc<Chart>> {
        self.kept.copy.as_ref().ok()?.as_ref()
    }

    /// The version of a copy from `--chart` that does not fit, if no other copy does.
    pub fn passed_over(&self) -> Option<&'a str> {
        self.kept.passed_over.as_deref().filter(|_| self.chart().is_none())
    }

    pub fn chart_name(&self) -> &'a str {
        if let ChartSource::Remote { name, .. } = &self.release.chart { name } else { "" }
    }

    pub fn written_version(&self) -> Option<&'a str> {
        let ChartSource::Remote { version, .. } = &self.release.chart else { return None };
        version.as_deref()
    }

    /// The row, if this version of the chart is known to print claims.
    pub fn current_row(&self) -> Option<&'a ChartRow> {
        self.row.filter(|row| self.version.as_ref().is_some_and(|version| *version >= row.since))
    }

    pub fn layers(&self) -> Vec<Value> {
        self.release.values.iter().map(|layer| layer.data.clone()).collect()
    }

    /// The layers over what is known of the chart's defaults.
    pub fn merge(&self, layers: &[Value]) -> Value {
        let defaults = self.chart().and_then(|chart| Some(&chart.defaults.as_ref()?.data));
        values::merged(defaults.or(self.row.map(|row| &row.defaults)).into_iter().chain(layers))
    }

    /// The merged values as they are known without a copy of the chart.
    pub fn values_without_copy(&self) -> Value {
        let layers = self.release.values.iter().map(|layer| &layer.data);
        values::merged(self.row.map(|row| &row.defaults).into_iter().chain(layers))
    }

    pub fn stand_in_reader(&self) -> Option<StandIns<'a>> {
        let namespace = self.release.namespace.as_deref();
        self.row.map(|row| StandIns { row, owner: self.owner, namespace })
    }

    pub fn stand_ins(&self, values: &Value) -> Vec<StandIn> {
        self.stand_in_reader().map(|reader| reader.read(values)).unwrap_or_default()
    }

    /// The object that lists its patches: the kustomization, or else its own declaration.
    pub fn patch_lister(&self) -> Value {
        match self.release.deployer {
            Deployer::Kustomize => (self.documents.get(&self.release.declaration))
                .map(|parsed| parsed.value.clone())
                .unwrap_or_default(),
            _ => self.release.applied.clone(),
        }
    }

    /// Where [`Self::patch_lister`] is written.
    pub fn written_lister(&self) -> Written {
        let declaration = self.release.declaration.clone();
        if self.shares_patches() {
            Written { at: DataPath::ROOT, ..declaration }
        } else {
            declaration
        }
    }

    /// Whether its patches are a kustomization's, and so may be meant for other objects.
    pub fn shares_patches(&self) -> bool {
        self.release.deployer == Deployer::Kustomize
    }

    /// `at` is the path of a patch in what lists it.
    pub fn locate_patch(&self, at: &DataPath) -> Location {
        let declaration = &self.release.declaration;
        match self.documents.get(declaration) {
            Some(parsed) if self.shares_patches() => {
                Location::new(&declaration.file, parsed.tree.locate(at))
            }
            _ => self.documents.locate(declaration, at),
        }
    }

    pub fn patches(&self) -> Result<&'a [Patch], &'a Unknown> {
        let read = || patches::listed(self.release, &self.patch_lister(), self.cx.repository);
        self.kept.patches.get_or_init(read).as_deref().map_err(Box::as_ref)
    }

    /// As it is deployed today.
    pub fn rendering(&self) -> &'a Rendering {
        self.kept.rendering.get_or_init(|| self.render(&self.layers(), None))
    }

    /// With other values, and perhaps other patches.
    pub fn render(&self, layers: &[Value], patches: Option<&[Patch]>) -> Rendering {
        let Some(chart) = self.kept.copy.clone()? else { return Ok(None) };
        let patches = patches.map_or_else(|| self.patches(), Ok).map_err(Unknown::clone)?;
        rendered::render(self.cx, self.release, &chart, layers, patches).map(Some)
    }

    /// `applied` holds the templates that are deployed with the object.
    pub fn decide(
        &self,
        object: &Value,
        unknowns: &Unknowns,
        applied: &dyn AppliedTemplates,
    ) -> Outcome {
        let object = &self.without_default_zeros(object);
        let file = &self.release.declaration.file.path;
        let subject = Subject {
            object,
            unknowns,
            file,
            settings: &self.cx.config.settings(file),
            namespaces: &Vec::from_iter(object.namespace().map(str::to_owned)),
            salt: None,
        };
        migrate::replan(self.cx, subject, applied)
    }

    /// A count of 0 beside a claim gives the claim up, unless it is only the chart's default.
    fn without_default_zeros(&self, object: &Value) -> Value {
        let mut object = object.clone();
        let zeros = values::zero_limits(&object, &self.cx.config.catalog);
        if !zeros.is_empty() && object.to_string().contains("resourceClaims") {
            let own = self.own_zeros();
            for at in zeros.iter().filter(|at| own.iter().all(|it| it.last_key() != at.last_key()))
            {
                values::Operation::Remove.apply(&mut object, at);
            }
        }
        object
    }

    /// The limits that the release's own values set to 0.
    pub fn own_zeros(&self) -> Vec<DataPath> {
        let own = values::merged(self.release.values.iter().map(|layer| &layer.data));
        values::zero_limits(&own, &self.cx.config.catalog)
    }
}
