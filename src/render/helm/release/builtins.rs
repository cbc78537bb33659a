//! The object that a chart's templates get as their dot.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::Value as Json;

use super::coalesce::Coalescer;
use super::layers::{Layers, Release};
use crate::dra::KubeVersion;
use crate::model::Data;
use crate::render::helm::budget::{Bounded, Budget};
use crate::render::helm::chart::Member;
use crate::render::helm::value::{Flavor, Kind, Reads, Value};

/// What `helm template` takes a cluster to serve, apart from DRA.
const BUILT_IN_APIS: [(&str, &str); 22] = [
    ("", "v1"),
    ("admissionregistration.k8s.io", "v1 v1alpha1 v1beta1"),
    ("apiextensions.k8s.io", "v1 v1beta1"),
    ("apps", "v1 v1beta1 v1beta2"),
    ("authentication.k8s.io", "v1 v1alpha1 v1beta1"),
    ("authorization.k8s.io", "v1 v1beta1"),
    ("autoscaling", "v1 v2"),
    ("batch", "v1 v1beta1"),
    ("certificates.k8s.io", "v1 v1alpha1 v1beta1"),
    ("coordination.k8s.io", "v1 v1alpha2 v1beta1"),
    ("discovery.k8s.io", "v1 v1beta1"),
    ("events.k8s.io", "v1 v1beta1"),
    ("extensions", "v1beta1"),
    ("flowcontrol.apiserver.k8s.io", "v1 v1beta1 v1beta2 v1beta3"),
    ("internal.apiserver.k8s.io", "v1alpha1"),
    ("networking.k8s.io", "v1 v1beta1"),
    ("node.k8s.io", "v1 v1alpha1 v1beta1"),
    ("policy", "v1 v1beta1"),
    ("rbac.authorization.k8s.io", "v1 v1alpha1 v1beta1"),
    ("scheduling.k8s.io", "v1 v1alpha2 v1beta1"),
    ("storage.k8s.io", "v1 v1alpha1 v1beta1"),
    ("storagemigration.k8s.io", "v1beta1"),
];
const DRA_GROUP: &str = "resource.k8s.io";
const HELM_VERSION: &str = "v4.0.0";

/// The dot of each member that is rendered, and of the subcharts below it.
pub fn top_level_objects(
    layers: &Layers,
    release: &Release,
    budget: &Budget,
) -> Bounded<HashMap<usize, Value>> {
    let members = &layers.index.members;
    let wanted = release.only.as_ref().and_then(|folder| layers.index.by_folder.get(folder));
    let lineages = wanted.into_iter().flatten().flat_map(|member| layers.index.lineage(*member));
    let passed_through =
        lineages.filter_map(|child| Some((members[child].parent?, child))).collect();
    let coalescer = Coalescer { layers, budget, passed_through };
    let (release, capabilities) = (release_object(release), capabilities(release.kube_version));

    let mut objects = HashMap::new();
    let mut pending = vec![(0, coalescer.values()?)];
    while let Some((at, values)) = pending.pop() {
        let member = &members[at];
        budget.steps(64 + member.chart.files.len())?;
        let children = coalescer.children(at).into_iter();
        pending.extend(children.map(|child| (child, values.entry(&members[child].key))));
        let fields = [
            ("Values", values),
            ("Release", release.clone()),
            ("Capabilities", capabilities.clone()),
            ("Chart", chart_object(member)),
            ("Files", Kind::Files(Rc::new(member.chart.files.clone())).into()),
            ("Subcharts", Value::dict::<&str>([], Flavor::Plain)),
        ];
        let object = Value::dict(fields, Flavor::Plain);
        let siblings = member
            .parent
            .and_then(|parent| objects.get(&parent))
            .map(|parent: &Value| parent.entry("Subcharts"));
        if let Some(siblings) = siblings.as_ref().and_then(Value::as_dict) {
            siblings.put(&member.key, Some(object.clone()));
        }
        objects.insert(at, object);
    }
    Ok(objects)
}

fn release_object(release: &Release) -> Value {
    let fields = [
        ("Name", release.name.as_str().into()),
        ("Namespace", release.namespace.as_str().into()),
        ("Service", "Helm".into()),
        ("Revision", Value::int(1)),
        ("IsInstall", true.into()),
        ("IsUpgrade", false.into()),
    ];
    Value::dict(fields, Flavor::Plain)
}

fn chart_object(member: &Member) -> Value {
    let metadata = &member.chart.metadata;
    let own = [("Name", member.key.as_str().into()), ("IsRoot", member.parent.is_none().into())];
    let texts = [
        "Version",
        "AppVersion",
        "APIVersion",
        "Description",
        "Home",
        "Icon",
        "KubeVersion",
        "Type",
    ];
    let texts = texts.map(|name| (name, text_field(metadata, name)));
    let records = |name: &'static str, fields: &[&str]| {
        let record = |data| {
            Value::dict(fields.iter().map(|name| (*name, text_field(data, name))), Flavor::Struct)
        };
        (
            name,
            Value::list(field(metadata, name).items().iter().map(record).collect(), Flavor::Plain),
        )
    };
    let strings =
        |name| (name, Value::strings(field(metadata, name).items().iter().map(Json::text)));
    let annotations = metadata["annotations"].entries().map(|(key, data)| (key, scalar(data)));
    let others = [
        strings("Keywords"),
        strings("Sources"),
        records("Maintainers", &["Name", "Email", "URL"]),
        records("Dependencies", &["Name", "Version", "Repository", "Condition", "Alias"]),
        ("Annotations", Value::dict(annotations, Flavor::Plain)),
        (
            "Deprecated",
            Value::from_json(&metadata["deprecated"], Reads::None, Flavor::Plain).is_true().into(),
        ),
    ];
    Value::dict(own.into_iter().chain(texts).chain(others), Flavor::Struct)
}

fn field<'j>(data: &'j Json, name: &str) -> &'j Json {
    data.entries()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map_or(&Json::Null, |(_, found)| found)
}

fn text_field(data: &Json, name: &str) -> Value {
    scalar(field(data, name))
}

fn scalar(data: &Json) -> Value {
    match data {
        Json::Number(number) if number.is_f64() => {
            number.as_f64().unwrap_or_default().to_string().into()
        }
        Json::Number(_) | Json::Bool(_) => data.to_string().into(),
        _ => data.text().into(),
    }
}

fn capabilities(kubernetes: KubeVersion) -> Value {
    let version = format!("v1.{}.0", kubernetes.0);
    let minor = kubernetes.0.to_string();
    let fields = [
        ("Version", &*version),
        ("GitVersion", &version),
        ("String", &version),
        ("Major", "1"),
        ("Minor", &minor),
    ];
    let dra = [(32, "v1beta1"), (33, "v1beta2"), (34, "v1")]
        .into_iter()
        .filter(|(since, _)| kubernetes.0 >= *since);
    let groups = BUILT_IN_APIS.into_iter().chain(dra.map(|(_, version)| (DRA_GROUP, version)));
    let apis = groups.flat_map(|(group, versions)| {
        versions
            .split(' ')
            .map(move |version| Value::from([group, "/", version].concat().trim_start_matches('/')))
    });
    let helm = format!("{{{HELM_VERSION} }}");
    let helm = [
        ("Version", HELM_VERSION),
        ("String", &helm),
        ("GitCommit", ""),
        ("GitTreeState", ""),
        ("GoVersion", ""),
    ];
    let objects = [
        ("String", format!("{{{version} [] {{{HELM_VERSION} }}}}").into()),
        (
            "KubeVersion",
            Value::dict(fields.map(|(name, text)| (name, text.into())), Flavor::Stringer),
        ),
        ("APIVersions", Value::list(apis.collect(), Flavor::ApiVersions)),
        (
            "HelmVersion",
            Value::dict(helm.map(|(name, text)| (name, text.into())), Flavor::Stringer),
        ),
    ];
    Value::dict(objects, Flavor::Stringer)
}

/// `.Capabilities.APIVersions.Has`; `None` if only a cluster can tell, where Helm alone says no.
/// That is so for a group that is not built in, and for a kind, as in `apps/v1/Deployment`.
pub fn has_api(served: &[Value], api: &str) -> Option<bool> {
    let is_served = |api: &str| served.iter().any(|served| served.as_str() == Some(api));
    let group = api.split_once('/').map_or("", |(group, _)| group);
    let is_built_in = group == DRA_GROUP || BUILT_IN_APIS.iter().any(|(known, _)| *known == group);
    let names_kind = api.rsplit_once('/').is_some_and(|(version, _)| is_served(version));
    (is_built_in && !names_kind).then(|| is_served(api))
}
