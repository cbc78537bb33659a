//! Why a release keeps its limit, and the step that works for its deployer.

use super::installation::Installation;
use crate::deploy::{ChartSource, Deployer};
use crate::migrate::findings::{EXTERNAL_CHART, UNKNOWN_VALUE, UNSAFE_EDIT};
use crate::model::{Data, DataPath, Problem, Unknown};

pub fn external(message: String, help: impl Into<String>) -> Problem {
    Problem::new(&EXTERNAL_CHART, DataPath::ROOT, message, help.into())
}

pub fn unsafe_edit(cause: impl std::fmt::Display) -> Problem {
    let message = format!("this cannot be edited safely: {cause}");
    Problem::new(&UNSAFE_EDIT, DataPath::ROOT, message, "migrate this release by hand")
}

pub fn unknown(why: &Unknown) -> Problem {
    let message = format!("what this release deploys is not known: {}", why.cause);
    let problem = Problem::new(&UNKNOWN_VALUE, DataPath::ROOT, message, why.help.clone());
    why.location.iter().fold(problem, |problem, at| problem.caused_by(at, "because of this"))
}

pub fn takes_patches(deployer: Deployer) -> bool {
    matches!(deployer, Deployer::Flux | Deployer::Kustomize | Deployer::Helmfile)
}

pub fn ask_for_copy(release: &Installation) -> String {
    let name = release.chart_name();
    match (release.written_version(), release.passed_over()) {
        (Some(version), Some(given)) => format!(
            "pass a copy of version {version} as `--chart {name}=PATH` (the one given is {given}, so it is not used)"
        ),
        _ if name.is_empty() => "run gpu2dra on the repository that names its chart".into(),
        _ => format!("pass `--fetch-charts` or `--chart {name}=PATH`"),
    }
}

/// The way that is left once the chart's own values are ruled out.
pub fn without_values(release: &Installation) -> String {
    let (name, copy) = (release.chart_name(), ask_for_copy(release));
    match release.release.deployer {
        Deployer::Flux => format!("{copy}, and gpu2dra adds a post-renderer"),
        Deployer::Kustomize => format!("{copy}, and gpu2dra adds a patch to the kustomization"),
        Deployer::Helmfile => format!("{copy}, and gpu2dra adds `jsonPatches`"),
        Deployer::Wrapper => format!("unpack `{name}` into the wrapper with `helm pull --untar --untardir charts`, and gpu2dra migrates it there (a copy from `--chart` is not what gets deployed)"),
        Deployer::ArgoCd => "copy the chart into this repository, or deploy it with Kustomize's `helmCharts`, since Argo CD runs no post-renderer".into(),
        Deployer::Controller => format!("migrate a copy of the chart and publish that, since gpu2dra cannot patch what a {} installs", release.release.applied["kind"].text()),
    }
}

/// For a release whose chart has no row, or not in this version.
pub fn no_claims_in_values(release: &Installation) -> Problem {
    if let ChartSource::Unknown(why) = &release.release.chart {
        let message = format!("this limit goes to a chart that is not known: {}", why.cause);
        return Problem { cause: unknown(why).cause, ..external(message, why.help.clone()) };
    }
    let (name, other_way) = (release.chart_name(), without_values(release));
    match (release.row, release.written_version().zip(release.version.as_ref())) {
        (None, _) => external(
            format!(
                "this limit goes to the chart `{name}`, whose values are not known to take claims"
            ),
            format!(
                "{other_way}; if the values of `{name}` do take claims, describe them under `[[charts]]` in gpu2dra.toml"
            ),
        ),
        (Some(row), Some((written, _))) => external(
            format!(
                "`{name}` takes claims from version {}, and this release asks for {written}",
                row.since
            ),
            format!("move to {} or later; or {other_way}", row.since),
        ),
        (Some(row), None) => external(
            format!(
                "`{name}` takes claims from version {}, and this release's version is not known",
                row.since
            ),
            format!(
                "pin a version of {} or later in this repository, or pass the chart as `--chart {name}=PATH`",
                row.since
            ),
        ),
    }
}
