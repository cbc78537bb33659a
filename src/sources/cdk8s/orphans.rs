//! Limits that cannot be followed to an object, each with the place where its trail ends.

use std::collections::HashSet;

use super::read::{Analysis, operation, pointer};
use super::rules::{LIMIT_IN_CODE, UNTRACEABLE_LIMIT, UNUSED_LIMIT};
use crate::migrate::Context;
use crate::migrate::findings::EXTERNAL_CHART;
use crate::migrate::{self, SIDES};
use crate::model::{DataPath, Finding, Location, Plan, Refusal, Severity, UNKNOWN, Workload};
use crate::repository::{Topics, UNREADABLE_FILE};
use crate::syntax::typescript::{End, Env, Key, Module, Node, NodeId, Trail, Val};

struct Search<'a, 'p> {
    analysis: &'a Analysis<'p>,
    /// What sets anything in an object.
    seen: HashSet<NodeId>,
}

pub(super) fn report(cx: &Context, analysis: &Analysis) -> Plan {
    let parts = analysis.sites.iter().flat_map(|site| site.shape.walk());
    let search = Search {
        analysis,
        seen: parts.flat_map(|(_, part)| part.setters.iter().map(|it| it.id())).collect(),
    };
    let mut plan = Plan::default();
    for module in analysis
        .project
        .program
        .modules
        .iter()
        .filter(|module| cx.repository.in_scope(&module.file.path))
    {
        for (node, finding) in module.nodes().filter_map(|node| Some((node, search.judge(node)?))) {
            let (location, extent) = (finding.location.clone(), node.statement().span());
            match finding.within(extent) {
                finding if finding.severity == Severity::Error => {
                    plan.refused.push(Refusal::new(
                        Workload {
                            kind: "object".into(),
                            name: String::new(),
                            namespace: None,
                            location,
                            extent,
                        },
                        finding,
                    ));
                }
                finding => plan.findings.push(finding),
            }
        }
        let is_refused = analysis.sites.iter().any(|site| {
            std::ptr::eq(site.call.module, &**module) && !analysis.pending(site).is_empty()
        });
        if !is_refused && cx.repository.mentions(&module.file.path, Topics::ACCELERATOR) {
            plan.findings.extend(unreadable(module, analysis));
        }
    }
    plan
}

fn unreadable(module: &Module, analysis: &Analysis) -> Option<Finding> {
    let (location, cause) = match &module.error {
        Some(error) => (Location::new(&module.file, error.span), error.cause),
        None if analysis.eval.is_exhausted() => (
            Location::of_file(module.file.path.clone()),
            "the program is too large or too tangled to be followed",
        ),
        None => return None,
    };
    Some(
        Finding::new(
            &UNREADABLE_FILE,
            location,
            cause,
            "simplify or correct it, or leave the file out with `--exclude`",
        )
        .within(module.root().span()),
    )
}

impl<'p> Search<'_, 'p> {
    fn judge(&self, node: Node<'p>) -> Option<Finding> {
        match node.kind() {
            "pair" => self.property(
                node,
                node.parent()
                    .map(|object| Val::Object(object, Env::default()))
                    .into_iter()
                    .collect(),
            ),
            "subscript_expression" if node.is_written() && self.resource(node).is_some() => {
                self.property(node, self.analysis.eval.values(node.field("object")?))
            }
            "call_expression" if !self.seen.contains(&node.id()) => self.call(node),
            "string" | "template_string" => {
                let span = migrate::written_limits(node.text(), self.analysis.catalog)
                    .find(|span| !span.of(node.text()).contains("~1"))?;
                let start = node.span().start;
                let location =
                    Location::new(&node.module.file, (start + span.start..start + span.end).into());
                Some(migrate::embedded_limit(DataPath::ROOT).found_at(location))
            }
            _ => None,
        }
    }

    /// Also where a part of the name, such as a MIG profile, is not known.
    fn is_accelerator(&self, name: &str) -> bool {
        self.analysis.catalog.resource(&name.replace(UNKNOWN, "x")).is_some()
    }

    fn resource(&self, setter: Node<'p>) -> Option<String> {
        self.analysis
            .eval
            .keys(setter, &Env::default())
            .into_iter()
            .find(|key| self.is_accelerator(key))
    }

    fn property(&self, setter: Node<'p>, holders: Vec<Val<'p>>) -> Option<Finding> {
        let resource = self.resource(setter)?;
        let value = setter.field("value").or_else(|| setter.dressed().parent()?.field("right"))?;
        let shape = self.analysis.eval.shape(&self.analysis.eval.values(value));
        let count = shape.get("value").unwrap_or(&shape).to_value();
        if crate::model::Count::of(&count).is_none_or(|count| count == crate::model::Count::ZERO) {
            return None;
        }
        let is_named_so =
            |node: Node| SIDES.iter().any(|side| node.text().to_ascii_lowercase().contains(side));
        let owner = setter.field("object").or_else(|| setter.parent()?.dressed().parent()?.first());
        let looks_like_limit =
            count.is_number() || shape.get("value").is_some() || owner.is_some_and(is_named_so);
        let follow = |holder: &Val<'p>| match holder {
            Val::Object(literal, _) => {
                self.analysis.eval.flow(*literal, Trail::under(&[&resource]))
            }
            _ => vec![(End::Lost(owner.unwrap_or(setter)), Trail::under(&[&resource]))],
        };
        let ends: Vec<_> =
            holders.iter().filter(|holder| holder.is_present()).flat_map(follow).collect();
        let place = setter.field("key").unwrap_or(setter);
        if ends.is_empty() && looks_like_limit && !self.seen.contains(&setter.id()) {
            return Some(Finding::new(
                &UNUSED_LIMIT,
                place.location(),
                "this limit reaches no cdk8s object",
                "remove it, unless another repository imports it",
            ));
        }
        let is_limit = |trail: &Trail| match trail.keys.get(1) {
            Some(Key::Name(key)) => SIDES.contains(&key.as_str()),
            _ => looks_like_limit,
        };
        let is_seen = self.seen.contains(&setter.id()) && !resource.contains(UNKNOWN);
        ends.iter().filter(|(_, trail)| is_limit(trail)).find_map(|(end, _)| match *end {
            End::Argument(call) if self.is_followed(call) && is_seen => None,
            End::Argument(_) if resource.contains(UNKNOWN) => Some(untraceable(
                place,
                place,
                "the name of the resource is put together at run time",
            )),
            End::Argument(call) => Some(self.handed_over(place, call)),
            End::Lost(node) if is_seen => Some(Finding {
                severity: Severity::Warning,
                ..untraceable(place, node, "it may also reach an object through this")
            }),
            End::Lost(node) => Some(untraceable(place, node, "the trail is lost here")),
            End::Copied(node) if !is_seen && !self.is_rebuilt(node, &resource) => {
                Some(untraceable(place, node, "the trail is lost here"))
            }
            End::Copied(_) | End::Observed(_) => None,
        })
    }

    /// Whether the function that takes a map apart at `node` sets this limit in some object.
    fn is_rebuilt(&self, node: Node<'p>, resource: &str) -> bool {
        let limits = self.analysis.sites.iter().flat_map(|site| site.limits(self.analysis.catalog));
        limits
            .filter(|limit| limit.resource == resource)
            .any(|limit| limit.shape.setters.iter().any(|setter| node.function().contains(*setter)))
    }

    fn is_followed(&self, call: Node<'p>) -> bool {
        self.analysis.sites.iter().any(|site| {
            site.call == call || site.patches.iter().any(|patch| patch.operation == call)
        })
    }

    fn handed_over(&self, limit: Node<'p>, call: Node<'p>) -> Finding {
        let callee = call.callee().unwrap_or(call);
        let callees = self.analysis.eval.callees(call);
        let external = callees
            .iter()
            .find_map(|it| if let Val::External(external) = it { Some(external) } else { None });
        match external {
            Some(class) if class.is("cdk8s", "Helm") => {
                let help = "migrate the chart itself, or pipe what `cdk8s synth` makes through `gpu2dra -`";
                Finding::new(
                    &EXTERNAL_CHART,
                    limit.location(),
                    "this limit is a value for a chart, and only the chart can add claims",
                    help,
                )
            }
            Some(class) if class.module.starts_with("cdk8s-plus") => {
                untraceable(limit, callee, "cdk8s-plus takes accelerators only through a JsonPatch")
            }
            Some(class)
                if class.module.contains("imports/")
                    && self.analysis.project.generated(class).is_none() =>
            {
                Finding {
                    help: "run `cdk8s import`, and then gpu2dra again".into(),
                    ..untraceable(limit, callee, "this class has not been generated")
                }
            }
            Some(function) if operation(function).is_some() => {
                untraceable(limit, callee, "it is not known which object this patches, or where")
            }
            _ if callee.text().starts_with("expect(")
                || external.is_some_and(|it| {
                    it.module.contains("assert") || it.path.first().is_some_and(|it| it == "expect")
                }) =>
            {
                Finding::new(
                    &LIMIT_IN_CODE,
                    limit.location(),
                    "this test expects a limit",
                    "make it expect the claim, once the program is migrated",
                )
            }
            _ => untraceable(limit, callee, "it is not known what this does with it"),
        }
    }

    /// A patch that reaches no known object, or a name that is set through a function such as `Map.set`.
    fn call(&self, call: Node<'p>) -> Option<Finding> {
        let (eval, callee) = (&self.analysis.eval, call.callee()?);
        let name = callee.field("property").unwrap_or(callee).text();
        let texts =
            |node: Node<'p>| eval.values(node).iter().map(Val::spelling).collect::<Vec<_>>();
        let arguments = call.arguments();
        match name {
            "add" | "replace" => {
                let is_limit = |path: &String| matches!(&pointer(path)[..], [.., side, key] if SIDES.contains(&side.as_str()) && self.is_accelerator(key));
                let path = *arguments.first()?;
                let is_patch = || {
                    eval.callees(call).iter().any(
                        |it| matches!(it, Val::External(function) if operation(function).is_some()),
                    )
                };
                (is_patch() && texts(path).iter().any(is_limit)).then(|| {
                    untraceable(
                        path,
                        call.statement(),
                        "it is not known which object this patches, or where",
                    )
                })
            }
            "set" | "fromEntries" | "defineProperty"
                if !eval.callees(call).iter().any(|it| matches!(it, Val::Function(..))) =>
            {
                let mut keys = arguments
                    .iter()
                    .flat_map(|it| it.descendants())
                    .filter(|it| (it.is("string") || it.is("identifier")) && !it.plays("key"));
                let key = keys.find(|key| {
                    texts(*key).iter().any(|text| self.analysis.catalog.device(text).is_some())
                })?;
                let statement = call.statement().text().to_ascii_lowercase();
                SIDES
                    .iter()
                    .any(|side| statement.contains(side))
                    .then(|| untraceable(key, callee, "it is not known what this does with it"))
            }
            _ => None,
        }
    }
}

fn untraceable(limit: Node, end: Node, label: &'static str) -> Finding {
    let help =
        "write it in the props of the object, or pipe what `cdk8s synth` makes through `gpu2dra -`";
    Finding::new(
        &UNTRACEABLE_LIMIT,
        limit.location(),
        "this limit cannot be followed to the object that it ends up in",
        help,
    )
    .with_related(end.location(), label)
}
