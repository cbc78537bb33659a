//! The findings for the places where the trail of a limit ends.

use super::rules::{LIMIT_IN_CODE, UNTRACEABLE_LIMIT};
use crate::migrate::findings::EXTERNAL_CHART;
use crate::model::{Finding, Location};
use crate::render::cdk8s::interpreter::Val;
use crate::render::cdk8s::{Analysis, operation};
use crate::repository::UNREADABLE_FILE;
use crate::syntax::typescript::{Module, Node};

pub(super) fn untraceable(limit: Node, end: Node, label: &'static str) -> Finding {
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

/// For a limit that goes into a call of something outside the program.
pub(super) fn handed_over<'p>(analysis: &Analysis<'p>, limit: Node<'p>, call: Node<'p>) -> Finding {
    let callee = call.callee().unwrap_or(call);
    let callees = analysis.eval.callees(call);
    let external = callees
        .iter()
        .find_map(|it| if let Val::External(external) = it { Some(external) } else { None });
    match external {
        Some(class) if class.is("cdk8s", "Helm") => {
            let help =
                "migrate the chart itself, or pipe what `cdk8s synth` makes through `gpu2dra -`";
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
            if class.module.contains("imports/") && analysis.project.generated(class).is_none() =>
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

pub(super) fn unreadable(module: &Module, analysis: &Analysis) -> Option<Finding> {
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
