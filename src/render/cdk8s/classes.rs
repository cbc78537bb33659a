//! What the classes and functions of cdk8s, cdk8s-plus and `cdk8s import` do.

use std::sync::LazyLock;

use regex::Regex;

use super::interpreter::{Env, Evaluator, External, Library, Text, Val, Vals};
use super::project::Project;
use super::schema::Schema;
use crate::syntax::typescript::Node;

/// The API versions of the built-in kinds that can hold a pod or a claim.
const KINDS: [(&str, &[&str]); 4] = [
    ("v1", &["Pod", "PodTemplate", "ReplicationController"]),
    ("apps/v1", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("batch/v1", &["CronJob", "Job"]),
    (
        "resource.k8s.io/v1",
        &["DeviceClass", "DeviceTaintRule", "ResourceClaim", "ResourceClaimTemplate"],
    ),
];
const PLUS_WORKLOADS: [&str; 6] =
    ["CronJob", "DaemonSet", "Deployment", "Job", "Pod", "StatefulSet"];

static KUBE_CLASS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Kube([A-Za-z]+?)(V[0-9](?:(?:Alpha|Beta)[0-9])?)?$").expect("a valid pattern")
});
static GVK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"apiVersion: ["']([^"']*)["'],[ \t\r\n]*kind: ["']([^"']*)["']"#)
        .expect("a valid pattern")
});

/// A class whose instances synthesize one object.
pub struct ConstructClass<'p> {
    /// The API version and the kind, unless the props give them.
    pub kind: Option<(String, String)>,
    pub schema: Schema<'p>,
    /// Whether it is a workload of cdk8s-plus, whose props are not the object's fields.
    pub is_plus: bool,
}

impl<'p> ConstructClass<'p> {
    pub fn of(external: &External, project: &'p Project) -> Option<Self> {
        let name = external.name();
        if external.is("cdk8s", "ApiObject") {
            return Some(Self { kind: None, schema: Schema::Untyped, is_plus: false });
        }
        if let Some(file) = project.generated(external) {
            let class = &file.text[memchr::memmem::find(
                file.text.as_bytes(),
                format!("class {name} extends").as_bytes(),
            )?..];
            let (_, [api_version, kind]) = GVK.captures(class)?.extract();
            let schema = Schema::Generated { file, class: name.to_owned() };
            return Some(Self {
                kind: Some((api_version.to_owned(), kind.to_owned())),
                schema,
                is_plus: false,
            });
        }
        let plus = external
            .module
            .strip_prefix("cdk8s-plus-")
            .and_then(|rest| rest.split('/').next()?.parse().ok());
        let schema = plus.map(Schema::Plus).or(project.promised(external).map(Schema::Promised))?;
        let is_plus = plus.is_some() && PLUS_WORKLOADS.contains(&name);
        let kind = built_in(&if is_plus { format!("Kube{name}") } else { name.to_owned() })?;
        Some(Self { kind: Some(kind), schema, is_plus })
    }
}

fn built_in(class: &str) -> Option<(String, String)> {
    let captures = KUBE_CLASS.captures(class)?;
    let (usual, _) =
        KINDS.iter().find(|(_, kinds)| kinds.contains(&&captures[1])).unwrap_or(&("v1", &[]));
    let version =
        captures.get(2).map_or("v1".to_owned(), |version| version.as_str().to_ascii_lowercase());
    Some((usual.replace("v1", &version), captures[1].to_owned()))
}

/// The name of a function of lodash, or of a package that merges objects.
fn library_function(function: &External) -> Option<&str> {
    let package = function.module.split(['/', '.']).next()?;
    let name = function.path.last().map(String::as_str).filter(|name| *name != "default");
    let is_known = ["deepmerge", "deepmerge-ts", "defu", "lodash", "lodash-es", "ts-deepmerge"]
        .contains(&package);
    name.or(function.module.trim_end_matches(".js").rsplit(['/', '.']).next()).filter(|_| is_known)
}

impl Library for Project {
    fn passes_on(&self, function: &External) -> bool {
        function.is("cdk8s", "ApiObject.of")
            || self.helper(function).is_some()
            || library_function(function) == Some("cloneDeep")
    }

    fn merges(&self, function: &External) -> bool {
        library_function(function)
            .is_some_and(|name| ["deepmerge", "defaultsDeep", "defu", "merge"].contains(&name))
    }

    fn stands_for_owner(&self, key: &str) -> bool {
        ["apiObject", "defaultChild", "node"].contains(&key)
    }

    fn boxes(&self, function: &External) -> bool {
        function.path.len() > 1 && matches!(function.name(), "fromNumber" | "fromString")
    }

    fn name<'p>(&self, eval: &Evaluator<'p>, call: Node<'p>, env: &Env<'p>) -> Vals<'p> {
        if !call.is("new_expression") {
            return vec![Val::Unknown];
        }
        let names = eval.member(&eval.member(&eval.argument(call, 2, env), "metadata"), "name");
        if names.iter().any(Val::is_present) {
            names
        } else {
            vec![Val::Text(generated_name(call))]
        }
    }
}

/// The name that cdk8s gives to what `call` makes, of which only the construct's id is known.
pub(super) fn generated_name(call: Node) -> Text {
    let id = call.arguments().get(1).map_or("", |id| id.text());
    let words = id.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let ending: String = words.map(|word| format!("-{}", word.to_ascii_lowercase())).collect();
    Text::unknown().then(&ending.into())
}
