//! The claims and templates that the repository already has, by name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::{Context, Subject};
use crate::catalog::Device;
use crate::catalog::sharing::SHARING;
use crate::dra::{ClaimSpec, GROUP, Selector};
use crate::model::Data;
use crate::render::bundle::Object;
use crate::repository::{Format, Topics};
use crate::syntax::yaml;
use crate::text::short_hash;

/// The class of the templates that ComputeDomains make.
const CHANNEL_CLASS: &str = "compute-domain-default-channel.nvidia.com";
/// How the names of those templates usually end.
const CHANNEL_ENDINGS: [&str; 3] = ["-channel", "-imex", "-compute-domain"];

/// The ResourceClaimTemplates that are applied together with one object.
pub trait AppliedTemplates {
    /// The one that a pod in `namespace` gets by this name.
    fn named(&self, name: &str, namespace: Option<&str>) -> Option<Arc<Value>>;

    /// Whether the repository's templates of this name are never applied with the object.
    fn is_kept_apart(&self, _name: &str) -> bool {
        false
    }
}

impl AppliedTemplates for Vec<&Value> {
    fn named(&self, name: &str, namespace: Option<&str>) -> Option<Arc<Value>> {
        let named = self.iter().copied().filter(|object| object.name() == name);
        nearest_template(named, namespace).map(|template| template.clone().into())
    }
}

/// Of objects with one name, the template in `namespace`, or else one that may end up there.
pub fn nearest_template<T: Deref<Target = Value>>(
    named: impl Iterator<Item = T>,
    namespace: Option<&str>,
) -> Option<T> {
    let may_meet = |object: &T| object.namespace().zip(namespace).is_none_or(|(a, b)| a == b);
    let templates = named.filter(|object| object["kind"] == "ResourceClaimTemplate");
    templates.filter(may_meet).min_by_key(|template| template.namespace() != namespace)
}

/// Read when first asked, which a repository with nothing to migrate never does.
#[derive(Default)]
pub struct Templates(OnceLock<HashMap<String, Namesakes>>);

/// The DRA objects with one name.
#[derive(Default)]
struct Namesakes {
    all: Summary,
    by_namespace: HashMap<Option<String>, Summary>,
}

/// What is asked about several objects, kept so that an answer does not take a look at each.
#[derive(Default)]
struct Summary {
    /// The classes that the claims and templates ask for.
    classes: BTreeSet<String>,
    /// The strings in the selectors of the DeviceClasses.
    quoted: HashSet<String>,
    /// Of the templates.
    files: HashSet<Arc<Path>>,
    copies: HashSet<TemplateCopy>,
}

/// Equal for the templates of copies of one workload, such as those of several environments.
#[derive(Clone, PartialEq, Eq, Hash)]
struct TemplateCopy {
    spec_hash: String,
    /// The kind and name of the workload that follows it in its file.
    owner: Option<(String, String)>,
}

impl TemplateCopy {
    fn new(template: &Value, owner: Option<&Value>) -> Self {
        let name =
            |owner: &Value| (owner["kind"].to_string(), owner["metadata"]["name"].to_string());
        Self { spec_hash: short_hash(&template["spec"].to_string()), owner: owner.map(name) }
    }
}

/// The DeviceClasses that a claim or a template asks for.
pub fn classes(claim: &Value) -> Vec<&str> {
    let spec = ClaimSpec::of_written(claim).unwrap_or_default();
    let written = spec.alternatives().map(|(_, each)| &each.at.get(claim)["deviceClassName"]);
    written.filter_map(Value::as_str).collect()
}

/// The name of the template that a ComputeDomain has its controller make.
pub fn channel_template(object: &Value) -> Option<&str> {
    let is_domain = object["kind"] == "ComputeDomain" && object.group() == "resource.nvidia.com";
    object["spec"]["channel"]["resourceClaimTemplate"]["name"].as_str().filter(|_| is_domain)
}

/// Whether a claim, template or class that the repository lacks is for `device`, going by its name.
pub fn is_named_for(name: &str, device: &str) -> bool {
    let is_channel = CHANNEL_ENDINGS.iter().any(|ending| name.ends_with(ending));
    !is_channel && name.split(['-', '.']).any(|word| word.trim_end_matches('s') == device)
}

impl Summary {
    fn add(&mut self, object: &Object, copy: &TemplateCopy) {
        self.classes.extend(classes(&object.value).into_iter().map(str::to_owned));
        for selector in Selector::all_in(&object.root().key("spec")).iter() {
            self.quoted.extend(selector.expression.shown().split(['\'', '"']).map(str::to_owned));
        }
        if object.value["kind"] == "ResourceClaimTemplate" {
            self.files.insert(object.path.clone());
            self.copies.insert(copy.clone());
        }
    }
}

impl Context<'_> {
    /// Those with this name that could be in `namespace`.
    fn namesakes(&self, name: &str, namespace: Option<&str>) -> Vec<&Summary> {
        let Some(named) = self.templates.0.get_or_init(|| self.read_templates()).get(name) else {
            return Vec::new();
        };
        let Some(namespace) = namespace else { return vec![&named.all] };
        [Some(namespace.to_owned()), None]
            .iter()
            .filter_map(|it| named.by_namespace.get(it))
            .collect()
    }

    /// Whether a new template's name is free, or that of the same template in `applied`.
    pub(super) fn may_name(
        &self,
        new: &Value,
        owner: Subject,
        applied: &dyn AppliedTemplates,
    ) -> bool {
        let devices = |template: &Value| ClaimSpec::of_written(template).map(|it| it.name_hash());
        match applied.named(new.name(), owner.namespace()) {
            Some(there) => devices(&there) == devices(new) && there["spec"]["metadata"].is_null(),
            None => !self.is_name_taken(new, owner) || applied.is_kept_apart(new.name()),
        }
    }

    /// The manifests with a template of this name that could be in `namespace`.
    pub fn files_with_template(
        &self,
        name: &str,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = &Arc<Path>> {
        self.namesakes(name, namespace).into_iter().flat_map(|found| &found.files)
    }

    /// Whether the name of a new template belongs to another one. A copy of the same workload in
    /// another file may share it.
    pub fn is_name_taken(&self, template: &Value, owner: Subject) -> bool {
        self.namesakes(template.name(), owner.namespace()).iter().any(|found| {
            let own = TemplateCopy::new(template, Some(owner.object));
            found.files.contains(owner.file) || found.copies.iter().any(|copy| *copy != own)
        })
    }

    /// Whether a pod's claim, which names the claim or template `name`, is for devices like `device`.
    pub fn claims_device(
        &self,
        name: &str,
        namespace: Option<&str>,
        device: &Device,
        class: &str,
    ) -> bool {
        let selects_driver = |found: &&Summary| found.quoted.contains(device.row.driver());
        let is_alike = |other: &String| {
            [class, &device.row.class].contains(&other.as_str())
                || (device.resource == SHARING.hami.count
                    && *other == SHARING.hami.device().row.class)
                || self.namesakes(other, None).iter().any(selects_driver)
        };
        match &self.namesakes(name, namespace)[..] {
            // It is kept outside the repository, so only its name tells.
            [] => is_named_for(name, &device.row.request),
            found => found.iter().flat_map(|found| &found.classes).any(is_alike),
        }
    }

    // On one thread: the others may be waiting for the result.
    fn read_templates(&self) -> HashMap<String, Namesakes> {
        let mut all: HashMap<String, Namesakes> = HashMap::new();
        let paths = self
            .repository
            .files_with(Topics::DRA)
            .filter(|path| Format::of(path) == Format::Manifest);
        for file in paths
            .filter_map(|path| self.repository.read(path).ok())
            .filter(|file| file.text.contains(GROUP) || file.text.contains("ComputeDomain"))
        {
            let sections = yaml::sections(&file.text)
                .into_iter()
                .rev()
                .filter(|section| self.repository.topics_of(&file, *section).any_of(Topics::DRA));
            let documents = sections
                .flat_map(|section| yaml::parse_section(&file.text, section).unwrap_or_default());
            // Backwards, so that the workload after a template is known when the template is read.
            let mut workload = None;
            for object in documents.flat_map(|document| {
                Object::all_in(&file, &document, &self.config.catalog).into_iter().rev()
            }) {
                let value = &object.value;
                if let Some(name) = channel_template(value) {
                    let named = all.entry(name.to_owned()).or_default();
                    let namespace = value.namespace().map(str::to_owned);
                    let in_namespace = named.by_namespace.entry(namespace).or_default();
                    in_namespace.classes.insert(CHANNEL_CLASS.into());
                    named.all.classes.insert(CHANNEL_CLASS.into());
                }
                if value.group() != GROUP {
                    workload = Some(object.value);
                    continue;
                }
                let copy = TemplateCopy::new(value, workload.as_ref());
                let named = all.entry(value.name().to_owned()).or_default();
                named.all.add(&object, &copy);
                let namespace = value.namespace().map(str::to_owned);
                named.by_namespace.entry(namespace).or_default().add(&object, &copy);
            }
        }
        all
    }
}
