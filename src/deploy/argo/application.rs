//! What the sources of one Application deploy.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::{Value, json};

use super::{plugin, project, values};
use crate::deploy::applied::Applied;
use crate::deploy::checkout::Likeness;
use crate::deploy::delivery::Delivery;
use crate::deploy::folders;
use crate::deploy::layers;
use crate::deploy::reader::{Reader, has_extension, has_placeholder, scalar};
use crate::deploy::release::{BarredKinds, ChartSource, Companion, Deployer, Release};
use crate::model::{Data, DataPath, Unknown};
use crate::render::kustomize::{Address, Contents, Overlay};

#[derive(Default)]
pub struct Deployed {
    pub releases: Vec<Release>,
    pub deliveries: Vec<Delivery>,
    /// Charts of this repository with what their project keeps out.
    pub barred_charts: Vec<(Arc<Path>, Arc<BarredKinds>)>,
    /// The templates that have printed further Applications.
    pub rendered_templates: Vec<Arc<Path>>,
    /// Whether it deploys folders of this repository that cannot be told.
    pub is_incomplete: bool,
}

pub struct Application<'r> {
    pub reader: &'r Reader<'r>,
    /// The Application, or the template of its ApplicationSet.
    pub address: Address,
    pub applied: Value,
    /// The Application or the ApplicationSet, as it reaches Argo CD.
    pub holder: &'r Applied,
    /// Why `applied` may be wrong.
    pub doubt: Option<Unknown>,
}

impl Application<'_> {
    pub fn add_to(&self, deployed: &mut Deployed) {
        let barred = project::barred_kinds(self.reader, self.spec()["project"].text());
        let (mut charts, mut deliveries, mut companion) = (Vec::new(), Vec::new(), None);
        for at in self.sources() {
            let (source, address) = (at.get(&self.applied), self.address.join(&at));
            let (url, path) = (source["repoURL"].text(), source["path"].text());
            let version = scalar(&source["targetRevision"]);
            if let Some(name) = scalar(&source["chart"]) {
                charts.push((
                    ChartSource::remote(&name, version, Some(url.into())),
                    source.clone(),
                    address,
                ));
                continue;
            }
            if url.starts_with("oci://") {
                charts.push((ChartSource::remote(url, version, None), source.clone(), address));
                continue;
            }
            if path.is_empty() {
                continue;
            }
            let found = folders::meant_by(self.reader, self.likeness(source), path);
            deployed.is_incomplete |= found.is_empty() && has_placeholder(path);
            if found.is_empty() && source["helm"].is_object() {
                let cause = format!("the chart `{path}` is not in this repository");
                let why = self.reader.unknown(&address, cause, "migrate it where it lives");
                charts.push((ChartSource::Unknown(why), source.clone(), address.clone()));
            }
            for folder in found {
                let source = self.with_overrides(source, &folder);
                let is_other_type =
                    ["kustomize", "directory"].iter().any(|key| source[key].is_object());
                if self.reader.is_chart(&folder) && !is_other_type {
                    let entry = barred.clone().map(|kinds| (folder.as_path().into(), kinds));
                    deployed.barred_charts.extend(entry);
                    charts.push((ChartSource::Local(folder), source, address.clone()));
                } else {
                    let delivery = self.delivery(&source, &address, folder);
                    let pinned = || self.pinned(&source, &address);
                    companion.get_or_insert_with(|| self.companion(&delivery, pinned()));
                    deliveries.push(Delivery { barred: barred.clone(), ..delivery });
                }
            }
        }
        let companion = companion.unwrap_or(Companion::None);
        for (chart, source, address) in charts {
            let release = self.release(chart, &source, &address, companion.clone());
            deployed.releases.extend(release.map(|it| Release { barred: barred.clone(), ..it }));
        }
        deployed.deliveries.extend(deliveries);
    }

    fn spec(&self) -> &Value {
        &self.applied["spec"]
    }

    fn sources(&self) -> Vec<DataPath> {
        let several = DataPath::ROOT.expand(&self.applied, "spec.sources.*");
        if several.is_empty() {
            DataPath::ROOT.expand(&self.applied, "spec.source")
        } else {
            several
        }
    }

    fn likeness(&self, source: &Value) -> Likeness {
        self.reader.checkout.likeness(source["repoURL"].text())
    }

    /// Files in the source's folder can override the Application.
    fn with_overrides(&self, source: &Value, folder: &Path) -> Value {
        let mut source = source.clone();
        let names =
            [".argocd-source.yaml".into(), format!(".argocd-source-{}.yaml", self.applied.name())];
        let files = names.iter().map(|name| folder.join(name));
        for file in files.filter(|file| self.reader.repository.has(file)) {
            let overrides = self.reader.workspace.get(&Address::new(&file.into(), 0));
            if overrides.is_object() {
                layers::merge(&mut source, &overrides);
            }
        }
        source
    }

    /// A cluster's name says nothing of its address, so each kind of name is compared only with its own.
    fn cluster(&self) -> Option<Arc<str>> {
        let destination = &self.spec()["destination"];
        let (name, server) = (destination["name"].text(), destination["server"].text());
        if self.is_in_cluster() {
            return self.holder.delivery.cluster.clone();
        }
        let cluster =
            if name.is_empty() { format!("server: {server}") } else { format!("Argo CD: {name}") };
        let is_named = !(name.is_empty() && server.is_empty() || has_placeholder(&cluster));
        is_named.then(|| cluster.into())
    }

    fn is_in_cluster(&self) -> bool {
        let destination = &self.spec()["destination"];
        destination["name"] == "in-cluster"
            || destination["server"].text().starts_with("https://kubernetes.default.svc")
    }

    fn namespace(&self) -> Option<String> {
        scalar(&self.spec()["destination"]["namespace"]).filter(|name| !has_placeholder(name))
    }

    fn delivery(&self, source: &Value, address: &Address, folder: PathBuf) -> Delivery {
        let (options, directory) = (&source["kustomize"], &source["directory"]);
        let kustomization =
            self.reader.kustomization_in(&folder).filter(|_| !directory.is_object());
        let declaration = address.join(&DataPath::ROOT.key("kustomize"));
        let overlay = match kustomization {
            Some(kustomization) => {
                let in_templates = options["labelWithoutSelector"] != true
                    || options["labelIncludeTemplates"] == true;
                let labels = |pairs| json!([{"pairs": pairs, "includeTemplates": in_templates}]);
                let mut settings = json!({"labels": options.get("commonLabels").map(labels)});
                for key in [
                    "namespace",
                    "namePrefix",
                    "nameSuffix",
                    "components",
                    "patches",
                    "commonAnnotations",
                ] {
                    settings[key] = options[key].clone();
                }
                let overlay =
                    Overlay::new(declaration, folder, Contents::Kustomization(kustomization));
                let overlay = overlay.with_settings(settings, &self.reader.workspace);
                // What a chart prints has no list that a patch could be added to.
                let has_written_patches =
                    overlay.has_written_patches && self.reader.written(address).is_some();
                Overlay { doubt: self.doubt.clone().map(Arc::new), has_written_patches, ..overlay }
            }
            None => {
                let files = self.directory(directory, &folder);
                Overlay::new(declaration, folder, Contents::Scan(files))
            }
        };
        let is_excluded = folders::matcher(directory["exclude"].text(), true);
        let is_filtered = !directory["include"].text().is_empty()
            || self.new_file_names().any(|name| is_excluded(Path::new(&name)));
        let file_obstacle = is_filtered.then(|| {
            let cause = "the globs of this Application's `directory` may leave a new file out";
            let at = address.join(&DataPath::ROOT.key("directory"));
            self.reader.unknown(
                &at,
                cause,
                "add the ResourceClaimTemplate to a file that they match",
            )
        });
        let is_known = !has_placeholder(source["path"].text());
        let cluster = self.cluster().filter(|_| is_known);
        Delivery {
            is_in_cluster: is_known && self.is_in_cluster(),
            default_namespace: self.namespace(),
            file_obstacle,
            ..Delivery::new(overlay, cluster)
        }
    }

    fn new_file_names(&self) -> impl Iterator<Item = String> {
        let releases = self.spec()["sources"].items().iter();
        let named = releases.filter_map(|source| source["helm"]["releaseName"].as_str());
        let of_releases = named.chain([self.applied.name()]).map(|it| format!("{it}-claims.yaml"));
        of_releases.chain(["claim-templates.yaml".into()])
    }

    /// A source at a tag or a commit gets no new file, while the values of a chart beside it change.
    fn pinned(&self, source: &Value, address: &Address) -> Option<Unknown> {
        static FIXED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"^(refs/tags/.*|v?\d+(\.\d+)+(-.+)?|[0-9a-f]{7,40})$")
                .expect("a valid pattern")
        });
        let (sources, revision) = (self.spec()["sources"].items(), &source["targetRevision"]);
        let gives_values =
            |other: &Value| other["ref"].is_string() && other["targetRevision"] == *revision;
        let is_apart = sources.len() > 1 && !sources.iter().any(gives_values);
        (is_apart && FIXED.is_match(&scalar(revision)?)).then(|| {
            let cause = "this source is pinned to a tag or a commit, which lacks a new file";
            let at = address.join(&DataPath::ROOT.key("targetRevision"));
            self.reader.unknown(&at, cause, "have that source follow a branch")
        })
    }

    fn directory(&self, options: &Value, folder: &Path) -> Vec<Arc<Path>> {
        let glob = |key: &str| scalar(&options[key]).map(|glob| folders::matcher(&glob, true));
        let (include, exclude) = (glob("include"), glob("exclude"));
        let is_taken = |file: &&Arc<Path>| {
            let relative = file.strip_prefix(folder).unwrap_or(file);
            has_extension(file, &["yaml", "yml", "json"])
                && !self.reader.graph.is_kustomization(file)
                && (options["recurse"] == true || file.parent() == Some(folder))
                && include.as_ref().is_none_or(|matches| matches(relative))
                && !exclude.as_ref().is_some_and(|matches| matches(relative))
        };
        self.reader.repository.files_under(folder).filter(is_taken).cloned().collect()
    }

    /// Another source of the Application can carry a template for its chart.
    fn companion(&self, delivery: &Delivery, pinned: Option<Unknown>) -> Companion {
        let Delivery { overlay, file_obstacle, .. } = delivery;
        let settings = overlay.kustomization(&self.reader.workspace);
        Companion::Folder {
            folder: overlay.folder.clone(),
            kustomization: overlay.contents.kustomization().cloned(),
            stamped_namespace: scalar(&settings["namespace"]),
            is_renamed: ["namePrefix", "nameSuffix"]
                .iter()
                .any(|key| scalar(&settings[key]).is_some()),
            obstacle: file_obstacle.clone().or(pinned),
        }
    }

    fn release(
        &self,
        chart: ChartSource,
        source: &Value,
        address: &Address,
        companion: Companion,
    ) -> Option<Release> {
        let helm = &source["helm"];
        let mut stack = values::of(self.reader, self.spec(), source, address, &chart);
        stack.unknown.extend(self.doubt.clone());
        stack.unknown.extend(plugin::doubt(self.reader, source, address, &chart));
        Some(Release {
            deployer: Deployer::ArgoCd,
            name: scalar(&helm["releaseName"]).unwrap_or(self.applied.name().into()),
            namespace: scalar(&helm["namespace"]).or(self.namespace()),
            declaration: self.reader.declaration(&self.address)?,
            applied: self.applied.clone(),
            chart,
            values: stack.layers,
            unknown_values: stack.unknown,
            companion,
            barred: None,
            outer: None,
            clusters: self.cluster().map(|cluster| [cluster].into()),
        })
    }
}
